"""The chance that no class fits an input, from inputs that were marked so. docs/novelty.md explains it."""

from dataclasses import dataclass

import numpy as np

from fieldguide.base.arrays import Floats, Integers, class_sums, row_dots, sigmoid, unit_rows
from fieldguide.head import Head

RIDGE = 1.0
# Of the three cues and the bias, before any input is held out; and how far each may plausibly lie from that.
EXPECTED, DEVIATIONS = (10.0, -5.0, -5.0, 1.0), (4.0, 4.0, 4.0, 4.0)
# Real traffic has more strangers than the rows that a model has learned, many of which were written or chosen for
# their class. So their log odds rise by up to this much, by half of it with this many marks, and never past even.
TRAFFIC_BONUS, HALF_BONUS_MARKS = 3.5, 60
# Fewer examples do not show what a known input scores.
LEAST_EXAMPLES = 8
NEWTON_STEPS = 12


@dataclass(frozen=True)
class StrangerScorer:
    """A logistic regression on three cues of the transformed features at length 1.

    They are the first score of ``regression``, the best of its others, and the best score of ``means``.

    Attributes:
        regression: A ridge regression with a column for the marks, and then one for each class.
        means: The classes' means at length 1.
        weights: Of the cues, and then the bias.
    """

    regression: Head
    means: Head
    weights: Floats

    def __call__(self, transformed_features: Floats) -> Floats:
        """``(samples,)`` probabilities that no class fits."""
        features = unit_rows(transformed_features)
        return sigmoid(_cues(self.regression(features), self.means(features)) @ self.weights)


def _cues(scores: Floats, cosines: Floats) -> Floats:
    return np.column_stack([scores[:, 0], scores[:, 1:].max(1), cosines.max(1), np.ones(len(scores), np.float32)])


def from_marks(marks: Floats, examples: Floats, targets: Integers, names: Floats, odds: float) -> StrangerScorer | None:
    """Every input is left out of its own cues.

    Args:
        marks: The transformed features of inputs that no class fits.
        examples: Those of inputs that one does.
        targets: Their classes.
        names: Embedded descriptors, which stand in for the examples of classes without any.
        odds: The marks of the model over its samples, of which those here may be only some.
    """
    if len(examples) < LEAST_EXAMPLES:
        return None
    classes, targets = np.unique(targets, return_inverse=True)
    columns = np.concatenate([np.zeros(len(marks), int), 1 + targets, 1 + len(classes) + np.arange(len(names))])
    features, rows = unit_rows(np.vstack([marks, examples, names], dtype=np.float32)), np.arange(len(columns))
    design = np.column_stack([features, np.ones(len(rows), np.float32)])
    solved = np.linalg.solve(design.T @ design + RIDGE * np.eye(design.shape[1], dtype=np.float32), design.T).T
    coefficients, sums = (class_sums(each, columns, columns.max() + 1) for each in (solved, features))
    regression, means = Head(coefficients.T[:-1], coefficients.T[-1]), Head.from_prototypes(unit_rows(sums[1:]))

    scores, leverages = regression(features), row_dots(solved, design)
    scores[rows, columns] -= leverages
    cosines = features @ unit_rows(sums).T
    cosines[rows, columns] = row_dots(features, unit_rows(sums[columns] - features))
    real = slice(len(marks) + len(examples))
    weights = _logistic(_cues(scores / (1 - leverages)[:, None], cosines[:, 1:])[real], columns[real] == 0)
    bonus = min(TRAFFIC_BONUS * len(marks) / (len(marks) + HALF_BONUS_MARKS), max(-np.log(odds), 0))
    weights[-1] += bonus + np.log(odds * len(examples) / len(marks))
    return StrangerScorer(regression, means, weights.astype(np.float32))


def _logistic(cues: Floats, is_marked: Floats) -> Floats:
    expected, precision = np.array(EXPECTED), np.diag(np.array(DEVIATIONS) ** -2)
    weights = np.zeros(len(expected))
    for _ in range(NEWTON_STEPS):
        chances = sigmoid(cues @ weights)
        gradient = cues.T @ (chances - is_marked) + precision @ (weights - expected)
        weights = weights - np.linalg.solve((cues.T * chances * (1 - chances)) @ cues + precision, gradient)
    return weights
