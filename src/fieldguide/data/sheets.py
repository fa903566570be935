"""Read a class sheet into a class table."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from fieldguide.base.errors import InputError
from fieldguide.base.files import PathLike, existing
from fieldguide.data.classes import ClassTable
from fieldguide.data.columns import inferred_columns, kind_by_header, matched_columns
from fieldguide.data.names import Label, as_words, folded, has_words
from fieldguide.data.tables.files import is_list_file, read_table
from fieldguide.data.tables.headers import CLASS_HEADER, DESCRIPTION_HEADER, ID_HEADER, is_header
from fieldguide.data.tables.numbers import NO, UNKNOWN, YES, NumberReader
from fieldguide.data.tables.published import read_published
from fieldguide.data.tables.table import Table, list_in

PLAIN_CLASS_HEADER = re.compile(r"(class|label)(e?s| ?names?)?")


def read_sheet(
    path: PathLike, ignore: Sequence[str] = (), like: ClassTable | None = None, data_header: Sequence[str] = ()
) -> ClassTable:
    """Read a class sheet. docs/data.md gives the rules.

    Args:
        path: A table whose first column, ids aside, is the class name; a ``.txt`` with one name a line; or CUB's or
            AwA's attribute matrix as published.
        ignore: Headers of columns to leave out, if the sheet has them.
        like: An earlier sheet, whose columns this one's are matched to by header.
        data_header: The column names of the samples' table. One of them may head a sheet that has only names.

    Returns:
        The classes and their descriptors, to pass as ``classes``.
    """
    path = existing(path)
    table = read_published(path) or _sheet_table(path, data_header)
    class_at = _class_column(table, ignore)
    labels = table.text(class_at)
    if "" in labels:
        raise InputError(f"{table.place(labels.index(''))} has no class name. Fill it in or delete the row.")
    others = [at for at in range(len(table.header)) if at != class_at]
    descriptors = replace(
        table, header=[table.header[at] for at in others], columns=[table.columns[at] for at in others]
    )
    classes = classes_of(list(labels), descriptors, ignore, like)
    is_total = len(classes) > 2 and re.fullmatch(r"(grand )?totals?|sum", folded(labels[-1]))
    if is_total and np.isclose(np.nansum(classes.numbers[:-1], axis=0), classes.numbers[-1], rtol=1e-3).any():
        raise InputError(f"{table.place(len(table) - 1)} holds totals, not a class. Delete the row.")
    return classes


def classes_of(
    labels: list[Label], table: Table, ignore: Sequence[str] = (), like: ClassTable | None = None
) -> ClassTable:
    """The classes whose descriptors are the table's rows."""
    ignored = {at for header in ignore if (at := table.find(header)) is not None}
    reader = NumberReader(table)
    if like is not None and (like.columns or like.by_name):
        columns = like.columns
        places = matched_columns(table, like, ignored)
        numbers = {
            at: reader.column(at, required=True)
            for c, at in zip(columns, places, strict=True)
            if at is not None and c.kind in ("number", "yes/no")
        }
    else:
        numbers = {
            at: reader.column(at)
            for at in range(len(table.header))
            if at not in ignored and not kind_by_header(table, at)
        }
        columns = inferred_columns(table, numbers, ignored)
        places = list(range(len(columns)))
    by_name = all(column.kind == "ignored" for column in columns)

    def of_kind(*kinds: str) -> list[int]:
        return [at for column, at in zip(columns, places, strict=True) if at is not None and column.kind in kinds]

    def cells(kind: str) -> list[list[str]]:
        texts = [table.text(at) for at in of_kind(kind)]
        return [[text[row] for text in texts] for row in range(len(labels))]

    descriptions = [[text for cell in row for text in _descriptions_in(cell)] for row in cells("description")]
    if by_name:
        descriptions = [[as_words(label)] for label in labels]
    elif not of_kind("number", "yes/no", "category"):
        labels, descriptions = _gathered(labels, descriptions)
    matrix = np.array([numbers[at] for at in of_kind("number", "yes/no")], float).reshape(-1, len(labels)).T
    categories = [["" if cell.casefold() in UNKNOWN else folded(cell) for cell in row] for row in cells("category")]
    no_texts = np.empty((len(labels), 0), np.float32)
    return ClassTable(labels, columns, matrix + 0.0, categories, descriptions, by_name, no_texts, no_texts).checked(
        table.source
    )


def sheet_outline(path: PathLike | None, ignore: Sequence[str] = ()) -> tuple[list[str], list[str]]:
    """The headers of a sheet, if any, and the cells of its class column, of which the first may be a header."""
    if path is None:
        return [], []
    table = read_published(existing(path)) or read_table(Path(path))
    return table.header, table.text(_class_column(table, ignore))


def _class_column(table: Table, ignore: Sequence[str]) -> int:
    """The first column, unless its header or its ids show that the names are in another."""
    ignored = set(map(table.find, ignore))
    others = [at for at in range(1, len(table.header)) if at not in ignored]
    first_is_id, first = is_header(ID_HEADER, table.header[0]), table.text(0)
    if not first_is_id and is_header(CLASS_HEADER, table.header[0]):
        return 0

    def is_distinct(at: int) -> bool:
        return len(set(table.text(at))) == len(table)

    # Where a class has several rows of descriptions, its name repeats. So does an attribute that is headed `class`.
    may_repeat = (first_is_id and all(map(str.isdigit, first))) or is_header(DESCRIPTION_HEADER, table.header[0])
    for at in others:
        if is_header(PLAIN_CLASS_HEADER, table.header[at]) and (may_repeat or is_distinct(at)):
            return at

    # Under another header, only distinct names that come right after the ids are the classes.
    at = next((at for at, header in enumerate(table.header) if not is_header(ID_HEADER, header)), 0)
    names = table.text(at)
    if at not in others or kind_by_header(table, at) or not (is_distinct(at) and all(map(has_words, names))):
        return 0
    if is_header(CLASS_HEADER, table.header[at]):
        return at if table.header[0] or not has_words(first[0]) else 0
    return at if all(map(str.isdigit, first)) and all(len(name.split()) <= 4 for name in names) else 0


def _sheet_table(path: Path, data_header: Sequence[str]) -> Table:
    """A lost first class, or a title read as one, would go unnoticed: make sure that the header is one."""
    table = read_table(path).require_regular()
    if len(table.header) > 1:
        cells = [cell.casefold() for cell in table.header[1:]]
        counting = cells in ([str(n) for n in range(first, first + len(cells))] for first in (0, 1))
        if not counting and all(cell in YES | NO or re.fullmatch(r"[-+]?[\d.,]+(e[-+]?\d+)?", cell) for cell in cells):
            raise InputError(f"{path} starts with values, not a header. Add a first row that names the columns.")
        return table

    table = table[np.flatnonzero([bool(name) for name in table.text(0)])]
    names = table.text(0)
    if not is_list_file(path):
        return _below_header(table, set(map(folded, data_header)))
    if is_header(PLAIN_CLASS_HEADER, names[0]) or all("\t" in name for name in names):
        raise InputError(
            f"{path} is read as one class a line, but {names[0]!r} looks like a header. "
            "Take it out, or name the file .csv."
        )
    return table


def _below_header(table: Table, data_header: set[str]) -> Table:
    """The names of a single column, whose header may come after a title."""
    cells = [*table.header, *table.text(0)[:5]]

    def heads_names(cell: str) -> bool:
        return is_header(CLASS_HEADER, cell) or folded(cell) in data_header

    for position, (cell, following) in enumerate(pairwise(cells)):
        is_title = " " in cell and " " not in folded(following) and heads_names(following)
        if heads_names(cell) and not is_title:
            if position and table.lines[position - 1] == position + 1 and " " not in table.header[0]:
                break  # no gap and no title-like line above it: a class that happens to have such a name
            return replace(table[position:], header=[cell])
    raise InputError(
        f"{table.source}: the first row, {table.header[0]!r}, could be a header or a class. "
        "Start the file with the row 'class'."
    )


def _descriptions_in(cell: str) -> list[str]:
    listed = list_in(cell)
    return list(filter(None, [cell])) if listed is None else listed


def _gathered(labels: list[Label], descriptions: list[list[str]]) -> tuple[list[Label], list[list[str]]]:
    """A class may take several rows, for several descriptions."""
    gathered: dict[Label, list[str]] = {}
    for label, texts in zip(labels, descriptions, strict=True):
        gathered.setdefault(label, []).extend(texts)
    return list(gathered), [list(dict.fromkeys(texts)) for texts in gathered.values()]
