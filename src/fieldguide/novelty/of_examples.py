"""The novelty detectors that rest on a model's examples. docs/gaussian.md explains them."""

import numpy as np

from fieldguide.base.arrays import Floats, class_sums, row_blocks, row_dots
from fieldguide.novelty.detector import Detector, anchors_at, nearest_distances, no_projection
from fieldguide.novelty.scale import HELD_OUT_EXAMPLES, LEAST_HELD_OUT, independent_among, knots_of, quantiles_of
from fieldguide.statistics.folds import CLASS_FOLDS
from fieldguide.statistics.samples import StoredSamples

# The detectors rest on this many examples, or fewer wide ones, but on no fewer than this many a class.
EXAMPLES, EXAMPLE_VALUES, EXAMPLES_A_CLASS = 2048, 2**20, 4
# The mean of fewer examples says little, and would give one away in an exported model.
LEAST_EXAMPLES = 3
# A class that is wider than the others gets half of its allowance at this many examples.
HALF_ALLOWED_EXAMPLES = 10
LEAST_CLASSES, MOST_CLASSES, MOST_DIRECTIONS = 5, 256, 64
# Up to this many classes are withheld one at a time.
FEW_CLASSES = 30
LEAST_WITHIN_SHARE = 0.1


def examples_wanted(feature_size: int, classes: int) -> int:
    return max(min(EXAMPLES, EXAMPLE_VALUES // feature_size), EXAMPLES_A_CLASS * classes)


def from_means(examples: StoredSamples) -> Detector | None:
    """The distance to the nearest class mean, on the scale of samples that were held out of their own."""
    examples = examples[np.bincount(examples.targets)[examples.targets] >= LEAST_EXAMPLES]
    if len(examples) < LEAST_HELD_OUT:
        return None
    origin, targets = examples.features.mean(0), np.unique(examples.targets, return_inverse=True)[1]
    centred, counts = examples.features - origin, np.bincount(targets)
    sums = class_sums(centred, targets, len(counts))

    # A sample goes out alone, unless it has a group: then its whole fold of that class does.
    units = np.where(examples.grouped, -1 - examples.folds, np.arange(len(targets)))
    units = np.unique(np.column_stack([targets, units]), axis=0, return_inverse=True)[1].ravel()
    others = counts[targets] - np.bincount(units)[units]
    residuals = sums[targets] - class_sums(centred, units, units.max() + 1)[units]
    residuals /= others.clip(min=1)[:, None]
    residuals -= centred
    own_squares, tested = row_dots(residuals, residuals), np.flatnonzero(others)
    if len(tested) < LEAST_HELD_OUT:
        return None

    # A class that is wider than the others, such as `other`, must not be the one that is turned away.
    excess = np.bincount(targets[tested], own_squares[tested] - np.median(own_squares[tested]), len(counts))
    allowances = (excess / (counts + HALF_ALLOWED_EXAMPLES)).clip(min=0)
    anchors = anchors_at(sums / counts[:, None], allowances)
    squares, tested = own_squares - allowances[targets], tested[:HELD_OUT_EXAMPLES]
    for block in row_blocks(len(tested), len(counts)):
        rows = tested[block]
        scores = anchors(centred[rows])
        scores[np.arange(len(rows)), targets[rows]] = -np.inf
        squares[rows] = np.minimum(squares[rows], row_dots(centred[rows], centred[rows]) - scores.max(1))
    independent = len(np.unique(units[tested]))
    quantiles = quantiles_of(np.sqrt(squares[tested].clip(min=0)), max(independent, 2))
    return Detector(origin, no_projection(origin), anchors, *knots_of(quantiles))


def from_all_classes(examples: StoredSamples) -> Detector | None:
    """The distance from the centre, less along the class means, on the scale of withheld classes."""
    _, firsts, targets = np.unique(examples.targets, return_index=True, return_inverse=True)
    if (classes := len(firsts)) < LEAST_CLASSES:
        return None
    # Classes are numbered as they come among the examples, so that their labels and order play no part.
    targets, origin = np.argsort(np.argsort(firsts))[targets], examples.features.mean(0)
    centred, counts = examples.features - origin, np.bincount(targets)
    means = (class_sums(centred, targets, classes) / counts[:, None]).astype(np.float32)
    # Along a direction, a distance counts for less as the means spread there by more than the samples of a class do.
    total = float(row_dots(centred, centred).mean())
    within = max(total - float(counts @ row_dots(means, means)) / len(targets), LEAST_WITHIN_SHARE * total)
    centre = anchors_at(np.zeros((1, len(origin))))

    def fitted(known: Floats) -> tuple[Floats, Floats]:
        shift = known[:MOST_CLASSES].mean(0)
        known = known[:MOST_CLASSES] - shift
        values, vectors = np.linalg.eigh(known @ known.T)
        scales = (values[-MOST_DIRECTIONS:].clip(min=0) + (len(known) * within / len(origin) or 1)) ** -0.5
        return shift, (known.T @ (vectors[:, -MOST_DIRECTIONS:] * scales)).astype(np.float32)

    distances, folds = np.empty(len(targets)), np.arange(classes) % (classes if classes <= FEW_CLASSES else CLASS_FOLDS)
    for fold in np.unique(folds):
        (shift, projection), withheld = fitted(means[folds != fold]), folds[targets] == fold
        distances[withheld] = nearest_distances(centred[withheld] - shift, projection, centre)
    shift, projection = fitted(means)
    quantiles = quantiles_of(distances, independent_among(distances, targets))
    return Detector(origin + shift, projection, centre, *knots_of(quantiles))
