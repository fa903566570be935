"""Fit each class's prototype: predict it from its descriptor, then move it towards its examples."""

from collections.abc import Callable

import numpy as np

from fieldguide.base.arrays import Booleans, Floats, Integers, row_dots
from fieldguide.data.descriptors import Descriptors
from fieldguide.methods.gaussian.covariances import ClassMeans, widened
from fieldguide.methods.gaussian.prototypes import LOCAL, SMOOTH, PrototypeModel, Prototypes
from fieldguide.methods.gaussian.regression import DescriptorSpace, Process, Regression
from fieldguide.methods.gaussian.shared_space import SharedSpace
from fieldguide.statistics.scorers import Scorer

# The coarse covariance is widened once by the regression's errors and once by the spread of the classes.
RESIDUAL_WEIGHT = 2.0
BETWEEN_WEIGHT = 0.3
# Where descriptors have both attributes and text, these shares of their variance are tried for the text.
TEXT_SHARES = (1.0, 0.8, 0.5, 0.1)
LEAST_CLASSES_TO_WEIGH = 8
LEAST_GAIN = 0.02
# Without validation, predictions count in full where the means follow them with this slope or more...
FULL_AGREEMENT = 0.5
# ...and a descriptor is worth this many examples.
DEFAULT_WORTH = 1.0


def fit_prototypes(
    class_means: ClassMeans, counts: Integers, descriptors: Descriptors, similarity_scale: float | None
) -> tuple[PrototypeModel, dict[str, Scorer]]:
    """Learn from the classes whose count is above zero, and make the base scorers for all of them."""
    seen = counts > 0
    anchors = seen & descriptors.described
    means = class_means.centred[:, seen]
    means -= means.mean(1, keepdims=True)
    described, validated = anchors[seen], class_means.noise is not None

    # 1. Solve the regression from descriptors to means.
    space = _descriptor_space(descriptors[anchors], means, described, counts[anchors])
    distances = space.distances(descriptors.vectors[anchors])
    process, local = (Process.of(*kernel, distances, counts[anchors]) for kernel in (SMOOTH, LOCAL))

    # 2. In a shared space, take out what the descriptions themselves say of the means.
    shared, trend = None, None
    if class_means.inverses is not None and descriptors.shared is not None and similarity_scale is not None:
        shared = SharedSpace.fit(
            descriptors.shared[anchors], means[0, described], class_means.inverses, process, similarity_scale
        )
        trend = shared.trend(descriptors.shared, class_means.inverses)

    # 3. Its errors give the other covariances, and say how much a descriptor is worth.
    _, errors = _regress(process, means if trend is None else means - trend[:, seen], described, validated)
    shares = _example_shares(errors, class_means.noise, counts[seen], described)
    under_all_covariances = _widening(errors, means)
    means = under_all_covariances(means)
    trend = None if trend is None else under_all_covariances(trend)

    # 4. Predict every prototype without its own examples, and move it towards them.
    to_unseen = space.distances(descriptors.vectors[~seen])
    residuals, regressions, both = means if trend is None else means - trend[:, seen], [], []
    for each, planes in ((process, len(means)), (local, 2)):
        regression, gaps = _regress(each, residuals[:planes], described, validated)
        predicted = regression.predict(to_unseen) + (0 if trend is None else trend[:planes, ~seen])
        regressions.append(regression)
        both.append(_blended(means, gaps, shares[: planes - 1], predicted, seen))

    model = PrototypeModel(
        origin=class_means.raw[seen].mean(0).astype(np.float32),
        radius=float(np.sqrt(class_means.within_variance + row_dots(means[0], means[0]).mean())) or 1.0,
        space=space,
        regressions=regressions,
        landmarks=both[0].points[seen],
        landmark_lengths=both[0].lengths[-1][seen],
        shared=shared,
        inverses=None if class_means.inverses is None else under_all_covariances(class_means.inverses),
    )
    return model, model.scorers_of(both, descriptors, np.where(seen, np.cumsum(seen) - 1, -1))


def _descriptor_space(anchors: Descriptors, means: Floats, described: Booleans, counts: Integers) -> DescriptorSpace:
    """Attributes and text weigh the same or, with classes enough, whatever best predicts the means."""
    vectors = anchors.vectors
    is_text = np.arange(vectors.shape[1]) >= vectors.shape[1] - anchors.text_columns
    if is_text.all() or not is_text.any() or len(anchors) < LEAST_CLASSES_TO_WEIGH:
        return DescriptorSpace.around(vectors, np.ones(len(is_text)))

    spaces = [DescriptorSpace.around(vectors, np.sqrt(np.where(is_text, share, 1 - share))) for share in TEXT_SHARES]
    errors = np.empty((len(spaces), len(vectors)))
    for index, space in enumerate(spaces):
        process = Process.of(*SMOOTH, space.distances(vectors), counts)
        errors[index] = row_dots(*process.regress(means[[0, -1]][:, described])[1])
    gains = errors[0] - errors
    merits = gains.mean(1)
    if anchors.shared is not None:  # text alone works there, and attributes must prove that they add to it
        merits[merits < LEAST_GAIN * errors[0].mean() + 2 * gains.std(1) / len(vectors) ** 0.5] = 0
    return spaces[int(merits.argmax())]


def _regress(process: Process, means: Floats, described: Booleans, validated: bool) -> tuple[Regression, Floats]:
    """The regression on the described classes, and how far every mean lies from its prediction by the others.

    A blank class is predicted to lie at the origin.
    """
    known = means if described.all() else means[:, described]
    regression, errors = process.regress(known)
    if (anchors := known.shape[1]) > 1:
        errors *= (anchors - 1) / anchors  # or, of two classes, each would be predicted to lie at the other
    if not validated:
        # Nothing will measure what the descriptors are worth, so they count only as far as they point the right way.
        predicted, predicted_duals = known[0] - errors[0], known[-1] - errors[-1]
        slope = float(np.vdot(predicted_duals, known[0])) / (float(np.vdot(predicted_duals, predicted)) or 1)
        errors += (1 - min(max(slope / FULL_AGREEMENT, 0), 1)) * (known - errors)
    if described.all():
        return regression, errors
    gaps = means.copy()
    gaps[:, described] = errors
    return regression, gaps


def _example_shares(errors: Floats, noise: Floats | None, counts: Integers, described: Booleans) -> Floats:
    """``(covariances, seen, 1)``: the weight of a class's examples against its prediction, by their two variances."""
    worths = np.full((2, len(counts)), DEFAULT_WORTH)
    for kind in (described, ~described):
        if noise is not None and kind.any():
            observed = np.average(row_dots(errors[:1], errors[1:])[:, kind], axis=1, weights=counts[kind])
            true = np.maximum(observed - noise / counts[kind].mean(), 0.1 * observed)
            worths[:, kind] = (noise / np.maximum(true, 1e-12))[:, None]
    return np.asarray(counts / (counts + worths), np.float32)[[0, 1, 1], :, None]


def _widening(errors: Floats, means: Floats) -> Callable[[Floats], Floats]:
    """From points with fine and coarse duals, to points with a dual for each of ``COVARIANCES``."""

    def under_all_covariances(points_and_duals: Floats) -> Floats:
        points, fine, coarse = points_and_duals
        residual = widened(coarse, errors[0], errors[2], RESIDUAL_WEIGHT)
        return np.stack([points, fine, residual, widened(coarse, means[0], means[2], BETWEEN_WEIGHT)])

    return under_all_covariances


def _blended(means: Floats, gaps: Floats, shares: Floats, predicted: Floats, seen: Booleans) -> Prototypes:
    def of_all_classes(plane: int, share: Floats) -> Floats:
        rows = np.empty((len(seen), means.shape[2]), np.float32)
        rows[seen], rows[~seen] = means[plane] - (1 - share) * gaps[plane], predicted[plane]
        return rows

    duals, lengths = [], []
    for plane, share in enumerate(shares, start=1):
        points = of_all_classes(0, share)
        duals.append(of_all_classes(plane, share))
        lengths.append(row_dots(points, duals[-1]))
    return Prototypes(points, duals, lengths)
