"""Validation for the closed-form methods: held-out samples are subtracted from the statistics."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np

from fieldguide.base.arrays import Booleans, Floats, Integers, positions_in
from fieldguide.statistics.class_statistics import ClassStatistics
from fieldguide.statistics.folds import CLASS_FOLDS, class_folds, dealt_folds
from fieldguide.statistics.sufficient_statistics import SufficientStatistics
from fieldguide.statistics.training_set import TrainingSet

# Validation takes one fold after another until it has enough samples.
ENOUGH_SAMPLES = 800
# No class counts for more than this among them, or a large one would leave the others untested.
MOST_SAMPLES_A_CLASS = 200
MOST_SAMPLES_A_FOLD = 1200
# Validation is cubic in the number of classes.
MOST_CLASSES = 1200
# Each round withholds a fifth of the classes. Of many classes, the first rounds give evidence enough.
ENOUGH_WITHHELD_CLASSES = 60
NEVER_HELD_OUT = -1


@dataclass(frozen=True)
class Split:
    """Held-out samples, and what the other samples say of the classes that take part.

    Attributes:
        classes: The targets that take part. The split numbers its classes by their position here.
        training: Statistics of all the other samples, by target.
        training_positions: Where those of the classes that take part are in the reservoir.
        positions: Where the held-out samples are in it.
        features: ``(samples, feature_size)`` held-out samples.
        targets: Their classes.
        withheld_in: For each class, the round in which it plays an unseen class; -1 for never.
    """

    classes: Integers
    training: ClassStatistics
    training_positions: Integers
    positions: Integers
    features: Floats
    targets: Integers
    withheld_in: Integers

    @property
    def counts(self) -> Integers:
        """Each class's training samples."""
        return self.training.counts[self.classes]

    def rounds(self) -> Iterator[tuple[Integers, Booleans]]:
        """For each round, the class counts with the withheld classes at zero, and which samples to score.

        A sample is scored once as unseen and once as seen.
        """
        rounds = int(self.withheld_in.max()) + 1
        own_round = self.withheld_in[self.targets]
        for index in range(rounds):
            counts = np.where(self.withheld_in == index, 0, self.counts)
            as_seen = (np.where(own_round < 0, np.arange(len(own_round)), own_round + 1) % rounds) == index
            scored = (own_round == index) | (as_seen & (counts[self.targets] > 0))
            if scored.any() and np.count_nonzero(counts[self.withheld_in >= 0]) >= 2:
                yield counts, scored


def splits(statistics: SufficientStatistics, training_set: TrainingSet) -> Iterator[Split]:
    """Hold out one fold after another, until there are enough samples."""
    reservoir, classes = statistics.reservoir, _validation_classes(statistics)
    targets = positions_in(classes, reservoir.targets)
    folds = np.where(reservoir.grouped, reservoir.folds, dealt_folds(reservoir.targets))  # a group stays whole
    folds[targets < 0] = NEVER_HELD_OUT
    used = np.zeros(len(classes), np.int64)
    for fold in np.unique(folds[folds != NEVER_HELD_OUT]).tolist():
        positions = np.flatnonzero(folds == fold)[:MOST_SAMPLES_A_FOLD]
        held_out = reservoir[positions]
        training = reduce(add, statistics.grouped[:fold] + statistics.grouped[fold + 1 :], statistics.ungrouped)
        training -= ClassStatistics.of(held_out[~held_out.grouped].samples(), len(training.counts))
        if np.count_nonzero(training.counts[classes]) < 2:
            continue
        is_training = (targets >= 0) & ~(reservoir.grouped & (reservoir.folds == fold))
        is_training[positions] = False
        withheld_in = _withheld_in(training_set, classes, statistics.seed + fold * CLASS_FOLDS)
        others = np.flatnonzero(is_training)
        yield Split(classes, training, others, positions, held_out.features, targets[positions], withheld_in)
        used += np.bincount(targets[positions], minlength=len(classes))
        if used.clip(max=MOST_SAMPLES_A_CLASS).sum() >= ENOUGH_SAMPLES:
            return


def _validation_classes(statistics: SufficientStatistics) -> Integers:
    """The targets that can spare a sample or, of very many, those that come first in the reservoir.

    A class that could only ever be the wrong answer would teach validation to suppress classes like it.
    """
    present, firsts = np.unique(statistics.reservoir.targets, return_index=True)
    present = present[np.argsort(firsts)]
    return np.sort(present[statistics.counts()[present] > 1][:MOST_CLASSES])


def _withheld_in(training_set: TrainingSet, classes: Integers, seed: int) -> Integers:
    described = training_set.descriptors.described[classes]
    withheld_in = np.full(len(classes), -1)
    folds = class_folds(training_set.class_keys[classes][described], seed)
    rounds = math.ceil(ENOUGH_WITHHELD_CLASSES * CLASS_FOLDS / max(len(folds), 1))
    withheld_in[described] = np.where(folds < rounds, folds, -1)
    return withheld_in
