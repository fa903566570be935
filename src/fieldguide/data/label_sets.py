"""Several labels for one input, however they were written, as marks: present, absent or unknown."""

from array import array
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from fieldguide.base import limits
from fieldguide.base.arrays import Array, Booleans, Integers
from fieldguide.base.errors import InputError
from fieldguide.data.dataset import Dataset, kept_rows, without_unlabelled
from fieldguide.data.label_cells import ABSENT, PRESENT, UNKNOWN, listed_labels
from fieldguide.data.names import (
    COLLECTIONS,
    SEPARATORS,
    Label,
    Names,
    as_label,
    is_blank,
    is_none,
    names_in,
    several_in,
)

__all__ = ["ABSENT", "PRESENT", "UNKNOWN", "LabelSets", "label_sets", "labelled_sets", "true_marks"]


@dataclass(frozen=True)
class LabelSets:
    """What is said of some samples.

    Attributes:
        labels: The classes that are named, as they were written. ``None`` for a matrix without headers.
        marks: ``(samples, labels)`` 8-bit integers.
        is_whole: ``(samples,)``: whether a row lists all its labels, so that every other class is absent.
    """

    labels: list[Label] | None
    marks: Integers
    is_whole: Booleans

    @property
    def is_labelled(self) -> Booleans:
        return np.asarray(self.is_whole | (self.marks != UNKNOWN).any(1))

    def __getitem__(self, rows: Array) -> "LabelSets":
        return LabelSets(self.labels, self.marks[rows], self.is_whole[rows])

    def stated(self, classes: Sequence[Label], place: Callable[[int], str]) -> Integers:
        """``(samples, classes)`` marks of what is said outright. ``place`` names a sample for an error."""
        limits.require_marks(len(self.marks), len(classes))
        if self.labels is None:
            if self.marks.shape[1] != len(classes):
                raise InputError(
                    f"y has {self.marks.shape[1]} columns of 0 and 1, but there are {len(classes)} classes. "
                    "Give a column for each class, or a list of labels for each sample."
                )
            return self.marks.copy()
        names, marks = Names(classes), np.full((len(self.marks), len(classes)), UNKNOWN, np.int8, order="F")
        for label, own in zip(self.labels, self.marks.T, strict=True):
            try:
                column = names.require(label, "the classes")
            except InputError as error:
                if (own != PRESENT).all():
                    continue
                raise InputError(
                    f"{place(int(own.argmax()))}: the label {error} Correct it, or add the class."
                ) from None
            np.maximum(marks[:, column], own, out=marks[:, column])
        return np.ascontiguousarray(marks)

    def complete(self, classes: Sequence[Label], place: Callable[[int], str]) -> Integers:
        """As :meth:`stated`, but a whole list also says that every other class is absent."""
        marks = self.stated(classes, place)
        marks[self.is_whole[:, None] & (marks == UNKNOWN)] = ABSENT
        return marks


def label_sets(y: Any, samples: int, classes: Sequence[Label] | None, place: Callable[[int], str]) -> LabelSets:
    """From a matrix of 0 and 1, or for each sample a list, a cell of text, a mapping to true or false, or a blank.

    The ``classes``, if they are known, show which separators are part of a name.
    """
    if y is None or isinstance(y, str | Mapping):
        raise InputError("The labels are missing: y should be a 1d array or a list, with the labels of each sample.")
    y = y.detach().cpu().numpy() if hasattr(y, "detach") else y.toarray() if hasattr(y, "toarray") else y
    headers = list(map(as_label, y.columns)) if hasattr(y, "columns") else None
    rows = y if isinstance(y, list | tuple) else np.asarray(y)
    if np.ndim(rows[:0] if isinstance(rows, list | tuple) else rows) == 0 or len(rows) != samples:
        raise InputError(f"There are {samples} samples but labels for {np.size(rows, 0)}. Give those of each sample.")
    if (marks := _as_marks(rows)) is not None:
        return LabelSets(headers, marks, np.zeros(samples, bool))
    return _of_rows(rows.tolist() if isinstance(rows, np.ndarray) else rows, classes, place)


def labelled_sets(data: Dataset, classes: Sequence[Label] | None) -> tuple[Dataset, LabelSets]:
    """The samples of which anything is said, and that. Those known to be unreadable stay, to be counted as such."""
    sets = label_sets(data.labels, len(data.inputs), classes, data.place)
    rows = kept_rows(data, sets.is_labelled)
    sets.marks[list(data.inputs.unreadable)] = UNKNOWN
    return without_unlabelled(data, rows, None), sets if len(rows) == len(data.inputs) else sets[rows]


def true_marks(data: Dataset, classes: Sequence[Label]) -> Integers:
    """``(samples, classes)`` marks. A whole list says that every other class is absent."""
    return label_sets(data.labels, len(data.inputs), classes, data.place).complete(classes, data.place)


def _as_marks(rows: Any) -> Integers | None:
    """If they are a matrix of 0 and 1, with NaN or -1 for what is unknown."""
    if len(rows) == 0 or not isinstance(rows[0], list | tuple | np.ndarray) or len(rows[0]) == 0:
        return None
    try:
        matrix = np.asarray(rows)
        matrix = matrix.astype(np.float32) if matrix.dtype == object else matrix
    except (TypeError, ValueError):
        return None
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        return None
    with np.errstate(invalid="ignore"):
        matrix = np.nan_to_num(matrix, nan=UNKNOWN) if matrix.dtype.kind == "f" else matrix
        marks = matrix.astype(np.int8)
    return marks if UNKNOWN <= marks.min() <= marks.max() <= PRESENT and (marks == matrix).all() else None


def _of_rows(rows: Sequence[Any], classes: Sequence[Label] | None, place: Callable[[int], str]) -> LabelSets:
    split = cache(_splitter([row for row in rows if isinstance(row, str)], classes))
    columns, entries, is_whole = dict[Label, int](), array("i"), np.zeros(len(rows), bool)
    for row, given in enumerate(rows):
        said: Iterable[tuple[Any, Any]]
        if isinstance(given, Mapping):
            said = given.items()
        elif is_blank(given):
            continue
        else:
            listed = split(given) if isinstance(given, str) else given if isinstance(given, COLLECTIONS) else [given]
            said, is_whole[row] = ((label, True) for label in listed if not is_blank(label)), True
        for label, mark in said:
            if not is_blank(mark) and not is_none(label := as_label(label)):
                if mark not in (PRESENT, ABSENT):
                    raise InputError(f"{place(row)}: {mark!r} is neither true nor false for {label!r}. Correct it.")
                entries.extend((row, columns.setdefault(label, len(columns)), int(mark)))
    limits.require_marks(len(rows), len(columns))
    marks = np.full((len(rows), len(columns)), UNKNOWN, np.int8, order="F")
    at_rows, at_columns, values = np.array(entries, np.int32).reshape(-1, 3).T
    marks[at_rows, at_columns] = values
    return LabelSets(list(columns), marks, is_whole)


def _splitter(cells: Sequence[str], classes: Sequence[Label] | None) -> Callable[[str], list[str]]:
    cut = _by_separator(set(cells)) if classes is None else _by_names(Names(classes))
    return lambda cell: cut(cell) if (items := listed_labels(cell.strip())) is None else items


def _by_names(names: Names) -> Callable[[str], list[str]]:
    return lambda cell: list(names_in(cell, lambda part: names.find(part) is not None))


def _by_separator(cells: set[str]) -> Callable[[str], list[str]]:
    """The first separator that the cells hold cuts them. Another does only between labels that also stand alone."""
    separator = next((each for each in SEPARATORS if any(each in cell for cell in cells)), SEPARATORS[0])
    parts = {cell: [part.strip() for part in cell.split(separator)] for cell in cells}
    known = {part for own in parts.values() for part in own}
    return lambda cell: [label for part in parts[cell] for label in several_in(part, known.__contains__) or [part]]
