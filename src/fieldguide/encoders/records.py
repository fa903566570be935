"""What an encoder gives for one input, as the bytes that the cache holds; and many of those as arrays again.

Without words, a record is the features in float32. With them it starts with the sizes in ``HEADER``, and the features
are followed by those of the passages and then by the words.
"""

import struct
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from fieldguide.base.arrays import Array, Integers, row_blocks
from fieldguide.base.ragged import MOST_BYTES_IN_MEMORY, Ragged, RaggedWriter, writing_temporary_files
from fieldguide.data.inputs import Inputs
from fieldguide.encoders.protocol import Encoded

# The size of the features, the number of passages, and the width of a word.
HEADER = struct.Struct("<3I")
# The ragged attributes of `Inputs`, and the types of their values.
RUNS = {"words": "i1", "passages": "<f4"}
Record: TypeAlias = bytes | memoryview


def records_of(batch: Encoded) -> list[bytes]:
    features = batch.features.astype("<f4", copy=False)
    if batch.words is None or batch.passages is None:
        return [vector.tobytes() for vector in features]
    return [
        HEADER.pack(len(vector), len(passages), words.shape[1])
        + b"".join([vector.tobytes(), passages.astype("<f4", copy=False).tobytes(), words.tobytes()])
        for vector, passages, words in zip(features, batch.passages, batch.words, strict=True)
    ]


def from_records(records: Sequence[Record], runs: Sequence[str]) -> Inputs:
    """The features and these of the ``RUNS``, each in a single copy. With no runs, the records have no header."""
    if not runs:
        return Inputs("features", np.frombuffer(b"".join(records), "<f4").reshape(len(records), -1))
    size, _, width = HEADER.unpack_from(records[0])
    start = HEADER.size + 4 * size
    ends = [start + 4 * size * HEADER.unpack_from(record)[1] for record in records]

    def ragged(name: str) -> Ragged:
        are_words = name == "words"
        parts = [record[end:] if are_words else record[start:end] for record, end in zip(records, ends, strict=True)]
        vector = np.dtype((RUNS[name], (width if are_words else size,)))
        return Ragged.of(np.frombuffer(b"".join(parts), vector), np.array(list(map(len, parts))) // vector.itemsize)

    features = from_records([record[HEADER.size : start] for record in records], ())
    found: dict[str, Any] = {name: ragged(name) for name in runs}
    return replace(features, **found)


class Collector:
    """Takes encoded inputs block by block, in any order, and keeps their features and these of the ``RUNS``."""

    def __init__(self, inputs: int, runs: Iterable[str]) -> None:
        self._features, self._is_missing = np.zeros((inputs, 0), np.float32), np.ones(inputs, bool)
        self._writers = {name: RaggedWriter(inputs, RUNS[name]) for name in runs}

    def add(self, rows: Integers, block: Inputs) -> None:
        if len(rows):
            if self._features.shape[1] == 0:
                self._features = allocate(len(self._features), block.items.shape[1])
            self._features[rows], self._is_missing[rows] = block.items, False
            for name, writer in self._writers.items():
                writer.add(rows, getattr(block, name))

    def finished(self, like: Inputs) -> Inputs:
        """``like``, with what was collected. An input that never came has NaN, and no words."""
        self._features[self._is_missing] = np.nan
        runs: dict[str, Any] = {name: writer.finished() for name, writer in self._writers.items()}
        return replace(like, items=self._features, **runs)


def allocate(rows: int, size: int) -> Array:
    """An empty feature matrix, in a temporary file if it is large."""
    if 4 * rows * size <= MOST_BYTES_IN_MEMORY:
        return np.empty((rows, size), np.float32)
    with writing_temporary_files(), tempfile.TemporaryFile() as file:
        # The space is claimed now: running out of it while writing to a mapped file kills the process.
        for block in row_blocks(rows, size):
            file.write(bytes(4 * size * (block.stop - block.start)))
        file.flush()
        return np.asarray(np.memmap(file, np.float32, "r+", shape=(rows, size)))  # which is quicker to index
