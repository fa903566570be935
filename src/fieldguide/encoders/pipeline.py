"""Inputs to features: look in the cache, decode on other threads while the network runs, save as it goes."""

import os
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import Any, TypeVar

import numpy as np

from fieldguide.base.arrays import Array, Floats
from fieldguide.base.errors import InputError
from fieldguide.base.fingerprints import Keys, of_digests, text_digest
from fieldguide.base.progress import progress_bar
from fieldguide.data.inputs import EncoderSpec, Inputs
from fieldguide.encoders.cache import FeatureCache

# A larger feature matrix lives in a temporary file, so that memory stays bounded.
MOST_BYTES_IN_MEMORY = 2**27
TEXTS_AT_ONCE = 2048

T = TypeVar("T")


def encode(spec: EncoderSpec, inputs: Inputs, device: str = "auto", *, exact: bool = False) -> Inputs:
    """The inputs' features, row for row. ``exact`` keeps the network in float32.

    Unreadable images are reported together at the end, when everything else is safe in the cache.
    """
    unreadable: dict[int, str] = {}
    digests = _digests(inputs, unreadable)
    rows_of: dict[bytes, list[int]] = {}
    for row, digest in digests.items():
        rows_of.setdefault(digest, []).append(row)
    features: Array | None = None

    def place(digest: bytes, vector: Floats) -> None:
        nonlocal features
        features = allocate(len(inputs), len(vector)) if features is None else features
        features[rows_of.pop(digest)] = vector

    cache = FeatureCache(spec, f"{inputs.kind}, exact" if exact else inputs.kind)
    for digest, vector in cache.find(list(rows_of)):
        place(digest, vector)
    if missing := [rows[0] for rows in rows_of.values()]:
        try:
            with progress_bar(len(missing), "Encoding", inputs.kind) as bar:
                for rows, vectors in _encoded(spec, inputs, missing, device, exact, unreadable):
                    if not np.isfinite(vectors).all():
                        raise InputError(f"The encoder {spec.id} gave NaN or infinite features. Choose another.")
                    cache.add([digests[row] for row in rows], vectors)
                    for row, vector in zip(rows, vectors, strict=True):
                        place(digests[row], vector)
                    bar.update(len(rows))
        finally:
            cache.save()
    if unreadable:
        raise _unreadable_error(inputs, unreadable)
    keys = of_digests(digests.values())
    matrix = np.zeros((0, 0), np.float32) if features is None else features
    return Inputs("features", matrix, inputs.source, made_by=(spec, inputs.kind), keys=keys)


def input_fingerprints(inputs: Inputs) -> Keys:
    """The fingerprints that encoding would give, without the encoding."""
    if inputs.kind == "features":
        return inputs.fingerprints()
    unreadable: dict[int, str] = {}
    digests = _digests(inputs, unreadable)
    if unreadable:
        raise _unreadable_error(inputs, unreadable)
    return of_digests(digests.values())


def _digests(inputs: Inputs, unreadable: dict[int, str]) -> dict[int, bytes]:
    if inputs.kind == "texts":
        return {row: text_digest(text) for row, text in enumerate(inputs.items)}
    from fieldguide.encoders.images import content_digest

    digests = {row: _attempt(content_digest, image, row, unreadable) for row, image in enumerate(inputs.items)}
    return {row: digest for row, digest in digests.items() if digest is not None}


def _encoded(
    spec: EncoderSpec, inputs: Inputs, rows: list[int], device: str, exact: bool, unreadable: dict[int, str]
) -> Iterator[tuple[list[int], Floats]]:
    if inputs.kind == "texts":
        from fieldguide.encoders.text_networks import text_network

        network = text_network(spec, device, exact)
        rows = sorted(rows, key=lambda row: len(inputs.items[row]))  # texts of one length need no padding
        for chunk in _chunks(rows, TEXTS_AT_ONCE):
            yield chunk, network([inputs.items[row] for row in chunk])
        return

    from fieldguide.encoders.images import prepared

    run: Callable[[Array], Floats] = _pixel_features
    batch_size = 16
    if spec.family != "pixels":
        from fieldguide.encoders.image_networks import image_network

        run = image_net = image_network(spec, device, exact)
        batch_size = image_net.batch_size

    def decoded(chunk: list[int]) -> dict[int, Array]:
        images = {
            row: _attempt(lambda image: prepared(image, spec.preprocessing), inputs.items[row], row, unreadable)
            for row in chunk
        }
        return {row: image for row, image in images.items() if image is not None}

    for batch in _ahead(decoded, _chunks(rows, batch_size)):
        if batch:
            yield list(batch), run(np.stack(list(batch.values())))


def _pixel_features(images: Array) -> Floats:
    return images.reshape(len(images), -1) / np.float32(255)


def _attempt(read: Callable[[Any], T], image: Any, row: int, unreadable: dict[int, str]) -> T | None:
    try:
        return read(image)
    except (OSError, ValueError, SyntaxError, EOFError) as error:  # Pillow raises each of these for a broken file
        unreadable[row] = getattr(error, "strerror", None) or str(error)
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
    with tempfile.TemporaryFile() as file:
        return np.memmap(file, np.float32, "w+", shape=(rows, size))


def _unreadable_error(inputs: Inputs, unreadable: dict[int, str]) -> InputError:
    def name(row: int) -> str:
        return str(inputs.items[row]) if isinstance(inputs.items[row], os.PathLike) else f"image {row}"

    named = "; ".join(f"{name(row)} ({unreadable[row]})" for row in sorted(unreadable)[:10])
    more = f"; and {len(unreadable) - 10} more" if len(unreadable) > 10 else ""
    saved = " The other images' features are cached." if len(unreadable) < len(inputs) else ""
    return InputError(
        f"Cannot read {named}{more}. Replace or remove {'them' if len(unreadable) > 1 else 'it'} and run again.{saved}"
    )
