"""Find the inputs, labels and groups in a table of samples."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import ClassVar

import numpy as np

from fieldguide.base.arrays import Array
from fieldguide.base.errors import InputError, listing
from fieldguide.data.contents import Holds, column_contents, surveyed
from fieldguide.data.dataset import Dataset
from fieldguide.data.documents import read_documents
from fieldguide.data.encoder_spec import Kind
from fieldguide.data.first_row import starts_with_header
from fieldguide.data.input_columns import Choice, chosen_inputs, file_in, is_aside, named_inputs, path_in
from fieldguide.data.inputs import Inputs, as_matrix
from fieldguide.data.label_cells import labels_of_cells, labels_of_columns, listed_labels, mark_in
from fieldguide.data.names import NONE, Label, folded, has_words, is_none, loose_form, names_in
from fieldguide.data.review_tables import reviewed_sets
from fieldguide.data.tables.files import read_table
from fieldguide.data.tables.formulas import as_typed
from fieldguide.data.tables.headers import FEATURES, LABEL_HEADER, RESULT_HEADER, TAGS_HEADER, TEXT_HEADER, is_header
from fieldguide.data.tables.numbers import NumberReader
from fieldguide.data.tables.table import Table, cell_text

DRAWN_AT_RANDOM = "drawn_at_random"
# With one of these beside `input`, a table was written here.
OWN_HEADERS = ("guess", "suggested", "probabilities", DRAWN_AT_RANDOM)


@dataclass(frozen=True)
class Columns:
    """Which of a table's columns to use, where that is not plain.

    Attributes:
        label: The column of classes.
        input: The column of texts or of files, or a list of columns whose texts are joined in that order.
        group: The column of groups.
        ignore: Columns to leave out, if the table has them.
        features: The numeric columns that a model expects.
        kind: The kind of input that a model expects.
        classes: The labels to expect, by which their column is found if its header does not say.
        texts: The columns that a model's texts were made of. They are the inputs again if the table has them all.
    """

    label: str | None = None
    input: str | Sequence[str] | None = None
    group: str | None = None
    ignore: Sequence[str] = ()
    features: Sequence[str] | None = None
    kind: Kind | None = None
    classes: Sequence[Label] = ()
    texts: Sequence[str] | None = None

    # How the caller sets one of these, for messages.
    OPTION: ClassVar[str] = "Columns({}=...)"

    @property
    def input_names(self) -> list[str]:
        return [self.input] if isinstance(self.input, str) else list(self.input or ())


def read_sample_table(path: Path, columns: Columns) -> Table:
    """Unlike a class sheet, it may do without a header."""
    return read_table(path, partial(_has_header, path, columns))


def _has_header(path: Path, columns: Columns, rows: list[list[str]]) -> bool:
    named = [columns.label, columns.group, *columns.input_names, *columns.ignore, *(columns.features or ())]
    if (answer := starts_with_header(rows, list(filter(None, named)))) is None:
        raise InputError(
            f"{path}: is the first row, {listing((cell[:40] for cell in rows[0]), 3)}, a header? "
            f"If so, name one of its columns, as with {columns.OPTION.format('input')}. If not, add a header."
        )
    return answer


def dataset_of_table(table: Table, folder: Path, columns: Columns, labelled: bool | None) -> Dataset:
    """Every row of the table. Paths are relative to ``folder``."""
    results: list[int] = []
    if table.has("input") and any(map(table.has, OWN_HEADERS)):
        table, columns, results = _as_written_here(table, columns)
    group = None if columns.group is None else table.require(columns.group)
    named = list(dict.fromkeys(map(table.require, columns.input_names)))
    taken = {group, *named, *map(table.find, columns.ignore)}
    free = [at for at in range(len(table.header)) if at not in taken]
    label_columns, are_marks = _label_columns(table, free, columns, labelled)
    free = sorted(set(free) - {*label_columns, *results})

    choice = _input_columns(table, folder, named, free, columns)
    inputs, names = _inputs(table, folder, choice)
    labels = None
    if label_columns and labelled is not False:
        labels = labels_of_columns(table, label_columns) if are_marks else labels_of_cells(table.text(*label_columns))
        labels = reviewed_sets(table) or labels
    groups = None if group is None else table.text(group)
    for row, name in enumerate(groups or []):
        if not name and row not in inputs.unreadable and (labels is None or labels[row]):
            raise InputError(f"{table.place(row, group)} is empty. Fill it in or delete the row.")
    inputs = inputs.with_unreadable(table.faults)
    return Dataset(inputs, labels, groups, names, table, choice.columns, label_columns=label_columns if labels else ())


def _untrimmed(table: Table, at: int) -> list[str]:
    return [value if isinstance(value, str) else cell_text(value) for value in table.values(at)]


def _as_written_here(table: Table, columns: Columns) -> tuple[Table, Columns, list[int]]:
    """One of our own tables with its texts as they were, where its inputs are, and its columns of results."""

    def unguarded(cells: Array) -> Array:
        if cells.dtype.kind in "fiu":
            return cells
        values = (as_typed(cell) if isinstance(cell, str) else cell for cell in cells.tolist())
        return np.fromiter(values, object, len(cells)).astype(cells.dtype)

    features = [header for header in table.header if header.startswith(f"{FEATURES}[")]
    results = [
        at for at, header in enumerate(table.header) if is_header(RESULT_HEADER, header) or header in OWN_HEADERS
    ]
    columns, at = replace(columns, features=features or columns.features), table.require("input")
    if columns.kind != "texts" and column_contents(table, at).holds in (Holds.NUMBERS, Holds.CODES):
        results.append(at)  # it numbers rows of features
    elif columns.features is None:
        columns = replace(columns, input=columns.input or "input")  # any other prose is what it was made of
    return table.mapped(unguarded), columns, results


def _label_columns(table: Table, free: list[int], columns: Columns, labelled: bool | None) -> tuple[list[int], bool]:
    """The column of labels, or one column of marks for each class, or none; and whether they hold marks."""
    if columns.label is not None:
        return [table.require(columns.label)], False
    fits = [at for at in free if is_header(LABEL_HEADER, table.header[at])]
    fits = [at for at in fits if folded(table.header[at]) != "y"] or fits  # y is as often an axis
    if len(fits) == 1 and not (folded(table.header[fits[0]]) == "y" and table.has("z")):
        return fits, False
    if labelled is False:
        return [], False

    classes = set(map(loose_form, columns.classes))
    named = [at for at in fits or free if classes and _are_class_names(surveyed(table, at), classes)]
    if labelled and len(named) == 1:
        return named, False
    # Unless labels are asked for, columns of 0 and 1 may as well be features.
    may_be_marks = not fits and (labelled or (columns.features is None and _has_texts_or_files(table)))
    if may_be_marks and (marked := _mark_columns(table, free, classes)):
        return marked, True
    if not labelled:
        return [], False
    tags = [at for at in free if is_header(TAGS_HEADER, table.header[at])]
    if not classes and not fits and len(likely := _only_repeated_words(table, free) or tags) == 1:
        return likely, False
    choices = listing([table.header[at] for at in (fits if len(fits) > 1 else free)], 8)
    raise InputError(
        f"{table.source}: which of {choices} holds the labels? Name it with {columns.OPTION.format('label')}."
    )


def _has_texts_or_files(table: Table) -> bool:
    holds = (column_contents(table, at).holds for at in range(len(table.header)))
    return not {Holds.PROSE, Holds.IMAGES, Holds.DOCUMENTS}.isdisjoint(holds)


def _only_repeated_words(table: Table, free: list[int]) -> list[int]:
    """The one column that has a few repeated values, if those are words. Numbers are as likely a measurement."""
    contents = {at: column_contents(table, at) for at in free if not is_header(TEXT_HEADER, table.header[at])}
    repeated = [
        at
        for at, column in contents.items()
        if column.repeats and column.variety > 0 and not is_aside(table, at, column.holds)
    ]
    return repeated if len(repeated) == 1 and contents[repeated[0]].holds is Holds.WORDS else []


def _are_class_names(cells: list[str], classes: set[str]) -> bool:
    """Numbers would fit by chance, so only words count."""

    def is_class(name: str) -> bool:
        return has_words(name) and loose_form(name) in classes

    filled = [cell for cell in cells if folded(cell) not in ("", NONE, "[]")]
    if not filled:
        return any(map(is_none, cells))
    return 2 * sum(all(map(is_class, listed_labels(cell) or names_in(cell, is_class))) for cell in filled) > len(filled)


def _mark_columns(table: Table, free: list[int], classes: set[str]) -> list[int]:
    """Those headed by a class, in which a stray cell is then refused; or with no classes, two or more of only marks."""
    candidates = [at for at in free if not classes or loose_form(table.header[at]) in classes]
    are_marks = {at: [mark_in(cell) is not None for cell in surveyed(table, at)] for at in candidates}
    if classes:
        marked = [at for at, cells in are_marks.items() if 2 * sum(cells) >= len(cells)]
        return marked if any(are_marks[at] for at in marked) else []
    marked = [at for at, cells in are_marks.items() if cells and all(cells)]
    return marked if len(marked) > 1 else []


def _input_columns(table: Table, folder: Path, named: list[int], free: list[int], columns: Columns) -> Choice:
    if not named and columns.features is not None:
        return Choice([table.require(header) for header in columns.features], Holds.NUMBERS)
    as_before = [at for at in map(table.find, columns.texts or ()) if at is not None and at in free]
    if not named and len(as_before) == len(columns.texts or ()):
        named = as_before
    if named or len(free) == len(table.header) == 1:
        choice = named_inputs(table, folder, named or free, columns.kind)
    else:
        choice = chosen_inputs(table, folder, free, columns.kind)
    if choice is None:
        candidates = listing([table.header[at] for at in named or free], 8) or "its columns"
        raise InputError(
            f"{table.source}: which of {candidates} is the input? Name one column of files, or any columns of texts, "
            f"with {columns.OPTION.format('input')}; or leave only numbers with {columns.OPTION.format('ignore')}."
        )
    return choice


def _inputs(table: Table, folder: Path, choice: Choice) -> tuple[Inputs, Sequence[object]]:
    """The inputs, and what to call each."""
    if choice.holds is Holds.NUMBERS:
        return _features(table, choice.columns), range(len(table))
    if len(choice.columns) > 1:
        texts = ["\n".join(filter(None, cells)) for cells in zip(*map(table.text, choice.columns), strict=True)]
        return Inputs("texts", texts, table.source), texts
    (at,) = choice.columns
    names = _untrimmed(table, at)
    if choice.holds is Holds.IMAGES:
        images = [file_in(folder, cell) for cell in (table.columns[at].tolist() if table.holds_files(at) else names)]
        return Inputs("images", images, table.source), [n or f"{table.source}:{row}" for row, n in enumerate(names)]
    if choice.holds is Holds.DOCUMENTS:
        paths = [path_in(folder, name) for name in names]
        return read_documents(paths, table.source), [path or "" for path in paths]
    return Inputs("texts", table.text(at), table.source), names


def _features(table: Table, used: list[int]) -> Inputs:
    matrix, unreadable = np.empty((len(table), len(used)), order="F"), dict[int, str]()
    reader = NumberReader(table, unreadable)
    for index, at in enumerate(used):
        matrix[:, index] = reader.column(at, required=True)
        for row in np.flatnonzero(np.isnan(matrix[:, index])).tolist():
            unreadable.setdefault(row, f"column {table.header[at]!r} has no value")
    names = [table.header[at] for at in used]
    return Inputs("features", as_matrix(matrix, table.source), table.source, names, unreadable=unreadable)
