"""Make a table of rows as people lay them out: a title above the header, empty rows, ragged ends."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Any, TypeAlias

import numpy as np
from numpy.dtypes import StringDType

from fieldguide.base.errors import InputError, warn
from fieldguide.data.tables.headers import CLASS_HEADER, TEXT_HEADER, is_header
from fieldguide.data.tables.table import Table, cell_text, limit_cells

# Rows looked at to find the separator and the header.
SURVEY_ROWS, MOST_TITLE_ROWS = 100, 10
# Alone in a row, one of these heads a single column, where another word would be a title.
LONE_HEADER = re.compile(f"class|label|name|intent|category|{TEXT_HEADER.pattern}")

# Its number in the file, and its cells as they are there. An empty one is "".
Row: TypeAlias = tuple[int, list[Any]]
# Says whether the first of a table's first rows is a header.
HeaderTest: TypeAlias = Callable[[list[list[str]]], bool]


def table_of_rows(source: str, all_rows: Iterator[Row], has_header: HeaderTest | None, *, typed: bool = False) -> Table:
    """The table below the header. An empty row counts only between the cells of a single column, as an empty cell.

    Cells are strings, unless the format is ``typed``. Without a header, the columns are numbered.
    """
    rows = _filled_rows(all_rows)
    start = list(islice(rows, SURVEY_ROWS))
    if not start:
        raise InputError(f"{source} is empty. Give a header, then one row for each item.")
    texts = [list(map(cell_text, cells)) for _, cells, _ in start]
    header_at = _header_position(texts) or (_lone_header_position(start) if has_header else 0)
    header_number, header = start[header_at][0], texts[header_at]
    is_headed = has_header is None or has_header(texts[header_at:])
    if not is_headed and (header_at or min(map(len, texts)) == 1 < max(map(len, texts))):
        raise InputError(
            f"{source} has no header, and its rows have different numbers of cells. "
            "Add a header, or name the file .txt if it has one input a line."
        )
    gaps = [position for position, (_, _, empty_before) in enumerate(start) if position and empty_before]
    if not is_headed and len(header) == 1 and gaps == [1]:
        message = f"{source}, row {header_number} stands apart like a title, but is read as an input."
        warn(f"{message} If it is a title, put the header 'text' above the inputs.", stacklevel=2)
    top = "the header" if is_headed else "the first row"
    width, dtype = len(header), np.dtype(object) if typed else StringDType()

    def is_not_header(row: tuple[int, list[Any], int]) -> bool:
        """Joined exports repeat it."""
        return cell_text(row[1][0]) != header[0] or list(map(cell_text, row[1])) != header

    if is_headed:
        body: Iterator[tuple[int, list[Any], int]] = filter(is_not_header, chain(start[header_at + 1 :], rows))
    else:
        body, header = chain([(header_number, start[0][1], 0)], start[1:], rows), [""] * width
    blocks, lines, faults = [], list[int](), {}
    while block := list(islice(body, 1 + 2**20 // width)):
        grid = []
        for number, cells, empty_before in block:
            if width == 1 and lines:
                lines += range(number - empty_before, number)
                grid += [[""]] * empty_before
            if len(cells) > width and _extent(cells) > width:
                faults[len(lines)] = (
                    f"{_extent(cells)} cells, but {top} (row {header_number}) has {width}; "
                    "put quotes around cells that hold the separator"
                )
            lines.append(number)
            grid.append(cells[:width] + [""] * (width - len(cells)))
        limit_cells(source, len(lines) * width)
        blocks.append(np.array(grid, dtype))
    columns = (np.concatenate(blocks) if blocks else np.empty((0, width), dtype)).T
    if typed:
        columns[columns == ""] = None
    used = [(name, cells) for name, cells in zip(header, columns, strict=True) if name or any(map(cell_text, cells))]
    if not is_headed:
        used = [(f"column {number}", cells) for number, (_, cells) in enumerate(used, start=1)]
    return replace(Table.from_columns(source, used), lines=np.array(lines), faults=faults)


def _filled_rows(rows: Iterator[Row]) -> Iterator[tuple[int, list[Any], int]]:
    """Each row that holds something, and how many empty ones came right before it."""
    empty = 0
    for number, cells in rows:
        if not any(map(cell_text, cells)):
            empty += 1
        elif not (len(cells) == 1 and cell_text(cells[0]).startswith("```")):
            yield number, cells, empty
            empty = 0


def _header_position(rows: list[list[str]]) -> int:
    """Skip titles and notes: leading rows that fill much less of the width than the table does."""
    extents = Counter(map(_extent, rows))
    width = max(extents, key=lambda extent: (extent > 1, extents[extent], extent))
    for position, cells in enumerate(rows[:MOST_TITLE_ROWS]):
        is_comment = cells[0].startswith("# ") and _extent(cells) < width
        if not is_comment and (_extent(cells) >= width or sum(map(bool, cells)) > max(2, width // 2)):
            # Separators in the cells of a single column must not turn its header into a title.
            is_known = any(is_header(pattern, cell) for cell in cells for pattern in (CLASS_HEADER, TEXT_HEADER))
            return 0 if len(rows[0]) == 1 and is_header(LONE_HEADER, rows[0][0]) and not is_known else position
    return 0


def _lone_header_position(rows: list[tuple[int, list[Any], int]]) -> int:
    """A title is as wide as a single column of texts, so the header is told by its name, after a gap or a comment."""
    previous = ""
    for position, (_, cells, empty_before) in enumerate(rows[:MOST_TITLE_ROWS]):
        if _extent(cells) == 1 and is_header(TEXT_HEADER, cell_text(cells[0])):
            return position if empty_before or previous.startswith("#") else 0
        previous = cell_text(cells[0])
    return 0


def _extent(cells: list[Any]) -> int:
    return max((index + 1 for index, cell in enumerate(cells) if cell_text(cell)), default=0)
