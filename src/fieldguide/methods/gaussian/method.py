"""The steps of a fit: hear the experts on held-out data, weigh them, and combine them on all the data."""

from dataclasses import dataclass, replace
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
from fieldguide.methods.gaussian.stacking import Hearing, combine, fit_weights, prior_weights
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

    def descriptor_scaler(self, seen: RawDescriptors) -> DescriptorScaler:
        return DescriptorScaler.fit(seen, root=True)

    def solve(self, summary: Summary, lesson: Lesson) -> Learned:
        descriptors = lesson.descriptors[summary.validation_classes()]
        own_units = lesson.samples.transform.scale is not None
        hearings, noises = [], []
        for split in summary.splits(lesson.class_keys, lesson.descriptors.described):
            rounds = list(split.rounds())
            if not rounds:
                continue
            geometry = Geometry.of(
                split.training, split.degrees_of_freedom, own_units=own_units, deviations=_deviations(split)
            )
            if geometry.noise is not None:
                noises.append(geometry.noise)
            for counts, scored in rounds:
                _, experts = convene(geometry, split.training.means, counts, descriptors)
                hearings.append(Hearing.of(experts, split.features[scored], split.targets[scored], seenness_of(counts)))

        total = summary.total()
        geometry = Geometry.of(total, total.degrees_of_freedom, own_units=own_units)
        geometry = replace(geometry, noise=np.mean(noises, 0) if noises else None)
        panel, experts = convene(geometry, total.means, total.counts, lesson.descriptors)
        hearings = [hearing for hearing in hearings if len(hearing.opinions) == len(experts)]
        weights = fit_weights(experts, hearings) if hearings else prior_weights(experts)
        trials = [Trial(hearing.scores(weights), hearing.targets, hearing.seenness) for hearing in hearings]
        seenness = seenness_of(total.counts)
        return Learned(
            combine(experts, weights, seenness), seenness, GaussianDescriber(panel, weights), trials, summary
        )


def _deviations(split: Split) -> Floats:
    """Held-out samples less their class's mean, scaled to vary as they would around its true mean."""
    counts = split.training.counts[split.targets]
    rows = np.flatnonzero(counts)[:256]
    deviations = split.features[rows] - split.training.means[split.targets[rows]]
    return (deviations * np.sqrt(counts[rows] / (counts[rows] + 1))[:, None]).astype(np.float32)
