"""Every kind of encoder that is accepted gives what its own library does. The others are refused by name."""

import io
import json
import shutil

import numpy as np
import pytest
import timm
import torch
import transformers
from PIL import Image
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Dense, LayerNorm, Normalize, Pooling, Transformer
from tiny_encoders import SIZES, WORDS

from fieldguide import InputError
from fieldguide.base.arrays import unit_rows
from fieldguide.data.inputs import Inputs
from fieldguide.encoders import encode, identify
from fieldguide.encoders.identity import MODEL_TYPES
from fieldguide.encoders.pytorch.text_networks import TextNetwork
from fieldguide.encoders.text.tokenizing import new_tokenizer

TEXTS = ["buy car", "please fix my phone now", "help " * 10]
PATCHES = SIZES | {"image_size": 32, "patch_size": 16}
STAGES = {"hidden_sizes": [8, 16], "depths": [1, 1]}
SWIN = {"image_size": 32, "embed_dim": 8, "depths": [1, 1], "num_heads": [1, 1], "window_size": 2}
SQUARE = {"size": {"height": 32, "width": 32}}
CROPPED = {"size": {"shortest_edge": 40}, "crop_size": {"height": 32, "width": 32}}
# For each architecture, a small configuration, and the image processor that its checkpoints come with.
VISION = {
    "beit": (PATCHES, "Beit", SQUARE | {"do_center_crop": False}),
    "convnext": (STAGES | {"num_stages": 2}, "ConvNext", {"size": {"shortest_edge": 384}}),
    "convnextv2": (STAGES | {"num_stages": 2}, "ConvNext", {"size": {"shortest_edge": 32}}),
    "deit": (PATCHES, "DeiT", CROPPED | {"size": {"height": 40, "width": 40}}),
    "dinov2": (PATCHES, "Bit", CROPPED),
    "dinov2_with_registers": (PATCHES, "Bit", CROPPED),
    "dinov3_vit": (PATCHES, "DINOv3ViT", SQUARE),
    "efficientnet": (
        {"width_coefficient": 0.1, "depth_coefficient": 0.1, "hidden_dim": 128, "initializer_range": 0.5},
        "EfficientNet",
        {"size": {"height": 64, "width": 64}, "include_top": True, "image_std": [0.48, 0.47, 0.46]},
    ),
    "regnet": (STAGES | {"embedding_size": 8, "groups_width": 4}, "ConvNext", {"size": {"shortest_edge": 32}}),
    "resnet": (STAGES | {"embedding_size": 8}, "ConvNext", {"size": {"shortest_edge": 32}}),
    "swin": (SWIN, "ViT", SQUARE),
    "swinv2": (SWIN, "ViT", SQUARE),
    "vit": (PATCHES, "ViT", SQUARE),
}
DECODER = {"num_key_value_heads": 2, "head_dim": 16}
SENTENCE = {
    "albert": {"embedding_size": 16},
    "gemma3_text": DECODER,
    "modernbert": {"cls_token_id": 2, "sep_token_id": 3},
    "qwen2": DECODER,
    "qwen3": DECODER,
    "t5": {"d_ff": 32, "d_kv": 16},
}


@pytest.fixture(autouse=True)
def seeded():
    with torch.random.fork_rng(), torch.no_grad():
        torch.manual_seed(0)
        yield


def ours(folder, kind, items):
    return encode(identify(folder), Inputs(kind, items)).items


def noise(size):
    """At the network's own size, where scaling the whole photo and the library's crop need not be told apart."""
    return Image.fromarray(np.random.default_rng(0).integers(0, 256, (*size, 3), np.uint8))


def changed(path, **settings):
    path.write_text(json.dumps((json.loads(path.read_text()) if path.exists() else {}) | settings))


def assert_same(features, expected):
    assert features == pytest.approx(np.asarray(expected), abs=2e-3 * float(abs(expected).max()))


@pytest.mark.parametrize("model_type", MODEL_TYPES["vision"])
def test_vision_models(model_type, tmp_path):
    config, processor_name, settings = VISION[model_type]
    model = transformers.AutoModel.from_config(transformers.AutoConfig.for_model(model_type, **config)).eval()
    names = (f"{processor_name}ImageProcessor{suffix}" for suffix in ("", "Fast"))  # older releases have only that
    processor = getattr(transformers, next(name for name in names if hasattr(transformers, name)))(**settings)
    for part in (model, processor):
        part.save_pretrained(tmp_path)
    photo = noise(processor(noise((50, 70)), return_tensors="pt")["pixel_values"].shape[2:])
    pixels = processor(photo, do_resize=False, return_tensors="pt")
    assert_same(ours(tmp_path, "images", [photo]), model(**pixels).pooler_output.flatten(1))


@pytest.mark.parametrize("model_type", MODEL_TYPES["image-text"])
def test_both_towers(encoder, model_type):
    folder = encoder(model_type)
    model, photo = transformers.AutoModel.from_pretrained(folder), noise((32, 32))
    pixels = transformers.SiglipImageProcessor.from_pretrained(folder)(photo, return_tensors="pt")
    assert_same(ours(folder, "images", [photo]), model.get_image_features(**pixels).pooler_output)
    tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained(folder)
    ids = tokenizer(TEXTS, padding="max_length", truncation=True, max_length=12, return_tensors="pt")["input_ids"]
    assert_same(ours(folder, "texts", TEXTS), unit_rows(model.get_text_features(ids).pooler_output.numpy()))


def test_siglip_drops_all_punctuation_as_its_tokenizer_class_does(encoder, tmp_path):
    import sentencepiece

    folder = shutil.copytree(encoder("siglip"), tmp_path / "siglip")
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(["a / b < c > d"]),
        model_writer=(proto := io.BytesIO()),
        model_type="char",
        minloglevel=2,
    )
    (tmp_path / "spiece.model").write_bytes(proto.getvalue())
    changed(folder / "tokenizer_config.json", tokenizer_class="SiglipTokenizer")
    text = "A/B <c> & d!"
    expected = transformers.SiglipTokenizer(str(tmp_path / "spiece.model")).canonicalize_text(text)
    assert new_tokenizer(identify(folder)).normalizer.normalize_str(text).split() == expected.split()


@pytest.mark.parametrize(
    ("architecture", "options"),
    [
        ("resnet10t", {"num_classes": 3}),
        ("resnet10t", {"global_pool": "catavgmax"}),
        ("test_vit", {"img_size": 32, "num_classes": 0}),
        ("test_convnext", {}),
    ],
)
def test_timm_models_as_timm_saves_them(architecture, options, tmp_path):
    model = timm.create_model(architecture, **options).eval()
    for module in model.modules():
        if hasattr(module, "running_var"):  # so that folding batch norm has something to get wrong
            module.running_var.uniform_(0.5, 2)
            module.weight.uniform_(0.5, 1)
    timm.models._hub.save_for_hf(model, tmp_path, model_args=options, safe_serialization=True)
    config = timm.data.resolve_model_data_config(timm.create_model(f"local-dir:{tmp_path}"))
    photo = noise(config["input_size"][1:])
    pixels = timm.data.create_transform(**config | {"crop_pct": 1.0})(photo)[None]
    assert_same(ours(tmp_path, "images", [photo]), model.forward_head(model.forward_features(pixels), pre_logits=True))


def as_sentence_transformer(source, folder, *modules, **settings):
    model = SentenceTransformer(modules=[Transformer(str(source), max_seq_length=12), *modules], **settings)
    model.save(str(folder), create_model_card=False)
    return SentenceTransformer(str(folder), device="cpu").encode(TEXTS, normalize_embeddings=True)


def in_a_padded_batch(folder):
    """As an exported model gets them. The padding's id is not the network's own, which must not matter."""
    network, tokenizer = TextNetwork(spec := identify(folder)), new_tokenizer(spec)
    tokenizer.enable_padding(pad_id=5)
    batch = [(tokens.ids, tokens.attention_mask) for tokens in tokenizer.encode_batch(TEXTS)]
    outputs = network(*torch.tensor(batch).unbind(1))
    return unit_rows((outputs if spec.word_layer is None else outputs[0]).numpy())


@pytest.fixture
def bare(encoder, tmp_path):
    """A transformer and its tokenizer, without sentence-transformers' files."""
    folder = shutil.copytree(encoder("sentence"), tmp_path / "bare")
    (folder / "modules.json").unlink()
    changed(folder / "tokenizer_config.json", tokenizer_class="PreTrainedTokenizerFast")
    return folder


@pytest.mark.parametrize("model_type", MODEL_TYPES["sentence"])
def test_sentence_models(model_type, bare, tmp_path):
    sizes = SIZES | {"vocab_size": len(WORDS.split()), "pad_token_id": 0, "bos_token_id": 2, "eos_token_id": 3}
    config = transformers.AutoConfig.for_model(model_type, **sizes | SENTENCE.get(model_type, {}))
    transformers.AutoModel.from_config(config).save_pretrained(bare)
    expected = as_sentence_transformer(bare, tmp_path / "saved", Pooling(32))
    assert_same(ours(tmp_path / "saved", "texts", TEXTS), expected)
    assert_same(in_a_padded_batch(tmp_path / "saved"), expected)


def test_a_bare_transformer_is_pooled_as_the_library_would(bare):
    assert_same(ours(bare, "texts", TEXTS), SentenceTransformer(str(bare)).encode(TEXTS, normalize_embeddings=True))


@pytest.mark.parametrize(
    ("modules", "settings"),
    [
        *((lambda mode=mode: [Pooling(32, mode)], {}) for mode in ("cls", "max", "lasttoken")),
        (lambda: [Pooling(32), Normalize(), Dense(32, 8), Dense(8, 8, False, None), Normalize()], {}),
        (lambda: [Pooling(32), Dense(32, 32, use_residual=True), Dense(32, 8, use_residual=True)], {}),
        (lambda: [Pooling(32)], {"prompts": {"ask": "i want to "}, "default_prompt_name": "ask", "truncate_dim": 5}),
        (lambda: [Pooling(32)], {"prompts": {"query": "find "}}),
    ],
)
def test_sentence_modules_and_prompts_also_in_a_padded_batch(modules, settings, bare, tmp_path):
    expected = as_sentence_transformer(bare, tmp_path / "saved", *modules(), **settings)
    assert_same(ours(tmp_path / "saved", "texts", TEXTS), expected)
    assert_same(in_a_padded_batch(tmp_path / "saved"), expected)


def test_a_tokenizer_that_cannot_be_used_names_its_encoder(bare, tmp_path):
    as_sentence_transformer(bare, tmp_path / "saved", Pooling(32), prompts={"a": "[PAD] "}, default_prompt_name="a")
    with pytest.raises(InputError, match=r"saved could not be loaded .its prompt holds a special token"):
        ours(tmp_path / "saved", "texts", TEXTS)
    (bare / "tokenizer.json").write_text('{"version": ')
    with pytest.raises(InputError, match=r"bare could not be loaded.*download them again"):
        ours(bare, "texts", TEXTS)


@pytest.mark.parametrize(
    ("modules", "settings", "named"),
    [
        (lambda: [Pooling(32, "weightedmean")], {}, "weightedmean"),
        (lambda: [Pooling(32, ("cls", "mean"))], {}, "pools by"),
        (lambda: [Pooling(32), LayerNorm(32)], {}, "LayerNorm"),
        (lambda: [Pooling(32), Dense(32, 8, activation_function=torch.nn.GELU())], {}, "GELU"),
        (lambda: [Dense(32, 32, module_input_name="token_embeddings"), Pooling(32)], {}, "module_input_name"),
        (lambda: [Pooling(32, include_prompt=False)], {"prompts": {"a": "a "}, "default_prompt_name": "a"}, "prompt"),
    ],
)
def test_other_sentence_modules_are_refused(modules, settings, named, bare, tmp_path):
    as_sentence_transformer(bare, tmp_path / "saved", *modules(), **settings)
    with pytest.raises(InputError, match=f"not supported.*{named}"):
        identify(tmp_path / "saved")


@pytest.mark.parametrize(
    ("file", "settings", "named"),
    [
        *(("config", {"model_type": kind}, kind) for kind in ("segformer", "poolformer", "ijepa", "vit_mae", "blip")),
        ("config", {"auto_map": {"AutoModel": "theirs.Model"}}, "own code"),
        ("tokenizer_config", {"auto_map": {"AutoTokenizer": ["theirs.Tokenizer", None]}}, "own code"),
        ("preprocessor_config", {"image_processor_type": "MobileViTImageProcessor"}, "more than resize"),
    ],
)
def test_other_architectures_are_refused(encoder, file, settings, named, tmp_path):
    folder = shutil.copytree(encoder("vision"), tmp_path / "encoder")
    changed(folder / f"{file}.json", **settings)
    with pytest.raises(InputError, match=f"not supported.*{named}"):
        identify(folder)
