"""Named columns, whatever file they came from."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.dtypes import StringDType

from fieldguide.base import limits
from fieldguide.base.arrays import Array, Integers, picked_entries, slices
from fieldguide.base.errors import InputError, listing, suggestion
from fieldguide.data.names import folded, is_missing
from fieldguide.data.tables.headers import LABEL_HEADER, is_header

CELLS_AT_ONCE = 2**12


@dataclass(frozen=True)
class Table:
    """Named columns of equal length.

    Attributes:
        source: What to call the table in messages.
        header: The columns' names, as typed.
        columns: Stripped strings, or numbers where the format itself says so. Blank is ``""`` or NaN.
            A column of embedded files holds them as they came: as bytes, or as ``{"bytes": ..., "path": ...}``.
        lines: Each row's number in the source.
        faults: What is wrong with the rows that do not fit the columns.
        originals: By header, the columns whose values had to be stripped or turned into strings, as they were.
    """

    source: str
    header: list[str]
    columns: list[Array]
    lines: Integers
    faults: Mapping[int, str] = field(default_factory=dict)
    originals: Mapping[str, Array] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, rows: Integers | slice) -> "Table":
        faults = picked_entries(self.faults, np.arange(len(self))[rows]) if self.faults else {}
        return replace(self.mapped(lambda cells: cells[rows]), lines=self.lines[rows], faults=faults)

    def mapped(self, function: Callable[[Array], Array]) -> "Table":
        """With a function applied to every column."""
        originals = {header: function(values) for header, values in self.originals.items()}
        return replace(self, columns=list(map(function, self.columns)), originals=originals)

    def holds_files(self, column: int) -> bool:
        """Whether the column's cells are the contents of files."""
        return self.columns[column].dtype == object

    def require_regular(self) -> "Table":
        """This table, if every row fits its columns."""
        for row, fault in self.faults.items():
            raise InputError(f"{self.place(row)}: {fault}.")
        return self

    def place(self, row: int, column: int | None = None) -> str:
        """Where a row or cell is, for a message."""
        return f"{self.source}, row {self.lines[row]}" + ("" if column is None else f", column {self.header[column]!r}")

    def find(self, name: str) -> int | None:
        """The column with this header, exactly or else across case and spacing."""
        if name in self.header:
            return self.header.index(name)
        return next((index for index, header in enumerate(self.header) if folded(header) == folded(name)), None)

    def has(self, *names: str) -> bool:
        return all(self.find(name) is not None for name in names)

    def require(self, name: str) -> int:
        if (index := self.find(name)) is None:
            hint = suggestion(name, self.header) or f" Its columns are {listing(self.header, 10)}."
            raise InputError(f"{self.source} has no column {name!r}.{hint}")
        return index

    def text(self, column: int) -> list[str]:
        cells = self.columns[column]
        return list(cells.tolist() if cells.dtype.kind == "T" else map(cell_text, cells.tolist()))

    def original(self, column: int) -> Array:
        return self.originals.get(self.header[column], self.columns[column])

    def values(self, column: int) -> list[Any]:
        """The cells as the source has them, for output that joins to it. An embedded file gives only its name."""
        if self.holds_files(column):
            return self.text(column)
        values = self.original(column).tolist()
        if self.original(column).dtype.kind == "T":
            return list(values)
        return [
            None if is_missing(cell) else cell.tolist() if isinstance(cell, np.ndarray) else cell for cell in values
        ]

    @classmethod
    def stacked(cls, source: str, tables: Iterable["Table"]) -> "Table":
        """Tables with the same columns, one below another. Rows are numbered through."""
        tables = iter(tables)
        first = next(tables)
        parts, rows = [[first.original(at)] for at in range(len(first.header))], len(first)
        for table in tables:
            rows += len(table)
            limit_cells(source, rows * len(parts))
            for header, part in zip(first.header, parts, strict=True):
                part.append(table.original(table.require(header)))
        columns = [
            np.concatenate(part) if len({cells.dtype.kind == "T" for cells in part}) == 1
            else [value for cells in part for value in cells.tolist()]
            for part in parts
        ]  # fmt: skip
        return cls.from_columns(source, zip(first.header, columns, strict=True))

    @classmethod
    def from_columns(cls, source: str, columns: Iterable[tuple[Any, Any]]) -> "Table":
        """From pairs of a name and an array or list of Python values."""
        header, plain, originals = [], [], {}
        for name, values in (pair for key, cells in columns for pair in _unpacked(cell_text(str(key)), cells)):
            if not (isinstance(values, np.ndarray) and values.dtype.kind in "fiuT"):
                values = np.fromiter(values, object, len(values))
            header.append(name)
            plain.append(_plain(values))
            if plain[-1] is not values:
                originals[name] = values
        lines = np.arange(1, len(plain[0]) + 1 if plain else 1)
        return checked(cls(source, header, plain, lines, originals=originals))


def cell_text(value: Any) -> str:
    """A typed value as a spreadsheet would show it. An embedded file shows as its name, if it has one."""
    if isinstance(value, str):
        return value.replace("\N{NO-BREAK SPACE}", " ").strip()
    if _is_file(value):
        return "" if isinstance(value, bytes) else str(value.get("path") or "")
    if isinstance(value, list | tuple | np.ndarray | dict):
        return json.dumps(np.asarray(value, object).tolist(), ensure_ascii=False, default=str)
    if is_missing(value):
        return ""
    return (
        str(int(value)) if isinstance(value, float) and value.is_integer() and abs(value) < 1e15 else str(value).strip()
    )


def list_in(cell: str) -> list[str] | None:
    """The items of a cell that holds a list, as those of Parquet and JSON Lines can."""
    if cell.startswith("["):
        with suppress(ValueError):
            return [text for text in map(cell_text, json.loads(cell)) if text]
    return None


def _is_file(value: Any) -> bool:
    return isinstance(value, bytes) or (isinstance(value, dict) and "bytes" in value)


def _unpacked(name: str, values: Any) -> list[tuple[str, Any]]:
    """A column whose every cell is a list of as many numbers, as embeddings are stored, becomes one column for each."""
    first = next((value for value in values if value is not None), None)
    if isinstance(first, list | np.ndarray) and len(first) > 1 and not is_header(LABEL_HEADER, name):
        rows = [np.full(len(first), np.nan, np.float32) if value is None else value for value in values]
        with suppress(ValueError):
            if (matrix := np.stack(rows)).ndim == 2 and matrix.dtype.kind in "fiu":
                return [(f"{name}[{index}]", column) for index, column in enumerate(np.ascontiguousarray(matrix.T))]
    return [(name, values)]


def _plain(values: Array) -> Array:
    """The array itself if it holds numbers, files or stripped strings, and otherwise its cells' texts."""
    if values.dtype.kind in "fiu" or _is_file(next((value for value in values if value is not None), None)):
        return values
    plain = values if values.dtype.kind == "T" else np.empty(len(values), StringDType())
    for rows in slices(len(values), CELLS_AT_ONCE):  # a column of long texts may take gigabytes
        texts = list(map(cell_text, cells := values[rows].tolist()))
        if plain is values and texts != cells:
            plain = np.empty(len(values), StringDType())
            plain[: rows.start] = values[: rows.start]
        if plain is not values:
            plain[rows] = texts
    return plain


def limit_cells(source: str, cells: int) -> None:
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
