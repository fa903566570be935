"""Find an encoder's files, and read from them what kind it is and how it prepares its input."""

import hashlib
import json
import os
import re
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from fieldguide.base.errors import InputError
from fieldguide.base.files import PathLike
from fieldguide.data.inputs import EncoderSpec

PIXELS = EncoderSpec("pixels", "1", "pixels", {"resize": [32, 32], "crop": None, "resample": 2})
# Never code or pickles.
FILES = ["*.json", "*.txt", "*.model", "model*.safetensors", "*Dense/model.safetensors"]
OTHER_RUNTIMES = ["onnx/*", "openvino/*", "coreml/*"]
RESAMPLING = {"nearest": 0, "lanczos": 1, "bilinear": 2, "bicubic": 3}
POOLING = {"cls_token": "cls", "mean_tokens": "mean", "max_tokens": "max", "lasttoken": "lasttoken"}


def identify(name: PathLike) -> EncoderSpec:
    """The identity of ``"pixels"``, a folder or a hub id, whose files are downloaded if need be."""
    if name == PIXELS.id:
        return PIXELS
    if os.path.isdir(name):
        folder = Path(name).resolve()
        name, revision = str(folder), _digest(folder)
    else:
        folder = _snapshot(str(name), None)
        revision = folder.name
    if not _has_weights(folder):
        raise InputError(
            f"The encoder {name} needs config.json and weights in safetensors format; "
            "pickled weights are never loaded. "
            "Convert them, or choose another."
        )
    try:
        family, preprocessing = _inspect(folder)
    except (KeyError, TypeError, ValueError, OSError) as error:
        raise InputError(
            f"The encoder {name} is not supported ({type(error).__name__}: {error}). "
            "Use a timm, DINOv2, SigLIP, CLIP or sentence-transformers model."
        ) from error
    return EncoderSpec(str(name), revision, family, preprocessing)


def locate(spec: EncoderSpec) -> Path:
    """The folder with exactly this encoder's files. No network call is made if they are on disk."""
    if not os.path.isabs(spec.id):
        return _snapshot(spec.id, spec.revision)
    if not os.path.isdir(spec.id) or _digest(Path(spec.id)) != spec.revision:
        raise InputError(
            f"The encoder in {spec.id} is gone or has changed since training. Put it back, or train again."
        )
    return Path(spec.id)


@cache
def _snapshot(name: str, revision: str | None) -> Path:
    from huggingface_hub import snapshot_download

    if not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", name):
        raise InputError(f"The encoder {name!r} is not 'pixels', a folder or a hub id such as facebook/dinov2-small.")
    options: dict[str, Any] = {"revision": revision, "allow_patterns": FILES, "ignore_patterns": OTHER_RUNTIMES}
    if revision is not None:
        with suppress(OSError):
            if _has_weights(folder := Path(snapshot_download(name, local_files_only=True, **options))):
                return folder
    try:
        return Path(snapshot_download(name, **options))
    except Exception as error:  # the hub's client and its HTTP library share no base class
        raise InputError(
            f"The encoder {name!r} is not a folder and could not be fetched from huggingface.co "
            f"({type(error).__name__}). "
            "Check the id and the network, or give a folder with the model's files."
        ) from error


def _has_weights(folder: Path) -> bool:
    return (folder / "config.json").is_file() and any(folder.glob("model*.safetensors"))


def _digest(folder: Path) -> str:
    files = sorted({file for pattern in FILES for file in (*folder.glob(pattern), *folder.glob("*/config.json"))})
    return _digest_of(folder, tuple((file, file.stat().st_size, file.stat().st_mtime_ns) for file in files))


@cache
def _digest_of(folder: Path, files: tuple[tuple[Path, int, int], ...]) -> str:
    digest = hashlib.sha256()
    for file, _, _ in files:
        with file.open("rb") as content:
            digest.update(
                file.relative_to(folder).as_posix().encode() + hashlib.file_digest(content, "sha256").digest()
            )
    return digest.hexdigest()


def _json(path: Path, default: Any = None) -> Any:
    return default if default is not None and not path.is_file() else json.loads(path.read_bytes())


def _inspect(folder: Path) -> tuple[Any, dict[str, Any]]:
    config = _json(folder / "config.json")
    if "pretrained_cfg" in config:
        return "timm", _timm_images(config["pretrained_cfg"])
    if "vision_config" in config and "text_config" in config:
        is_siglip = config["model_type"].startswith("siglip")
        tokens = config["text_config"].get("max_position_embeddings", 64 if is_siglip else 77)
        # SigLIP reads its last position, and was trained on lower-case texts padded to full length.
        texts = {
            "max_tokens": tokens,
            "pad_fully": is_siglip,
            "lower_case": is_siglip,
            "name_template": "a photo of a {}.",
        }
        if is_siglip:
            token = _json(folder / "tokenizer_config.json")["pad_token"]
            texts["pad_token"] = token["content"] if isinstance(token, dict) else token
        return "image-text", _transformers_images(folder) | texts
    if (folder / "preprocessor_config.json").is_file():
        return "vision", _transformers_images(folder)
    return "sentence", _sentences(folder, config)


def _timm_images(config: dict[str, Any]) -> dict[str, Any]:
    _, height, width = config["input_size"]
    resize = [int(side / (config.get("crop_pct") or 0.875)) for side in (height, width)]
    return {
        "resize": resize if config.get("crop_mode") == "squash" or height != width else resize[0],
        "crop": [height, width],
        "round_crop": True,  # as torchvision does; half a pixel matters to a convolutional network
        "resample": RESAMPLING[config.get("interpolation", "bicubic")],
        "mean": list(config["mean"]),
        "std": list(config["std"]),
    }


def _transformers_images(folder: Path) -> dict[str, Any]:
    config = (
        _json(folder / "preprocessor_config.json", {}) or _json(folder / "processor_config.json")["image_processor"]
    )
    size, crop = config["size"], config.get("crop_size") if config.get("do_center_crop") else None
    if isinstance(size, dict):
        size = size.get("shortest_edge") or [size["height"], size["width"]]
    elif crop is None and "crop_pct" not in config:
        size = [size, size]
    if isinstance(size, int) and crop is None:  # ConvNeXt's and ResNet's convention
        size, crop = int(size / (config.get("crop_pct") or 1)), size
    normalize = config.get("do_normalize", True)
    return {
        "resize": size,
        "crop": [crop["height"], crop["width"]] if isinstance(crop, dict) else crop and [crop, crop],
        "resample": config.get("resample", 2),
        "mean": list(config["image_mean"]) if normalize else [0, 0, 0],
        "std": list(config["image_std"]) if normalize else [1, 1, 1],
    }


def _sentences(folder: Path, config: dict[str, Any]) -> dict[str, Any]:
    """Module types are only compared with known names; nothing that the files name is imported."""
    settings = _json(folder / "sentence_bert_config.json", {})
    tokens = min(
        config.get("max_position_embeddings", 512),
        _json(folder / "tokenizer_config.json").get("model_max_length", 512),
        512,
    )
    pooling, dense = "mean", []
    for module in _json(folder / "modules.json", []):
        kind = module["type"].rpartition(".")[2]
        if kind == "Pooling":
            modes = _json(folder / module["path"] / "config.json")
            named = [
                POOLING[key.removeprefix("pooling_mode_")]
                for key, on in modes.items()
                if key.startswith("pooling_mode_") and on
            ]
            (pooling,) = named or [modes["pooling_mode"]]
            if pooling not in POOLING.values():
                raise ValueError(f"pooling by {pooling}")
        elif kind == "Dense":
            activation = _json(folder / module["path"] / "config.json")["activation_function"].rpartition(".")[2]
            dense.append({"path": module["path"], "tanh": {"Tanh": True, "Identity": False}[activation]})
        elif kind not in ("Transformer", "Normalize"):
            raise ValueError(f"a module of type {kind}")
    return {
        "max_tokens": settings.get("max_seq_length") or tokens,
        "pad_fully": False,
        "lower_case": settings.get("do_lower_case", False),
        "pooling": pooling,
        "dense": dense,
    }
