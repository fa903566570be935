"""Write named columns as xlsx, Parquet or JSON Lines, which hold every text as it is, or else as CSV."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, suppress
from datetime import date, time
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias

from fieldguide.base import limits
from fieldguide.data.tables.formulas import spreadsheet_safe
from fieldguide.data.tables.table import cell_text

NamedColumns: TypeAlias = Mapping[str, Iterable[Any]]

WITH_LISTS = (".parquet", ".jsonl")
NESTED = (list, dict)
ROW_GROUP = 2**15
# What Excel holds. A longer number would lose digits.
SHEET_ROWS, SHEET_COLUMNS, CELL_CHARACTERS, LARGEST_NUMBER = 2**20, 2**14, 2**15 - 1, 10**15
# What XML drops or forbids, and an underscore that would be taken for the escape of such a character.
_ESCAPED = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")


def write_table(file: BinaryIO, columns: NamedColumns, extension: str) -> None:
    """Write columns of equal length, a few rows at a time, and leave the file open.

    Args:
        file: Where to write.
        columns: Python values by header, with ``None`` for a blank.
        extension: ``".xlsx"``, ``".parquet"`` or ``".jsonl"``. Any other gives CSV.

    Raises:
        InputError: If a workbook cannot hold the table.
    """
    writers = {".xlsx": _write_workbook, ".parquet": _write_parquet, ".jsonl": _write_json_lines}
    writers.get(extension.lower(), _write_csv)(file, columns)


def written_header(path: Path) -> list[str]:
    """The column names of a file that :func:`write_table` wrote. Any other file may raise anything."""
    with path.open("rb") as file:
        if path.suffix.lower() == ".xlsx":
            from openpyxl import load_workbook

            (sheet,) = load_workbook(file, read_only=True).worksheets
            return list(next(sheet.values))
        if path.suffix.lower() == ".parquet":
            from pyarrow import parquet

            return list(parquet.read_schema(file).names)
        line = file.readline(2**24).decode()
    return list(json.loads(line)) if path.suffix.lower() == ".jsonl" else line.rstrip().split(",")


def _write_csv(file: BinaryIO, columns: NamedColumns) -> None:
    text = io.TextIOWrapper(file, "utf-8", "backslashreplace", newline="")
    writer, safe = csv.writer(text), lru_cache(4096)(spreadsheet_safe)  # most cells repeat a label or a status
    writer.writerow(map(safe, columns))
    cells = (
        (
            safe(cell) if isinstance(cell, str) else cell_text(cell) if isinstance(cell, NESTED) else cell
            for cell in column
        )
        for column in columns.values()
    )
    writer.writerows(zip(*cells, strict=True))
    text.detach()  # flushes, and leaves the file open


def _write_json_lines(file: BinaryIO, columns: NamedColumns) -> None:
    encoder = json.JSONEncoder(ensure_ascii=False, default=str)
    for cells in zip(*columns.values(), strict=True):
        file.write(f"{encoder.encode(dict(zip(columns, cells, strict=True)))}\n".encode(errors="backslashreplace"))


def _write_workbook(file: BinaryIO, columns: NamedColumns) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    book, fix = Workbook(write_only=True), "Write .csv, .parquet or .jsonl instead."
    limits.require_at_most(SHEET_COLUMNS, len(columns), "The worksheet would have {} columns", fix)

    def cell(value: Any, row: int) -> Any:
        is_number = isinstance(value, int | float) and abs(value) < LARGEST_NUMBER
        if value is None or is_number or (isinstance(value, date | time) and not getattr(value, "tzinfo", None)):
            return value
        text = _ESCAPED.sub(lambda match: f"_x{ord(match[0]):04X}_", _text(value))
        limits.require_at_most(CELL_CHARACTERS, len(text), f"A cell in row {row} would have {{}} characters", fix)
        string = WriteOnlyCell(sheet, text)
        string.data_type = "s"  # openpyxl takes `=1+1` for a formula, and `#N/A` for an error
        return string

    with closing(book.create_sheet()) as sheet:
        for row, values in enumerate(chain([columns], zip(*columns.values(), strict=True)), start=1):
            limits.require_at_most(SHEET_ROWS, row, "The worksheet would have {} rows or more", fix)
            sheet.append([cell(value, row) for value in values])
    book.save(file)


def _write_parquet(file: BinaryIO, columns: NamedColumns) -> None:
    """The types come first in the file, so the columns are gone through twice."""
    import pyarrow
    from pyarrow import parquet

    columns = {name: list(cells) if isinstance(cells, Iterator) else cells for name, cells in columns.items()}
    types = {name: _arrow_type(cells) for name, cells in columns.items()}
    schema = pyarrow.schema((name, kind or pyarrow.string()) for name, kind in types.items())
    converted = (
        cells if types[name] else (None if cell is None else _text(cell) for cell in cells)
        for name, cells in columns.items()
    )
    with parquet.ParquetWriter(file, schema) as writer:
        for blocks in zip(*map(_blocks, converted), strict=True):
            writer.write_table(pyarrow.table(list(blocks), schema=schema))


def _arrow_type(cells: Iterable[Any]) -> Any:
    """The one type of Parquet's that fits every cell, or ``None`` if the column must be written as text."""
    import pyarrow
    from pyarrow import parquet

    with suppress(pyarrow.ArrowException, OverflowError, ValueError):
        schemas = [pyarrow.table({"": block}).schema for block in _blocks(cells)]
        schema = pyarrow.unify_schemas(schemas, promote_options="permissive")
        parquet.ParquetWriter(io.BytesIO(), schema).close()  # Parquet lacks some of Arrow's types
        return None if schema.types == [pyarrow.null()] else schema.types[0]
    return None


def _blocks(cells: Iterable[Any]) -> Iterator[list[Any]]:
    remaining = iter(cells)
    while block := list(islice(remaining, ROW_GROUP)):
        yield block


def _text(value: Any) -> str:
    """With the undecodable bytes of a file name spelled out."""
    return (value if isinstance(value, str) else cell_text(value)).encode(errors="backslashreplace").decode()
