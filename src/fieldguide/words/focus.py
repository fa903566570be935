"""Find the point of a long text, for a model that knows only short ones."""

import numpy as np

from fieldguide.base.arrays import BLOCK_VALUES, Floats, unit_rows
from fieldguide.base.ragged import Ragged

# A passage counts by the exponential of this times its cosine to the nearest prototype.
SHARPNESS = 12.0


def focused(features: Floats, passages: Ragged, prototypes: Floats) -> Floats:
    """The features, each moved to those of its text's passages that are most like some class.

    A text stays as it is unless one of its passages is nearer to a prototype than the whole.

    Args:
        features: ``(texts, feature_size)``: each the plain mean of its passages, at length 1.
        passages: Their unit features. A short text has none.
        prototypes: ``(classes, feature_size)`` unit vectors.
    """
    features = np.array(features, np.float32)
    for rows, block in passages.blocks(BLOCK_VALUES // max(prototypes.shape)):
        nearness = (block.values @ prototypes.T).max(1)
        means = unit_rows(np.add.reduceat(np.exp(SHARPNESS * nearness)[:, None] * block.values, block.starts))
        has_point = np.maximum.reduceat(nearness, block.starts) > (features[rows] @ prototypes.T).max(1)
        features[rows[has_point]] = means[has_point]
    return features
