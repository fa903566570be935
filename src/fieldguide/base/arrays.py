"""Array types and the few row-wise operations that every layer needs."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Integers: TypeAlias = NDArray[np.integer[Any]]
Booleans: TypeAlias = NDArray[np.bool_]
Array: TypeAlias = NDArray[Any]

# 16 MB of float32: long enough for a matrix product to run at full speed, short enough not to show in peak memory.
BLOCK_VALUES = 2**22


def row_blocks(rows: int, width: int) -> Iterator[slice]:
    """Cut ``rows`` rows of ``width`` values into slices that bound the memory of temporaries."""
    return slices(rows, max(1, BLOCK_VALUES // max(1, width)))


def slices(rows: int, step: int) -> Iterator[slice]:
    return (slice(start, min(start + step, rows)) for start in range(0, rows, step))


def row_dots(left: Floats, right: Floats) -> Floats:
    """The dot product of each row with its counterpart."""
    dots: Floats = np.einsum("...i,...i->...", left, right)
    return dots


def unit_rows(matrix: Floats) -> Floats:
    """Scale each row to length 1. Rows of zeros stay as they are."""
    lengths = np.sqrt(row_dots(matrix, matrix))
    lengths[lengths == 0] = 1
    return matrix / lengths[:, None]


def softmax(scores: Floats, out: Floats | None = None) -> Floats:
    """Probabilities along the last axis."""
    probabilities: Floats = np.subtract(scores, scores.max(-1, keepdims=True), out=out)
    np.exp(probabilities, out=probabilities)
    probabilities /= probabilities.sum(-1, keepdims=True)
    return probabilities


def sigmoid(logits: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(np.minimum(-logits, 60))))


def log_sum_exp(scores: Floats) -> Floats:
    """Along the last axis, which is kept."""
    best = scores.max(-1, keepdims=True)
    return np.asarray(best + np.log(np.exp(np.maximum(scores - best, -60)).sum(-1, keepdims=True)))


def rank_within(groups: Integers) -> Integers:
    """For each item, how many earlier items have the same group."""
    order = np.argsort(groups, kind="stable")
    ranks = np.empty(len(groups), np.int64)
    ranks[order] = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return ranks


def class_sums(rows: Floats, targets: Integers, classes: int) -> Floats:
    """``(classes, columns)``: the sum of each class's rows."""
    order, counts = np.argsort(targets, kind="stable"), np.bincount(targets, minlength=classes)
    starts, sums = np.cumsum(counts) - counts, np.zeros((classes, rows.shape[1]), rows.dtype)
    for count in set(counts.tolist()) - {0}:  # the classes of one size together: np.add.reduceat is ten times slower
        alike = np.flatnonzero(counts == count)
        sums[alike] = rows[order[starts[alike, None] + np.arange(count)]].sum(1)
    return sums


def column_medians(matrix: Floats) -> Floats:
    """The lower median of each column. On many small matrices ``np.median`` takes several times as long."""
    medians: Floats = np.sort(matrix, axis=0)[(len(matrix) - 1) // 2]
    return medians


def positions_in(known: Array, wanted: Array) -> Integers:
    """Where each wanted value is among the distinct known ones, or -1."""
    if len(known) == 0:
        return np.full(len(wanted), -1)
    order = np.argsort(known)
    nearest = order[np.searchsorted(known[order], wanted).clip(max=len(known) - 1)]
    return np.where(known[nearest] == wanted, nearest, -1)


def are_among(wanted: Array, known: Array) -> Booleans:
    """As ``np.isin``, which takes many times as long where a million fingerprints are known."""
    return are_among_sorted(wanted, np.sort(known))


def are_among_sorted(wanted: Array, known: Array) -> Booleans:
    if len(known) == 0:
        return np.zeros(len(wanted), bool)
    return np.asarray(known[np.searchsorted(known, wanted).clip(max=len(known) - 1)] == wanted)


def picked_entries(by_row: Mapping[int, str], rows: Integers) -> dict[int, str]:
    """The entries of these rows, keyed by their positions among them."""
    return {at: by_row[rows[at]] for at in np.flatnonzero(np.isin(rows, list(by_row))).tolist()}


def joined_entries(parts: Sequence[Mapping[int, str]], sizes: Sequence[int]) -> dict[int, str]:
    """The entries of several runs of rows, keyed by rows that are counted through."""
    starts = np.cumsum([0, *sizes[:-1]]).tolist()
    return {start + row: entry for start, part in zip(starts, parts, strict=True) for row, entry in part.items()}


def effective_dimensions(sizes: Floats) -> float:
    """How many equal columns would spread their variation as evenly as columns of these sizes do."""
    variances = (sizes / sizes.max()) ** 2
    return float(variances.sum() ** 2 / (variances**2).sum())
