"""Read how a text encoder cuts and pools its input. A setting that is not known here is refused, never dropped.

Importing sentence-transformers to do this would add two seconds to every start, so the tests compare with it instead.
"""

from pathlib import Path
from typing import Any

from fieldguide.data.encoder_spec import TextPreprocessing
from fieldguide.encoders.files import read_json

POOLING = {"cls_token": "cls", "mean_tokens": "mean", "max_tokens": "max", "lasttoken": "lasttoken"}
ACTIVATIONS = {"Tanh": True, "Identity": False}
# For a tokenizer that states no limit.
USUAL_TOKENS = 512
# These settings may be there, with these values.
PLAIN_TRANSFORMER = {
    "transformer_task": "feature-extraction",
    "modality_config": {"text": {"method": "forward", "method_output_name": "last_hidden_state"}},
    "module_output_name": "token_embeddings",
}
PLAIN_LAYER = {"module_input_name": "sentence_embedding", "module_output_name": "sentence_embedding"}


def text_tower_preprocessing(folder: Path) -> TextPreprocessing:
    """Of CLIP or SigLIP. SigLIP reads its last position, and was trained on lower-case texts padded to full length."""
    config, tokenizer = read_json(folder / "config.json"), read_json(folder / "tokenizer_config.json", required=False)
    is_siglip = config["model_type"] == "siglip"
    token = tokenizer["pad_token"] if is_siglip else None
    return TextPreprocessing(
        max_tokens=config["text_config"].get("max_position_embeddings", 64 if is_siglip else 77),
        truncate=True,
        pad_token=token["content"] if isinstance(token, dict) else token,
        pad_fully=is_siglip,
        lower_case=is_siglip,
        # That class removes all punctuation, but its tokenizer.json leaves some.
        strip_punctuation=tokenizer.get("tokenizer_class") == "SiglipTokenizer",
        name_template="a photo of a {}.",
    )


def sentence_preprocessing(folder: Path) -> TextPreprocessing:
    """Of a sentence-transformers model. Module types are only compared with known names, never imported."""
    settings = read_json(folder / "sentence_bert_config.json", required=False)
    _refuse_others(settings, ("max_seq_length", "do_lower_case", "unpad_inputs"), PLAIN_TRANSFORMER)
    model = read_json(folder / "config_sentence_transformers.json", required=False)
    known = ("__version__", "prompts", "default_prompt_name", "similarity_fn_name", "truncate_dim")
    _refuse_others(model, known, {"model_type": "SentenceTransformer"})
    prompt = model["prompts"][model["default_prompt_name"]] if model.get("default_prompt_name") else ""

    config = read_json(folder / "config.json")
    is_causal = any(name.endswith("ForCausalLM") for name in config.get("architectures") or [])
    pooling, dense, normalize = "lasttoken" if is_causal else "mean", [], False
    for module in read_json(folder / "modules.json", required=False):
        kind = module["type"].rpartition(".")[2]
        options = read_json(folder / module["path"] / "config.json", required=kind in ("Pooling", "Dense"))
        if kind == "Pooling":
            pooling = _pooling(options, prompt)
        elif kind == "Dense":
            dense.append(_dense(options) | {"path": module["path"], "normalize_first": normalize})
            normalize = False
        elif kind == "Normalize":
            _refuse_others(options, (), PLAIN_LAYER)
            normalize = True
        elif kind != "Transformer":
            raise ValueError(f"it has a module of type {kind}")
    return TextPreprocessing(
        max_tokens=settings.get("max_seq_length") or _most_tokens(folder, config),
        truncate=True,
        lower_case=settings.get("do_lower_case", False),
        prompt=prompt,
        pooling=pooling,
        dense=dense,
        dimensions=model.get("truncate_dim"),
        # A prompt would go before the first passage only.
        word_layer=None if prompt else _middle_layer(config),
    )


def _middle_layer(config: dict[str, Any]) -> int | None:
    """There a token knows its context, and is still mostly its own word."""
    counts = [config[key] for key in ("num_hidden_layers", "n_layers", "num_layers") if key in config]
    return max(counts[0] // 2, 1) if counts else None


def _most_tokens(folder: Path, config: dict[str, Any]) -> int:
    stated = read_json(folder / "tokenizer_config.json").get("model_max_length", USUAL_TOKENS)
    stated = stated if stated < 10**6 else USUAL_TOKENS  # transformers writes 10**30 for "none"
    return int(min(stated, config.get("max_position_embeddings", stated)))


def _pooling(options: dict[str, Any], prompt: str) -> str:
    switches = [key for key in options if key.startswith("pooling_mode_")]
    _refuse_others(
        options, ("embedding_dimension", "word_embedding_dimension", "pooling_mode", "include_prompt", *switches)
    )
    if prompt and not options.get("include_prompt", True):
        raise ValueError("it leaves its prompt out of the pooling")
    modes = [key.removeprefix("pooling_mode_") for key in switches if options[key]] or ["mean_tokens"]
    pooling = options.get("pooling_mode") or " and ".join(POOLING.get(mode, mode) for mode in modes)
    if pooling not in POOLING.values():
        raise ValueError(f"it pools by {pooling}")
    return str(pooling)


def _dense(options: dict[str, Any]) -> dict[str, bool]:
    _refuse_others(options, ("in_features", "out_features", "bias", "activation_function", "use_residual"), PLAIN_LAYER)
    activation = options["activation_function"].rpartition(".")[2]
    if activation not in ACTIVATIONS:
        raise ValueError(f"it has a Dense layer with the activation {activation}")
    return {"tanh": ACTIVATIONS[activation], "residual": options.get("use_residual", False)}


def _refuse_others(options: dict[str, Any], known: tuple[str, ...], plain: dict[str, Any] | None = None) -> None:
    for key, value in options.items():
        if key not in known and value and value != (plain or {}).get(key):
            raise ValueError(f"it sets {key} to {value!r}")
