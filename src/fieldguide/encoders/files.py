"""Find an encoder's files: on the hub, or in a folder that may have moved."""

import hashlib
import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from fieldguide.base.errors import InputError
from fieldguide.base.files import PathLike
from fieldguide.data.inputs import EncoderSpec

# Never code or pickles.
FILES = ["*.json", "*.txt", "*.model", "model*.safetensors", "*Dense/model.safetensors"]
OTHER_RUNTIMES = ["onnx/*", "openvino/*", "coreml/*"]


def fetch(name: PathLike) -> tuple[str, str, Path]:
    """The id, revision and files of a folder or a hub id, which are downloaded if need be."""
    if os.path.isdir(name):
        folder = Path(name).resolve()
        name, revision = folder, _digest(folder)
    else:
        folder = _snapshot(str(name), None)
        revision = folder.name
    if not _has_weights(folder):
        raise InputError(
            f"The encoder {name} needs config.json and weights in safetensors format; "
            "pickled weights are never loaded. Convert them, or choose another."
        )
    return str(name), revision, folder


def locate(spec: EncoderSpec) -> Path:
    """The folder with exactly this encoder's files. No network call is made if they are on disk."""
    if not os.path.isabs(spec.id):
        return _snapshot(spec.id, spec.revision)
    if not _holds(Path(spec.id), spec):
        raise InputError(
            f"The encoder in {spec.id} is gone or has changed since training. "
            "Put it back or beside the model, or train again."
        )
    return Path(spec.id)


@contextmanager
def reading(spec: EncoderSpec) -> Iterator[Path]:
    """Yield the encoder's folder, and report a failure to load its files in the user's terms."""
    folder = locate(spec)
    try:
        yield folder
    except Exception as error:  # the tokenizers library raises nothing narrower
        reason = (str(error).strip() or type(error).__name__).splitlines()[0]
        raise InputError(
            f"The encoder {spec.id} could not be loaded ({reason}). Models that need their own code are not supported; "
            "if its files are damaged, download them again."
        ) from error


def relocated(spec: EncoderSpec, model_path: PathLike) -> EncoderSpec:
    """If its folder is gone: the encoder with the same files, under the same name, near where the model is now."""
    old = Path(spec.id)
    if not old.is_absolute() or old.is_dir():
        return spec
    for base in Path(model_path).resolve().parents:
        for start in range(len(old.parts) - 1, 0, -1):
            if _holds(folder := base.joinpath(*old.parts[start:]), spec):
                return replace(spec, id=str(folder))
    return spec


def read_json(path: Path, *, required: bool = True) -> Any:
    """A configuration file. One that is missing and not ``required`` is empty."""
    return json.loads(path.read_bytes()) if required or path.is_file() else {}


def _holds(folder: Path, spec: EncoderSpec) -> bool:
    return os.path.isfile(folder / "config.json") and _digest(folder) == spec.revision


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
            f"({type(error).__name__}). Check the id and the network. If the model is gated or private, "
            "accept its terms on its page and log in with `hf auth login`."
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
