"""Keep converted networks on disk, in the Hugging Face cache's folder for files that are derived from a download."""

import hashlib
import json
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from xxhash import xxh3_64, xxh3_64_hexdigest

from fieldguide.base.errors import warn
from fieldguide.base.files import locked, replacing

# Raise this when a change to the code gives another graph. One that changes the features by more than rounding needs
# a new setting in the encoder's identity instead, so that saved models keep their answers.
CONVERSION_VERSION = 2


def stored_graph(identity: list[Any], convert: Callable[[], bytes]) -> Path | bytes:
    """The converted network's file, which is made if it is missing or damaged; or its bytes, if it cannot be kept."""
    text = json.dumps([CONVERSION_VERSION, *identity], sort_keys=True)
    stem, graph = store_folder() / hashlib.sha256(text.encode()).hexdigest()[:24], None
    if path := _intact(stem):
        return path
    try:
        stem.parent.mkdir(parents=True, exist_ok=True)
        with locked(stem):  # of several processes that start together, one converts
            if path := _intact(stem):
                return path
            if sys.stderr is not None and sys.stderr.isatty():
                print("Converting the encoder. This is done once.", file=sys.stderr)
            graph = convert()
            with replacing(path := stem.with_suffix(f".{xxh3_64_hexdigest(graph)}.onnx")) as scratch:
                scratch.write_bytes(graph)
        return path
    except OSError as error:
        message = (
            f"The converted encoder cannot be kept in {stem.parent} ({error.strerror}), so every run converts it "
            "again. Set HF_ASSETS_CACHE to a folder that can be written."
        )
        warn(message, stacklevel=2)
        return graph or convert()


def store_folder() -> Path:
    from huggingface_hub import constants

    return Path(constants.HF_ASSETS_CACHE) / "fieldguide"


def _intact(stem: Path) -> Path | None:
    """A file's name ends in its checksum."""
    for path in stem.parent.glob(f"{stem.name}.*.onnx"):
        with suppress(OSError), path.open("rb") as file:
            if path.suffixes[0] == f".{hashlib.file_digest(file, xxh3_64).hexdigest()}":
                return path
    return None
