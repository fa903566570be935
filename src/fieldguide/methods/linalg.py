"""Symmetric matrices, of which only the upper triangle is read, through SciPy without fighting NumPy for the cores."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, lru_cache

import numpy as np
from scipy import linalg
from threadpoolctl import ThreadpoolController

from fieldguide.base.arrays import Floats, Integers, row_blocks

# SciPy's and NumPy's wheels each bring a BLAS whose idle threads spin, so alternating between them on
# all cores is several times slower than giving SciPy one. Above this size the work outweighs that.
LARGEST_ON_ONE_THREAD = 3000
PANEL = 256


def add_outer_products(matrix: Floats, rows: Floats, sign: int = 1) -> None:
    """Add ``sign * rows.T @ rows`` in place, to the upper triangle at least.

    Panel by panel, since NumPy spends longer mirroring a whole large product than a panel's extra work takes.
    """
    update = np.add if sign > 0 else np.subtract
    for start in range(0, len(matrix), PANEL):
        panel, beyond = slice(start, start + PANEL), slice(start + PANEL, None)
        for columns in (panel, beyond):
            update(matrix[panel, columns], rows[:, panel].T @ rows[:, columns], out=matrix[panel, columns])


def solve_positive(matrix: Floats, rows: Floats) -> Floats:
    """``rows @ inverse(matrix)`` for a symmetric positive definite matrix, which is overwritten."""
    with _threads_for(matrix):
        factor = linalg.cho_factor(matrix.T, lower=True, overwrite_a=True, check_finite=False)
        solved: Floats = linalg.cho_solve(factor, rows.T, check_finite=False).T
    return solved


def invert_positive(matrix: Floats) -> Floats:
    """The inverse of a symmetric positive definite matrix, which is overwritten."""
    with _threads_for(matrix):
        factor = linalg.cholesky(matrix.T, lower=True, overwrite_a=True, check_finite=False)
        lower, _ = linalg.get_lapack_funcs("potri", (factor,))(factor, lower=True, overwrite_c=True)
    inverse: Floats = lower + lower.T
    np.fill_diagonal(inverse, lower.diagonal())
    return inverse


def whitening(centred: Floats, ridge: float) -> Floats:
    """The matrix that whitens rows of this covariance, once ``ridge`` times its mean variance is added to it."""
    covariance = centred.T @ centred / np.float32(len(centred))
    add_to_diagonal(covariance, ridge * (float(covariance.diagonal().mean()) or 1))
    with _threads_for(covariance):
        factor = linalg.cholesky(covariance.T, lower=True, overwrite_a=True, check_finite=False)
        inverse, _ = linalg.get_lapack_funcs("trtri", (factor,))(factor, lower=True, overwrite_c=True)
    return np.asarray(inverse.T)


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


@contextmanager
def _threads_for(matrix: Floats) -> Iterator[None]:
    with _controller().limit(limits=1 if len(matrix) <= LARGEST_ON_ONE_THREAD else None, user_api="blas"):
        yield


@cache
def _controller() -> ThreadpoolController:
    return ThreadpoolController()
