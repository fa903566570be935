"""Tell from an encoder's files what kind it is. Only kinds that a test compares with their library are accepted."""

from pathlib import Path
from typing import Any

from fieldguide.base.devices import loading_lock
from fieldguide.base.errors import InputError
from fieldguide.base.files import PathLike
from fieldguide.data.inputs import EncoderSpec
from fieldguide.encoders.cache import remembered
from fieldguide.encoders.files import fetch, read_json
from fieldguide.encoders.runners import int8_is_on
from fieldguide.encoders.text_preprocessing import sentence_preprocessing, text_tower_preprocessing

PIXELS = EncoderSpec("pixels", "1", "pixels", {"resize": [32, 32], "crop": None, "resample": 2, "stretch": True})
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
INT8_KINDS = {"bert": "texts", "mpnet": "texts", "dinov2": "images", "siglip": "images"}
# A narrower network gains nothing, and a larger one may not fit into an ONNX file.
INT8_LEAST_WIDTH, INT8_MOST_BYTES = 256, 10**9
# Rotating halves the rounding error for a twentieth more time. The text networks are accurate enough without.
ROTATED_CHANNELS = 16
CONFIGURATIONS = ("config.json", "tokenizer_config.json", "preprocessor_config.json", "processor_config.json")


def identify(name: PathLike) -> EncoderSpec:
    """The identity of ``"pixels"``, a folder or a hub id, whose files are downloaded if need be."""
    if name == PIXELS.id:
        return PIXELS
    name, revision, folder = fetch(name)
    try:
        family = _family(folder)
        return EncoderSpec(name, revision, family, _preprocessing(family, revision, folder) | _precision(folder))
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


def _precision(folder: Path) -> dict[str, Any]:
    config = read_json(folder / "config.json")
    kind = INT8_KINDS.get(config.get("model_type"))
    size = sum(file.stat().st_size for file in folder.glob("model*.safetensors"))
    width = config.get("vision_config", config).get("hidden_size", INT8_LEAST_WIDTH)  # a default may be left out
    if kind is None or width < INT8_LEAST_WIDTH or size > INT8_MOST_BYTES or not int8_is_on():
        return {}
    return {"int8": kind, "rotated_channels": ROTATED_CHANNELS} if kind == "images" else {"int8": kind}


def _preprocessing(family: str, revision: str, folder: Path) -> dict[str, Any]:
    if family == "sentence":
        return sentence_preprocessing(folder)

    def ask_library() -> dict[str, Any]:
        with loading_lock():
            from fieldguide.encoders.image_preprocessing import timm_preprocessing, transformers_preprocessing

            return timm_preprocessing(folder) if family == "timm" else transformers_preprocessing(folder)

    # Importing the library takes seconds, which a run on cached features should not.
    images: dict[str, Any] = remembered(["image preprocessing", revision], ask_library)
    return images | text_tower_preprocessing(folder) if family == "image-text" else images
