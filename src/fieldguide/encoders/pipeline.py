"""Inputs to features: look in the cache, decode on other threads while the network runs, save as it goes."""

import os
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from fieldguide.base.arrays import Array, Floats, row_blocks
from fieldguide.base.devices import loading_lock
from fieldguide.base.errors import InputError
from fieldguide.base.fingerprints import Keys, of_digests, text_digest
from fieldguide.base.progress import progress_bar
from fieldguide.base.threads import chunks, map_ahead
from fieldguide.data.inputs import EncoderSpec, Inputs
from fieldguide.encoders.cache import Cache
from fieldguide.encoders.readability import unreadable_texts
from fieldguide.encoders.runners import Prepare, runner_for, uses_int8

# A larger feature matrix lives in a temporary file, so that memory stays bounded.
MOST_BYTES_IN_MEMORY = 2**27
TEXTS_AT_ONCE, IMAGES_AT_ONCE = 2048, 16
SMALL_FILE_BYTES = 200_000
NO_DIGEST = bytes(32)

T = TypeVar("T")


def encode(
    spec: EncoderSpec, inputs: Inputs, device: str = "auto", *, exact: bool = False, any_script: bool = False
) -> Inputs:
    """The inputs' features, row for row, with NaN for the unreadable ones.

    ``exact`` rules out bf16, in which an input's features depend on its batch, and
    ``any_script`` also encodes texts that it can make little of.
    """
    unreadable = dict(inputs.unreadable)
    digests = _digests(None if any_script else spec, inputs, unreadable)
    rows_of: dict[bytes, list[int]] = {}
    for row, digest in enumerate(digests):
        if row not in unreadable:
            rows_of.setdefault(digest, []).append(row)
    features: Array | None = None

    def place(digest: bytes, vector: Floats) -> None:
        nonlocal features
        features = allocate(len(inputs), len(vector)) if features is None else features
        for row in rows_of.pop(digest):
            features[row] = vector

    cache = Cache([spec.revision, spec.family, spec.preprocessing, inputs.kind, exact, uses_int8(spec, inputs.kind)])
    for digest, stored in cache.find(list(rows_of)):
        place(digest, np.frombuffer(stored, "<f4"))
    if missing := [rows[0] for rows in rows_of.values()]:
        if inputs.kind == "texts":
            batches = _encoded_texts(spec, inputs.items, missing, device, exact)
        else:
            batches = _encoded_images(spec, _decoder(spec, inputs.items, unreadable), missing, device, exact)
        try:
            with progress_bar(len(missing), "Encoding", inputs.kind) as bar:
                for rows, vectors in batches:
                    if not np.isfinite(vectors).all():
                        raise InputError(f"The encoder {spec.id} gave NaN or infinite features. Choose another.")
                    cache.add([digests[row] for row in rows], list(map(np.ndarray.tobytes, vectors.astype("<f4"))))
                    for row, vector in zip(rows, vectors, strict=True):
                        place(digests[row], vector)
                    bar.update(len(rows))
        finally:
            cache.save()
    for first, *copies in rows_of.values():  # those left could not be decoded
        unreadable |= dict.fromkeys(copies, unreadable[first])
    matrix = np.zeros((len(inputs), 0), np.float32) if features is None else features
    matrix[list(unreadable)] = np.nan
    return Inputs("features", matrix, inputs.source, None, (spec, inputs.kind), of_digests(digests), unreadable)


def survey(spec: EncoderSpec | None, inputs: Inputs) -> tuple[Keys, dict[int, str]]:
    """The fingerprints and the unreadable rows that encoding would give, without running the network."""
    unreadable = dict(inputs.unreadable)
    if spec is None or inputs.kind == "features":
        return inputs.fingerprints(), unreadable
    keys = of_digests(_digests(spec, inputs, unreadable))
    if inputs.kind == "images":
        rows = [row for row in range(len(inputs)) if row not in unreadable]
        for _ in map_ahead(_decoder(spec, inputs.items, unreadable), chunks(rows, IMAGES_AT_ONCE)):
            pass
    return keys, unreadable


def _digests(spec: EncoderSpec | None, inputs: Inputs, unreadable: dict[int, str]) -> list[bytes]:
    if inputs.kind == "texts":
        unreadable |= unreadable_texts(spec, inputs.items) | unreadable
        return [NO_DIGEST if row in unreadable else text_digest(text) for row, text in enumerate(inputs.items)]
    with loading_lock():
        from fieldguide.encoders.images import content_digest

    def of_rows(rows: list[int]) -> list[bytes]:
        return [_attempt(content_digest, inputs.items[row], row, unreadable) or NO_DIGEST for row in rows]

    # Threads hash a camera's files faster, but only get in each other's way on thumbnails.
    rows, first = list(range(len(inputs))), next(iter(inputs.items), None)
    if isinstance(first, Path) and os.path.isfile(first) and os.path.getsize(first) > SMALL_FILE_BYTES:
        return [digest for part in map_ahead(of_rows, chunks(rows, IMAGES_AT_ONCE)) for digest in part]
    return of_rows(rows)


def _encoded_texts(
    spec: EncoderSpec, texts: list[str], rows: list[int], device: str, exact: bool
) -> Iterator[tuple[list[int], Floats]]:
    with loading_lock():
        from fieldguide.encoders.texts import text_features

    runner = runner_for(spec, "texts", device, exact)
    for chunk in chunks(sorted(rows, key=lambda row: len(texts[row])), TEXTS_AT_ONCE):  # so that lengths are alike
        yield chunk, text_features(spec, runner, [texts[row] for row in chunk])


def _encoded_images(
    spec: EncoderSpec, decode: Prepare, rows: list[int], device: str, exact: bool
) -> Iterator[tuple[list[int], Floats]]:
    if spec.family == "pixels":
        for readable, arrays in map_ahead(decode, chunks(rows, IMAGES_AT_ONCE)):
            if readable:
                yield readable, arrays["images"].reshape(len(readable), -1) / np.float32(255)
    else:
        runner = runner_for(spec, "images", device, exact)
        yield from runner.features(decode, chunks(rows, runner.batch_size))


def _decoder(spec: EncoderSpec, images: list[Any], unreadable: dict[int, str]) -> Prepare:
    """It enters the images that cannot be decoded in ``unreadable``."""
    from fieldguide.encoders.images import prepared

    def read(image: Any) -> Array:
        return prepared(image, spec.preprocessing)

    def decode(rows: list[int]) -> tuple[list[int], dict[str, Array]]:
        decoded = {row: image for row in rows if (image := _attempt(read, images[row], row, unreadable)) is not None}
        return list(decoded), {"images": np.array(list(decoded.values()))}

    return decode


def _attempt(read: Callable[[Any], T], image: Any, row: int, unreadable: dict[int, str]) -> T | None:
    try:
        return read(image)
    except Exception as error:  # a broken file makes the decoders raise nearly any kind
        reason = getattr(error, "strerror", None) or str(error).strip() or type(error).__name__
        unreadable.setdefault(row, reason)
        return None


def allocate(rows: int, size: int) -> Array:
    """An empty feature matrix, in a temporary file if it is large."""
    if 4 * rows * size <= MOST_BYTES_IN_MEMORY:
        return np.empty((rows, size), np.float32)
    try:
        with tempfile.TemporaryFile() as file:
            # The space is claimed now: running out of it while writing to a mapped file kills the process.
            for block in row_blocks(rows, size):
                file.write(bytes(4 * size * (block.stop - block.start)))
            file.flush()
            return np.asarray(np.memmap(file, np.float32, "r+", shape=(rows, size)))  # which is quicker to index
    except OSError as error:
        raise InputError(
            f"The features need {4 * rows * size / 1e6:,.0f} MB in the temporary folder {tempfile.gettempdir()} "
            f"({error.strerror}). Free some space, or set TMPDIR to another folder."
        ) from error
