"""Fit the novelty detectors on a model's examples and names, whatever its method. docs/gaussian.md explains them."""

from dataclasses import replace

import numpy as np

from fieldguide.base.arrays import Floats, class_sums, row_blocks, row_dots
from fieldguide.encoders.descriptions import probed
from fieldguide.methods.samples import CLASS_FOLDS, Samples, StoredSamples
from fieldguide.methods.screening import copies_and_outliers
from fieldguide.model.examples import retained_examples
from fieldguide.model.novelty import Detector, Familiarity, anchors_at, nearest_distances, no_projection
from fieldguide.model.novelty_names import from_names
from fieldguide.model.novelty_scale import HELD_OUT_EXAMPLES, LEAST_HELD_OUT, independent_among, knots_of, quantiles_of
from fieldguide.model.state import Model

# The detectors rest on this many examples, or fewer wide ones, but on no fewer than this many a class.
EXAMPLES, EXAMPLE_VALUES, EXAMPLES_A_CLASS = 2048, 2**21, 4
# The mean of fewer examples says little, and would give one away in an exported model.
LEAST_EXAMPLES = 3
# A class that is wider than the others gets half of its allowance at this many examples.
HALF_ALLOWED_EXAMPLES = 10
LEAST_CLASSES, MOST_CLASSES, MOST_DIRECTIONS = 5, 256, 64
# Up to this many classes are withheld one at a time.
FEW_CLASSES = 30
LEAST_WITHIN_SHARE = 0.1


def with_novelty(model: Model, device: str, fresh: Samples | None = None) -> Model:
    """The model with detectors for its active classes. ``fresh`` samples help a method that retains few or none."""
    if model.predictor.head is None:
        return replace(model, predictor=replace(model.predictor, familiarity=None))
    active_rows = model.registry.active_rows
    most = min(EXAMPLES, EXAMPLE_VALUES // model.predictor.transformed_size)
    examples = retained_examples(model, max(most, EXAMPLES_A_CLASS * len(model.target_rows)), fresh)
    if len(examples) > 1:
        examples = examples[~np.logical_or(*copies_and_outliers(examples))]
    has_enough = np.bincount(examples.targets, minlength=len(active_rows)) >= LEAST_EXAMPLES

    earlier, seen = model.predictor.familiarity, model.predictor.seen
    if earlier is not None and len(examples) == 0 and seen.any():  # the method retains no examples
        familiarity = replace(earlier, expects_unseen=earlier.expects_unseen or not seen.all())
    else:
        of_seen = _from_means(examples[has_enough[examples.targets]])
        of_unseen = None if model.names_share_the_space() else _from_all_classes(examples)
        familiarity = Familiarity(of_seen, of_unseen, expects_unseen=of_seen is None or not has_enough.all())
    if model.names_share_the_space():
        model = _with_probes(model, device)
        familiarity = replace(familiarity, of_unseen=from_names(model.registry, examples))
    return replace(model, predictor=replace(model.predictor, familiarity=familiarity))


def _with_probes(model: Model, device: str) -> Model:
    """A model of format 1 has none."""
    registry = model.registry
    if registry.probes is not None or registry.text_encoder is None:
        return model
    return replace(model, registry=replace(registry, probes=probed(registry.text_encoder, device)))


def _from_means(examples: StoredSamples) -> Detector | None:
    """The distance to the nearest class mean, on the scale of samples that were held out of their own."""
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


def _from_all_classes(examples: StoredSamples) -> Detector | None:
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
