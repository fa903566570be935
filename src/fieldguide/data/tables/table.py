"""Named columns, whatever file they came from."""

import json
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.dtypes import StringDType

from fieldguide.base import limits
from fieldguide.base.arrays import Array, Integers
from fieldguide.base.errors import InputError, listing, suggestion
from fieldguide.data.names import folded


@dataclass(frozen=True)
class Table:
    """Named columns of equal length.

    Attributes:
        source: What to call the table in messages.
        header: The columns' names, as typed.
        columns: Stripped strings, or numbers where the format itself says so. Blank is ``""`` or NaN.
        lines: Each row's number in the source.
    """

    source: str
    header: list[str]
    columns: list[Array]
    lines: Integers

    def __len__(self) -> int:
        return len(self.lines)

    def place(self, row: int, column: int | None = None) -> str:
        """Where a row or cell is, for a message."""
        return f"{self.source}, row {self.lines[row]}" + ("" if column is None else f", column {self.header[column]!r}")

    def find(self, name: str) -> int | None:
        """The column with this header, exactly or else across case and spacing."""
        if name in self.header:
            return self.header.index(name)
        return next((index for index, header in enumerate(self.header) if folded(header) == folded(name)), None)

    def require(self, name: str) -> int:
        """The column with this header."""
        if (index := self.find(name)) is None:
            hint = suggestion(name, self.header) or f" Its columns are {listing(self.header, 10)}."
            raise InputError(f"{self.source} has no column {name!r}.{hint}")
        return index

    def text(self, column: int) -> list[str]:
        """A column as strings."""
        cells = self.columns[column]
        return list(cells.tolist() if cells.dtype.kind == "T" else map(cell_text, cells.tolist()))

    @classmethod
    def stacked(cls, source: str, tables: Iterable["Table"]) -> "Table":
        """Tables with the same columns, one below another. Rows are numbered through."""
        tables = iter(tables)
        first = next(tables)
        parts, rows = [[column] for column in first.columns], len(first)
        for table in tables:
            rows += len(table)
            limit_cells(source, rows * len(parts))
            for header, part in zip(first.header, parts, strict=True):
                part.append(table.columns[table.require(header)])
        alike = (
            part if len({column.dtype.kind == "T" for column in part}) == 1 else [_column(c.tolist()) for c in part]
            for part in parts
        )
        return cls(source, first.header, [np.concatenate(part) for part in alike], np.arange(1, rows + 1))

    @classmethod
    def from_columns(cls, source: str, columns: Iterable[tuple[Any, Any]]) -> "Table":
        """From pairs of a name and an array or list of Python values."""
        pairs = [
            (header, _column(cells))
            for name, values in columns
            for header, cells in _unpacked(str(name).strip(), values)
        ]
        rows = len(pairs[0][1]) if pairs else 0
        return checked(cls(source, [name for name, _ in pairs], [cells for _, cells in pairs], np.arange(1, rows + 1)))


def cell_text(value: Any) -> str:
    """A typed value as a spreadsheet would show it."""
    if isinstance(value, list | tuple | np.ndarray):
        return json.dumps(np.asarray(value, object).tolist(), ensure_ascii=False, default=str)
    if value is None or (isinstance(value, float) and np.isnan(value)) or type(value).__name__ in ("NAType", "NaTType"):
        return ""
    return (
        str(int(value)) if isinstance(value, float) and value.is_integer() and abs(value) < 1e15 else str(value).strip()
    )


def _unpacked(name: str, values: Any) -> list[tuple[str, Any]]:
    """A column whose every cell is a list of as many numbers, as embeddings are stored, becomes one column for each."""
    if len(values) and isinstance(values[0], list | np.ndarray):
        with suppress(ValueError):
            if (matrix := np.stack(values)).ndim == 2 and matrix.dtype.kind in "fiu":
                return [(f"{name}[{index}]", column) for index, column in enumerate(np.ascontiguousarray(matrix.T))]
    return [(name, values)]


def _column(values: Any) -> Array:
    if isinstance(values, np.ndarray) and values.dtype.kind in "fiu":
        return values
    return np.array([cell_text(value) for value in values], StringDType())


def limit_cells(source: str, cells: int) -> None:
    """Refuse a table that is too large."""
    limits.require_at_most(
        limits.TABLE_CELLS, cells, f"{source} has {{}} cells or more", "Split it, or use .npz or --ray."
    )


def checked(table: Table) -> Table:
    """The table, if it has rows and its columns have distinct names."""
    if len(table) == 0:
        raise InputError(f"{table.source} has no rows below a header. Give a header, then one row for each item.")
    if repeated := [name for name, count in Counter(table.header).items() if count > 1]:
        raise InputError(
            f"{table.source} has more than one column named {listing(repeated)}. "
            "Its first row must be a header that gives each column its own name."
        )
    return table
