"""The record of which inputs a model has learned, and under which class: 13 bytes a sample."""

from dataclasses import dataclass, fields

import numpy as np

from fieldguide.arrays import Array, Integers
from fieldguide.fingerprints import Keys

UNGROUPED = -1


@dataclass(frozen=True)
class Ledger:
    """One entry a sample.

    Attributes:
        keys: The fingerprints of the inputs themselves, not of their encoded features, which vary with the hardware.
        classes: Each one's row in the class table.
        group_folds: The validation fold of its group, or ``UNGROUPED``.
    """

    keys: Keys
    classes: Integers
    group_folds: Integers

    @classmethod
    def empty(cls) -> "Ledger":
        """A ledger without entries."""
        return cls(np.zeros(0, np.uint64), np.zeros(0, np.int32), np.zeros(0, np.int8))

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, chosen: Array) -> "Ledger":
        return Ledger(self.keys[chosen], self.classes[chosen], self.group_folds[chosen])

    def __add__(self, other: "Ledger") -> "Ledger":
        return Ledger(*(np.concatenate([getattr(part, f.name) for part in (self, other)]) for f in fields(self)))

    def latest(self) -> Integers:
        """The position of each input's last entry, in rising order."""
        _, from_end = np.unique(self.keys[::-1], return_index=True)
        return np.sort(len(self) - 1 - from_end)

    def find(self, keys: Keys) -> Integers:
        """The position of each key's entry, or -1. No input may have two entries."""
        if len(self) == 0:
            return np.full(len(keys), -1)
        order = np.argsort(self.keys)
        nearest = order[np.searchsorted(self.keys[order], keys).clip(max=len(self) - 1)]
        return np.where(self.keys[nearest] == keys, nearest, -1)
