"""Turn the distances of held-out samples into the knots of a novelty scale."""

from statistics import NormalDist

import numpy as np

from fieldguide.base.arrays import Floats, Integers
from fieldguide.base.numerics import t_quantile

# A scale rests on between these numbers of samples.
LEAST_HELD_OUT, HELD_OUT_EXAMPLES = 8, 2048
SHARES = np.array([0.01, 0.1, 0.5, 0.9, 0.99])
NORMAL_QUANTILES = np.array([NormalDist().inv_cdf(share) for share in SHARES])
# With this many independent samples, the observed top percentile counts as much as the extrapolated one.
HALF_OBSERVED = 200
# A few samples show nothing of a heavy tail. With this many, the top is put at half of the share beyond it.
HALF_CAUTIOUS = 80
# A few classes may be alike by chance, so this many that are wholly unlike are counted in.
UNLIKE_CLASSES = 6
# The tails go on this many times as far as their last stretch, so that strangers keep their order.
TAIL_STRETCHES = 12


def quantiles_of(distances: Floats, independent: float) -> Floats:
    """At ``SHARES``. From few ``independent`` samples, the top is put further out, by Student's t."""
    quantiles: Floats = np.quantile(distances, SHARES)
    lowest, _, median, high, top = quantiles
    spread = max((high - median) / NORMAL_QUANTILES[3], (median - lowest) / NORMAL_QUANTILES[4] / 2)
    beyond = (1 - SHARES[4]) * len(distances) / (len(distances) + HALF_CAUTIOUS)
    extrapolated = median + spread * t_quantile(1 - beyond, independent - 1) * np.sqrt(1 + 1 / independent)
    observed = independent / (independent + HALF_OBSERVED)
    quantiles[-1] = observed * top + (1 - observed) * max(top, extrapolated)
    return quantiles


def independent_among(distances: Floats, targets: Integers) -> float:
    """How many independent samples these count as, where those of one class vary together (after Satterthwaite)."""
    counts = np.bincount(targets)
    class_means = np.bincount(targets, distances) / counts
    between = float(class_means[targets].var() / (distances.var() or 1))
    between += (1 - between) * UNLIKE_CLASSES / (len(counts) + UNLIKE_CLASSES)
    return 1 + 1 / (between**2 / (len(counts) - 1) + (1 - between) ** 2 / (len(distances) - 1))


def knots_of(quantiles: Floats) -> tuple[Floats, Floats]:
    """Strictly rising distances, and the log odds at each."""
    least_step = 1e-3 * (quantiles[-1] or 1)
    distances = quantiles[0] + np.append(0, np.diff(quantiles).clip(min=least_step).cumsum())

    def with_tails(values: Floats) -> Floats:
        low, high = values[[0, -1]] + TAIL_STRETCHES * (values[[0, -1]] - values[[1, -2]])
        return np.array([low, *values, high])

    return with_tails(distances), with_tails(np.log(SHARES / (1 - SHARES)))
