"""The samples of one update."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fieldguide.base import fingerprints
from fieldguide.base.arrays import Array, Integers, positions_in
from fieldguide.base.errors import listing, warn
from fieldguide.data.inputs import Inputs
from fieldguide.model.state import Model
from fieldguide.prediction.sample_index import UNGROUPED, SampleIndex
from fieldguide.statistics.folds import lasting_folds
from fieldguide.statistics.samples import Samples
from fieldguide.statistics.transform import FeatureTransform


@dataclass(frozen=True)
class Batch:
    """Some ``rows`` of a feature matrix as given, with an index entry for each."""

    source: Array
    rows: Integers
    entries: SampleIndex

    @classmethod
    def empty(cls, model: Model) -> "Batch":
        rows = np.zeros(0, np.int64)
        return cls(np.zeros((0, model.predictor.inputs.feature_size), np.float32), rows, model.index[rows])

    @classmethod
    def of(cls, model: Model, inputs: Inputs, table_rows: Integers, groups: Any = None) -> "Batch":
        """All the readable encoded inputs, of which each counts once, under its last label."""
        keys = inputs.fingerprints(model.index.row_hash)
        group_folds: Integers = np.full(len(keys), UNGROUPED, np.int8)
        if groups is not None:
            names, members = np.unique(np.asarray(groups).astype(str), return_inverse=True)
            group_folds = lasting_folds(fingerprints.of_names(names), model.predictor.about.seed)[members]
        entries = SampleIndex(keys, table_rows.astype(np.int32), group_folds, model.index.row_hash)
        given = cls(inputs.items, np.arange(len(inputs)), entries)[inputs.readable_rows]
        latest = given[given.entries.latest()]
        if len(latest) < len(given):
            _warn_of_overruled_labels(given, latest.entries, inputs.prefix)
        return latest

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, chosen: Array) -> "Batch":
        return Batch(self.source, self.rows[chosen], self.entries[chosen])

    def samples(self, transform: FeatureTransform, target_rows: Integers, seed: int) -> Samples:
        entries = self.entries
        grouped = entries.group_folds != UNGROUPED
        folds = np.where(grouped, entries.group_folds, lasting_folds(entries.keys, seed))
        targets = positions_in(target_rows, entries.table_rows)
        return Samples(self.source, transform, self.rows, targets, entries.keys, folds, grouped)


def _warn_of_overruled_labels(given: Batch, latest: SampleIndex, prefix: str) -> None:
    overruled = given.rows[latest.table_rows[latest.find(given.entries.keys)] != given.entries.table_rows]
    if len(overruled):
        warn(
            f"{prefix}{len(overruled)} of the samples appear again later under another label, which is the one used: "
            f"samples {listing(overruled.tolist())} (counting from 0).",
            stacklevel=3,
        )
