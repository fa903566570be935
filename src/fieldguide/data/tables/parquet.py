"""A Parquet file's columns."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow
from pyarrow import parquet, types

from fieldguide.base import limits
from fieldguide.base.errors import InputError
from fieldguide.data.tables.table import Table, limit_cells


def read_parquet(path: Path) -> Table:
    """The table, with the index that pandas stored in front, as in its CSV files."""
    try:
        with parquet.ParquetFile(path) as file:
            groups = [file.metadata.row_group(group) for group in range(file.num_row_groups)]
            limit_cells(str(path), sum(g.column(at).num_values for g in groups for at in range(g.num_columns)))
            unpacked = sum(group.total_byte_size for group in groups)
            limits.require_at_most(limits.LOADED_BYTES, unpacked, f"{path} unpacks to {{}} bytes", "Split it.")
            table = file.read()
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"{path} is not a readable Parquet file ({error}). Write it again.") from error
    index = (table.schema.pandas_metadata or {}).get("index_columns", [])
    # A range is stored as its bounds alone.
    ranges = [
        (level["name"], level["start"] + level["step"] * np.arange(len(table)))
        for level in index
        if isinstance(level, dict) and level["name"]
    ]
    columns = sorted(zip(table.column_names, table.columns, strict=True), key=lambda pair: pair[0] not in index)
    return Table.from_columns(str(path), ranges + [(name, _values(column)) for name, column in columns])


def _values(column: Any) -> Any:
    """NumPy has no blank for a category or an integer, so only floats, whole columns and lists go through it."""
    kind = column.type
    is_list = types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind)
    if is_list or types.is_floating(kind) or (types.is_integer(kind) and column.null_count == 0):
        return column.to_numpy()
    return column.to_pylist()
