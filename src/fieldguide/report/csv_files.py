"""Write CSV files in which users' text stays text."""

import csv
import io
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, BinaryIO

from fieldguide.data.tables.formulas import spreadsheet_safe
from fieldguide.data.tables.table import cell_text

NESTED = (list, dict)


def write_columns(file: BinaryIO, columns: Mapping[str, Iterable[Any]]) -> None:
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
