"""The base of the methods that learn from sufficient statistics."""

from dataclasses import replace
from functools import partial, reduce
from operator import add
from typing import ClassVar

from fieldguide.methods.protocol import FitResult, Method, TrainingSet
from fieldguide.statistics.samples import Samples, StoredSamples
from fieldguide.statistics.screening import screened
from fieldguide.statistics.sufficient_statistics import SufficientStatistics, reservoir_size
from fieldguide.statistics.transform import FeatureTransform


class ClosedFormMethod(Method):
    """A method whose result, tuning and calibration are all functions of :class:`SufficientStatistics`.

    It can therefore learn in pieces, merge shards and take samples out again.
    """

    can_forget: ClassVar[bool] = True
    can_merge: ClassVar[bool] = True
    solves_anew: ClassVar[bool] = True

    def feature_transform(self, samples: Samples, shared_space: bool) -> FeatureTransform:
        if shared_space:
            return FeatureTransform(unit=True)
        return super().feature_transform(samples, shared_space)

    def is_warming_up(self, samples: int, feature_size: int, can_start: bool) -> bool:
        return samples <= reservoir_size(feature_size)

    def accumulate(self, training_set: TrainingSet) -> SufficientStatistics:
        of_part = partial(SufficientStatistics.of, classes=len(training_set.descriptors), seed=training_set.seed)
        added: SufficientStatistics = reduce(add, training_set.samples.map_parts(of_part))
        previous: SufficientStatistics | None = training_set.previous_state
        if previous is None:
            return added
        if training_set.retracted:
            previous = previous.without(training_set.retracted)
        return previous + added

    def learn(self, training_set: TrainingSet) -> FitResult:
        statistics = self.accumulate(training_set)
        return replace(self.solve(screened(statistics), training_set), training_state=statistics)

    def solve(self, statistics: SufficientStatistics, training_set: TrainingSet) -> FitResult:
        """Learn from statistics.

        Args:
            statistics: Of all the samples so far, those of the training set included, but for near copies and outliers.
            training_set: For its descriptors and seed.

        Returns:
            The head, its generator and the held-out scores.
        """
        raise NotImplementedError

    def stored_samples(self, training_state: SufficientStatistics) -> list[StoredSamples]:
        return [training_state.reservoir]

    def merged(self, training_state: SufficientStatistics, source: int, destination: int) -> SufficientStatistics:
        return training_state.merged(source, destination)

    def retained_samples(self, training_state: SufficientStatistics) -> dict[str, int]:
        return {"reservoir": len(training_state.reservoir)}

    def retained_statistics(self) -> list[str]:
        return ["class means and a covariance"]
