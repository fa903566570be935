"""The steps of a fit: hear the experts on held-out data, weigh them, and combine them on all the data."""

from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

import numpy as np

from fieldguide.arrays import Floats
from fieldguide.calibration import Trial
from fieldguide.descriptors import Descriptors, DescriptorScaler, RawDescriptors
from fieldguide.head import Head
from fieldguide.methods.base import Learned, Lesson
from fieldguide.methods.closed_form import ClosedFormMethod
from fieldguide.methods.gaussian.experts import Panel, convene, seenness_of
from fieldguide.methods.gaussian.metric import Geometry
from fieldguide.methods.gaussian.stacking import PRIOR, Hearing, Prior, combine, fit_weights
from fieldguide.methods.summary import Split, Summary


@dataclass(frozen=True)
class GaussianDescriber:
    """The experts' maker, and their ``(2, experts)`` weights."""

    panel: Panel
    weights: Floats

    def head(self, descriptors: Descriptors) -> Head:
        """Columns for classes without examples."""
        return combine(self.panel.experts(descriptors), self.weights, np.zeros(len(descriptors)))


class Gaussian(ClosedFormMethod):
    """The default method. It has no settings: all that it tunes is tuned inside ``fit``, on held-out classes."""

    name: ClassVar[str] = "gaussian"
    describer_type: ClassVar[type | None] = GaussianDescriber
    accepts_blank: ClassVar[bool] = True
    prior: ClassVar[Prior] = PRIOR

    def descriptor_scaler(self, seen: RawDescriptors) -> DescriptorScaler:
        return DescriptorScaler.fit(seen, root=True)

    def solve(self, summary: Summary, lesson: Lesson) -> Learned:
        geometry_of = partial(
            Geometry.of,
            own_units=lesson.samples.transform.scale is not None,
            invert=lesson.descriptors.shared is not None,
        )
        classes = summary.validation_classes()
        descriptors, hearings, noises = lesson.descriptors[classes], [], []
        for split, training in summary.splits(lesson.class_keys, lesson.descriptors.described):
            geometry = geometry_of(training, classes=classes, deviations=_deviations(split))
            noises += [] if geometry.noise is None else [geometry.noise]
            for counts, scored in split.rounds():
                _, experts = convene(geometry, split.means, counts, descriptors)
                hearings.append(Hearing.of(experts, split.features[scored], split.targets[scored], seenness_of(counts)))

        total = summary.total()
        geometry = replace(geometry_of(total), noise=np.mean(noises, 0) if noises else None)
        panel, experts = convene(geometry, total.means, total.counts, lesson.descriptors)
        hearings = [hearing for hearing in hearings if len(hearing.opinions) == len(experts)]
        weights = fit_weights(experts, hearings, self.prior)
        trials = [Trial(hearing.scores(weights), hearing.targets, hearing.seenness) for hearing in hearings]
        seenness = seenness_of(total.counts)
        return Learned(
            combine(experts, weights, seenness), seenness, GaussianDescriber(panel, weights), trials, summary
        )


def _deviations(split: Split) -> Floats:
    """Held-out samples less their class's mean, scaled to vary as they would around its true mean."""
    counts = split.counts[split.targets]
    rows = np.flatnonzero(counts)[:256]
    deviations = split.features[rows] - split.means[split.targets[rows]]
    return (deviations * np.sqrt(counts[rows] / (counts[rows] + 1))[:, None]).astype(np.float32)
