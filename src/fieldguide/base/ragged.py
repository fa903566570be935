"""Runs of vectors of uneven length, one run for each input: the words of texts, or their passages."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from fieldguide.base.arrays import Array, Integers
from fieldguide.base.errors import InputError

# More than this lives in a temporary file, so that memory stays bounded.
MOST_BYTES_IN_MEMORY = 2**27


@dataclass(frozen=True)
class Ragged:
    """Input ``i`` has ``lengths[i]`` of the ``(vectors, width)`` values, from ``starts[i]`` on. It may have none."""

    values: Array
    starts: Integers
    lengths: Integers

    @classmethod
    def of(cls, values: Array, lengths: Integers) -> "Ragged":
        """From runs that follow one another."""
        return cls(values, np.cumsum(lengths) - lengths, lengths)

    @classmethod
    def join(cls, parts: Sequence["Ragged"]) -> "Ragged":
        """All their runs, one after another, in memory."""
        values = [part.packed().values for part in parts if part.lengths.any()] or [parts[0].values[:0]]
        return cls.of(np.concatenate(values), np.concatenate([part.lengths for part in parts]))

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, rows: Array | slice) -> "Ragged":
        return Ragged(self.values, self.starts[rows], self.lengths[rows])

    def __iter__(self) -> Iterator[Array]:
        return (self.values[start : start + length] for start, length in zip(self.starts, self.lengths, strict=True))

    def packed(self) -> "Ragged":
        """A copy of these runs alone, one after another."""
        starts = np.cumsum(self.lengths) - self.lengths
        positions = np.repeat(self.starts - starts, self.lengths) + np.arange(self.lengths.sum())
        return Ragged(self.values.take(positions, axis=0), starts, self.lengths)

    def blocks(self, vectors: int) -> Iterator[tuple[Integers, "Ragged"]]:
        """The inputs that have any vectors, and their packed runs, about this many vectors at a time."""
        rows = np.flatnonzero(self.lengths)
        ends = np.flatnonzero(np.diff(np.cumsum(self.lengths[rows]) // vectors)) + 1
        return ((some, self[some].packed()) for some in np.split(rows, ends) if len(some))


class RaggedWriter:
    """Collects runs in any order."""

    def __init__(self, inputs: int, dtype: str) -> None:
        self._starts, self._lengths = np.zeros(inputs, np.int64), np.zeros(inputs, np.int64)
        self._dtype, self._width, self._count = dtype, 0, 0
        self._file = tempfile.SpooledTemporaryFile(MOST_BYTES_IN_MEMORY)  # noqa: SIM115 (`finished` closes it)

    def add(self, rows: Integers, runs: Ragged) -> None:
        """Give these inputs a run each. All of the values are kept, so runs may share them."""
        if len(runs.values):
            with writing_temporary_files():
                self._file.write(np.ascontiguousarray(runs.values, self._dtype).data)
            self._starts[rows], self._lengths[rows] = self._count + runs.starts, runs.lengths
            self._width, self._count = runs.values.shape[1], self._count + len(runs.values)

    def finished(self) -> Ragged:
        with self._file as file, writing_temporary_files():
            is_large = file.tell() > MOST_BYTES_IN_MEMORY
            file.seek(0)
            values = np.memmap(file, self._dtype, "r") if is_large else np.frombuffer(file.read(), self._dtype)
        return Ragged(np.asarray(values).reshape(self._count, self._width), self._starts, self._lengths)


@contextmanager
def writing_temporary_files() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"The features do not fit into the temporary folder {tempfile.gettempdir()} ({error.strerror}). "
            "Free some space, or set TMPDIR to another folder."
        ) from error
