"""All that the closed-form methods keep of the data: statistics of every sample, and a reservoir of some.

Nothing here depends on the order in which samples arrive, so learning in pieces equals learning at once.
"""

from dataclasses import dataclass
from functools import reduce
from operator import add, sub

import numpy as np

from fieldguide.base.arrays import Integers
from fieldguide.statistics.class_statistics import ClassStatistics
from fieldguide.statistics.folds import SAMPLE_FOLDS
from fieldguide.statistics.samples import Preference, Samples, StoredSamples, in_turns, select_preferred

RESERVOIR_SAMPLES = 2**14
RESERVOIR_VALUES = 2**24


def reservoir_size(feature_size: int) -> int:
    """How many samples of this size are stored: at most 64 MB of them."""
    return min(RESERVOIR_SAMPLES, RESERVOIR_VALUES // feature_size)


def _reservoir_preference(feature_size: int, seed: int) -> Preference:
    """More data can only push a sample further back, so one that a shard dropped is never wanted after a merge."""
    return lambda samples: in_turns(samples, seed + 1)[: reservoir_size(feature_size)]


@dataclass(frozen=True)
class SufficientStatistics:
    """Statistics of samples that can be merged with others of the same transform, targets and seed.

    Attributes:
        ungrouped: Statistics of the samples that came without groups.
        grouped: Statistics of the others, fold by fold, so that a group can be held out whole. Empty if there are none.
        reservoir: Samples of each class in turn. They are counted in the statistics too.
        seed: Decides which those are.
    """

    ungrouped: ClassStatistics
    grouped: list[ClassStatistics]
    reservoir: StoredSamples
    seed: int

    @classmethod
    def of(cls, samples: Samples, classes: int, seed: int) -> "SufficientStatistics":
        """Of samples whose targets are below ``classes``."""
        reservoir = select_preferred(_reservoir_preference(samples.feature_size, seed), samples)
        if len(reservoir) == len(samples):  # they need not be transformed again, and their order no longer matters
            samples = reservoir.samples()
        return cls(*_statistics_by_fold(samples, classes), reservoir, seed)

    def __add__(self, other: "SufficientStatistics") -> "SufficientStatistics":
        grouped = self.grouped or other.grouped
        if self.grouped and other.grouped:
            grouped = list(map(add, self.grouped, other.grouped))
        preferred = _reservoir_preference(len(self.ungrouped.scatter), self.seed)
        reservoir = select_preferred(preferred, other.reservoir.samples(), self.reservoir)
        return SufficientStatistics(self.ungrouped + other.ungrouped, grouped, reservoir, self.seed)

    def without(self, samples: Samples) -> "SufficientStatistics":
        """The statistics as if these samples, which must be in them, had never been."""
        ungrouped, grouped = _statistics_by_fold(samples, int(samples.targets.max()) + 1)
        grouped = list(map(sub, self.grouped, grouped)) if grouped else self.grouped
        return SufficientStatistics(
            self.ungrouped - ungrouped, grouped, self.reservoir.without(samples.keys), self.seed
        )

    def merged(self, source: int, destination: int) -> "SufficientStatistics":
        ungrouped, *grouped = (part.merged(source, destination) for part in (self.ungrouped, *self.grouped))
        reservoir = self.reservoir.merged(source, destination)
        return SufficientStatistics(ungrouped, grouped, reservoir[in_turns(reservoir, self.seed + 1)], self.seed)

    def total(self) -> ClassStatistics:
        return reduce(add, self.grouped, self.ungrouped)

    def counts(self) -> Integers:
        """``(targets,)`` numbers of samples."""
        classes = len(self.ungrouped.counts)
        return self.ungrouped.counts + sum(
            np.pad(part.counts, (0, classes - len(part.counts))) for part in self.grouped
        )


def _statistics_by_fold(samples: Samples, classes: int) -> tuple[ClassStatistics, list[ClassStatistics]]:
    folds = range(SAMPLE_FOLDS) if samples.grouped.any() else ()
    grouped = [ClassStatistics.of(samples[samples.grouped & (samples.folds == fold)], classes) for fold in folds]
    return ClassStatistics.of(samples[~samples.grouped], classes), grouped
