"""Predictions as rows: for JSON, and as a table's columns beside the columns that the inputs came with."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from fieldguide.base.arrays import Array, Floats, slices
from fieldguide.base.files import PathLike, replacing
from fieldguide.data.dataset import Dataset
from fieldguide.data.label_cells import joined_labels
from fieldguide.multilabel.predictions import MultiLabelPredictions
from fieldguide.prediction.predictions import COLUMNS, Predictions
from fieldguide.report import outputs
from fieldguide.report.table_files import WITH_LISTS, write_table

AnyPredictions: TypeAlias = Predictions | MultiLabelPredictions


def write_predictions(
    predictions: AnyPredictions,
    path: PathLike,
    *datasets: Dataset,
    names: Sequence[object] | None = None,
    explanations: Iterable[str | None] | None = None,
) -> None:
    """Write the table of ``predict -o``: a row for every input, with the other columns of the table that it came from.

    Args:
        predictions: From ``classify``.
        path: An ``.xlsx``, ``.parquet`` or ``.jsonl`` file, or else CSV. It may replace only earlier predictions.
        datasets: What was classified, in order.
        names: What to call the inputs, if not as the data sets do.
        explanations: A further column.
    """
    outputs.PREDICTIONS.check(path)
    if names is None:
        names = input_names(datasets, False) if datasets else range(len(predictions))
    if isinstance(predictions, MultiLabelPredictions):
        columns = _multi_label_columns(names, predictions, as_lists=Path(path).suffix.lower() in WITH_LISTS)
    else:
        columns = prediction_columns(names, predictions)
    columns |= {} if explanations is None else {"explanation": explanations}
    others = source_columns(datasets, {"label", *columns}, len(names))  # `learn` must find one column of labels
    with replacing(path) as scratch, scratch.open("wb") as file:
        write_table(file, {**columns, **others}, Path(path).suffix)


def input_names(parts: Sequence[Dataset], with_source: bool) -> Sequence[object]:
    """What to call the inputs of one path. Rows of features have only their numbers, after the path if asked."""
    if not isinstance(parts[0].names, range):
        return [str(name) for part in parts for name in part.names]
    numbers = range(sum(len(part.names) for part in parts))
    return [f"{parts[0].inputs.source}:{number}" for number in numbers] if with_source else numbers


def prediction_columns(names: Iterable[object], predictions: Predictions) -> dict[str, Iterable[Any]]:
    """The inputs' names, the predictions' columns, and then ``label_2``, ``confidence_2`` and so on."""
    columns = {"input": names} | {key: _Cells(getattr(predictions, key)) for key in COLUMNS}
    for rank in range(1, predictions.top_labels.shape[1]):
        columns[f"label_{rank + 1}"] = _Cells(predictions.top_labels[:, rank])
        columns[f"confidence_{rank + 1}"] = _Cells(predictions.top_probabilities[:, rank])
    return columns


def _multi_label_columns(
    names: Iterable[object], predictions: MultiLabelPredictions, as_lists: bool
) -> dict[str, Iterable[Any]]:
    # An empty list would be read back as "no class fits".
    unsure = set(predictions.unsure)
    labels: Iterable[Any] = (None if row in unsure else own for row, own in enumerate(predictions))
    probabilities: Iterable[Any] = ([round(each, 6) for each in own] for own in predictions.probabilities)
    if not as_lists:
        blank = unsure.union(predictions.unreadable)
        labels = (None if row in blank else joined_labels(own) for row, own in enumerate(predictions))
        probabilities = (";".join(map(str, own)) or None for own in probabilities)
    cells = (labels, probabilities, predictions.status.tolist(), predictions.reason)
    return {"input": names} | dict(zip(outputs.MULTI_LABEL_COLUMNS, cells, strict=True))


def prediction_rows(names: Iterable[object], predictions: AnyPredictions) -> Iterator[dict[str, Any]]:
    """For each input its name and the predictions' columns, and ``top`` if several classes were asked for."""
    if isinstance(predictions, MultiLabelPredictions):
        columns = _multi_label_columns(names, predictions, as_lists=True)
        yield from (dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True))
        return
    keys = ("input", *COLUMNS)
    for cells in zip(*prediction_columns(names, predictions).values(), strict=True):
        row = dict(zip(keys, cells, strict=False))
        if others := cells[len(keys) :]:
            pairs = [(row["guess"], row["confidence"]), *zip(others[::2], others[1::2], strict=True)]
            row["top"] = [{"label": label, "confidence": confidence} for label, confidence in pairs]
        yield row


@dataclass(frozen=True)
class _Cells:
    """A million rows of Python objects would take gigabytes, so they are made a block at a time."""

    values: Array

    def __iter__(self) -> Iterator[Any]:
        blocks = (self.values[rows] for rows in slices(len(self.values), 4096))
        return chain.from_iterable((rounded(block) if block.dtype.kind == "f" else block).tolist() for block in blocks)


def rounded(values: Floats) -> Array:
    """With ``None`` for NaN."""
    return np.where(np.isnan(values), np.array(None), values.astype(float).round(6))


def source_columns(datasets: Sequence[Dataset], taken: set[str], rows: int) -> dict[str, list[Any]]:
    """The tables' other columns, as they are there, renamed where they would clash with ours."""
    columns: dict[str, list[Any]] = {}
    start = 0
    for data in datasets:
        for at in data.kept_columns:
            assert data.table is not None
            name = data.header[at]
            while name.casefold() in taken or (name != data.header[at] and name in data.header):
                name = f"source_{name}"
            columns.setdefault(name, [None] * rows)[start : start + len(data.names)] = data.table.values(at)
        start += len(data.names)
    return columns
