"""Load a pretrained network from its files, never running its code or unpickling its weights."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file

from fieldguide.base.errors import require_extra
from fieldguide.data.encoder_spec import EncoderSpec
from fieldguide.encoders.files import read_json, reading


@contextmanager
def loading(spec: EncoderSpec) -> Iterator[Path]:
    """Yield the encoder's folder, leaving PyTorch's random state alone."""
    with reading(spec) as folder, torch.random.fork_rng(devices=[]):
        yield folder


@contextmanager
def quiet_transformers() -> Iterator[None]:
    from transformers.utils import logging

    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


def timm_model(folder: Path) -> Any:
    """The model as timm builds it from the folder, with random weights."""
    timm = require_extra("timm", "torch")
    architecture = read_json(folder / "config.json")["architecture"]
    if not timm.is_model(architecture):
        raise ValueError(f"timm has no architecture {architecture!r}")
    with torch.random.fork_rng(devices=[]):
        return timm.create_model(f"local-dir:{folder}", pretrained=False)


def timm_backbone(folder: Path) -> Any:
    """The model with its weights and its own pooling, without its classifier."""
    model = timm_model(folder)
    model.load_state_dict(load_file(folder / "model.safetensors"))  # timm's own loader would also take a pickle
    pooling = (read_json(folder / "config.json").get("model_args") or {}).get("global_pool")
    model.reset_classifier(0, **({"global_pool": pooling} if pooling else {}))
    return model.eval()


def transformers_model(folder: Path) -> Any:
    """The bare model in float32. Of T5, that is its encoder."""
    from transformers import AutoModel, AutoModelForTextEncoding

    is_t5 = read_json(folder / "config.json").get("model_type") == "t5"
    with quiet_transformers():
        model, report = (AutoModelForTextEncoding if is_t5 else AutoModel).from_pretrained(
            folder,
            use_safetensors=True,
            trust_remote_code=False,
            local_files_only=True,
            dtype=torch.float32,
            output_loading_info=True,
        )
    # A missing weight would be random, and different on every load.
    missing = [key for key in report["missing_keys"] if not key.endswith("mask_token")]
    if any(key.startswith("pooler.") for key in missing):
        model.pooler = None
    if missing := [key for key in missing if not key.startswith("pooler.")]:
        raise ValueError(f"its weights lack {missing[0]}")
    return model.eval()


def pooled(output: Any) -> torch.Tensor:
    """A model's one vector for each input: its pooled output, or else its first token."""
    if not isinstance(output, torch.Tensor):
        output = (
            output.last_hidden_state[:, 0] if getattr(output, "pooler_output", None) is None else output.pooler_output
        )
    vectors: torch.Tensor = output.flatten(1)
    return vectors
