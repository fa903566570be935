"""Keep converted networks on disk, in the Hugging Face cache's folder for files that are derived from a download."""

import hashlib
import json
import sys
import warnings
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from xxhash import xxh3_64, xxh3_64_hexdigest

from fieldguide.base.errors import FieldguideWarning
from fieldguide.base.files import locked, replacing
from fieldguide.data.inputs import EncoderSpec, Kind

# Raise this when a change to the code gives another graph. One that changes the features needs a new key in the
# encoder's preprocessing instead, so that saved models keep their answers.
CONVERSION_VERSION = 1


def stored_graph(spec: EncoderSpec, kind: Kind) -> Path | bytes:
    """The converted network's file, which is made if it is missing or damaged; or its bytes, if it cannot be kept."""
    identity = json.dumps([CONVERSION_VERSION, spec.revision, spec.preprocessing, kind], sort_keys=True)
    stem = store_folder() / hashlib.sha256(identity.encode()).hexdigest()[:24]
    if path := _intact(stem):
        return path
    try:
        stem.parent.mkdir(parents=True, exist_ok=True)
        with locked(stem):  # of several processes that start together, one converts
            if path := _intact(stem):
                return path
            graph = _converted(spec, kind)
            with replacing(path := stem.with_suffix(f".{xxh3_64_hexdigest(graph)}.onnx")) as scratch:
                scratch.write_bytes(graph)
        _converted.cache_clear()
        return path
    except OSError as error:
        message = (
            f"The converted encoder cannot be kept in {stem.parent} ({error.strerror}), so every run converts it "
            "again. Set HF_ASSETS_CACHE to a folder that can be written."
        )
        warnings.warn(message, FieldguideWarning, stacklevel=2)
        return _converted(spec, kind)


def store_folder() -> Path:
    """Where the files are."""
    from huggingface_hub import constants

    return Path(constants.HF_ASSETS_CACHE) / "fieldguide"


def _intact(stem: Path) -> Path | None:
    """A file's name ends in its checksum."""
    for path in stem.parent.glob(f"{stem.name}.*.onnx"):
        with suppress(OSError), path.open("rb") as file:
            if path.suffixes[0] == f".{hashlib.file_digest(file, xxh3_64).hexdigest()}":
                return path
    return None


@lru_cache(maxsize=1)
def _converted(spec: EncoderSpec, kind: Kind) -> bytes:
    if sys.stderr is not None and sys.stderr.isatty():
        print("Converting the encoder to run faster. This is done once.", file=sys.stderr)
    from fieldguide.encoders.int8.conversion import converted

    return converted(spec, kind)
