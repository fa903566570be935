"""Read the ``DATA`` and ``INPUT`` arguments."""

import os
from argparse import Namespace
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path

import numpy as np

from fieldguide.base.errors import InputError, listing
from fieldguide.cli.options import columns_of
from fieldguide.cli.output import note
from fieldguide.data import Dataset, read_dataset
from fieldguide.data.folders import Split
from fieldguide.data.inputs import Inputs
from fieldguide.data.names import Label
from fieldguide.data.sample_tables import Columns
from fieldguide.model.input_format import InputFormat


def labelled_data(
    arguments: Namespace, classes: Sequence[Label], expected: InputFormat | None = None, split: Split = "train"
) -> Dataset:
    """``DATA``, whose labels should be among these classes."""
    data = read_dataset(arguments.data, replace(columns_of(arguments, expected), classes=classes), split=split)
    note_part(data, arguments.data)
    return data


def note_part(data: Dataset, path: str) -> None:
    """Say so if only the training or the test part of a folder was read."""
    if Path(data.inputs.source) != Path(path):
        note(f"{path} has separate parts for training and testing. Read {data.inputs.source}.")


def note_columns(data: Dataset) -> None:
    """Say which of a table's columns became the inputs."""
    if data.table is not None:
        used = [data.header[at] for at in data.used_columns]
        others = [header for header in data.header if header not in {*used}]
        note(
            f"{data.table.source}: {data.inputs.kind} from {listing(used, 4)}; not inputs: {listing(others) or 'none'}"
        )


def unlabelled_data(arguments: Namespace, expected: InputFormat) -> Iterator[Dataset]:
    """Every ``INPUT``, in order. Neighbouring images become one data set, so that they are encoded in batches."""
    columns, is_alone = columns_of(arguments, expected), len(arguments.inputs) == 1
    datasets = (_one_input(path, columns, expected, is_alone) for path in arguments.inputs)
    for are_images, group in groupby(datasets, lambda data: data.inputs.kind == "images" and data.table is None):
        if are_images:
            paths = [path for data in group for path in data.inputs.items]
            yield Dataset(
                Inputs("images", paths, "" if expected.kind == "images" else str(paths[0])), None, None, paths
            )
        else:
            yield from group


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
