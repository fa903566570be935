"""The novelty detector of a shared space: the distance to the nearest name. It needs no example."""

import re
from collections import Counter

import numpy as np

from fieldguide.base.arrays import Floats, row_blocks
from fieldguide.data.classes import ClassTable
from fieldguide.data.inputs import Probes
from fieldguide.novelty.detector import Detector, anchors_at, nearest_distances, no_projection
from fieldguide.novelty.scale import HELD_OUT_EXAMPLES, LEAST_HELD_OUT, knots_of, normal_quantiles, quantiles_of
from fieldguide.statistics.linalg import nearest_neighbours
from fieldguide.statistics.samples import StoredSamples

# With SigLIP, a known photo's cosine with its nearest name: the median, and what 99% reach among few and many names.
PHOTO_MEDIAN, PHOTO_LOWEST, HALF_MANY_NAMES = 0.11, (0.015, 0.04), 15
# Names of one narrow field raise the bar for texts, by this multiple of how much more alike they are than any names
# are. That counts up to a share of a related text's lead, and half for this many names.
NARROWNESS_WEIGHT, MOST_NARROWNESS, HALF_NARROW_NAMES = 1.4, 0.4, 8
# A name is in a field of its own if the nearest other name has under these shares of a related text's cosine.
APART = (0.6, 0.9)
# The probes show nothing if related ones lead by under this share of what they could, as without English.
LEAST_LEAD = 0.15
MOST_COMPARED_NAMES = 5000
# The examples' distances take over from those expectations as their classes and their number pass these.
HALF_OBSERVED_CLASSES, HALF_OBSERVED_EXAMPLES = 10, 30


def from_names(table: ClassTable, probes: Probes | None, examples: StoredSamples) -> Detector | None:
    """Names were not fitted to the examples, so every example shows how far a class without any would lie."""
    names = table.raw(np.arange(len(table))).texts
    if len(names := names[~np.isnan(names[:, 0])]) == 0:
        return None
    origin = np.zeros(names.shape[1], np.float32)
    cosines = _expected_of_photos(len(names)) if probes is None else _expected_of_texts(table, names, probes)
    quantiles = None if cosines is None else normal_quantiles(*map(_distance, cosines))
    if len(examples) >= LEAST_HELD_OUT:
        quantiles = _in_view_of(examples, names, quantiles)
    if quantiles is None:
        return None

    allowances = np.zeros(len(names))
    if probes is not None and 1 < len(names) <= MOST_COMPARED_NAMES:
        # The inputs of such a class have only their own name to be near, so it keeps the bar of unrelated texts.
        nearest = nearest_neighbours(names, len(names), 1)[1][:, 0]
        apart = np.interp(nearest, np.multiply(APART, probes.related), [1, 0])
        allowances = apart * max(_distance(probes.unrelated) ** 2 - quantiles[-1] ** 2, 0)
    return Detector(origin, no_projection(origin), anchors_at(names, allowances), *knots_of(quantiles))


def _in_view_of(examples: StoredSamples, names: Floats, expected: Floats | None) -> Floats:
    """The scale that the examples show. It leaves the expected one at once if that is too strict, and else slowly."""
    features, anchors = examples.features[:HELD_OUT_EXAMPLES], anchors_at(names)
    blocks = row_blocks(len(features), len(names))
    distances = np.concatenate([nearest_distances(features[b], no_projection(names[0]), anchors) for b in blocks])
    count, classes = len(distances), len(np.unique(examples.targets))
    if expected is None:
        return quantiles_of(distances, max(classes, 2))
    observed = quantiles_of(distances, count)
    weight = classes / (classes + HALF_OBSERVED_CLASSES) * count / (count + HALF_OBSERVED_EXAMPLES)
    return np.maximum(observed, weight * observed + (1 - weight) * expected)


def _expected_of_photos(names: int) -> tuple[float, float]:
    few, many = PHOTO_LOWEST
    return PHOTO_MEDIAN, few + (many - few) * names / (names + HALF_MANY_NAMES)


def _expected_of_texts(table: ClassTable, names: Floats, probes: Probes) -> tuple[float, float] | None:
    """The median cosine of a known text with its nearest name, and what 99% of them reach."""
    if probes.related - probes.unrelated <= LEAST_LEAD * (1 - probes.unrelated) + 1e-3:
        return None
    texts = [" ".join(descriptions).casefold() for descriptions in table.descriptions]
    words = Counter(word for text in texts for word in set(re.findall(r"\w+", text)))
    count, narrowness = len(names), 0.0
    if count > 1 and 2 * max(words.values(), default=0) <= count:  # names that share their wording are alike for that
        total = names.sum(0)
        narrowness = float((total @ total - count) / (count * (count - 1)) - total @ probes.mean_topic / count)
    narrowness = min(max(narrowness, 0), MOST_NARROWNESS * (probes.related - probes.unrelated))
    rise = NARROWNESS_WEIGHT * narrowness * count / (count + HALF_NARROW_NAMES)
    return probes.related + rise, probes.unrelated + rise


def _distance(cosine: float) -> float:
    return float(np.sqrt(max(2 - 2 * cosine, 0)))
