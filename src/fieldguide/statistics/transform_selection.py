"""Choose the feature transform: start from what the values look like, and switch if another validates better."""

from dataclasses import dataclass, replace

import numpy as np

from fieldguide.base.arrays import Array, Floats, Integers, column_medians, effective_dimensions, softmax
from fieldguide.statistics.folds import dealt_folds
from fieldguide.statistics.linalg import add_to_diagonal, randomly_projected
from fieldguide.statistics.samples import Samples, in_turns
from fieldguide.statistics.transform import LARGEST_VALUE, FeatureTransform, unusable

SURVEY_ROWS = 768
SURVEY_CLASSES = 64
# Columns look like one embedding if the middle 90% of their sizes lie within this ratio...
EMBEDDING_SIZE_RATIO = 30
# ...and the variation is spread over at least this many of them, so that dropping a row's length loses little.
EMBEDDING_DIMENSIONS = 24
# In standard deviations.
MEASUREMENT_LIMIT = 8.0
# Squaring doubles the columns, which makes a fit four to eight times as slow.
MOST_COLUMNS_TO_SQUARE = 640
# Each candidate is tried with a linear discriminant, in a random projection if it has more columns than this.
VALIDATION_DIMENSIONS = 128
VALIDATION_FOLDS = 3
LEAST_VALIDATION_SAMPLES = 30
# A candidate must win by this many standard errors, and by more than a rounding of near-perfect scores.
SIGNIFICANCE = 2.5
LEAST_GAIN = 0.01


def survey_positions(samples: Samples) -> Integers:
    """A bounded choice of samples of a bounded number of classes, whatever order they arrived in."""
    order = in_turns(samples, 0)
    return order[np.isin(samples.targets[order], samples.targets[order[:SURVEY_CLASSES]])][:SURVEY_ROWS]


@dataclass(frozen=True)
class Survey:
    """The surveyed samples as given, with their classes numbered from 0."""

    features: Array
    targets: Integers

    @classmethod
    def of(cls, samples: Samples) -> "Survey":
        """Rows that cannot be used are left out, and reported when their turn comes."""
        order = survey_positions(samples)
        features = np.asarray(samples.source[samples.rows[np.sort(order)]])[np.argsort(np.argsort(order))]
        features = features.astype(np.result_type(features, np.float32), copy=False)
        usable = np.abs(features).max(1) < LARGEST_VALUE
        if not usable.any():
            raise unusable(features[order.argmin()], samples.rows[order.min()])
        return cls(features[usable], np.unique(samples.targets[order][usable], return_inverse=True)[1])


def select_transform(survey: Survey) -> FeatureTransform:
    """The likeliest transform, unless held-out samples plainly favour another."""
    likeliest, *others = _candidates(survey.features)
    if np.count_nonzero(np.bincount(survey.targets)[survey.targets] > 1) < LEAST_VALIDATION_SAMPLES:
        return likeliest
    losses = _held_out_losses(likeliest(survey.features), survey.targets)
    chosen, best_gain = likeliest, 0.0
    for candidate in others if losses.mean() > LEAST_GAIN else ():
        gains = losses - _held_out_losses(candidate(survey.features), survey.targets)
        if gains.mean() > max(SIGNIFICANCE * gains.std() / len(gains) ** 0.5, best_gain + LEAST_GAIN):
            chosen, best_gain = candidate, gains.mean()
    return chosen


def likeliest_transform(features: Array) -> FeatureTransform:
    """By what some rows look like, without their labels."""
    return _candidates(features[:SURVEY_ROWS])[0]


def _candidates(features: Array) -> list[FeatureTransform]:
    """For embeddings, counts, measurements, skewed measurements and those that differ in spread; likeliest first."""
    medians, sizes = _medians_and_sizes(features)
    scale = 1 / np.where(sizes > 0, sizes, np.maximum(np.abs(medians), 1))
    measurements = [
        FeatureTransform(medians, scale, limit=MEASUREMENT_LIMIT),
        FeatureTransform(medians, 2 * scale, arcsinh=True),
    ]
    if features.shape[1] <= MOST_COLUMNS_TO_SQUARE:
        measurements.append(replace(measurements[1], squares=True))

    embeddings = [FeatureTransform(unit=True)]
    is_non_negative = _holds_for_nearly_all(features.min(1) >= 0)
    if is_non_negative:
        embeddings.insert(0, FeatureTransform(root=True, unit=True))
    # A histogram's bins differ widely in size, but less so after the square root. Unlike measurements, they reach zero.
    is_histogram = is_non_negative and np.mean((features == 0).any(0)) > 0.1
    sizes = sizes[sizes > 0]
    if len(sizes) >= EMBEDDING_DIMENSIONS and _are_one_embedding(np.sqrt(sizes) if is_histogram else sizes):
        return embeddings + measurements
    return measurements + embeddings


def _medians_and_sizes(features: Array) -> tuple[Floats, Floats]:
    """Each column's median, and a standard deviation that a tenth of outlying rows cannot inflate.

    Only rows that differ from the median count, or a rarely active column would look tiny.
    """
    columns = np.sort(np.ascontiguousarray(features.T))
    medians = columns[:, (len(features) - 1) // 2].astype(np.float64)
    deviations = np.sort(np.abs(columns - columns[:, [(len(features) - 1) // 2]]))
    differing = np.count_nonzero(deviations, axis=1)
    ninetieth = len(features) - 1 - np.ceil((differing - 1).clip(min=0) / 10).astype(int)
    return medians, deviations[np.arange(len(columns)), ninetieth].astype(np.float64) / 1.645


def _holds_for_nearly_all(rows: Array) -> bool:
    exceptions = np.count_nonzero(~rows)
    return bool(exceptions <= max(1, len(rows) // 50) and exceptions < len(rows) / 2)


def _are_one_embedding(sizes: Floats) -> bool:
    small, large = np.quantile(sizes, [0.05, 0.95])
    return bool(large <= EMBEDDING_SIZE_RATIO * small and effective_dimensions(sizes) >= EMBEDDING_DIMENSIONS)


def _held_out_losses(features: Floats, targets: Integers) -> Floats:
    """The Brier score of each sample that has a classmate, at the best temperature."""
    points = randomly_projected(features, VALIDATION_DIMENSIONS)
    points = points - column_medians(points)
    # One outlying row must not decide, so the longest hundredth are cut to length.
    lengths = np.linalg.norm(points, axis=1, keepdims=True)
    points *= np.minimum(np.quantile(lengths, 0.99, method="lower") / np.where(lengths > 0, lengths, 1), 1)

    one_hot = np.eye(targets.max() + 1, dtype=np.float32)[targets]
    folds = np.where(one_hot.sum(0)[targets] > 1, dealt_folds(targets, VALIDATION_FOLDS), -1)
    scores = np.zeros(one_hot.shape, np.float32)
    for fold in range(VALIDATION_FOLDS):
        held_out = folds == fold
        scores[held_out] = _discriminant_scores(points[~held_out], one_hot[~held_out], points[held_out])
    scores, one_hot = scores[folds >= 0], one_hot[folds >= 0]
    losses = [((softmax(scores * sharpness) - one_hot) ** 2).sum(1) for sharpness in (1 / 16, 1 / 4, 1 / 2, 1, 2)]
    return np.asarray(min(losses, key=np.mean))


def _discriminant_scores(points: Floats, one_hot: Floats, held_out: Floats) -> Floats:
    means = one_hot.T @ points / one_hot.sum(0)[:, None]
    deviations = points - one_hot @ means
    covariance = (deviations.T @ deviations / len(points)).astype(np.float64)
    ridge = covariance.diagonal().mean() * len(covariance) / len(points) + 1e-4 * points.var(0).mean()
    duals = np.linalg.solve(add_to_diagonal(covariance, float(ridge) or 1), means.T)
    scores = held_out @ duals - (means.T * duals).sum(0) / 2
    return np.asarray(np.maximum(scores - scores.max(1, keepdims=True), -40), np.float32)
