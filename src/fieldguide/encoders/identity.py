"""Tell from an encoder's files what kind it is. Only kinds that a test compares with their library are accepted."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from fieldguide.base.devices import is_cpu
from fieldguide.base.errors import InputError
from fieldguide.base.files import PathLike
from fieldguide.data.encoder_spec import EncoderSpec, ImagePreprocessing, Kind
from fieldguide.encoders.files import fetch, read_json, require_files
from fieldguide.encoders.image.preprocessing import image_preprocessing
from fieldguide.encoders.runtime.network import int8_is_on
from fieldguide.encoders.text.preprocessing import sentence_preprocessing, text_tower_preprocessing

PIXELS = EncoderSpec("pixels", "1", "pixels", ImagePreprocessing([32, 32], None, resample=2, stretch=True))
# By the `model_type` of a transformers configuration.
MODEL_TYPES = {
    "vision": (
        *("beit", "convnext", "convnextv2", "deit", "dinov2", "dinov2_with_registers", "dinov3_vit", "efficientnet"),
        *("regnet", "resnet", "swin", "swinv2", "vit"),
    ),
    "image-text": ("clip", "siglip"),
    "sentence": (
        *("albert", "bert", "camembert", "deberta-v2", "distilbert", "electra", "gemma3_text", "modernbert", "mpnet"),
        *("qwen2", "qwen3", "roberta", "t5", "xlm-roberta"),
    ),
}
# The architectures whose accuracy in 8-bit integers was measured. SigLIP's text tower reads only the classes' names.
INT8_KINDS: dict[str, Kind] = {"bert": "texts", "mpnet": "texts", "dinov2": "images", "siglip": "images"}
# A narrower network gains nothing, and a larger one may not fit into an ONNX file.
INT8_LEAST_WIDTH, INT8_MOST_BYTES = 256, 10**9
# Rotating halves the rounding error for a twentieth more time. The text networks are accurate enough without.
ROTATED_CHANNELS = {"images": 16, "texts": 1}
TEXT_PREPROCESSING = {"sentence": sentence_preprocessing, "image-text": text_tower_preprocessing}
CONFIGURATIONS = ("config.json", "tokenizer_config.json", "preprocessor_config.json", "processor_config.json")


def identify(name: PathLike, device: str = "cpu") -> EncoderSpec:
    """The identity of ``"pixels"``, a folder or a hub id, whose files are downloaded if need be.

    Its precision is the one that suits this device, and then holds wherever it runs.
    """
    if name == PIXELS.id:
        return PIXELS
    name, revision, folder = fetch(name)
    try:
        family, images, texts = _family(folder), None, None
        if family in TEXT_PREPROCESSING:
            require_files(name, folder, with_tokenizer=True)
            texts = TEXT_PREPROCESSING[family](folder)
        if family != "sentence":
            images = image_preprocessing(folder, revision)
        spec = EncoderSpec(name, revision, family, images, texts)
        return _in_integers(spec, folder) if int8_is_on() and is_cpu(device) else spec
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, OSError) as error:
        reason = error if isinstance(error, ValueError) else f"{type(error).__name__}: {error}"
        raise InputError(
            f"The encoder {name} is not supported ({reason}). Use a timm, DINOv2, SigLIP, CLIP or "
            "sentence-transformers model, or make the features with its own library and train on those."
        ) from error


def _family(folder: Path) -> Any:
    if any(read_json(folder / name, required=False).get("auto_map") for name in CONFIGURATIONS):
        raise ValueError("its auto_map asks for its own code, which is never run")
    config = read_json(folder / "config.json")
    if "pretrained_cfg" in config:
        return "timm"
    for family, model_types in MODEL_TYPES.items():
        if config["model_type"] in model_types:
            return family
    raise ValueError(f"the architecture {config['model_type']!r} has not been checked against its library")


def _in_integers(spec: EncoderSpec, folder: Path) -> EncoderSpec:
    """The encoder in 8-bit integers, where that is worth it."""
    config = read_json(folder / "config.json")
    kind = INT8_KINDS.get(config.get("model_type"))
    size = sum(file.stat().st_size for file in folder.glob("model*.safetensors"))
    width = config.get("vision_config", config).get("hidden_size", INT8_LEAST_WIDTH)  # a default may be left out
    if kind is None or width < INT8_LEAST_WIDTH or size > INT8_MOST_BYTES:
        return spec
    return replace(spec, int8=kind, rotated_channels=ROTATED_CHANNELS[kind])
