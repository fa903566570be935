"""Read a class sheet into a class table."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from fieldguide.base.errors import InputError
from fieldguide.base.files import PathLike, existing
from fieldguide.data.classes import ClassTable
from fieldguide.data.columns import inferred_columns, kind_by_header, matched_columns
from fieldguide.data.names import Label, as_words, folded
from fieldguide.data.tables.files import read_table
from fieldguide.data.tables.numbers import NO, UNKNOWN, YES, NumberReader
from fieldguide.data.tables.published import read_published
from fieldguide.data.tables.table import Table

CLASS_HEADER = re.compile(
    r"(\w+ )?(class|label|categor(y|ie)|species|intent|name|topic|type|target|tag|taxon"
    r"|animal|bird|breed|product)(e?s)?( ?name)?"
)


def read_sheet(path: PathLike, ignore: Sequence[str] = (), like: ClassTable | None = None) -> ClassTable:
    """Read a class sheet. docs/data.md gives the rules.

    Args:
        path: A table whose first column is the class name, or CUB's or AwA's attribute matrix as published.
        ignore: Headers of columns to leave out, if the sheet has them.
        like: An earlier sheet, whose columns this one's are matched to by header.

    Returns:
        The classes and their descriptors, to pass as ``classes``.
    """
    path = existing(path)
    table = read_published(path) or _below_true_header(read_table(path))
    labels = table.text(0)
    if "" in labels:
        raise InputError(
            f"{table.place(labels.index(''))} has no class name. Fill in its first cell or delete the row."
        )
    classes = classes_of(list(labels), replace(table, header=table.header[1:], columns=table.columns[1:]), ignore, like)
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


def _below_true_header(table: Table) -> Table:
    """A lost first class, or a title read as one, would go unnoticed: make sure that the header is one."""
    if len(table.header) > 1:
        cells = [cell.casefold() for cell in table.header[1:]]
        counting = cells in ([str(n) for n in range(first, first + len(cells))] for first in (0, 1))
        if not counting and all(cell in YES | NO or re.fullmatch(r"[-+]?[\d.,]+(e[-+]?\d+)?", cell) for cell in cells):
            raise InputError(
                f"{table.source} starts with values, not a header. Add a first row that names the columns."
            )
        return table
    for position, cell in enumerate([*table.header, *table.text(0)[:4]]):
        following = table.text(0)[position : position + 1]
        if (
            following
            and CLASS_HEADER.fullmatch(folded(cell))
            and not (
                " " in cell and folded(following[0]).count(" ") == 0 and CLASS_HEADER.fullmatch(folded(following[0]))
            )
        ):
            if position and table.lines[position - 1] == position + 1 and " " not in table.header[0]:
                break  # no gap and no title-like line above it: a class that happens to have such a name
            return Table(table.source, [cell], [table.columns[0][position:]], table.lines[position:])
    raise InputError(
        f"{table.source}: the first row, {table.header[0]!r}, could be a header or a class. "
        "Start the file with the row 'class'."
    )


def _descriptions_in(cell: str) -> list[str]:
    """Parquet and JSON Lines can hold a list in one cell."""
    if cell.startswith('["') or cell == "[]":
        with suppress(ValueError):
            return [str(text) for text in json.loads(cell) if text]
    return [cell] if cell else []


def _gathered(labels: list[Label], descriptions: list[list[str]]) -> tuple[list[Label], list[list[str]]]:
    """A class may take several rows, for several descriptions."""
    gathered: dict[Label, list[str]] = {}
    for label, texts in zip(labels, descriptions, strict=True):
        gathered.setdefault(label, []).extend(texts)
    return list(gathered), [list(dict.fromkeys(texts)) for texts in gathered.values()]
