"""The novelty detector of a shared space: the distance to the nearest name."""

import numpy as np

from fieldguide.base.arrays import Floats, Integers, row_blocks
from fieldguide.novelty.detector import Detector, anchors_at, nearest_distances, no_projection
from fieldguide.novelty.scale import HELD_OUT_EXAMPLES, LEAST_HELD_OUT, knots_of, quantiles_of

# Samples of one class vary together, so a class counts as no more than this many independent ones.
INDEPENDENT_A_CLASS = 4


def from_names(names: Floats, features: Floats, targets: Integers | None) -> Detector | None:
    """On the scale of some real inputs: examples with their ``targets``, or a pool without.

    Names were not fitted to them, so each shows how far an input of a class without examples would lie. Names alone
    cannot show that: a text is often no nearer to a broad name that is right than to any other words.
    """
    if len(names := names[~np.isnan(names[:, 0])]) == 0 or len(features) < LEAST_HELD_OUT:
        return None
    features, origin = features[:HELD_OUT_EXAMPLES], np.zeros(names.shape[1], np.float32)
    blocks, anchors = row_blocks(len(features), len(names)), anchors_at(names)
    distances = np.concatenate([nearest_distances(features[rows], no_projection(origin), anchors) for rows in blocks])
    independent = len(distances) if targets is None else int(np.bincount(targets).clip(max=INDEPENDENT_A_CLASS).sum())
    quantiles = quantiles_of(distances, max(independent, 2))
    return Detector(origin, no_projection(origin), anchors, *knots_of(quantiles))
