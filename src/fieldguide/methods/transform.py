"""The feature transform: chosen at the first fit, then frozen and stored with the head."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fieldguide.base.arrays import Array, Floats, effective_dimensions, row_dots
from fieldguide.base.errors import InputError

SURVEY_ROWS = 256
# Columns count as one embedding if the middle 90% of their sizes lie within this ratio...
EMBEDDING_SIZE_RATIO = 30
# ...and the variation is spread over at least this many of them, so that dropping a row's length loses little.
EMBEDDING_DIMENSIONS = 24


@dataclass(frozen=True)
class FeatureTransform:
    """``unit(root((features - shift) * scale)) - centre``, in float32. Every step is optional.

    Attributes:
        shift: Taken from each column.
        scale: Then multiplied into each column. Given together with ``shift``.
        root: Take the square root, keeping the sign so that a later negative value does no harm.
        unit: Scale each row to length 1.
        centre: Taken from the result, which is then scaled to length 1 again.
    """

    shift: Floats | None = None
    scale: Floats | None = None
    root: bool = False
    unit: bool = False
    centre: Floats | None = None

    @classmethod
    def suited_to(cls, features: Array) -> "FeatureTransform":
        """Unit length for embeddings, after a square root if none is negative; a common scale for raw measurements.

        For embeddings it holds no statistics, so it does not depend on which samples came first.
        """
        sample = cls()(survey(features)).astype(np.float64)
        deviations = sample - np.median(sample, axis=0)
        # The size of a change when there is one. A standard deviation would make rarely active columns look tiny.
        sizes = np.sqrt((deviations**2).sum(0) / np.maximum(np.count_nonzero(deviations, axis=0), 1))
        if _are_one_embedding(sizes[sizes > 0]):
            return cls(root=bool(sample.min() >= 0), unit=True)
        shift = sample.mean(0)
        return cls(shift=shift, scale=1 / np.where(sizes > 0, sizes, np.maximum(np.abs(shift), 1)))

    def centred_on(self, features: Array) -> "FeatureTransform":
        """This transform, followed by centring on the features' mean and scaling to length 1."""
        return replace(self, centre=self(survey(features, 8 * SURVEY_ROWS)).mean(0))

    def __call__(self, features: Array, row_numbers: Sequence[int] | Array | None = None) -> Floats:
        """Transform a block of rows into a new array. ``row_numbers`` name them in an error message."""
        with np.errstate(over="ignore", invalid="ignore"):  # reported below, with the row
            block = features if self.shift is None or self.scale is None else (features - self.shift) * self.scale
            block = np.asarray(block, np.float32)
            if self.root:
                roots = np.abs(block)
                block = np.copysign(np.sqrt(roots, out=roots), block, out=roots)
            squares = row_dots(block, block)
        if not np.isfinite(squares).all():
            row = int(np.flatnonzero(~np.isfinite(squares))[0])
            raise _unusable(features[row], row if row_numbers is None else row_numbers[row])
        block = block * _inverse_root(squares) if self.unit else block.copy()
        if self.centre is not None:
            block -= self.centre
            block *= _inverse_root(row_dots(block, block))
        return block


def survey(features: Array, rows: int = SURVEY_ROWS) -> Array:
    """Evenly spaced rows, less any that are not finite: those are reported when their turn comes."""
    sample = np.asarray(features[np.linspace(0, len(features) - 1, min(rows, len(features))).astype(int)])
    usable = np.abs(sample).max(1) < np.float64(1e17)
    if not usable.any():
        raise _unusable(features[0], 0)
    return np.asarray(sample[usable])


def _are_one_embedding(sizes: Floats) -> bool:
    if len(sizes) == 0:
        return False
    small, large = np.quantile(sizes, [0.05, 0.95])
    return bool(large <= EMBEDDING_SIZE_RATIO * small and effective_dimensions(sizes) >= EMBEDDING_DIMENSIONS)


def _inverse_root(squares: Floats) -> Floats:
    inverse: Floats = 1 / np.sqrt(np.where(squares > 0, squares, 1))
    return inverse[:, None]


def _unusable(row: Array, number: int) -> InputError:
    column = int(np.abs(row).argmax())  # NaN counts as the largest
    return InputError(
        f"The features hold {row[column]} in row {number}, column {column} (counting from 0). "
        "NaN, infinite values and sizes above 1e17 cannot be used: fill in the value or drop the row."
    )
