"""Labelled inputs that a model keeps aside, to measure itself on after every change."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from fieldguide.base import limits
from fieldguide.base.arrays import Array, Floats, Integers, are_among, positions_in
from fieldguide.base.fingerprints import Keys
from fieldguide.base.ragged import Ragged
from fieldguide.data.inputs import Inputs
from fieldguide.data.label_sets import UNKNOWN
from fieldguide.data.names import NO_CLASS
from fieldguide.prediction.check import Check
from fieldguide.prediction.predictor import Predictor


@dataclass(frozen=True)
class CheckSample:
    """An input that was drawn twice counts twice, as it will among real inputs.

    Attributes:
        truth: Each one's table row, or ``NO_CLASS``. For a multi-label model, ``(rows, table rows)`` marks.
    """

    keys: Keys
    features: Floats
    words: Ragged | None
    passages: Ragged | None
    truth: Integers

    @classmethod
    def of(cls, inputs: Inputs, truth: Integers) -> "CheckSample":
        """From encoded inputs that have their keys. It copies their words, and holds nothing of any other text."""
        assert inputs.keys is not None
        limits.require_at_most(limits.CHECK_ROWS, len(inputs), "The check sample has {} rows", "Use a random part.")
        words, passages = (None if part is None else part.packed() for part in (inputs.words, inputs.passages))
        return cls(inputs.keys, np.asarray(inputs.items), words, passages, truth)

    def __len__(self) -> int:
        return len(self.keys)

    @property
    def inputs(self) -> Inputs:
        return Inputs("features", self.features, keys=self.keys, words=self.words, passages=self.passages)

    def without(self, keys: Keys) -> "CheckSample | None":
        stays = np.flatnonzero(~are_among(self.keys, keys))
        return CheckSample.of(self.inputs[stays], self.truth[stays]) if len(stays) else None

    def edited(self, table_size: int, merged: Mapping[int, int]) -> "CheckSample":
        """After an edit of the classes."""
        if self.truth.ndim == 2:
            return replace(self, truth=edited_marks(self.truth, table_size, merged))
        return replace(self, truth=np.array([merged.get(row, row) for row in self.truth.tolist()]))

    def moved(self, new_rows: Integers, table_size: int) -> "CheckSample":
        """For another table of classes, in which each row of the old one has this new row, or ``NO_CLASS``."""
        if self.truth.ndim == 1:
            return replace(self, truth=np.where(self.truth == NO_CLASS, NO_CLASS, new_rows[self.truth]))
        marks, stays = np.full((len(self), table_size), UNKNOWN, np.int8), new_rows != NO_CLASS
        marks[:, new_rows[stays]] = self.truth[:, stays]
        return replace(self, truth=marks)


def edited_marks(marks: Integers, table_size: int, merged: Mapping[int, int]) -> Integers:
    """A class that was added is unknown, and a merged one is present wherever one of its parts was."""
    marks = np.pad(marks, [(0, 0), (0, table_size - marks.shape[1])], constant_values=UNKNOWN)
    for source, destination in merged.items():
        marks[:, destination], marks[:, source] = marks[:, [source, destination]].max(1), UNKNOWN
    return marks


def extended(old: CheckSample | None, inputs: Inputs, truth: Integers) -> CheckSample:
    """An input that is given again takes the place of its earlier rows."""
    assert inputs.keys is not None
    if (old := old and old.without(inputs.keys)) is None:
        return CheckSample.of(inputs, truth)
    return CheckSample.of(Inputs.join([old.inputs, inputs]), np.concatenate([old.truth, truth]))


def keys_of(sample: CheckSample | None) -> Keys:
    return np.zeros(0, np.uint64) if sample is None else sample.keys


def measured(predictor: Predictor, sample: CheckSample | None, active_rows: Integers) -> Check | None:
    """For a model that gives one label. No class fits an input whose class was removed."""
    if sample is None or predictor.head is None:
        return None
    predictions, columns = predictor.predictions(sample.inputs), positions_in(active_rows, sample.truth)
    truth: Array = np.append(predictor.classes.astype(object), np.array(None))[columns]
    is_right = np.asarray(predictions.guess == truth)
    return Check(np.asarray(predictions.label == truth), is_right, predictions.confidence, predictions.novelty)
