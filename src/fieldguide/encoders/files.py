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
from fieldguide.data.encoder_spec import EncoderSpec

# Never code or pickles.
FILES = ["*.json", "*.txt", "*.model", "model*.safetensors", "*Dense/model.safetensors"]
OTHER_RUNTIMES = ["onnx/*", "openvino/*", "coreml/*"]
VOCABULARY = re.compile(r"vocab\.(txt|json)|.*\.model")


def fetch(name: PathLike) -> tuple[str, str, Path]:
    """The id, revision and files of a folder or a hub id, which are downloaded if need be."""
    if os.path.isdir(name):
        folder = Path(name).resolve()
        name, revision = folder, _digest(folder)
    else:
        folder = _snapshot(str(name))
        revision = folder.name
    require_files(str(name), folder, with_tokenizer=False)
    return str(name), revision, folder


def require_files(name: str, folder: Path, with_tokenizer: bool) -> None:
    """Refuse an encoder whose files are not all there. Without a vocabulary, transformers would make one up."""
    if lacking := _lacking(folder, with_tokenizer):
        raise InputError(
            f"The encoder {name} lacks {lacking}. Put the files in {folder}, or let them be downloaded by going "
            "online, or choose another encoder."
        )


def locate(spec: EncoderSpec) -> Path:
    """The folder with exactly this encoder's files. No network call is made if they are on disk."""
    if not os.path.isabs(spec.id):
        folder = _snapshot(spec.id, spec.revision, spec.reads("texts"))
    elif not _holds(folder := Path(spec.id), spec):
        raise InputError(
            f"The encoder in {spec.id} is gone or has changed since training. "
            "Put it back or beside the model, or train again."
        )
    require_files(spec.id, folder, spec.reads("texts"))
    return folder


@contextmanager
def reading(spec: EncoderSpec) -> Iterator[Path]:
    """Yield the encoder's folder, and report a failure to load its files in the user's terms."""
    folder = locate(spec)
    try:
        yield folder
    except InputError:
        raise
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
def _snapshot(name: str, revision: str | None = None, with_tokenizer: bool = False) -> Path:
    from huggingface_hub import snapshot_download

    if not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", name):
        raise InputError(f"The encoder {name!r} is not 'pixels', a folder or a hub id such as facebook/dinov2-small.")
    options: dict[str, Any] = {"revision": revision, "allow_patterns": FILES, "ignore_patterns": OTHER_RUNTIMES}
    if revision is not None:
        with suppress(OSError):
            folder = Path(snapshot_download(name, local_files_only=True, **options))
            if not _lacking(folder, with_tokenizer):
                return folder
    try:
        return Path(snapshot_download(name, **options))
    except Exception as error:  # the hub's client and its HTTP library share no base class
        raise InputError(
            f"The encoder {name!r} is not a folder and could not be fetched from huggingface.co "
            f"({type(error).__name__}). Check the id and the network. If the model is gated or private, "
            "accept its terms on its page and log in with `hf auth login`."
        ) from error


def _lacking(folder: Path, with_tokenizer: bool) -> str | None:
    """What the folder lacks. Another program leaves in the hub's cache only the files that it asked for."""
    names = {path.name for path in folder.glob("*") if path.is_file()}
    shards = read_json(folder / "model.safetensors.index.json", required=False).get("weight_map", {}).values()
    if not names >= {"config.json", *(shards or ["model.safetensors"])}:
        return "config.json or its weights in safetensors format; pickled weights are never loaded"
    has_vocabulary = "tokenizer_config.json" in names and any(map(VOCABULARY.fullmatch, names))
    return "its tokenizer" if with_tokenizer and "tokenizer.json" not in names and not has_vocabulary else None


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
