"""Text files: lists with one item a line, delimited tables, JSON and JSON Lines."""

import csv
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.dtypes import StringDType

from fieldguide.base import limits
from fieldguide.base.errors import InputError
from fieldguide.data.tables.rows import MOST_TITLE_ROWS, SURVEY_ROWS, Row
from fieldguide.data.tables.table import Table, cell_text, limit_cells

LARGEST_FILE = limits.LOADED_BYTES // 4
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"]
# Western words have neither four accented letters in a row, as other code pages seem to, nor a piece of UTF-8.
NOT_WESTERN = re.compile(rb"[\xc0-\xff][\x80-\xff]{3}|\xc3[\xa0-\xbf]")
SEPARATORS = "\t;,|"


def text_lines(path: Path) -> list[str]:
    """The lines of a file in UTF-8, UTF-16 or Windows-1252, with their ends."""
    import chardet

    limits.require_at_most(LARGEST_FILE, path.stat().st_size, f"{path} has {{}} bytes", "Use Parquet or .npz.")
    refusal = InputError(f"{path} is not UTF-8, UTF-16 or Windows-1252 text. Save it again ('CSV UTF-8' in Excel).")
    content = path.read_bytes()
    encoding = chardet.detect(content, max_bytes=len(content) + 1, include_encodings=ENCODINGS)["encoding"]
    if encoding is None or (encoding == "Windows-1252" and NOT_WESTERN.search(content)):
        raise refusal
    try:
        with path.open(encoding=encoding, newline="") as file:
            return file.readlines()
    except UnicodeError:
        raise refusal from None


def read_list(path: Path) -> Table:
    """One item a line, without a header. Blank lines at either end are not items."""
    lines = [line.rstrip("\r\n") for line in text_lines(path)]
    if not (filled := [at for at, line in enumerate(lines) if line.strip()]):
        raise InputError(f"{path} is empty. Write one item a line.")
    table = Table.from_columns(str(path), [("text", np.array(lines[filled[0] : filled[-1] + 1], StringDType()))])
    return replace(table, lines=table.lines + filled[0])


def read_json(path: Path) -> Table:
    """An array of objects or of texts. Many programs also give JSON Lines this extension."""
    try:
        items = json.loads("".join(text_lines(path)))
    except (json.JSONDecodeError, RecursionError) as error:
        if str(error).startswith("Extra data"):
            return read_json_lines(path)
        raise InputError(f"{path} is not valid JSON ({error}). Write an array of objects.") from None
    if not isinstance(items, list):
        raise InputError(f"{path} is not a JSON array. Write an array with one object for each row.")
    return _table_of_records(path, enumerate(({"text": i} if isinstance(i, str) else i for i in items), start=1))


def read_json_lines(path: Path) -> Table:
    def parsed(line: str) -> Any:
        try:
            return json.loads(line)
        except (ValueError, RecursionError):
            return None

    lines = enumerate(text_lines(path), start=1)
    return _table_of_records(path, ((number, parsed(line)) for number, line in lines if line.strip()))


def _table_of_records(path: Path, numbered: Iterable[tuple[int, Any]]) -> Table:
    records: list[dict[str, Any]] = []
    numbers, faults = [], {}
    for number, record in numbered:
        if not isinstance(record, dict):
            faults[len(records)], record = "not a JSON object; write one for each row", {}
        numbers.append(number)
        records.append(record)
    if not (names := dict.fromkeys(chain.from_iterable(records))):
        raise InputError(f"{path} holds no JSON object. Write one for each row: a line each, or an array in a .json.")
    limit_cells(str(path), len(names) * len(records))
    table = Table.from_columns(str(path), ((name, [record.get(name) for record in records]) for name in names))
    return replace(table, lines=np.array(numbers), faults=faults)


def delimited_rows(path: Path) -> Iterator[Row]:
    """The rows of a CSV or TSV file, whichever common separator it has."""
    lines = text_lines(path)
    csv.field_size_limit(max(csv.field_size_limit(), LARGEST_FILE - 1))
    if lines and lines[0].strip("\r\n")[:-1].lower() == "sep=":  # Excel's own hint
        separator, lines[0] = lines[0][4], "\n"
    else:
        separator = _separator(lines[:SURVEY_ROWS], "\t" if path.suffix.lower() == ".tsv" else ",")
    # Parsing as many cells as the limit allows takes many seconds, so those that are certain are counted first.
    between_quotes, body = f'"{separator}"', islice(lines, MOST_TITLE_ROWS, None)
    limit_cells(str(path), sum(line.count(between_quotes if '"' in line else separator) + 1 for line in body))
    reader = _reader(lines, separator, strict=True, literal=separator == "\t" and _quotes_are_text(path, lines))
    number = 1
    try:
        for cells in reader:
            yield number, _with_leading_spaces(cells, lines[number - 1 : reader.line_num], reader.dialect)
            number = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{path}, row {number}: {error}. A quote may be unclosed; "
            "put the cell in quotes and double those inside it."
        ) from None


def as_cell(text: str) -> str:
    """Without the spaces that a spreadsheet does not show."""
    return cell_text(text)


def _with_leading_spaces(cells: list[str], lines: list[str], dialect: Any) -> list[str]:
    """The reader skips them, so as to see the quotes in ``a, "b, c"``. They are put back unless that matters here."""
    if " " not in lines[0] and len(lines) == 1:
        return cells
    spaced = next(csv.reader(lines, dialect, skipinitialspace=False, strict=False))
    is_alike = spaced == cells or list(map(str.lstrip, spaced)) == list(map(str.lstrip, cells))
    return spaced if is_alike else cells


def _reader(lines: Iterable[str], separator: str, *, strict: bool = False, literal: bool = False) -> Any:
    quoting: Any = csv.QUOTE_NONE if literal else csv.QUOTE_MINIMAL
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict, quoting=quoting)


def _quotes_are_text(path: Path, lines: list[str]) -> bool:
    """A tab-separated file need not quote. It does not if its quotes are unpaired, or would join whole rows."""
    reader, start = _reader(lines, "\t", strict=True), 0
    try:
        for cells in reader:
            joined = [line for line in lines[start : reader.line_num] if line.strip()]
            if len(joined) > 1 and len(tabs := {line.count("\t") for line in joined}) == 1:
                if tabs == {0}:
                    raise InputError(
                        f"{path}, rows {start + 1} to {reader.line_num} could be one quoted cell or several. "
                        "Name the file .csv if they are one, or take out the header and name it .txt."
                    )
                if tabs.pop() + 1 >= len(cells):
                    return True
            start = reader.line_num
    except csv.Error:
        return True
    return False


def _separator(lines: list[str], default: str) -> str:
    """The separator that cuts the most rows into the same number of cells."""

    def regularity(separator: str) -> float:
        widths = [len(cells) for cells in _reader(lines, separator) if any(map(str.strip, cells))]
        return max(Counter(width for width in widths if width > 1).values(), default=0) / max(len(widths), 1)

    best = max(SEPARATORS, key=regularity)
    return best if regularity(best) > 0.5 else default
