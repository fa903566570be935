"""The samples of one update."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fieldguide.base import fingerprints
from fieldguide.base.arrays import Array, Integers, positions_in
from fieldguide.base.errors import listing, warn
from fieldguide.base.ragged import Ragged
from fieldguide.data.inputs import Inputs
from fieldguide.model.state import Model
from fieldguide.prediction.sample_index import UNGROUPED, SampleIndex
from fieldguide.statistics.folds import lasting_folds
from fieldguide.statistics.samples import Samples
from fieldguide.statistics.transform import FeatureTransform


@dataclass(frozen=True)
class Batch:
    """Some ``rows`` of a feature matrix as given, and of its ``words`` if any, with an index entry for each."""

    source: Array
    rows: Integers
    entries: SampleIndex
    words: Ragged | None = None

    @classmethod
    def empty(cls, model: Model) -> "Batch":
        rows = np.zeros(0, np.int64)
        return cls(np.zeros((0, model.predictor.inputs.feature_size), np.float32), rows, model.index[rows])

    @classmethod
    def of(
        cls, model: Model, inputs: Inputs, table_rows: Integers, groups: Any = None, last_wins: bool = False
    ) -> "Batch":
        """All the readable encoded inputs, of which each counts once: under its commonest label, or its last."""
        keys = inputs.fingerprints(model.index.row_hash)
        folds = group_folds(groups, len(keys), model.predictor.about.seed)
        entries = SampleIndex(keys, table_rows.astype(np.int32), folds, model.index.row_hash)
        given = cls(inputs.items, np.arange(len(inputs)), entries, inputs.words)[inputs.readable_rows]
        once = given[given.entries.latest()]
        if len(once) < len(given):
            once = once if last_wins else given[_last_of_majority(given.entries)]
            _warn_of_overruled_labels(given, once.entries, inputs.prefix, last_wins)
        return once

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, chosen: Array) -> "Batch":
        return Batch(self.source, self.rows[chosen], self.entries[chosen], self.words)

    def samples(self, transform: FeatureTransform, target_rows: Integers, seed: int) -> Samples:
        entries = self.entries
        grouped = entries.group_folds != UNGROUPED
        folds = np.where(grouped, entries.group_folds, lasting_folds(entries.keys, seed))
        targets = positions_in(target_rows, entries.table_rows)
        return Samples(self.source, transform, self.rows, targets, entries.keys, folds, grouped)


def group_folds(groups: Any, samples: int, seed: int) -> Integers:
    """The validation fold of each sample's group, or ``UNGROUPED``."""
    if groups is None:
        return np.full(samples, UNGROUPED, np.int8)
    names, members = np.unique(np.asarray(groups).astype(str), return_inverse=True)
    return lasting_folds(fingerprints.of_names(names), seed)[members]


def _last_of_majority(entries: SampleIndex) -> Integers:
    """For each input, the position of the last entry among those with its commonest labels, in rising order."""
    _, inputs = np.unique(entries.keys, return_inverse=True)
    pairs = inputs * (int(np.ptp(entries.table_rows)) + 1) + entries.table_rows
    _, pair_of_entry, votes = np.unique(pairs, return_inverse=True, return_counts=True)
    by_votes = np.argsort(votes[pair_of_entry], kind="stable")
    return np.sort(by_votes[entries[by_votes].latest()])


def _warn_of_overruled_labels(given: Batch, used: SampleIndex, prefix: str, last_wins: bool) -> None:
    overruled = given.rows[used.table_rows[used.find(given.entries.keys)] != given.entries.table_rows]
    if len(overruled):
        rule = "comes later" if last_wins else "has the majority or, on a tie, comes last"
        warn(
            f"{prefix}{len(overruled)} of the samples appear again under another label, which is used since it {rule}: "
            f"samples {listing(overruled.tolist())} (counting from 0). If they have several, use --multi-label.",
            stacklevel=3,
        )
