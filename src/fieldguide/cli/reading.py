"""Read the ``DATA`` and ``INPUT`` arguments."""

import os
from argparse import Namespace
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path

import numpy as np

from fieldguide.base.errors import InputError, listing
from fieldguide.cli.options import check_ignored, columns_of
from fieldguide.cli.output import note
from fieldguide.data import Dataset, read_dataset
from fieldguide.data.folders import Split
from fieldguide.data.inputs import Inputs
from fieldguide.data.names import Label
from fieldguide.data.sample_tables import Columns
from fieldguide.data.tables.files import is_list_file
from fieldguide.prediction.input_format import InputFormat
from fieldguide.report.predictions import input_names


def read_data(
    path: str, columns: Columns, labelled: bool | None, split: Split = "train", other_headers: Sequence[str] = ()
) -> Dataset:
    """``DATA``, with notes on how it was read. ``other_headers`` are those of the command's other tables."""
    data = read_dataset(path, columns, labelled=labelled, split=split)
    check_ignored(columns.ignore, other_headers, data.header)
    if Path(data.inputs.source) != Path(path):
        note(f"{path} has separate parts for training and testing. Read {data.inputs.source}.")
    note_columns(data)
    return data


def labelled_data(
    arguments: Namespace,
    classes: Sequence[Label],
    expected: InputFormat,
    split: Split = "train",
    other_headers: Sequence[str] = (),
) -> Dataset:
    """``DATA``, whose labels should be among these classes."""
    columns = replace(columns_of(arguments, expected), classes=classes)
    return read_data(arguments.data, columns, True, split, other_headers)


def note_columns(data: Dataset) -> None:
    """Say which of a table's columns became the inputs and the labels."""
    if data.table is None or is_list_file(Path(data.table.source)):
        return
    others = sorted(set(range(len(data.header))) - {*data.used_columns, *data.label_columns})
    roles = {f"{data.inputs.kind} from": data.used_columns, "labels from": data.label_columns, "not inputs:": others}
    said = [f"{role} {listing(data.header[at] for at in columns)}" for role, columns in roles.items() if columns]
    note(f"{data.table.source}: {'; '.join(said)}")


def unlabelled_data(arguments: Namespace, expected: InputFormat) -> Iterator[Dataset]:
    """Every ``INPUT``, in order. Neighbouring files become one data set, so that they are encoded in batches."""
    columns, is_alone = columns_of(arguments, expected), len(arguments.inputs) == 1
    datasets = (_one_input(path, columns, expected, is_alone) for path in arguments.inputs)
    for kind, group in groupby(datasets, lambda data: data.inputs.kind if data.table is None else None):
        if kind in ("images", "texts"):
            parts = list(group)
            yield _joined(parts, "" if expected.kind == kind else parts[0].inputs.source, expected)
        else:
            yield from group


def pool_of(
    arguments: Namespace, paths: Sequence[str], expected: InputFormat | None, other_headers: Sequence[str] = ()
) -> Dataset:
    """The inputs at all these paths as one data set, without their labels."""
    columns = replace(columns_of(arguments, expected), label=None, group=None)
    parts = [read_dataset(path, columns, labelled=False) for path in paths]
    check_ignored(columns.ignore, other_headers, *(part.header for part in parts))
    for part in parts:
        note_columns(part)
    return parts[0] if len(parts) == 1 else _joined(parts, " and ".join(paths), expected)


def _joined(parts: list[Dataset], source: str, expected: InputFormat | None) -> Dataset:
    first = parts[0].inputs
    if other := next((part.inputs for part in parts if part.inputs.kind != first.kind), None):
        raise InputError(f"{first.source} holds {first.kind}, but {other.source} holds {other.kind}. Give one kind.")
    inputs = [part.inputs for part in parts]
    if first.are_encoded and expected:
        inputs = [expected.features_of(part, "cpu") for part in inputs]
    names = [name for part in parts for name in (input_names([part], True) if first.are_encoded else part.names)]
    return Dataset(replace(Inputs.join(inputs), source=source), None, None, names)


def _one_input(path: str, columns: Columns, expected: InputFormat, is_alone: bool) -> Dataset:
    """Among others, a file that cannot be read at all counts as one unreadable input."""
    try:
        if expected.kind == "texts" and not os.path.exists(path):
            raise InputError(f"{path}: no such file. To label a text, pass it with --text.")
        return read_dataset(path, columns, labelled=False)
    except (InputError, OSError) as error:
        if is_alone:
            raise
        reason = str(error).removeprefix(path).strip(":,. ")
        blank = Inputs("features", np.zeros((1, expected.feature_size)), path, unreadable={0: reason})
        return Dataset(blank, None, None, [Path(path)])
