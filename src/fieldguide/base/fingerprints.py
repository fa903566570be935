"""64-bit fingerprints of inputs. They identify repeats, and stand in for random numbers in every split,
so that a split depends on the data and the seed but not on the order of arrival.

Model files store them, so their definitions must not change. A new hash of rows gets a new name.
"""

import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from fieldguide.base.arrays import Array, row_blocks

Keys: TypeAlias = NDArray[np.uint64]


def of_digests(digests: Iterable[bytes]) -> Keys:
    """Fingerprints of files or texts, from their SHA-256 digests."""
    return np.frombuffer(b"".join(digest[:8] for digest in digests), "<u8")


def text_digest(text: str) -> bytes:
    return hashlib.sha256(text.encode(errors="surrogatepass")).digest()


def file_digest(path: Path) -> bytes:
    digest = hashlib.sha256()  # `hashlib.file_digest` clears a large buffer for every file, however small
    with open(path, "rb", buffering=0) as file:
        while block := file.read(2**16):
            digest.update(block)
    return digest.digest()


def of_names(names: Iterable[object]) -> Keys:
    """Fingerprints of labels or groups, by their printed form."""
    return of_digests(text_digest(str(name)) for name in names)


def of_rows(features: Array, row_hash: str) -> Keys:
    """Fingerprints of feature rows, by their float32 values, under one of ``ROW_HASHES``."""
    keys = np.empty(len(features), np.uint64)
    for rows in row_blocks(len(features), 16 * features.shape[1]):  # small blocks stay in the processor's cache
        with np.errstate(over="ignore"):  # the feature transform reports values beyond float32
            # Adding 0 turns -0.0 into 0.0.
            block = np.add(features[rows], 0, dtype=np.float32, casting="unsafe", order="C")
        keys[rows] = ROW_HASHES[row_hash](block.astype("<f4", copy=False))
    return keys


def _xxh3(block: Array) -> Keys:
    return np.fromiter(map(xxh3_64_intdigest, block), np.uint64, len(block))


def _linear(block: Array) -> Keys:
    """Rows that differ only in their signs collide far too often, so only models from format 1 use it."""
    multipliers = shuffled(np.arange(block.shape[1], dtype=np.uint64), 0) | np.uint64(1)
    keys: Keys = np.einsum("ij,j->i", block.view("<u4"), multipliers)
    return keys


ROW_HASHES = {"xxh3-64": _xxh3, "linear": _linear}
DEFAULT_ROW_HASH = "xxh3-64"


def shuffled(keys: Keys, seed: int) -> Keys:
    """Random-looking keys that depend only on each key and the seed (the SplitMix64 finalizer)."""
    keys = keys + np.uint64((seed + 1) * 0x9E3779B97F4A7C15 % 2**64)
    keys = (keys ^ (keys >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    keys = (keys ^ (keys >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return keys ^ (keys >> np.uint64(31))
