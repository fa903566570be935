"""All that the closed-form methods keep of the data: statistics, and a capped set of samples to validate on.

Nothing here depends on the order in which samples arrive, so learning in pieces equals learning at once.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from operator import add, sub

import numpy as np

from fieldguide.base.arrays import Booleans, Floats, Integers, rank_within
from fieldguide.base.fingerprints import Keys, shuffled
from fieldguide.methods.samples import (
    CLASS_FOLDS,
    SAMPLE_FOLDS,
    Preference,
    Samples,
    StoredSamples,
    class_folds,
    select_preferred,
)
from fieldguide.methods.statistics import ClassStatistics

# Validation takes whole folds until it has enough samples. The rest of the reservoir replaces any that are forgotten.
RESERVOIR_SIZE = 2048
ENOUGH_SAMPLES = 800
MOST_SAMPLES_A_FOLD = 1200
# Validation is cubic in the number of classes.
MOST_CLASSES = 1200


def validation_preference(seed: int) -> Preference:
    """Prefer samples by fold, then taking the classes in turn, then at random.

    More data can only push a sample further back, so one that a shard dropped is never wanted after a merge.
    """

    def preferred(samples: Samples | StoredSamples) -> Integers:
        at_random = np.argsort(shuffled(samples.keys, seed + 1))
        turns = rank_within((samples.targets * SAMPLE_FOLDS + samples.folds)[at_random])
        return at_random[np.lexsort((turns, samples.folds[at_random]))[:RESERVOIR_SIZE]]

    return preferred


@dataclass(frozen=True)
class Split:
    """Held-out samples, and what the other samples say of the classes that take part in validation.

    Attributes:
        counts: Each class's other samples.
        means: Their means.
        features: ``(samples, feature_size)`` held-out samples.
        targets: Their classes.
        withheld_in: For each class, the round in which it plays an unseen class; -1 for never.
    """

    counts: Integers
    means: Floats
    features: Floats
    targets: Integers
    withheld_in: Integers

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


@dataclass(frozen=True)
class SufficientStatistics:
    """Statistics of samples that can be merged with others of the same transform, class order and seed.

    Attributes:
        ungrouped: Statistics of the samples that came without groups.
        grouped: Statistics of the others, fold by fold, so that a group can be held out whole. Empty if there are none.
        reservoir: Samples to validate on. They are counted in the statistics too.
        seed: Decides which those are.
    """

    ungrouped: ClassStatistics
    grouped: list[ClassStatistics]
    reservoir: StoredSamples
    seed: int

    @classmethod
    def of(cls, samples: Samples, classes: int, seed: int) -> "SufficientStatistics":
        """Of samples whose targets are below ``classes``."""
        folds = range(SAMPLE_FOLDS) if samples.grouped.any() else ()
        grouped = [ClassStatistics.of(samples[samples.grouped & (samples.folds == fold)], classes) for fold in folds]
        ungrouped = ClassStatistics.of(samples[~samples.grouped], classes)
        return cls(ungrouped, grouped, select_preferred(validation_preference(seed), samples), seed)

    def __add__(self, other: "SufficientStatistics") -> "SufficientStatistics":
        both = bool(self.grouped and other.grouped)
        grouped = list(map(add, self.grouped, other.grouped)) if both else self.grouped or other.grouped
        return self._changed(self.ungrouped + other.ungrouped, grouped, self.reservoir + other.reservoir)

    def without(self, samples: Samples) -> "SufficientStatistics":
        """The statistics as if these samples, which must be in it, had never been."""
        other = SufficientStatistics.of(samples, int(samples.targets.max()) + 1, self.seed)
        grouped = list(map(sub, self.grouped, other.grouped)) if other.grouped else self.grouped
        return self._changed(self.ungrouped - other.ungrouped, grouped, self.reservoir.without(samples.keys))

    def _changed(
        self, ungrouped: ClassStatistics, grouped: list[ClassStatistics], reservoir: StoredSamples
    ) -> "SufficientStatistics":
        """With these parts, and the reservoir capped and in order of preference again."""
        return SufficientStatistics(
            ungrouped, grouped, reservoir[validation_preference(self.seed)(reservoir)], self.seed
        )

    def total(self) -> ClassStatistics:
        """Statistics of everything."""
        return reduce(add, self.grouped, self.ungrouped)

    def counts(self) -> Integers:
        """Samples of each class."""
        classes = len(self.ungrouped.counts)
        return self.ungrouped.counts + sum(
            np.pad(part.counts, (0, classes - len(part.counts))) for part in self.grouped
        )

    def validation_classes(self) -> Integers:
        """The classes that take part in validation: all that have samples, or those of the most preferred samples."""
        if len(seen := np.flatnonzero(self.counts())) <= MOST_CLASSES:
            return seen
        present, firsts = np.unique(self.reservoir.targets, return_index=True)
        return np.sort(present[np.argsort(firsts)[:MOST_CLASSES]])

    def splits(self, class_keys: Keys, described: Booleans) -> Iterator[tuple[Split, ClassStatistics]]:
        """Hold out one fold of samples after another, giving also the statistics of all the rest.

        A split numbers its classes within :meth:`validation_classes`.
        """
        classes = self.validation_classes()
        candidates = np.isin(self.reservoir.targets, classes)
        used = 0
        for fold in np.unique(self.reservoir.folds[candidates]):
            held = self.reservoir[np.flatnonzero(candidates & (self.reservoir.folds == fold))[:MOST_SAMPLES_A_FOLD]]
            training = reduce(add, self.grouped[:fold] + self.grouped[fold + 1 :], self.ungrouped)
            training -= ClassStatistics.of(held[~held.grouped].samples(), len(training.counts))
            withheld_in = np.full(len(classes), -1)
            eligible = described[classes]
            withheld_in[eligible] = class_folds(class_keys[classes][eligible], self.seed + int(fold) * CLASS_FOLDS)
            targets = np.searchsorted(classes, held.targets)
            split = Split(training.counts[classes], training.means[classes], held.features, targets, withheld_in)
            if any(split.rounds()):
                yield split, training
            used += len(held.targets)
            if used >= ENOUGH_SAMPLES:
                return
