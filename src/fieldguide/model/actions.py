"""What a reviewed model remembers of the actions on it, so that the later of two actions on an input wins."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from fieldguide.base.arrays import Integers, are_among, positions_in
from fieldguide.base.fingerprints import Keys

NEVER_ACTED = -1


def now() -> int:
    """In microseconds since 1970, as every action's time is."""
    return time.time_ns() // 1000


@dataclass(frozen=True)
class ActionLog:
    """A labels file may be older or newer than the model, row by row. This says which.

    Attributes:
        since: When the model last changed before its first review: the time of every sample that is not listed.
        keys: The fingerprints of the inputs that were learned, forgotten or decided since.
        times: When each last was.
        statuses: For each input that a review has decided, how its label came about or why it has none.
        edits: For each whose row was edited in the file, the last such edit, which may well be saved again.
        former_labels: The table row that each label stands for which was renamed or merged away.
    """

    since: int
    keys: Keys = field(default_factory=lambda: np.zeros(0, np.uint64))
    times: Integers = field(default_factory=lambda: np.zeros(0, np.int64))
    statuses: Mapping[int, str] = field(default_factory=dict)
    edits: Mapping[int, str] = field(default_factory=dict)
    former_labels: Mapping[str, int] = field(default_factory=dict)

    def times_of(self, keys: Keys) -> Integers:
        return np.append(self.times, NEVER_ACTED)[positions_in(self.keys, keys)]

    def with_times(self, keys: Keys, times: Integers) -> "ActionLog":
        stays = ~are_among(self.keys, keys)
        return replace(self, keys=np.append(self.keys[stays], keys), times=np.append(self.times[stays], times))

    def with_command(self, keys: Keys) -> "ActionLog":
        """After these inputs were learned or forgotten, which overrides what a review made of them."""
        decided = np.fromiter(self.statuses, np.uint64)
        statuses = {**self.statuses, **dict.fromkeys(decided[are_among(decided, keys)].tolist(), "")}
        return replace(self.with_times(keys, np.full(len(keys), now())), statuses=statuses)

    def with_renamed(self, rows_by_old_label: Mapping[str, int], merged: Mapping[int, int]) -> "ActionLog":
        """``merged`` gives each table row that went into another."""
        former = {**self.former_labels, **rows_by_old_label}
        return replace(self, former_labels={label: merged.get(row, row) for label, row in former.items()})
