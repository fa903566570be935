"""Samples with their labels, however they were passed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fieldguide.base.arrays import Array, Integers
from fieldguide.base.errors import InputError
from fieldguide.data.inputs import Inputs, Kind, as_inputs
from fieldguide.data.names import Names, label_positions
from fieldguide.data.tables.table import Table


@dataclass(frozen=True)
class Dataset:
    """Samples with what is known of them. It may stand for ``X``, ``y`` and ``groups`` in any call.

    Attributes:
        inputs: What the model is given.
        labels: Each sample's class, if labels were asked for.
        groups: Each sample's group, if there are groups.
        names: What to call each sample in output: its path, its text or its row number.
        table: The table they came from, if any.
        used_columns: The table's columns that became the inputs.
    """

    inputs: Inputs
    labels: Sequence[str] | Array | None
    groups: Sequence[str] | Array | None
    names: Sequence[object]
    table: Table | None = None
    used_columns: Sequence[int] = ()

    @property
    def header(self) -> list[str]:
        """The table's column names, if there is a table."""
        return [] if self.table is None else self.table.header

    def place(self, row: int) -> str:
        """Say where a sample came from, for a message.

        Args:
            row: The sample's number, from 0.

        Returns:
            Its file and row, or its path.
        """
        if self.table is not None:
            return self.table.place(row)
        if not self.inputs.source:
            return f"Sample {row}"
        return str(self.names[row]) if self.inputs.kind == "images" else f"{self.inputs.source}, row {row}"


def as_dataset(X: Any, y: Any = None, groups: Any = None, strings_are: Kind | None = None) -> Dataset:
    """The samples of one call. Labels and groups that are given take the place of a data set's own."""
    if isinstance(X, Dataset):
        data = X
    else:
        inputs = as_inputs(X, strings_are)
        data = Dataset(inputs, None if len(inputs) else [], None, range(len(inputs)))
    if y is not None:
        data = replace(data, labels=y)
    if groups is not None:
        if np.shape(groups) != (len(data.inputs),):
            raise InputError(
                f"There are {len(data.inputs)} samples but groups of shape {np.shape(groups)}. Give one for each."
            )
        data = replace(data, groups=groups)
    return data


def label_positions_of(data: Dataset, names: Names) -> Integers:
    """The position of each sample's label among the names."""
    return label_positions(data.labels, len(data.inputs), names, data.place)
