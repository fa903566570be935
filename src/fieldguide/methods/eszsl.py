"""ESZSL (Romera-Paredes and Torr, 2015): the field's usual closed-form baseline."""

from collections import defaultdict
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from fieldguide.base.arrays import Floats, Integers, unit_rows
from fieldguide.data.descriptors import Descriptors
from fieldguide.head import Head
from fieldguide.methods.closed_form import ClosedFormMethod
from fieldguide.methods.protocol import FitResult, TrainingSet
from fieldguide.metrics import SeenUnseenMargins
from fieldguide.statistics.linalg import add_to_diagonal, solve_positive
from fieldguide.statistics.sufficient_statistics import SufficientStatistics
from fieldguide.validation.calibration import ValidationScores
from fieldguide.validation.splits import splits

# The two ridge penalties tried, each relative to the mean of the diagonal that it is added to.
FEATURE_RIDGES = (0.1, 1.0, 10.0)
DESCRIPTOR_RIDGES = (0.01, 0.1, 1.0, 10.0)


@dataclass(frozen=True)
class Bilinear:
    """Scores are ``features @ matrix.T @ unit descriptor``."""

    matrix: Floats

    def head(self, descriptors: Descriptors) -> Head:
        return Head.from_prototypes(unit_rows(descriptors.vectors).astype(np.float32) @ self.matrix)


class ESZSL(ClosedFormMethod):
    """``inverse(X'X + a I) X'Y S inverse(S'S + b I)`` with one-hot ``Y``; ``fit`` validates ``a`` and ``b``."""

    name: ClassVar[str] = "eszsl"

    def solve(self, statistics: SufficientStatistics, training_set: TrainingSet) -> FitResult:
        validation = _validate(statistics, training_set)
        ridges = max(validation, key=lambda key: _merit(validation[key])) if validation else (1.0, 1.0)
        total, descriptors = statistics.total(), training_set.descriptors
        seen = total.counts > 0
        templates = _templates(total.scatter, total.means, total.counts, ridges[0])
        generator = _bilinear(templates, descriptors.vectors[seen], ridges[1])
        return FitResult(generator.head(descriptors), seen.astype(float), generator, validation.get(ridges, []))


def _validate(
    statistics: SufficientStatistics, training_set: TrainingSet
) -> dict[tuple[float, float], list[ValidationScores]]:
    """Held-out scores under each pair of ridges."""
    validation = defaultdict(list)
    for split in splits(statistics, training_set):
        descriptors, means = training_set.descriptors[split.classes], split.training.means[split.classes]
        for counts, scored in split.rounds():
            features, targets, seenness = split.features[scored], split.targets[scored], (counts > 0).astype(float)
            for feature_ridge in FEATURE_RIDGES:
                templates = _templates(split.training.scatter, means, counts, feature_ridge)
                for descriptor_ridge in DESCRIPTOR_RIDGES:
                    generator = _bilinear(templates, descriptors.vectors[counts > 0], descriptor_ridge)
                    scores = generator.head(descriptors)(features)
                    part = ValidationScores(scores, targets, seenness, split.classes, features)
                    validation[feature_ridge, descriptor_ridge].append(part)
    return validation


def _templates(scatter: Floats, means: Floats, counts: Integers, ridge: float) -> Floats:
    """Ridge regression of each counted class's indicator on the features, as ``(classes, feature_size)``."""
    means = means[counts > 0].astype(np.float32)
    sums = counts[counts > 0, None].astype(np.float32) * means
    gram = scatter + means.T @ sums
    return solve_positive(add_to_diagonal(gram, ridge * (float(gram.diagonal().mean()) or 1)), sums)


def _bilinear(templates: Floats, descriptors: Floats, ridge: float) -> Bilinear:
    descriptors = unit_rows(descriptors)
    penalty = ridge * len(descriptors) / descriptors.shape[1]
    if len(descriptors) < descriptors.shape[1]:  # the same solution, from the smaller system
        solved = solve_positive(add_to_diagonal(descriptors @ descriptors.T, penalty), descriptors.T)
    else:
        solved = solve_positive(add_to_diagonal(descriptors.T @ descriptors, penalty), descriptors).T
    return Bilinear(solved.astype(np.float32) @ templates)


def _merit(validation: list[ValidationScores]) -> float:
    margins = SeenUnseenMargins.join(part.margins() for part in validation)
    return margins.best_harmonic() or float(margins.best_of_side.mean())
