"""ESZSL (Romera-Paredes and Torr, 2015): the field's usual closed-form baseline."""

from dataclasses import dataclass
from itertools import product
from typing import ClassVar

import numpy as np

from fieldguide.arrays import Floats, Integers, unit_rows
from fieldguide.calibration import Trial
from fieldguide.descriptors import Descriptors
from fieldguide.head import Head
from fieldguide.methods.base import Learned, Lesson
from fieldguide.methods.closed_form import ClosedFormMethod
from fieldguide.methods.linalg import add_to_diagonal, solve_positive
from fieldguide.methods.summary import Summary
from fieldguide.metrics import Contests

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
    describer_type: ClassVar[type | None] = Bilinear

    def solve(self, summary: Summary, lesson: Lesson) -> Learned:
        descriptors = lesson.descriptors[summary.validation_classes()]
        trials: dict[tuple[float, float], list[Trial]] = {key: [] for key in product(FEATURE_RIDGES, DESCRIPTOR_RIDGES)}
        for split, training in summary.splits(lesson.class_keys, lesson.descriptors.described):
            for (counts, scored), feature_ridge in product(split.rounds(), FEATURE_RIDGES):
                templates = _templates(training.scatter, split.means, counts, feature_ridge)
                for descriptor_ridge in DESCRIPTOR_RIDGES:
                    head = _bilinear(templates, descriptors.vectors[counts > 0], descriptor_ridge).head(descriptors)
                    trial = Trial(head(split.features[scored]), split.targets[scored], (counts > 0).astype(float))
                    trials[feature_ridge, descriptor_ridge].append(trial)

        best = max(trials, key=lambda ridges: _merit(trials[ridges])) if trials[1.0, 1.0] else (1.0, 1.0)
        total = summary.total()
        seen = total.counts > 0
        describer = _bilinear(
            _templates(total.scatter, total.means, total.counts, best[0]), lesson.descriptors.vectors[seen], best[1]
        )
        return Learned(describer.head(lesson.descriptors), seen.astype(float), describer, trials[best], summary)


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


def _merit(trials: list[Trial]) -> float:
    contests = Contests.join(trial.contests() for trial in trials)
    return contests.best_harmonic() or float(contests.winnable.mean())
