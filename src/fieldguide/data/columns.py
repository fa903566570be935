"""Decide what each column of a class sheet is, or match the columns to those of an earlier sheet."""

import re

import numpy as np

from fieldguide.base.arrays import Floats
from fieldguide.base.errors import InputError
from fieldguide.data.classes import ClassTable, Column
from fieldguide.data.names import folded
from fieldguide.data.tables.headers import DESCRIPTION_HEADER, ID_HEADER, NOTES_HEADER, is_header
from fieldguide.data.tables.numbers import NO, UNKNOWN, YES
from fieldguide.data.tables.table import Table


def kind_by_header(table: Table, at: int) -> Column | None:
    """What a column is, if its header says."""
    header = table.header[at]
    if is_header(DESCRIPTION_HEADER, header) and any(
        re.search(r"[^\W\d_]{2}", cell) and cell.casefold() not in YES | NO for cell in table.text(at)
    ):
        return Column(header, "description")
    if is_header(NOTES_HEADER, header):
        return Column(header, "ignored", "notes")
    return Column(header, "ignored", "an id") if is_header(ID_HEADER, header) else None


def inferred_columns(table: Table, numbers: dict[int, Floats | None], ignored: set[int]) -> list[Column]:
    """What each column is. ``numbers`` has those that their headers do not settle, ``None`` if they hold words."""
    columns = [
        Column(header, "ignored", "as asked") if at in ignored
        else _kind_by_content(table, at, numbers[at]) if at in numbers
        else kind_by_header(table, at) or Column(header, "ignored")
        for at, header in enumerate(table.header)
    ]  # fmt: skip
    if all(column.kind == "ignored" for column in columns):  # then free text is all there is to go by
        return [Column(c.header, "description") if c.reason.startswith("free text") else c for c in columns]
    return columns


def _kind_by_content(table: Table, at: int, values: Floats | None) -> Column:
    header = table.header[at]
    if values is not None:
        known = values[~np.isnan(values)]
        if known.size == 0:
            return Column(header, "ignored", "empty")
        if len(known) > 7 and (known % 1 == 0).all() and (np.diff(known) == 1).all():
            return Column(header, "ignored", "a running number")
        return Column(header, "yes/no" if ((known == 0) | (known == 1)).all() else "number")
    cells = [folded(cell) for cell in table.text(at) if cell.casefold() not in UNKNOWN]
    if sum(len(cell.split()) for cell in cells) > 4 * len(cells):
        return Column(header, "ignored", "free text; name it 'description' to use it")
    if len(set(cells)) == len(cells) and (len(cells) > 7 or len(table.header) == 1):
        is_code = all(re.search(r"\d", cell) for cell in cells)
        return Column(header, "ignored", "an id" if is_code else "free text, different in every row")
    return Column(header, "category")


def matched_columns(table: Table, like: ClassTable, ignored: set[int]) -> list[int | None]:
    """Where each of the earlier sheet's columns is in this one. Further description columns may be missing."""
    places = [None if column.kind == "ignored" else table.find(column.header) for column in like.columns]
    has_description = any(
        at is not None and c.kind == "description" for c, at in zip(like.columns, places, strict=True)
    )
    for column, at in zip(like.columns, places, strict=True):
        if at is None and column.kind != "ignored" and not (column.kind == "description" and has_description):
            try:
                table.require(column.header)
            except InputError as error:
                raise InputError(f"{error} The model needs it; leave its cells blank where they are unknown.") from None
    skipped = {table.find(column.header) for column in like.columns if column.kind == "ignored"}
    for at in sorted(set(range(len(table.header))) - {*places} - skipped - ignored):
        if (kind := kind_by_header(table, at)) is None or kind.kind != "ignored":
            raise InputError(
                f"{table.source} has a column {table.header[at]!r} that the model was not trained with. "
                "Delete it or pass --ignore-column."
            )
    return places
