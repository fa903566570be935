"""Divide samples and classes into validation folds."""

import numpy as np

from fieldguide.base.arrays import Integers, rank_within
from fieldguide.base.fingerprints import Keys, shuffled

SAMPLE_FOLDS = 6
CLASS_FOLDS = 5
SMALL_CLASS = 3


def dealt_folds(targets: Integers, folds: int = SAMPLE_FOLDS) -> Integers:
    """Deal each class's samples, which must be in random order, into the folds in turn.

    Every class gives the same share to each fold, or a held-out sample's own class would be the weakest. The smallest
    classes start at different folds, or one fold would hold most of their samples.
    """
    _, firsts, classes, counts = np.unique(targets, return_index=True, return_inverse=True, return_counts=True)
    first_folds = np.where(counts <= SMALL_CLASS, np.argsort(np.argsort(firsts)), 0)
    return np.asarray((first_folds[classes] + rank_within(targets)) % folds)


def lasting_folds(keys: Keys, seed: int) -> Integers:
    """Folds by fingerprint alone, for groups and for a network's samples, which must stay put as more arrive."""
    return (shuffled(keys, seed) % np.uint64(SAMPLE_FOLDS)).astype(np.int8)


def class_folds(class_keys: Keys, seed: int) -> Integers:
    """Deal classes into folds of equal size, whatever order they are listed in."""
    return np.argsort(np.argsort(shuffled(class_keys, seed))) % CLASS_FOLDS
