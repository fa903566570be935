"""Everything a multi-label model consists of. Changes make a new one, so a failure alters nothing."""

from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np

from fieldguide.base.arrays import Array, Booleans, Floats, Integers, are_among, positions_in
from fieldguide.base.fingerprints import DEFAULT_ROW_HASH, Keys
from fieldguide.base.ragged import Ragged
from fieldguide.data.label_sets import PRESENT, UNKNOWN
from fieldguide.model.actions import ActionLog
from fieldguide.model.check_sample import CheckSample
from fieldguide.model.registry import ClassRegistry
from fieldguide.multilabel.predictor import MultiLabelPredictor


@dataclass(frozen=True)
class MarkedSamples:
    """Inputs in an order that is random, but depends on their fingerprints alone. So any start of them is a sample.

    Attributes:
        keys: Their fingerprints.
        features: As given.
        marks: ``(samples, table rows)``: whether each class is present, absent or unknown.
        folds: The validation fold of each one's group, or ``UNGROUPED``.
        words: Of as many of the first as there is room for. ``None`` if some input had none.
    """

    keys: Keys
    features: Floats
    marks: Integers
    folds: Integers
    words: Ragged | None

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, rows: Integers) -> "MarkedSamples":
        """The ``rows`` must rise."""
        words = None if self.words is None else self.words[rows[rows < len(self.words)]]
        return MarkedSamples(self.keys[rows], self.features[rows], self.marks[rows], self.folds[rows], words)

    def find(self, keys: Keys) -> Integers:
        """The position of each key, or -1."""
        return positions_in(self.keys, keys)

    def without(self, keys: Keys) -> "MarkedSamples":
        stays = ~are_among(self.keys, keys)
        return self if stays.all() else self[np.flatnonzero(stays)]


@dataclass(frozen=True)
class MultiLabelModel:
    """What a model was given, and the predictor that :mod:`~fieldguide.multilabel.refresh` derives from that.

    Attributes:
        samples: Those learned.
        topics: ``(topics, feature_size)`` embedded topics that have nothing to do with the classes, if the encoder
            reads names. A name fits an input only if it fits better than they do.
        pool: Unlabelled inputs, if it was given any. All their marks are unknown.
        chosen: The fingerprints of the inputs that it asked to have labelled, which are no random sample.
        actions: Kept once it has met a review or a labels file.
        check: Its check sample.
    """

    predictor: MultiLabelPredictor
    registry: ClassRegistry
    samples: MarkedSamples
    topics: Floats | None
    pool: MarkedSamples | None = None
    chosen: Keys = field(default_factory=lambda: np.zeros(0, np.uint64))
    actions: ActionLog | None = None
    check: CheckSample | None = None
    row_hash: ClassVar[str] = DEFAULT_ROW_HASH

    @property
    def learned_keys(self) -> Keys:
        return self.samples.keys

    def with_chosen(self, keys: Keys) -> "MultiLabelModel":
        """The model that has asked for these inputs too. It takes effect when they are learned."""
        return replace(self, chosen=np.union1d(self.chosen, keys[self.samples.find(keys) < 0]))

    def with_command(self, keys: Keys) -> "MultiLabelModel":
        """The model that knows these inputs to have been learned or forgotten just now."""
        return self if self.actions is None else replace(self, actions=self.actions.with_command(keys))

    def is_seen(self) -> Booleans:
        """For each table row, whether the class has examples."""
        is_seen: Array = self.samples.marks.max(0, initial=UNKNOWN) == PRESENT
        return is_seen
