"""Inputs to features: look in the cache, decode on other threads while the network runs, save as it goes."""

import os
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import Any, TypeVar

import numpy as np

from fieldguide.base.arrays import Array, Floats, row_blocks
from fieldguide.base.devices import loading_lock
from fieldguide.base.errors import InputError
from fieldguide.base.fingerprints import Keys, of_digests, text_digest
from fieldguide.base.progress import progress_bar
from fieldguide.data.inputs import EncoderSpec, Inputs
from fieldguide.encoders.cache import Cache
from fieldguide.encoders.readability import unreadable_texts

# A larger feature matrix lives in a temporary file, so that memory stays bounded.
MOST_BYTES_IN_MEMORY = 2**27
TEXTS_AT_ONCE = 2048
NO_DIGEST = bytes(32)

T = TypeVar("T")


def encode(
    spec: EncoderSpec, inputs: Inputs, device: str = "auto", *, exact: bool = False, any_script: bool = False
) -> Inputs:
    """The inputs' features, row for row, with NaN for the unreadable ones.

    ``exact`` keeps the network in float32, and ``any_script`` also encodes texts that it can make little of.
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
        features[rows_of.pop(digest)] = vector

    cache = Cache([spec.revision, spec.family, spec.preprocessing, inputs.kind, exact])
    for digest, stored in cache.find(list(rows_of)):
        place(digest, np.frombuffer(stored, "<f4"))
    if missing := [rows[0] for rows in rows_of.values()]:
        try:
            with progress_bar(len(missing), "Encoding", inputs.kind) as bar:
                for rows, vectors in _encoded(spec, inputs, missing, device, exact, unreadable):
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
        for _ in _decoded(spec, inputs, [row for row in range(len(inputs)) if row not in unreadable], 16, unreadable):
            pass
    return keys, unreadable


def _digests(spec: EncoderSpec | None, inputs: Inputs, unreadable: dict[int, str]) -> list[bytes]:
    if inputs.kind == "texts":
        unreadable |= unreadable_texts(spec, inputs.items) | unreadable
        return [NO_DIGEST if row in unreadable else text_digest(text) for row, text in enumerate(inputs.items)]
    with loading_lock():
        from fieldguide.encoders.images import content_digest

    return [_attempt(content_digest, image, row, unreadable) or NO_DIGEST for row, image in enumerate(inputs.items)]


def _encoded(
    spec: EncoderSpec, inputs: Inputs, rows: list[int], device: str, exact: bool, unreadable: dict[int, str]
) -> Iterator[tuple[list[int], Floats]]:
    if inputs.kind == "texts":
        with loading_lock():
            from fieldguide.encoders.text_networks import text_network

            network = text_network(spec, device, exact)
        rows = sorted(rows, key=lambda row: len(inputs.items[row]))  # texts of one length need no padding
        for chunk in _chunks(rows, TEXTS_AT_ONCE):
            yield chunk, network([inputs.items[row] for row in chunk])
        return

    run: Callable[[Array], Floats] = _pixel_features
    batch_size = 16
    if spec.family != "pixels":
        with loading_lock():
            from fieldguide.encoders.image_networks import image_network

            run = image_net = image_network(spec, device, exact)
        batch_size = image_net.batch_size
    for batch in _decoded(spec, inputs, rows, batch_size, unreadable):
        yield list(batch), run(np.stack(list(batch.values())))


def _decoded(
    spec: EncoderSpec, inputs: Inputs, rows: list[int], batch_size: int, unreadable: dict[int, str]
) -> Iterator[dict[int, Array]]:
    """Batches of the images that can be decoded, by row."""
    from fieldguide.encoders.images import prepared

    def decoded(chunk: list[int]) -> dict[int, Array]:
        images = {
            row: _attempt(lambda image: prepared(image, spec.preprocessing), inputs.items[row], row, unreadable)
            for row in chunk
        }
        return {row: image for row, image in images.items() if image is not None}

    return filter(None, _ahead(decoded, _chunks(rows, batch_size)))


def _pixel_features(images: Array) -> Floats:
    return images.reshape(len(images), -1) / np.float32(255)


def _attempt(read: Callable[[Any], T], image: Any, row: int, unreadable: dict[int, str]) -> T | None:
    try:
        return read(image)
    except Exception as error:  # a broken file makes the decoders raise nearly any kind
        reason = getattr(error, "strerror", None) or str(error).strip() or type(error).__name__
        unreadable.setdefault(row, reason)
        return None


def _chunks(rows: list[int], size: int) -> Iterator[list[int]]:
    return (rows[start : start + size] for start in range(0, len(rows), size))


def _ahead(work: Callable[[list[int]], T], jobs: Iterable[list[int]]) -> Iterator[T]:
    """Results in order, computed on every core, a bounded number of jobs ahead. Pillow decodes without the GIL."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    jobs = iter(jobs)
    pool = ThreadPoolExecutor(cores)
    try:
        pending: deque[Future[T]] = deque(pool.submit(work, job) for job in islice(jobs, 2 * cores))
        while pending:
            result = pending.popleft().result()
            pending.extend(pool.submit(work, job) for job in islice(jobs, 1))
            yield result
    finally:
        pool.shutdown(cancel_futures=True)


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
            return np.memmap(file, np.float32, "r+", shape=(rows, size))
    except OSError as error:
        raise InputError(
            f"The features need {4 * rows * size / 1e6:,.0f} MB in the temporary folder {tempfile.gettempdir()} "
            f"({error.strerror}). Free some space, or set TMPDIR to another folder."
        ) from error
