"""Samples with their labels, however they were passed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from fieldguide.base.arrays import Array, Booleans, Integers
from fieldguide.base.errors import InputError
from fieldguide.data.encoder_spec import Kind
from fieldguide.data.inputs import Inputs, as_inputs, is_image_name
from fieldguide.data.names import NONE, Names, is_blank, label_list, label_positions
from fieldguide.data.tables.table import Table


@dataclass(frozen=True)
class Dataset:
    """Samples with what is known of them. It may stand for ``X``, ``y`` and ``groups`` in any call.

    Attributes:
        inputs: What the model is given.
        labels: If they were asked for, each sample's label as its cell has it, or its list of labels; or a mapping
            from classes to true or false, where each has a column; or a row of a matrix.
        groups: Each sample's group, if there are groups.
        names: What to call each sample in output: its path, its text or its row number.
        table: The table they came from, if any.
        used_columns: The table's columns that became the inputs.
        label_columns: Those that gave the labels.
        unlabelled: Where the rows were that have been left out for want of a label.
    """

    inputs: Inputs
    labels: Sequence[Any] | Array | None
    groups: Sequence[str] | Array | None
    names: Sequence[object]
    table: Table | None = None
    used_columns: Sequence[int] = ()
    unlabelled: Sequence[str] = ()
    label_columns: Sequence[int] = ()

    def __getitem__(self, rows: Integers) -> "Dataset":
        def picked(values: Any) -> Any:
            if values is None:
                return None
            values = values if isinstance(values, Sequence | np.ndarray) else list(values)  # a Series has its own index
            return [values[row] for row in rows.tolist()]

        return replace(
            self,
            inputs=self.inputs[rows],
            labels=picked(self.labels),
            groups=picked(self.groups),
            names=picked(self.names),
            table=None if self.table is None else self.table[rows],
        )

    @property
    def header(self) -> list[str]:
        """The table's column names, if there is a table."""
        return [] if self.table is None else self.table.header

    @property
    def text_columns(self) -> list[str] | None:
        """The headers of the columns that its texts were made of, if it has a header and there was a choice."""
        headers = [self.header[at] for at in self.used_columns]
        was_choice = len(self.header) - len(self.label_columns) > 1 and self.header[0] != "column 1"
        return headers if was_choice and self.inputs.kind == "texts" else None

    @property
    def are_files(self) -> bool:
        """Whether every sample is named by its file's path."""
        return len(self.names) > 0 and all(isinstance(name, Path) for name in self.names)

    @property
    def is_labels_file(self) -> bool:
        """Whether a review wrote it. Its rows are then actions in order, not votes."""
        return self.table is not None and self.table.has("decided_at")

    @property
    def kept_columns(self) -> list[int]:
        """The table's columns that results carry along: all but features, and one that the names repeat."""
        is_repeated = len(self.used_columns) == 1 and not any(isinstance(name, Path) for name in self.names)
        left_out = set(self.used_columns if self.inputs.are_encoded or is_repeated else ())
        return [at for at in range(len(self.header)) if at not in left_out]

    def place(self, row: int) -> str:
        """Say where a sample came from, for a message.

        Args:
            row: The sample's number, from 0.

        Returns:
            Its file and row, or its path, or both.
        """
        name = self.names[row]
        if self.table is not None:
            is_file = isinstance(name, Path) or (isinstance(name, str) and is_image_name(name))
            return self.table.place(row) + (f", {name}" if is_file else "")
        if isinstance(name, Path):
            return str(name)
        if not self.inputs.source:
            return f"Sample {name}"
        return f"{self.inputs.source}, row {name}" if isinstance(name, int) else f"{self.inputs.source}, {name!r}"


def as_dataset(X: Any, y: Any = None, groups: Any = None, strings_are: Kind | None = None) -> Dataset:
    """The samples of one call. Labels and groups that are given take the place of a data set's own."""
    if isinstance(X, Dataset):
        data = X
    else:
        inputs = as_inputs(X, strings_are)
        names: Sequence[object] = range(len(inputs))
        if inputs.kind == "images":
            names = [image if isinstance(image, Path) else row for row, image in enumerate(inputs.items)]
        data = Dataset(inputs, None if len(inputs) else [], None, names)
    if y is not None:
        data = replace(data, labels=y)
    if groups is not None:
        if np.shape(groups) != (len(data.inputs),):
            raise InputError(
                f"There are {len(data.inputs)} samples but groups of shape {np.shape(groups)}. Give one for each."
            )
        data = replace(data, groups=groups)
    return data


def rows_with_labels(data: Dataset) -> Integers:
    """The rows that :func:`labelled_rows` keeps."""
    return kept_rows(data, _are_filled(label_list(data.labels, len(data.inputs), data.place)))


def labelled_rows(data: Dataset) -> Dataset:
    """For a model that gives one label: several are refused, and an empty list is a blank."""
    return without_blanks(data, label_list(data.labels, len(data.inputs), data.place))


def without_blanks(data: Dataset, labels: Sequence[Any]) -> Dataset:
    """The samples for which these labels are not blank."""
    return without_unlabelled(data, kept_rows(data, _are_filled(labels)), labels)


def _are_filled(labels: Sequence[Any]) -> Booleans:
    return np.array([not is_blank(label) for label in labels], bool)


def kept_rows(data: Dataset, is_labelled: Booleans) -> Integers:
    """The labelled rows, and those known to be unreadable, which are to be counted as such."""
    if len(is_labelled) and not is_labelled.any():
        raise InputError(f"{data.inputs.prefix}Every label is blank or NaN. Fill in at least some, or write {NONE}.")
    is_kept = is_labelled.copy()
    is_kept[list(data.inputs.unreadable)] = True
    return np.flatnonzero(is_kept)


def without_unlabelled(data: Dataset, kept: Integers, labels: Sequence[Any] | None) -> Dataset:
    """The kept rows, with a record of where the others were. If any is left out, ``labels`` replaces the data's."""
    if len(kept) == len(data.inputs):
        return data
    left_out = np.delete(np.arange(len(data.inputs)), kept).tolist()
    return replace(data, labels=labels, unlabelled=[*data.unlabelled, *map(data.place, left_out)])[kept]


def label_positions_of(data: Dataset, names: Names) -> Integers:
    """The position of each sample's label among the names; -1 where the sample is known to be unreadable."""
    labels, rows = label_list(data.labels, len(data.inputs), data.place), data.inputs.readable_rows
    positions = np.full(len(labels), -1)
    if data.inputs.unreadable:
        labels = [labels[row] for row in rows.tolist()]
    positions[rows] = label_positions(labels, names, lambda at: data.place(rows[at]))
    return positions
