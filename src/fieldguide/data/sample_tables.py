"""Find the inputs, labels and groups in a table of samples."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from fieldguide.base.arrays import Array
from fieldguide.base.errors import InputError, listing
from fieldguide.data.dataset import Dataset
from fieldguide.data.encoder_spec import Kind
from fieldguide.data.inputs import Inputs, as_matrix, is_image_name
from fieldguide.data.names import SEVERAL_LABELS, Label, folded, has_words, loose_form
from fieldguide.data.tables.formulas import as_typed
from fieldguide.data.tables.headers import (
    FEATURES,
    ID_HEADER,
    INPUT_HEADER,
    LABEL_HEADER,
    NOTES_HEADER,
    RESULT_HEADER,
    SAMPLE_HEADER,
    is_header,
)
from fieldguide.data.tables.numbers import NO, YES, NumberReader, is_yes_no
from fieldguide.data.tables.table import Table, cell_text, list_in

# Cells looked at to tell what a column holds.
SURVEY_CELLS = 200
MARKS = YES | {"1", "1.0"}
NO_MARKS = NO | {"0", "0.0", ""}


@dataclass(frozen=True)
class Columns:
    """Which of a table's columns to use, where that is not plain.

    Attributes:
        label: The column of classes.
        input: The column of texts or images.
        group: The column of groups.
        ignore: Columns to leave out, if the table has them.
        features: The numeric columns that a model expects.
        kind: The kind of input that a model expects.
        classes: The labels to expect, by which their column is found if its header does not say.
    """

    label: str | None = None
    input: str | None = None
    group: str | None = None
    ignore: Sequence[str] = ()
    features: Sequence[str] | None = None
    kind: Kind | None = None
    classes: Sequence[Label] = ()


def dataset_of_table(table: Table, folder: Path, columns: Columns, labelled: bool | None) -> Dataset:
    """Every row of the table. Image paths are relative to ``folder``."""
    results: list[int] = []
    if table.find("input") is not None and any(table.find(header) is not None for header in ("guess", "suggested")):
        table, columns, results = _as_written_here(table, columns)
    group = None if columns.group is None else table.require(columns.group)
    named_input = None if columns.input is None else table.require(columns.input)
    taken = {group, named_input, *map(table.find, columns.ignore)}
    free = [at for at in range(len(table.header)) if at not in taken]
    label_columns = _label_columns(table, free, columns, labelled)
    free = [at for at in free if at not in {*label_columns} and not is_header(ID_HEADER, table.header[at])]
    free = [at for at in free if at not in results and not _is_aside(table, at)] or free

    if named_input is None and columns.features is not None:
        used = [table.require(header) for header in columns.features]
        inputs = _features(table, used)
    else:
        used, inputs = _inputs(table, folder, free if named_input is None else [named_input], columns.kind)
    names = range(len(table)) if inputs.are_encoded else [
        name or f"{table.source}:{row}" if inputs.kind == "images" else name
        for row, name in enumerate(_untrimmed(table, used[0]))
    ]  # fmt: skip
    labels = _labels(table, label_columns) if label_columns and labelled is not False else None
    groups = None if group is None else table.text(group)
    for row, name in enumerate(groups or []):
        if not name and row not in inputs.unreadable and (labels is None or labels[row]):
            raise InputError(f"{table.place(row, group)} is empty. Fill it in or delete the row.")
    return Dataset(inputs.with_unreadable(table.faults), labels, groups, names, table, used)


def _untrimmed(table: Table, at: int) -> list[str]:
    return [value if isinstance(value, str) else cell_text(value) for value in table.values(at)]


def _as_written_here(table: Table, columns: Columns) -> tuple[Table, Columns, list[int]]:
    """One of our own tables with its texts as they were, where its features are, and its columns of results."""

    def unguarded(cells: Array) -> Array:
        if cells.dtype.kind in "fiu":
            return cells
        values = (as_typed(cell) if isinstance(cell, str) else cell for cell in cells.tolist())
        return np.fromiter(values, object, len(cells)).astype(cells.dtype)

    features = [header for header in table.header if header.startswith(f"{FEATURES}[")]
    results = [at for at, header in enumerate(table.header) if is_header(RESULT_HEADER, header)]
    return table.mapped(unguarded), replace(columns, features=features or columns.features), results


def _label_columns(table: Table, free: list[int], columns: Columns, labelled: bool | None) -> list[int]:
    """The column of labels, or one column of 0 and 1 for each class, or none."""
    if columns.label is not None:
        return [table.require(columns.label)]
    fits = [at for at in free if is_header(LABEL_HEADER, table.header[at])]
    fits = [at for at in fits if folded(table.header[at]) != "y"] or fits  # y is as often an axis
    if len(fits) == 1 and not (folded(table.header[fits[0]]) == "y" and table.find("z") is not None):
        return fits
    if not labelled:
        return []

    classes = set(map(loose_form, columns.classes))
    surveys = {at: [cell.casefold() for cell in table[:SURVEY_CELLS].text(at)] for at in free}
    named = [at for at in fits or free if _are_class_names(surveys[at], classes)]
    if len(named) == 1:
        return named
    marked = [at for at in free if set(surveys[at]) <= MARKS | NO_MARKS and any(surveys[at])]
    marked = [at for at in marked if not classes or loose_form(table.header[at]) in classes]
    if len(marked) > 1 and not fits:
        return marked
    choices = listing([table.header[at] for at in (fits if len(fits) > 1 else free)], 8)
    raise InputError(f"{table.source}: which of {choices} holds the labels? Name it with --label-column.")


def _are_class_names(cells: list[str], classes: set[str]) -> bool:
    """Numbers would fit by chance, so only words count."""
    return 2 * sum(has_words(cell) and loose_form(cell) in classes for cell in cells) > sum(map(bool, cells))


def _labels(table: Table, label_columns: list[int]) -> list[str]:
    """Each row's label, or an empty string."""
    if len(label_columns) == 1:
        labels = table.text(label_columns[0])
        listed = {row: items for row, cell in enumerate(labels) if (items := list_in(cell)) is not None}
    else:
        labels, listed = [""] * len(table), {}
        for at in label_columns:
            for row, cell in enumerate(table.text(at)):
                if cell.casefold() in MARKS:
                    listed.setdefault(row, []).append(table.header[at])
                elif cell.casefold() not in NO_MARKS and row not in table.faults:
                    raise InputError(f"{table.place(row, at)}: {cell!r} is not 0 or 1 like the rest. Correct it.")
    for row, items in listed.items():
        if len(items) > 1:
            raise InputError(f"{table.place(row)}: {listing(items)} {SEVERAL_LABELS}")
        labels[row] = items[0] if items else ""
    return labels


def _is_aside(table: Table, at: int) -> bool:
    """Whether its header says that it holds notes or names samples. Sentences in every row may be the inputs still."""
    if not (is_header(NOTES_HEADER, table.header[at]) or is_header(SAMPLE_HEADER, table.header[at])):
        return False
    cells = table[:SURVEY_CELLS].text(at)
    return sum(len(cell.split()) > 3 for cell in cells) < 0.8 * len(cells)


def _inputs(table: Table, folder: Path, free: list[int], kind: Kind | None) -> tuple[list[int], Inputs]:
    embedded = [at for at in free if table.holds_files(at)]
    if len(embedded) == 1 and kind in (None, "images"):
        return embedded, _images(table, folder, table.columns[embedded[0]].tolist())
    free = [at for at in free if at not in embedded]
    worded = [at for at in free if _are_words(table.columns[at][:SURVEY_CELLS])]
    by_header = [at for at in worded if is_header(INPUT_HEADER, table.header[at])]
    numeric = [at for at in free if at not in {*worded} and np.count_nonzero(table.columns[at] != "")]
    if numeric and not worded and not embedded and kind in (None, "features"):
        return numeric, _features(table, numeric)
    fits = by_header if len(by_header) == 1 else worded or free
    is_mixed = kind in (None, "features") and len(numeric) > (3 if by_header else 0)
    if len(fits) != 1 or is_mixed or (embedded and kind != "texts"):
        choices = listing([table.header[at] for at in embedded + worded + numeric], 8) or "its columns"
        raise InputError(
            f"{table.source}: which of {choices} is the input? Name a column of texts or images with --input-column, "
            "or leave only numbers with --ignore-column."
        )
    cells = table.text(fits[0])
    if kind == "images" or (kind != "texts" and 2 * sum(map(is_image_name, cells)) > sum(map(bool, cells))):
        return fits, _images(table, folder, _untrimmed(table, fits[0]))
    return fits, Inputs("texts", cells, table.source)


def _are_words(cells: Array) -> bool:
    """Whether most of the cells are text, other than yes and no."""
    texts = [cell for cell in cells.tolist() if cell] if cells.dtype.kind == "T" else []
    return 2 * sum(map(has_words, texts)) > len(texts) and not is_yes_no(texts)


def _features(table: Table, used: list[int]) -> Inputs:
    matrix, unreadable = np.empty((len(table), len(used)), order="F"), dict[int, str]()
    reader = NumberReader(table, unreadable)
    for index, at in enumerate(used):
        matrix[:, index] = reader.column(at, required=True)
        for row in np.flatnonzero(np.isnan(matrix[:, index])).tolist():
            unreadable.setdefault(row, f"column {table.header[at]!r} has no value")
    names = [table.header[at] for at in used]
    return Inputs("features", as_matrix(matrix, table.source), table.source, names, unreadable=unreadable)


def _images(table: Table, folder: Path, cells: list[Any]) -> Inputs:
    return Inputs("images", [image_in(folder, cell) for cell in cells], table.source)


def image_in(folder: Path, cell: Any) -> Path | bytes | None:
    """Embedded bytes, or a path relative to the table or else to the working folder, with either kind of slash."""
    if isinstance(cell, dict):
        cell = cell.get("bytes") or cell.get("path")
    if not isinstance(cell, str):
        return cell or None
    if not (name := cell_text(cell)):
        return None
    candidates = (folder / name, folder / name.replace("\\", "/"), Path(name), folder / cell)
    return next(filter(os.path.isfile, candidates), candidates[0])
