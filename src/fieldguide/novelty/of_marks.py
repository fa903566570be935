"""The chance that no class fits an input, from inputs that were marked so. docs/novelty.md explains it."""

from dataclasses import dataclass
from math import isqrt

import numpy as np

from fieldguide.base.arrays import Floats, Integers, class_sums, row_blocks, row_dots, sigmoid, unit_rows
from fieldguide.head import Head
from fieldguide.statistics.linalg import add_outer_products, add_to_diagonal, invert_positive, randomly_projected

# The regression's penalty, the weight of the products in its kernel, and how many principal axes they are taken on.
RIDGE, PRODUCT_WEIGHT, AXES = 0.5, 2.0, 96
# With fewer rows to an axis, the axes would span single inputs, and an export would give them away.
ROWS_AN_AXIS = 4
# These bound the regression's time and size.
MOST_EXAMPLES, MOST_NAMES, MOST_PRODUCT_WEIGHTS = 2**12, 2**10, 2**21
# Of the three cues and the bias, before any input is held out; and how far each may plausibly lie from that.
EXPECTED, DEVIATION = (10.0, -5.0, -5.0, 1.0), 4.0
# Real traffic has more strangers than the rows that a model has learned, many of which were written or chosen for
# their class. So their log odds rise by up to this much, by half of it with this many marks, and never past even.
TRAFFIC_BONUS, HALF_BONUS_MARKS = 3.5, 60
# Fewer examples do not show what a known input scores.
LEAST_EXAMPLES = 8
NEWTON_STEPS = 12


@dataclass(frozen=True)
class QuadraticRegression:
    """Linear in the features, and quadratic in their direction among the principal axes.

    That is about as accurate as a kernel that compares an input with every example, but holds none of them.

    Attributes:
        products: ``(columns, axes, axes)`` weights of the products of two coordinates.
    """

    linear: Head
    axes: Head
    products: Floats

    def __call__(self, features: Floats) -> Floats:
        scores, coordinates = self.linear(features), unit_rows(self.axes(features))
        columns, axes, _ = self.products.shape
        for rows in row_blocks(len(features), columns * axes):
            halves = (coordinates[rows] @ self.products.reshape(-1, axes).T).reshape(-1, columns, axes)
            scores[rows] += row_dots(halves, coordinates[rows, None])
        return scores


@dataclass(frozen=True)
class StrangerScorer:
    """A logistic regression on three cues of the transformed features at length 1.

    They are the first score of ``regression``, the best of its others, and the best score of ``means``.

    Attributes:
        regression: With a column for the marks, and then one for each class.
        means: The classes' means at length 1.
        weights: Of the cues, and then the bias.
    """

    regression: QuadraticRegression
    means: Head
    weights: Floats

    def __call__(self, transformed_features: Floats) -> Floats:
        """``(samples,)`` probabilities that no class fits."""
        features = unit_rows(transformed_features)
        return sigmoid(_cues(self.regression(features), self.means(features)) @ self.weights)


def _cues(scores: Floats, cosines: Floats) -> Floats:
    return np.column_stack([scores[:, 0], scores[:, 1:].max(1), cosines.max(1), np.ones(len(scores), np.float32)])


def from_marks(
    marks: Floats, examples: Floats, targets: Integers, names: Floats, odds: float, written_share: float
) -> StrangerScorer | None:
    """Every input is left out of its own cues.

    Args:
        marks: The transformed features of inputs that no class fits.
        examples: Those of inputs that one does.
        targets: Their classes.
        names: Embedded descriptors, which stand in for the examples of classes without any.
        odds: The marks of the model over its samples, of which those here may be only some.
        written_share: The share of its samples that are not known to come from real traffic.
    """
    if len(examples) < LEAST_EXAMPLES:
        return None
    classes, targets = np.unique(targets, return_inverse=True)
    columns = np.concatenate([np.zeros(len(marks), int), 1 + targets, 1 + len(classes) + np.arange(len(names))])
    features, real = unit_rows(np.vstack([marks, examples, names], dtype=np.float32)), len(marks) + len(examples)
    regression, scores = _ridge_regression(features[: real + MOST_NAMES], columns[: real + MOST_NAMES], real)

    sums = class_sums(features, columns, columns.max() + 1)
    features, columns = features[:real], columns[:real]
    cosines = features @ unit_rows(sums).T
    cosines[np.arange(real), columns] = row_dots(features, unit_rows(sums[columns] - features))
    weights = _logistic(_cues(scores[:real], cosines[:, 1:]), columns == 0)
    bonus = min(TRAFFIC_BONUS * len(marks) / (len(marks) + HALF_BONUS_MARKS), max(-np.log(odds), 0))
    weights[-1] += written_share * bonus + np.log(odds * len(examples) / len(marks))
    return StrangerScorer(regression, Head.from_prototypes(unit_rows(sums[1:])), weights.astype(np.float32))


def _ridge_regression(features: Floats, columns: Integers, real: int) -> tuple[QuadraticRegression, Floats]:
    """Onto a 1 in each row's column, solved through its kernel; and every row's scores without that row.

    The first ``real`` rows are inputs, and give the axes.
    """
    count = int(columns.max()) + 1
    axes = _principal_axes(features[:real], min(AXES, real // ROWS_AN_AXIS, isqrt(MOST_PRODUCT_WEIGHTS // count)))
    coordinates = unit_rows(axes(features))
    kernel = PRODUCT_WEIGHT * np.square(coordinates @ coordinates.T) + 1
    add_outer_products(kernel, features.T)
    inverse = invert_positive(add_to_diagonal(kernel, RIDGE))
    duals = class_sums(inverse, columns, count)
    held_out = -duals.T / inverse.diagonal()[:, None]
    held_out[np.arange(len(columns)), columns] += 1
    products = np.stack([PRODUCT_WEIGHT * (coordinates.T * dual) @ coordinates for dual in duals])
    return QuadraticRegression(Head(features.T @ duals.T, duals.sum(1)), axes, products), held_out


def _principal_axes(features: Floats, count: int) -> Head:
    """Gives the coordinates, whitened halfway. The axes are sought among some more that the covariance stretches."""
    mean = features.mean(0)
    centred = features - mean
    basis, _ = np.linalg.qr(centred.T @ randomly_projected(centred, 4 * AXES))
    reduced = centred @ basis
    variances, vectors = np.linalg.eigh(reduced.T @ reduced / len(reduced))
    weight = basis @ vectors[:, -count:] / np.maximum(variances[-count:], 1e-6) ** 0.25
    return Head(weight, -mean @ weight)


def _logistic(cues: Floats, is_marked: Floats) -> Floats:
    expected, precision = np.array(EXPECTED), np.eye(len(EXPECTED)) / DEVIATION**2
    weights = np.zeros(len(expected))
    for _ in range(NEWTON_STEPS):
        chances = sigmoid(cues @ weights)
        gradient = cues.T @ (chances - is_marked) + precision @ (weights - expected)
        weights = weights - np.linalg.solve((cues.T * chances * (1 - chances)) @ cues + precision, gradient)
    return weights
