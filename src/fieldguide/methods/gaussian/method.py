"""The steps of a fit: hear the experts on held-out data, weigh them, and combine them on all the data."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from fieldguide.base.arrays import Floats
from fieldguide.data.descriptors import Descriptors, DescriptorScaler, RawDescriptors
from fieldguide.head import Head
from fieldguide.methods.calibration import ValidationScores
from fieldguide.methods.closed_form import ClosedFormMethod
from fieldguide.methods.gaussian.experts import Panel, convene, seenness_of
from fieldguide.methods.gaussian.metric import Geometry
from fieldguide.methods.gaussian.stacking import PRIOR, Hearing, Prior, combine, fit_weights
from fieldguide.methods.protocol import FitResult, TrainingSet
from fieldguide.methods.statistics import ClassStatistics
from fieldguide.methods.sufficient_statistics import Split, SufficientStatistics


@dataclass(frozen=True)
class GaussianGenerator:
    """The experts' maker, and their ``(2, experts)`` weights."""

    panel: Panel
    weights: Floats

    def head(self, descriptors: Descriptors) -> Head:
        """Columns for classes without examples."""
        return combine(self.panel.experts(descriptors), self.weights, np.zeros(len(descriptors)))


class Gaussian(ClosedFormMethod):
    """The default method. It has no settings: all that it tunes is tuned inside ``fit``, on held-out classes."""

    name: ClassVar[str] = "gaussian"
    accepts_blank: ClassVar[bool] = True
    prior: ClassVar[Prior] = PRIOR

    def descriptor_scaler(self, seen: RawDescriptors) -> DescriptorScaler:
        return DescriptorScaler.fit(seen, root=True)

    def solve(self, statistics: SufficientStatistics, training_set: TrainingSet) -> FitResult:
        weights, validation, noise = self._validate(statistics, training_set)
        total = statistics.total()
        panel, experts = convene(
            replace(_geometry(total, training_set), noise=noise), total.means, total.counts, training_set.descriptors
        )
        if weights is None or weights.shape[1] != len(experts):
            weights, validation = fit_weights([expert.name for expert in experts], [], self.prior), []
        seenness = seenness_of(total.counts)
        return FitResult(
            combine(experts, weights, seenness), seenness, GaussianGenerator(panel, weights), validation, statistics
        )

    def _validate(
        self, statistics: SufficientStatistics, training_set: TrainingSet
    ) -> tuple[Floats | None, list[ValidationScores], Floats | None]:
        """The experts' weights, their scores on held-out samples, and those samples' noise; where they can be had."""
        classes = statistics.validation_classes()
        descriptors, hearings, noises = training_set.descriptors[classes], [], []
        for split, training in statistics.splits(training_set.class_keys, training_set.descriptors.described):
            geometry = _geometry(training, training_set, classes=classes, deviations=_deviations(split))
            noises += [] if geometry.noise is None else [geometry.noise]
            for counts, scored in split.rounds():
                experts = convene(geometry, split.means, counts, descriptors)[1]
                hearings.append(Hearing.of(experts, split.features[scored], split.targets[scored], seenness_of(counts)))
                del experts
        if not hearings:
            return None, [], None
        # A round may lack the experts of a shared space, if it withheld the only classes with a description.
        names = max((hearing.names for hearing in hearings), key=len)
        hearings = [hearing for hearing in hearings if hearing.names == names]
        weights = fit_weights(names, hearings, self.prior)
        validation = [
            ValidationScores(hearing.scores(weights), hearing.targets, hearing.seenness) for hearing in hearings
        ]
        return weights, validation, np.mean(noises, 0) if noises else None


def _geometry(statistics: ClassStatistics, training_set: TrainingSet, **options: Any) -> Geometry:
    own_units, shared_space = (
        training_set.samples.transform.scale is not None,
        training_set.descriptors.shared is not None,
    )
    return Geometry.of(statistics, own_units=own_units, invert=shared_space, **options)


def _deviations(split: Split) -> Floats:
    """Held-out samples less their class's mean, scaled to vary as they would around its true mean."""
    counts = split.counts[split.targets]
    rows = np.flatnonzero(counts)[:256]
    deviations = split.features[rows] - split.means[split.targets[rows]]
    return (deviations * np.sqrt(counts[rows] / (counts[rows] + 1))[:, None]).astype(np.float32)
