"""Symmetric matrices, of which only the upper triangle is read.

NumPy's solvers work in float64 only, and SciPy's bring a second BLAS whose threads fight NumPy's for the cores. So the
Cholesky factor is made here, a panel at a time, which leaves nearly all the work to matrix products.
"""

from functools import lru_cache

import numpy as np

from fieldguide.base.arrays import Floats, Integers, row_blocks, slices

PANEL = 256


def add_outer_products(matrix: Floats, rows: Floats, sign: int = 1) -> None:
    """Add ``sign * rows.T @ rows`` in place, to the upper triangle at least.

    Panel by panel, since NumPy spends longer mirroring a whole large product than a panel's extra work takes.
    """
    update = np.add if sign > 0 else np.subtract
    for panel in slices(len(matrix), PANEL):
        for columns in (panel, slice(panel.stop, None)):
            update(matrix[panel, columns], rows[:, panel].T @ rows[:, columns], out=matrix[panel, columns])


def solve_positive(matrix: Floats, rows: Floats) -> Floats:
    """``rows @ inverse(matrix)`` for a symmetric positive definite matrix, which is overwritten."""
    panels, solved = _factor(matrix), rows.T.astype(np.result_type(matrix, rows), order="C")
    for panel in panels:
        above = slice(panel.start)
        solved[panel] = matrix[panel, panel].T @ (solved[panel] - matrix[above, panel].T @ solved[above])
    for panel in reversed(panels):
        below = slice(panel.stop, None)
        solved[panel] = matrix[panel, panel] @ (solved[panel] - matrix[panel, below] @ solved[below])
    return solved.T


def invert_positive(matrix: Floats) -> Floats:
    """The inverse of a symmetric positive definite matrix, in its place."""
    for panel in _invert_factor(matrix):
        columns = matrix[: panel.stop, panel.start :] @ matrix[panel, panel.start :].T
        matrix[: panel.stop, panel], matrix[panel, : panel.stop] = columns, columns.T
    return matrix


def whitening(centred: Floats, ridge: float) -> Floats:
    """The matrix that whitens rows of this covariance, once ``ridge`` times its mean variance is added to it."""
    covariance = centred.T @ centred / np.float32(len(centred))
    _invert_factor(add_to_diagonal(covariance, ridge * (float(covariance.diagonal().mean()) or 1)))
    return covariance


def _factor(matrix: Floats) -> list[slice]:
    """Overwrite it with ``U`` of ``matrix = U.T @ U``, with the blocks on the diagonal inverted. Gives the panels."""
    panels = list(slices(len(matrix), max(48, len(matrix) // 32)))
    for panel in panels:
        above, onwards = slice(panel.start), slice(panel.start, None)
        rest = matrix[panel, onwards] - matrix[above, panel].T @ matrix[above, onwards]
        inverse = np.tril(np.linalg.inv(np.linalg.cholesky(rest[:, : len(rest)].T)))
        matrix[panel, panel], matrix[panel, panel.stop :] = inverse.T, inverse @ rest[:, len(rest) :]
    return panels


def _invert_factor(matrix: Floats) -> list[slice]:
    """Overwrite it with the inverse of that ``U``."""
    for panel in (panels := _factor(matrix)):
        above = slice(panel.start)
        matrix[above, panel] = matrix[above, above] @ (matrix[above, panel] @ -matrix[panel, panel])
        matrix[panel, above] = 0
    return panels


def nearest_neighbours(units: Floats, first: int, count: int) -> tuple[Integers, Floats]:
    """For the ``first`` of these unit rows, ``(first, count)`` nearest others in no order, and their cosines."""
    neighbours, cosines = np.empty((first, count), np.intp), np.empty((first, count), np.float32)
    for rows in row_blocks(first, len(units)):
        block = units[rows] @ units.T
        np.fill_diagonal(block[:, rows], -np.inf)
        neighbours[rows] = np.argpartition(block, -count)[:, -count:]
        cosines[rows] = np.take_along_axis(block, neighbours[rows], 1)
    return neighbours, cosines


def add_to_diagonal(matrix: Floats, amount: Floats | float) -> Floats:
    """Add in place, and return the matrix."""
    matrix[np.diag_indices_from(matrix)] += amount
    return matrix


def randomly_projected(rows: Floats, dimensions: int) -> Floats:
    """The rows in at most this many dimensions, with about the same distances. The projection is always the same."""
    if rows.shape[1] <= dimensions:
        return rows
    return np.asarray(rows @ _projection(rows.shape[1], dimensions))


@lru_cache(maxsize=4)
def _projection(size: int, dimensions: int) -> Floats:
    return np.asarray(np.random.default_rng(0).standard_normal((size, dimensions), np.float32) / dimensions**0.5)
