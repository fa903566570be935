"""Write CSV files in which users' text stays text."""

import codecs
import csv
from collections.abc import Mapping, Sequence
from typing import Any, BinaryIO

from fieldguide.base.files import PathLike, replacing
from fieldguide.data.tables.formulas import spreadsheet_safe


def write_csv(path: PathLike, columns: Mapping[str, Sequence[Any]]) -> None:
    """Write named columns of equal length, atomically."""
    with replacing(path) as scratch, scratch.open("wb") as file:
        write_columns(file, columns)


def write_columns(file: BinaryIO, columns: Mapping[str, Sequence[Any]]) -> None:
    """Write named columns of equal length to an open file."""
    writer = csv.writer(codecs.getwriter("utf-8")(file, "backslashreplace"))
    writer.writerow(map(spreadsheet_safe, columns))
    safe = ((spreadsheet_safe(cell) if isinstance(cell, str) else cell for cell in cells) for cells in columns.values())
    writer.writerows(zip(*safe, strict=True))
