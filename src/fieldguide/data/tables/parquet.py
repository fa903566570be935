"""A Parquet file's columns."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow
from numpy.dtypes import StringDType
from pyarrow import parquet, types

from fieldguide.base import limits
from fieldguide.base.errors import InputError
from fieldguide.data.tables.table import Table, limit_cells

# Arrow cannot hold 2 GB of embedded files in one batch.
BATCH_ROWS, BATCH_BYTES = 2048, 2**27


def read_parquet(path: Path) -> Table:
    """The table, with the index that pandas stored in front, as in its CSV files."""
    try:
        with parquet.ParquetFile(path) as file:
            groups = [file.metadata.row_group(group) for group in range(file.num_row_groups)]
            limit_cells(str(path), sum(g.column(at).num_values for g in groups for at in range(g.num_columns)))
            schema, rows, stored = file.schema_arrow, file.metadata.num_rows, sum(g.total_byte_size for g in groups)
            _limit_bytes(path, stored)
            values = _columns(path, file, min(BATCH_ROWS, 1 + rows * BATCH_BYTES // (stored or 1)))
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"{path} is not a readable Parquet file ({error}). Write it again.") from error
    for at, names in _class_names(schema).items():
        values[at] = [_named(cell, names) for cell in values[at]]
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    # A range is stored as its bounds alone.
    ranges = [
        (level["name"], level["start"] + level["step"] * np.arange(rows))
        for level in index
        if isinstance(level, dict) and level["name"]
    ]
    columns = sorted(zip(schema.names, values, strict=True), key=lambda pair: pair[0] not in index)
    return Table.from_columns(str(path), ranges + columns)


def _class_names(schema: Any) -> dict[int, dict[int, str | None]]:
    """For each column of Hugging Face's class numbers, what they stand for. Its -1 is "no label"."""
    found: dict[int, dict[int, str | None]] = {}
    with suppress(AttributeError, KeyError, TypeError, ValueError):  # there is no such metadata
        features = json.loads(schema.metadata[b"huggingface"])["info"]["features"]
        for at, column in enumerate(schema):
            feature = features.get(column.name, {})
            feature = feature[0] if isinstance(feature, list) else feature.get("feature", feature)  # a list of them
            if types.is_integer(getattr(column.type, "value_type", column.type)) and "names" in feature:
                found[at] = {-1: None, **dict(enumerate(feature["names"]))}
    return found


def _named(cell: Any, names: dict[int, str | None]) -> Any:
    return [names.get(number, number) for number in cell] if isinstance(cell, np.ndarray) else names.get(cell, cell)


def _columns(path: Path, file: Any, batch_rows: int) -> list[Any]:
    """A batch at a time, since a repeated text is stored once, and only reading shows how large the table is."""
    kinds, start, unpacked = file.schema_arrow.types, 0, 0
    # Texts go straight to their final array, so that they are in memory only once.
    strings = StringDType(na_object=None)
    columns: list[Any] = [np.empty(file.metadata.num_rows, strings) if _is_text(kind) else [] for kind in kinds]
    are_numbers = list(map(_holds_numbers, kinds))
    for batch in file.iter_batches(batch_rows):
        for column, chunk, is_numbers in zip(columns, batch.columns, are_numbers, strict=True):
            chunk = chunk.dictionary_decode() if types.is_dictionary(chunk.type) else chunk
            _limit_bytes(path, unpacked := unpacked + chunk.nbytes)
            if isinstance(column, np.ndarray):
                column[start : start + len(batch)] = chunk.to_pylist()
            elif is_numbers:
                column.append(chunk)
            else:
                column.extend(chunk.to_pylist())
        start += len(batch)
    return [
        _numbers(pyarrow.chunked_array(column, kind)) if is_numbers else column
        for column, kind, is_numbers in zip(columns, kinds, are_numbers, strict=True)
    ]


def _limit_bytes(path: Path, unpacked: int) -> None:
    limits.require_at_most(limits.LOADED_BYTES, unpacked, f"{path} unpacks to {{}} bytes or more", "Split it.")


def _is_text(kind: Any) -> bool:
    kind = kind.value_type if types.is_dictionary(kind) else kind
    return bool(types.is_string(kind) or types.is_large_string(kind))


def _holds_numbers(kind: Any) -> bool:
    """A list may be an embedding."""
    is_list = types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind)
    return bool(is_list or types.is_floating(kind) or types.is_integer(kind))


def _numbers(column: Any) -> Any:
    """NumPy has no blank for an integer."""
    return column.to_pylist() if types.is_integer(column.type) and column.null_count else column.to_numpy()
