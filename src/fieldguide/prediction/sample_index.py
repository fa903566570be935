"""The record of which inputs a model has learned, and under which class: 13 bytes a sample."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fieldguide.base.arrays import Array, Booleans, Integers, are_among_sorted, positions_in
from fieldguide.base.fingerprints import DEFAULT_ROW_HASH, Keys, of_names
from fieldguide.data.inputs import Inputs
from fieldguide.data.tables.text import as_cell

UNGROUPED = -1


@dataclass(frozen=True)
class SampleIndex:
    """One entry a sample.

    Attributes:
        keys: The fingerprints of the inputs themselves, not of their encoded features, which vary with the hardware.
        table_rows: Each one's class, as a row of the class table.
        group_folds: The validation fold of its group, or ``UNGROUPED``.
        row_hash: The hash behind the fingerprints of inputs that came as features.
    """

    keys: Keys
    table_rows: Integers
    group_folds: Integers
    row_hash: str

    @classmethod
    def empty(cls) -> "SampleIndex":
        return cls(np.zeros(0, np.uint64), np.zeros(0, np.int32), np.zeros(0, np.int8), DEFAULT_ROW_HASH)

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, chosen: Array) -> "SampleIndex":
        return SampleIndex(self.keys[chosen], self.table_rows[chosen], self.group_folds[chosen], self.row_hash)

    def __add__(self, other: "SampleIndex") -> "SampleIndex":
        return SampleIndex(
            np.concatenate([self.keys, other.keys]),
            np.concatenate([self.table_rows, other.table_rows]),
            np.concatenate([self.group_folds, other.group_folds]),
            self.row_hash,
        )

    def class_keys(self, table_size: int) -> Keys:
        """For each table row, the least fingerprint of its samples, which neither its label nor its place affects."""
        keys = np.full(table_size, np.iinfo(np.uint64).max)
        np.minimum.at(keys, self.table_rows, self.keys)
        return keys

    def latest(self) -> Integers:
        """The position of each input's last entry, in rising order."""
        _, from_end = np.unique(self.keys[::-1], return_index=True)
        return np.sort(len(self) - 1 - from_end)

    def find(self, keys: Keys) -> Integers:
        """The position of each key's entry, or -1. No input may have two entries."""
        return positions_in(self.keys, keys)

    def with_known_keys(self, given: Inputs, encoded: Inputs) -> Inputs:
        """Formats 1 and 2 took a text's fingerprint with its outer and no-break spaces. Such a sample keeps it."""
        if given.kind != "texts" or len(self) == 0:
            return encoded
        keys, texts = encoded.fingerprints(), given.items
        rows = np.array([row for row in encoded.readable_rows.tolist() if as_cell(texts[row]) != texts[row]], int)
        verbatim = of_names(texts[row] for row in rows)
        keys[rows] = np.where(self.holds(verbatim), verbatim, keys[rows])
        return replace(encoded, keys=keys)

    def holds(self, keys: Keys) -> Booleans:
        """Which of these are among the entries. Only the first call sorts them."""
        return are_among_sorted(keys, self._sorted_keys)

    @cached_property
    def _sorted_keys(self) -> Keys:
        return np.sort(self.keys)
