"""A sample's labelled class and a few others, which stand for all the classes when scorers are weighed."""

import numpy as np

from fieldguide.base.arrays import Floats, Integers

# The weights are fitted on each sample's likeliest rivals. Without some that stand for the unlikely rest, a wrong
# label would seem one of a few candidates, and flat scores would explain it better than noise does.
LIKELIEST, STANDING_IN = 16, 6


def shortlist(scores: Floats, targets: Integers) -> Integers:
    """``(samples, candidates)`` classes: the labelled one, its likeliest rivals, and a few that stand for the rest.

    The scores are overwritten.
    """
    scores[np.arange(len(scores)), targets] = -np.inf
    ranks, _ = _rival_ranks(scores.shape[1])
    return np.column_stack([targets, np.argsort(-scores)[:, ranks]])


def _rival_ranks(classes: int) -> tuple[Integers, Floats]:
    """The ranks of the rivals on a shortlist, and how many classes each stands for."""
    if classes - 1 <= LIKELIEST + STANDING_IN:
        return np.arange(classes - 1), np.ones(classes - 1)
    edges = np.geomspace(LIKELIEST, classes - 1, STANDING_IN + 1)
    middles = ((edges[:-1] + edges[1:]) / 2).astype(int)
    return np.concatenate([np.arange(LIKELIEST), middles]), np.concatenate([np.ones(LIKELIEST), np.diff(edges)])


def shortlist_offsets(classes: int) -> Floats:
    """``(candidates,)``: the log of how many classes each stands for, which is added to its score."""
    return np.asarray(np.log(np.append(1, _rival_ranks(classes)[1])))
