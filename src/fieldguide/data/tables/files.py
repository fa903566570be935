"""Read a table in whichever format its file name says."""

from pathlib import Path

from fieldguide.base.errors import InputError
from fieldguide.data.tables.rows import HeaderTest, table_of_rows
from fieldguide.data.tables.table import Table
from fieldguide.data.tables.text import delimited_rows, read_json, read_json_lines, read_list

SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".parquet", ".json", ".jsonl", ".ndjson")


def read_table(path: Path, has_header: HeaderTest | None = None) -> Table:
    """Read a CSV, TSV, xlsx, Parquet, JSON or JSON Lines file, or a list in a ``.txt``."""
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES or not path.is_file():
        raise InputError(f"{path} is not a table. Save it as one of {', '.join(SUFFIXES)}.")
    if suffix == ".parquet":
        from fieldguide.data.tables.parquet import read_parquet

        return read_parquet(path)
    if suffix == ".xlsx":
        from fieldguide.data.tables.xlsx import workbook_rows

        return table_of_rows(str(path), workbook_rows(path), has_header, typed=True)
    if suffix == ".json":
        return read_json(path)
    if suffix in (".jsonl", ".ndjson"):
        return read_json_lines(path)
    return read_list(path) if is_list_file(path) else table_of_rows(str(path), delimited_rows(path), has_header)


def is_list_file(path: Path) -> bool:
    """Whether it holds one item a line, with no header and no separator."""
    return path.suffix.lower() == ".txt"
