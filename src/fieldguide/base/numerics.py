"""The few numerical routines that a fit needs. Importing SciPy's takes longer than most updates; tests compare them."""

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from fieldguide.base.arrays import Floats

MOST_STEPS = 100
GRID_POINTS = 4096


def rising_root(function: Callable[[float], float], low: float, high: float, tolerance: float = 1e-3) -> float:
    """Where a rising function is zero, or the nearer bound if that is not between them (Ridders' method)."""
    if (at_low := function(low)) >= 0:
        return low
    if (at_high := function(high)) <= 0:
        return high
    root = math.inf
    for _ in range(MOST_STEPS):
        middle, previous = (low + high) / 2, root
        at_middle = function(middle)
        root = middle - (middle - low) * at_middle / math.sqrt(at_middle**2 - at_low * at_high)
        if abs(root - previous) < tolerance or (at_root := function(root)) == 0:
            break
        for point, value in ((middle, at_middle), (root, at_root)):
            if value < 0 and point > low:
                low, at_low = point, value
            elif value > 0 and point < high:
                high, at_high = point, value
    return root


def bounded_minimum(hessian: Floats, slope: Floats, most: Floats) -> Floats:
    """The ``x <= most`` at which ``x @ hessian @ x / 2 - slope @ x`` is least, by Lawson and Hanson's active sets."""
    x, is_free = np.minimum(most, 0.0), most > 0
    for _ in range(MOST_STEPS):
        goal = np.where(is_free, 0, x)
        goal[is_free] = np.linalg.solve(hessian[np.ix_(is_free, is_free)], (slope - hessian @ goal)[is_free])
        if (beyond := np.flatnonzero(goal > most)).size:  # go as far as the first bound, and hold it there
            shares = (most - x)[beyond] / (goal - x)[beyond]
            x += shares.min() * (goal - x)
            is_free[beyond[shares.argmin()]] = False
            x = np.where(is_free, np.minimum(x, most), most)
            continue
        x, pulls = goal, np.where(is_free, 0, hessian @ goal - slope)
        if pulls.max() <= 1e-9 * np.abs(slope).max():
            break
        is_free[pulls.argmax()] = True
    return x


def t_quantile(probability: float, freedom: float) -> float:
    """Of Student's t, above the median. With ``t = sqrt(freedom) * tan(angle)``, the density is a cosine's power."""
    angles = np.linspace(0, min(math.pi / 2, 10 / freedom**0.5), GRID_POINTS)
    mass = np.append(0, np.cumsum(np.cos((angles[:-1] + angles[1:]) / 2) ** (freedom - 1)))
    return math.sqrt(freedom) * math.tan(np.interp((2 * probability - 1) * mass[-1], mass, angles))


@lru_cache(maxsize=1024)
def chi_squared_quantile(probability: float, freedom: float) -> float:
    """Below the median, from the power series of the incomplete gamma function."""
    shape = freedom / 2
    divisors = shape + np.arange(1, MOST_STEPS)

    def log_excess(log_half: float) -> float:
        half = math.exp(log_half)
        series = 1 + np.cumprod(half / divisors).sum()
        return shape * log_half - half - math.lgamma(shape + 1) + math.log(series / probability)

    return 2 * math.exp(rising_root(log_excess, -100, math.log(shape), 1e-6))


def binomial_cdf(most: int, trials: int, chance: float) -> float:
    """The probability of at most so many successes."""
    if most >= trials or not 0 < chance < 1:
        return float(most >= trials or chance <= 0)
    counts = np.arange(most)
    ratios = np.log((trials - counts) / (counts + 1) * chance / (1 - chance))
    return float(np.exp(trials * math.log1p(-chance) + np.append(0, ratios.cumsum())).sum())
