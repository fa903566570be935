"""Read a table as people save it: any common separator, a title above the header, empty rows."""

import csv
import json
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.dtypes import StringDType

from fieldguide.base import limits
from fieldguide.base.errors import InputError, listing
from fieldguide.data.tables.table import Table, cell_text, checked, limit_cells

SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".parquet", ".jsonl", ".ndjson")
SEPARATORS = "\t;,|"
# Rows looked at to find the separator and the header.
SURVEY_ROWS = 100

Row: TypeAlias = tuple[int, list[str]]


def read_table(path: Path) -> Table:
    """Read a CSV, TSV, xlsx, Parquet or JSON Lines file. Text must be UTF-8."""
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES or not path.is_file():
        raise InputError(f"{path} is not a table. Save it as one of {', '.join(SUFFIXES)}.")
    if suffix == ".parquet":
        return _read_parquet(path)
    if suffix in (".jsonl", ".ndjson"):
        return _read_json_lines(path)
    return _from_rows(str(path), _spreadsheet_rows(path) if suffix == ".xlsx" else _delimited_rows(path))


def text_lines(path: Path) -> Iterator[str]:
    """The lines of a UTF-8 file, with their ends."""
    limits.require_at_most(
        limits.LOADED_BYTES // 4, path.stat().st_size, f"{path} has {{}} bytes", "Use Parquet or .npz."
    )
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            for line in file:
                if "\0" in line:
                    raise UnicodeError
                yield line
    except UnicodeError:
        raise InputError(
            f"{path} is not UTF-8 text. Save it again with that encoding ('CSV UTF-8' in Excel)."
        ) from None


def _delimited_rows(path: Path) -> Iterator[Row]:
    lines = text_lines(path)
    start = list(islice(lines, SURVEY_ROWS))
    if start and start[0].strip("\r\n")[:-1].lower() == "sep=":  # Excel's own hint
        separator, start[0] = start[0][4], "\n"
    else:
        separator = _separator(start, "\t" if path.suffix.lower() == ".tsv" else ",")
    # A tab-separated file need not quote, so there a stray quote is plain text.
    reader = _reader(chain(start, lines), separator, strict=True, literal=separator == "\t" and _has_stray_quotes(path))
    number = 1
    try:
        for cells in reader:
            yield number, [cell.replace("\N{NO-BREAK SPACE}", " ").strip() for cell in cells]
            number = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{path}, row {number}: {error}. A quote may be unclosed; "
            "put the cell in quotes and double those inside it."
        ) from None


def _reader(lines: Iterable[str], separator: str, *, strict: bool = False, literal: bool = False) -> Any:
    quoting: Any = csv.QUOTE_NONE if literal else csv.QUOTE_MINIMAL
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict, quoting=quoting)


def _has_stray_quotes(path: Path) -> bool:
    try:
        for _ in _reader(text_lines(path), "\t", strict=True):
            pass
    except csv.Error:
        return True
    return False


def _separator(lines: list[str], default: str) -> str:
    """The separator that cuts the most rows into the same number of cells."""

    def regularity(separator: str) -> float:
        try:
            widths = [len(cells) for cells in _reader(lines, separator) if any(map(str.strip, cells))]
        except csv.Error:
            return 0
        return max(Counter(width for width in widths if width > 1).values(), default=0) / max(len(widths), 1)

    best = max(SEPARATORS, key=regularity)
    return best if regularity(best) > 0.5 else default


def _spreadsheet_rows(path: Path) -> Iterator[Row]:
    from openpyxl import load_workbook

    try:
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
        limits.require_at_most(limits.LOADED_BYTES // 8, unpacked, f"{path} unpacks to {{}} bytes", "Save it as CSV.")
        with path.open("rb") as file:
            visible = [
                s for s in load_workbook(file, read_only=True, data_only=True).worksheets if s.sheet_state == "visible"
            ]
            for sheet in visible:
                sheet.reset_dimensions()  # some writers record a wrong size
            filled = [sheet for sheet in visible if any(cell is not None for row in sheet.values for cell in row)]
            if len(filled) > 1:
                raise InputError(
                    f"{path} has several sheets ({listing(sheet.title for sheet in filled)}). "
                    "Save the one you mean by itself."
                )
            for sheet in filled:
                yield from enumerate(([cell_text(value) for value in row] for row in sheet.values), start=1)
    except InputError:
        raise
    except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError, OSError) as error:
        raise InputError(f"{path} is not a readable .xlsx workbook ({error}). Save it again.") from error


def _read_parquet(path: Path) -> Table:
    import pyarrow
    from pyarrow import parquet

    try:
        with parquet.ParquetFile(path) as file:
            limit_cells(
                str(path),
                sum(
                    file.metadata.row_group(group).column(at).num_values
                    for group in range(file.num_row_groups)
                    for at in range(file.metadata.num_columns)
                ),
            )
            table = file.read()
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"{path} is not a readable Parquet file ({error}). Write it again.") from error
    columns = zip(table.column_names, table.columns, strict=True)
    return Table.from_columns(str(path), ((name, column.to_numpy()) for name, column in columns))


def _read_json_lines(path: Path) -> Table:
    records = {}
    for number, line in enumerate(text_lines(path), start=1):
        if line.strip():
            try:
                records[number] = dict(json.loads(line).items())
            except (ValueError, AttributeError):
                raise InputError(f"{path}, row {number} is not a JSON object. Write one object a line.") from None
    names = dict.fromkeys(chain.from_iterable(records.values()))
    limit_cells(str(path), len(names) * len(records))
    table = Table.from_columns(str(path), ((name, [record.get(name) for record in records.values()]) for name in names))
    return replace(table, lines=np.array(list(records)))


def _from_rows(source: str, rows: Iterator[Row]) -> Table:
    rows = (row for row in rows if any(row[1]) and not (len(row[1]) == 1 and row[1][0].startswith("```")))
    start = list(islice(rows, SURVEY_ROWS))
    if not start:
        raise InputError(f"{source} is empty. Give a header, then one row for each item.")
    header_at = _header_position(start)
    header = start[header_at][1]
    width = len(header)
    blocks, lines = [], []
    body = (row for row in chain(start[header_at + 1 :], rows) if row[1] != header)  # joined exports repeat the header
    while block := list(islice(body, 1 + 2**20 // width)):
        for number, cells in block:
            if any(cells[width:]):
                raise InputError(
                    f"{source}, row {number} has {_extent(cells)} cells, "
                    f"but the header (row {start[header_at][0]}) has "
                    f"{width}. Put quotes around cells that hold the separator."
                )
        blocks.append(np.array([cells[:width] + [""] * (width - len(cells)) for _, cells in block], StringDType()))
        lines += [number for number, _ in block]
        limit_cells(source, len(lines) * width)
    grid = np.concatenate(blocks) if blocks else np.empty((0, width), StringDType())
    used = [index for index in range(width) if header[index] or (grid[:, index] != "").any()]
    return checked(Table(source, [header[i] for i in used], [grid[:, i] for i in used], np.array(lines)))


def _header_position(rows: list[Row]) -> int:
    """Skip titles and notes: leading rows that fill much less of the width than the table does."""
    extents = Counter(_extent(cells) for _, cells in rows)
    width = max(extents, key=lambda extent: (extent > 1, extents[extent], extent))
    for position, (_, cells) in enumerate(rows[:10]):
        is_comment = cells[0].startswith("# ") and _extent(cells) < width
        if not is_comment and (_extent(cells) >= width or sum(map(bool, cells)) > max(2, width // 2)):
            return position
    return 0


def _extent(cells: list[str]) -> int:
    return max((index + 1 for index, cell in enumerate(cells) if cell), default=0)
