"""The feature transform, which is stored with the head and applied before it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fieldguide.base.arrays import Array, Floats, row_dots
from fieldguide.base.errors import InputError

# Squares of anything larger overflow float32.
LARGEST_VALUE = 1e17


@dataclass(frozen=True)
class FeatureTransform:
    """These steps in order, giving float32. Every step is optional.

    Attributes:
        shift: Taken from each column.
        scale: Then multiplied into each column. Given together with ``shift``.
        limit: Clip values to this size, so that a sentinel such as -999 cannot swamp a row.
        arcsinh: Take the inverse hyperbolic sine, which is linear near zero and logarithmic far from it.
        squares: Append each column's square, for classes that differ in spread.
        root: Take the square root, keeping the sign so that a later negative value does no harm.
        unit: Scale each row to length 1.
        centre: Taken from the result, which is then scaled to length 1 again.
    """

    shift: Floats | None = None
    scale: Floats | None = None
    limit: float | None = None
    arcsinh: bool = False
    squares: bool = False
    root: bool = False
    unit: bool = False
    centre: Floats | None = None

    @property
    def keeps_directions(self) -> bool:
        """Whether all that it does is scale rows to length 1."""
        is_plain = self.shift is None and self.limit is None and self.centre is None
        return self.unit and is_plain and not (self.arcsinh or self.squares or self.root)

    def output_size(self, feature_size: int) -> int:
        return 2 * feature_size if self.squares else feature_size

    def __call__(self, features: Array, row_numbers: Sequence[int] | Array | None = None) -> Floats:
        """Transform a block of rows into a new array. ``row_numbers`` name them in an error message."""
        with np.errstate(over="ignore", invalid="ignore"):  # reported below, with the row
            block = features if self.shift is None or self.scale is None else (features - self.shift) * self.scale
            block = np.asarray(block, np.float32)
            lengths = row_dots(block, block)
        if not np.isfinite(lengths).all():
            row = int(np.flatnonzero(~np.isfinite(lengths))[0])
            raise unusable(features[row], row if row_numbers is None else row_numbers[row])

        shaped = self._shaped(block)
        if not self.unit:
            block = shaped.copy() if shaped is block else shaped
        else:
            block = shaped * _inverse_root(lengths if shaped is block else row_dots(shaped, shaped))
        if self.centre is not None:
            block -= self.centre
            block *= _inverse_root(row_dots(block, block))
        return block

    def _shaped(self, block: Floats) -> Floats:
        """After the steps that act on single values; the block itself if there are none."""
        if self.limit is not None:
            block = block.clip(-self.limit, self.limit)
        if self.arcsinh:
            block = _arcsinh(block)
        if self.squares:
            block = np.hstack([block, block * block])
        if self.root:
            roots = np.abs(block)
            block = np.copysign(np.sqrt(roots, out=roots), block, out=roots)
        return block


def _arcsinh(values: Floats) -> Floats:
    """NumPy's own is ten times slower on most processors."""
    result = values * values
    result += 1
    np.sqrt(result, out=result)
    result += np.abs(values)
    return np.asarray(np.copysign(np.log(result, out=result), values, out=result))


def _inverse_root(squares: Floats) -> Floats:
    inverse: Floats = 1 / np.sqrt(np.where(squares > 0, squares, 1))
    return inverse[:, None]


def unusable(row: Array, number: int) -> InputError:
    """The error for a row that holds a value too large or not a number."""
    column = int(np.abs(row).argmax())  # NaN counts as the largest
    return InputError(
        f"The features hold {row[column]} in row {number}, column {column} (counting from 0). "
        "NaN, infinite values and sizes above 1e17 cannot be used: fill in the value or drop the row."
    )
