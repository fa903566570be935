"""Predictions as rows: for JSON, and as a CSV file beside the columns that the inputs came with."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fieldguide.base.arrays import Array, Floats
from fieldguide.base.files import PathLike
from fieldguide.data.dataset import Dataset
from fieldguide.model.predictions import COLUMNS, Predictions
from fieldguide.report.csv_files import write_csv


def input_names(parts: Sequence[Dataset], with_source: bool) -> Sequence[object]:
    """What to call the inputs of one path. Rows of features have only their numbers, after the path if asked."""
    if not isinstance(parts[0].names, range):
        return [str(name) for part in parts for name in part.names]
    numbers = range(sum(len(part.names) for part in parts))
    return [f"{parts[0].inputs.source}:{number}" for number in numbers] if with_source else numbers


def prediction_rows(names: Sequence[object], predictions: Predictions) -> list[dict[str, Any]]:
    """For each input its name and the predictions' columns, and ``top`` if several classes were asked for."""
    probabilities = rounded(predictions.top_probabilities)
    columns = {"input": names} | {key: getattr(predictions, key).tolist() for key in COLUMNS}
    columns["confidence"], columns["novelty"] = probabilities[:, 0].tolist(), rounded(predictions.novelty).tolist()
    rows = [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]
    if probabilities.shape[1] > 1:
        for row, labels, confidences in zip(rows, predictions.top_labels.tolist(), probabilities.tolist(), strict=True):
            row["top"] = [{"label": label, "confidence": p} for label, p in zip(labels, confidences, strict=True)]
    return rows


def rounded(values: Floats) -> Array:
    """With ``None`` for NaN."""
    return np.where(np.isnan(values), np.array(None), values.astype(float).round(6))


def write_predictions(path: PathLike, rows: Sequence[dict[str, Any]], datasets: Sequence[Dataset]) -> None:
    """Write the rows as CSV, atomically, followed by the other columns of the tables that they came from."""
    columns = _own_columns(rows)
    columns |= source_columns(datasets, set(columns), len(rows))
    write_csv(path, columns)


def _own_columns(rows: Sequence[dict[str, Any]]) -> dict[str, list[Any]]:
    columns = {key: [row[key] for row in rows] for key in ("input", *COLUMNS)}
    first = rows[0] if rows else {}
    for rank in range(1, len(first.get("top", []))):
        for key in ("label", "confidence"):
            columns[f"{key}_{rank + 1}"] = [row["top"][rank][key] for row in rows]
    if "explanation" in first:
        columns["explanation"] = [row["explanation"] for row in rows]
    return columns


def source_columns(datasets: Sequence[Dataset], taken: set[str], rows: int) -> dict[str, list[Any]]:
    """The tables' columns other than the inputs, renamed where they would clash with ours."""
    columns: dict[str, list[Any]] = {}
    start = 0
    for data in datasets:
        for at in sorted(set(range(len(data.header))) - set(data.used_columns)):
            assert data.table is not None
            name = data.header[at]
            while name.casefold() in taken or (name != data.header[at] and name in data.header):
                name = f"source_{name}"
            columns.setdefault(name, [None] * rows)[start : start + len(data.names)] = data.table.text(at)
        start += len(data.names)
    return columns
