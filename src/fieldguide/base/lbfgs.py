"""Minimize a smooth function by L-BFGS."""

from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

import numpy as np

from fieldguide.base.arrays import Floats
from fieldguide.base.threads import map_ahead

REMEMBERED_STEPS = 6
TOLERANCE = 1e-4

Block = TypeVar("Block")


def minimized(function: Callable[[Floats], tuple[float, Floats]], point: Floats, rate: float, steps: int) -> Floats:
    """SciPy's works in float64 and on its own BLAS threads, which takes several times as long here."""
    loss, gradient = function(point)
    history = deque[tuple[Floats, Floats, float]](maxlen=REMEMBERED_STEPS)
    for _ in range(steps):
        step = -_inverse_hessian_times(gradient, history, rate)
        for _ in range(12):
            new_loss, new_gradient = function(point + step)
            if new_loss < loss:
                break
            step /= 4
        else:
            break
        point, change = point + step, new_gradient - gradient
        if (curvature := float(np.vdot(step, change))) > 0:
            history.append((step, change, curvature))
            rate = curvature / float(np.vdot(change, change))
        if loss - new_loss < TOLERANCE * loss:
            break
        loss, gradient = new_loss, new_gradient
    return point


def penalized_sum(
    of_block: Callable[[Floats, Block], tuple[float, Floats]], blocks: Sequence[Block], penalties: Floats
) -> Callable[[Floats], tuple[float, Floats]]:
    """The function that adds up the blocks' losses and gradients, on every core, and a penalty on the squares."""

    def function(point: Floats) -> tuple[float, Floats]:
        gradient = 2 * penalties * point
        total = float(np.vdot(point, gradient)) / 2
        for loss, own in map_ahead(partial(of_block, point), blocks):
            total, gradient = total + loss, gradient + own
        return total, gradient

    return function


def _inverse_hessian_times(gradient: Floats, history: deque[tuple[Floats, Floats, float]], rate: float) -> Floats:
    direction, shares = gradient.copy(), []
    for step, change, curvature in reversed(history):
        shares.append(float(np.vdot(step, direction)) / curvature)
        direction -= shares[-1] * change
    direction *= rate
    for (step, change, curvature), share in zip(history, reversed(shares), strict=True):
        direction += (share - float(np.vdot(change, direction)) / curvature) * step
    return direction
