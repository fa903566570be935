"""Validation by a second training, for methods that cannot take samples out of their statistics."""

import math
from dataclasses import dataclass, replace

import numpy as np

from fieldguide.base.arrays import Booleans, Integers, rank_within
from fieldguide.base.fingerprints import shuffled
from fieldguide.data.descriptors import Descriptors
from fieldguide.statistics.folds import CLASS_FOLDS, class_folds
from fieldguide.statistics.samples import Preference, Samples, StoredSamples, in_turns
from fieldguide.statistics.training_set import HeadGenerator, TrainingSet
from fieldguide.validation.calibration import ValidationScores

VALIDATION_SAMPLES_A_SIDE = 1024
ENOUGH_WITHHELD_CLASSES = 10


@dataclass(frozen=True)
class Holdout:
    """What the calibration model goes without: a fifth of the classes, and one fold of the other samples.

    Attributes:
        withheld: ``(classes,)``: the classes that play unseen ones.
        fold: The fold, or -1 if none can be spared.
    """

    withheld: Booleans
    fold: int

    @classmethod
    def choose(cls, training_set: TrainingSet, earlier: "Holdout | None" = None) -> "Holdout":
        """Choose among the training set's classes. Those of an earlier holdout keep their parts."""
        known = np.zeros(0, bool) if earlier is None else earlier.withheld
        wanted = max(round(len(training_set.class_keys) / CLASS_FOLDS), 1) - known.sum()
        turns = np.argsort(np.argsort(shuffled(training_set.class_keys[len(known) :], training_set.seed)))
        withheld = np.concatenate([known, turns < wanted])
        return cls._withholding(withheld, training_set) if earlier is None else cls(withheld, earlier.fold)

    @classmethod
    def in_turn(cls, training_set: TrainingSet) -> "list[Holdout]":
        """Withhold one fifth of the classes after another, until enough have been. A few could be freaks."""
        folds = class_folds(training_set.class_keys, training_set.seed)
        rounds = min(math.ceil(ENOUGH_WITHHELD_CLASSES * CLASS_FOLDS / len(folds)), folds.max() + 1)
        return [cls._withholding(folds == fold, training_set) for fold in range(rounds)]

    @classmethod
    def _withholding(cls, withheld: Booleans, training_set: TrainingSet) -> "Holdout":
        others = training_set.samples[~withheld[training_set.samples.targets]]
        fold = int(others.folds.min())
        return cls(withheld, fold if len(np.unique(others.targets[others.folds != fold])) >= 2 else -1)

    def covers(self, samples: Samples | StoredSamples) -> Booleans:
        """Which samples are held out."""
        return np.asarray(self.withheld[samples.targets] | (samples.folds == self.fold))

    def allowed(self, samples: Samples) -> Samples:
        """The samples that are not held out, with their classes numbered without the withheld ones."""
        allowed = samples[~self.covers(samples)]
        return replace(allowed, targets=(np.cumsum(~self.withheld) - 1)[allowed.targets])

    def reduced(self, training_set: TrainingSet) -> TrainingSet:
        """The training set that the calibration model learns from."""
        descriptors, class_keys = training_set.descriptors[~self.withheld], training_set.class_keys[~self.withheld]
        return replace(
            training_set, samples=self.allowed(training_set.samples), descriptors=descriptors, class_keys=class_keys
        )

    def preference(self, training_set: TrainingSet) -> Preference:
        """Held-out samples to score: as many of withheld classes as of the others, taking the classes in turn."""

        def preferred(samples: Samples | StoredSamples) -> Integers:
            held = np.flatnonzero(self.covers(samples))
            held = held[in_turns(samples[held], training_set.seed + 1)]
            return held[rank_within(self.withheld[samples.targets[held]].astype(int)) < VALIDATION_SAMPLES_A_SIDE]

        return preferred

    def scores(
        self, generator: HeadGenerator, descriptors: Descriptors, held_out: StoredSamples
    ) -> list[ValidationScores]:
        """Score held-out samples with the calibration model, among the classes of these descriptors."""
        if len(held_out) == 0:
            return []
        scores, seenness = generator.head(descriptors)(held_out.features), (~self.withheld).astype(float)
        return [ValidationScores(scores, held_out.targets, seenness, np.arange(len(seenness)), held_out.features)]
