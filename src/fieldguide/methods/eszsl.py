"""ESZSL (Romera-Paredes and Torr, 2015): the field's usual closed-form baseline."""

from dataclasses import dataclass
from itertools import product
from typing import ClassVar

import numpy as np

from fieldguide.base.arrays import Floats, Integers, unit_rows
from fieldguide.data.descriptors import Descriptors
from fieldguide.head import Head
from fieldguide.methods.calibration import ValidationScores
from fieldguide.methods.closed_form import ClosedFormMethod
from fieldguide.methods.linalg import add_to_diagonal, solve_positive
from fieldguide.methods.protocol import FitResult, TrainingSet
from fieldguide.methods.sufficient_statistics import SufficientStatistics
from fieldguide.metrics import SeenUnseenMargins

# The two ridge penalties tried, each relative to the mean of the diagonal that it is added to.
FEATURE_RIDGES = (0.1, 1.0, 10.0)
DESCRIPTOR_RIDGES = (0.01, 0.1, 1.0, 10.0)


@dataclass(frozen=True)
class Bilinear:
    """Scores are ``features @ matrix.T @ unit descriptor``."""

    matrix: Floats

    def head(self, descriptors: Descriptors) -> Head:
        """One column for each descriptor."""
        return Head.from_prototypes(unit_rows(descriptors.vectors).astype(np.float32) @ self.matrix)


class ESZSL(ClosedFormMethod):
    """``inverse(X'X + a I) X'Y S inverse(S'S + b I)`` with one-hot ``Y``; ``fit`` validates ``a`` and ``b``."""

    name: ClassVar[str] = "eszsl"

    def solve(self, statistics: SufficientStatistics, training_set: TrainingSet) -> FitResult:
        descriptors = training_set.descriptors[statistics.validation_classes()]
        validation: dict[tuple[float, float], list[ValidationScores]] = {
            key: [] for key in product(FEATURE_RIDGES, DESCRIPTOR_RIDGES)
        }
        for split, training in statistics.splits(training_set.class_keys, training_set.descriptors.described):
            for (counts, scored), feature_ridge in product(split.rounds(), FEATURE_RIDGES):
                templates = _templates(training.scatter, split.means, counts, feature_ridge)
                for descriptor_ridge in DESCRIPTOR_RIDGES:
                    head = _bilinear(templates, descriptors.vectors[counts > 0], descriptor_ridge).head(descriptors)
                    part = ValidationScores(
                        head(split.features[scored]), split.targets[scored], (counts > 0).astype(float)
                    )
                    validation[feature_ridge, descriptor_ridge].append(part)

        best = max(validation, key=lambda ridges: _merit(validation[ridges])) if validation[1.0, 1.0] else (1.0, 1.0)
        total = statistics.total()
        seen = total.counts > 0
        generator = _bilinear(
            _templates(total.scatter, total.means, total.counts, best[0]),
            training_set.descriptors.vectors[seen],
            best[1],
        )
        return FitResult(
            generator.head(training_set.descriptors), seen.astype(float), generator, validation[best], statistics
        )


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
