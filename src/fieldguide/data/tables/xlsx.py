"""The rows of a workbook's one table, as a spreadsheet program shows them."""

import re
import zipfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import iterparse

from openpyxl import load_workbook
from openpyxl.utils.escape import unescape
from openpyxl.worksheet.cell_range import CellRange
from openpyxl.xml.constants import SHEET_MAIN_NS

from fieldguide.base import limits
from fieldguide.base.errors import InputError, listing
from fieldguide.data.tables.headers import is_header
from fieldguide.data.tables.rows import Row
from fieldguide.data.tables.table import cell_text

ASIDE_TITLE = re.compile(r"read ?me|notes?|about|info(rmation)?|instructions?|help|legend|key|cover|sources?")


def workbook_rows(path: Path) -> Iterator[Row]:
    """The rows of the only visible worksheet that holds a table."""
    try:
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
        limits.require_at_most(limits.LOADED_BYTES // 8, unpacked, f"{path} unpacks to {{}} bytes", "Save it as CSV.")
        with path.open("rb") as file:
            for sheet in _table_sheets(path, load_workbook(file, read_only=True, data_only=True)):
                merged = _merged_ranges(path, sheet)
                yield from _unmerged(enumerate((list(map(_shown, row)) for row in sheet.rows), start=1), merged)
    except InputError:
        raise
    except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError, OSError) as error:
        raise InputError(f"{path} is not a readable .xlsx workbook ({error}). Save it again.") from error


def _table_sheets(path: Path, workbook: Any) -> list[Any]:
    """At most one."""
    sheets = []
    for sheet in workbook.worksheets:
        sheet.reset_dimensions()  # some writers record a wrong size
        filled_rows = (row for row in sheet.values if any(cell is not None for cell in row))
        if sheet.sheet_state == "visible" and len(list(islice(filled_rows, 2))) == 2:
            sheets.append(sheet)
    sheets = [sheet for sheet in sheets if not is_header(ASIDE_TITLE, sheet.title)] or sheets
    if len(sheets) > 1:
        titles = listing(sheet.title for sheet in sheets)
        raise InputError(f"{path} has several sheets ({titles}). Save the one you mean by itself.")
    return sheets


def _merged_ranges(path: Path, sheet: Any) -> list[CellRange]:
    """Also refuses a formula without a value. openpyxl shows neither unless it holds every cell in memory, twice."""
    merged, prefix = [], f"{{{SHEET_MAIN_NS}}}"
    with sheet._get_source() as source:
        for _, element in iterparse(source):
            if element.tag == f"{prefix}mergeCell":
                merged.append(CellRange(element.get("ref")))
            elif element.tag == f"{prefix}row":
                element.clear()
            elif element.find(f"{prefix}f") is not None and element.tag == f"{prefix}c":
                value = element.findtext(f"{prefix}v")
                if value is None or (value == "" and element.get("t") != "str"):
                    raise InputError(
                        f"{path}, cell {element.get('r')} is a formula without a stored value. "
                        "Open the file in a spreadsheet program and save it, or type the value."
                    )
    return merged


def _shown(cell: Any) -> Any:
    """Its value, or a string where the spreadsheet shows ``7`` as ``007``."""
    if cell.value is None or isinstance(cell.value, str):
        return unescape(cell.value or "").replace("\r\n", "\n")
    is_padded = re.fullmatch("00+", cell.number_format) and cell_text(cell.value).isdigit()
    return cell_text(cell.value).zfill(len(cell.number_format)) if is_padded else cell.value


def _unmerged(rows: Iterator[Row], merged: list[CellRange]) -> Iterator[Row]:
    """A merged cell counts for every cell that it covers, unless it is alone in its row, as a title is."""
    waiting = sorted(merged, key=lambda area: -area.min_row)
    covering: list[tuple[CellRange, Any]] = []
    for number, cells in rows:
        while waiting and waiting[-1].min_row <= number:
            area = waiting.pop()
            covering.append((area, cells[area.min_col - 1] if area.min_col <= len(cells) else ""))
        covering = [(area, value) for area, value in covering if number <= area.max_row]
        is_title = len(covering) == 1 and list(filter(cell_text, cells)) in ([], [covering[0][1]])
        for area, value in [] if is_title else covering:
            cells += [""] * (area.max_col - len(cells))
            cells[area.min_col - 1 : area.max_col] = [value] * (area.max_col - area.min_col + 1)
        yield number, cells
