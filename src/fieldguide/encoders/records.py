"""What an encoder gives for one input, as the bytes that the cache holds; and many of those as arrays again.

Without words, a record is the features in float32. With them it starts with the sizes in ``HEADER``, and the features
are followed by those of the passages and then by the words.
"""

import struct
import tempfile

import numpy as np

from fieldguide.base.arrays import Array, row_blocks
from fieldguide.base.ragged import MOST_BYTES_IN_MEMORY, Ragged, RaggedWriter, writing_temporary_files
from fieldguide.encoders.protocol import Encoded

# The size of the features, the number of passages, and the width of a word.
HEADER = struct.Struct("<3I")


def records_of(batch: Encoded) -> list[bytes]:
    features = batch.features.astype("<f4", copy=False)
    if batch.words is None or batch.passages is None:
        return [vector.tobytes() for vector in features]
    return [
        HEADER.pack(len(vector), len(passages), words.shape[1])
        + b"".join([vector.tobytes(), passages.astype("<f4", copy=False).tobytes(), words.tobytes()])
        for vector, passages, words in zip(features, batch.passages, batch.words, strict=True)
    ]


class Collector:
    """Takes the records of some inputs, in any order."""

    def __init__(self, inputs: int, has_words: bool) -> None:
        self._features = np.zeros((inputs, 0), np.float32)
        self._writers = (RaggedWriter(inputs, "i1"), RaggedWriter(inputs, "<f4")) if has_words else None

    def add(self, rows: list[int], record: bytes) -> None:
        """Give all these inputs the same record."""
        if self._writers is None:
            vector = np.frombuffer(record, "<f4")
        else:
            (size, count, width), (words, passages) = HEADER.unpack_from(record), self._writers
            vectors = np.frombuffer(record, "<f4", size * (1 + count), HEADER.size).reshape(-1, size)
            words.add(rows, np.frombuffer(record, "i1", offset=HEADER.size + vectors.nbytes).reshape(-1, width))
            passages.add(rows, vectors[1:])
            vector = vectors[0]
        if self._features.shape[1] == 0:
            self._features = allocate(len(self._features), len(vector))
        for row in rows:
            self._features[row] = vector

    def finished(self) -> tuple[Array, Ragged | None, Ragged | None]:
        """The features, the words and the passages. The features of an input without a record mean nothing."""
        if self._writers is None:
            return self._features, None, None
        return self._features, self._writers[0].finished(), self._writers[1].finished()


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
