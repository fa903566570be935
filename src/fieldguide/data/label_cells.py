"""Labels as files hold them: a list in one cell, or a column of marks for each class."""

import ast
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np

from fieldguide.base.arrays import Integers
from fieldguide.base.errors import InputError
from fieldguide.data.names import NONE, SEPARATOR, Label
from fieldguide.data.tables.numbers import NO, YES
from fieldguide.data.tables.table import Table, cell_text, list_in

# Of two marks for one input and class, the greater counts.
PRESENT, ABSENT, UNKNOWN = 1, 0, -1
WORDED_MARKS = dict.fromkeys(YES | {"x"}, PRESENT) | dict.fromkeys(NO, ABSENT) | dict.fromkeys(["", "nan"], UNKNOWN)
# Label Studio puts this around several labels.
_CHOICES = re.compile(r"""\{["']choices["']:\s*(\[.*\])\s*\}""", re.DOTALL)
_ITEM = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|\d++""")
# As pandas writes a list or, without the commas, an array.
_PYTHON_LIST = re.compile(rf"\[\s*(?:(?:{_ITEM.pattern})[,\s]*)+\]")


def mark_in(cell: str) -> int | None:
    """The mark that a cell holds, in whichever number format a spreadsheet saved it.

    >>> [mark_in(cell) for cell in ("Yes", "1.00E+00", "0,00", "", "2")]
    [1, 1, 0, -1, None]
    """
    if (word := cell.casefold()) in WORDED_MARKS:
        return WORDED_MARKS[word]
    with suppress(ValueError):
        return {1.0: PRESENT, 0.0: ABSENT}.get(float(word.replace(",", ".")))
    return None


def listed_labels(cell: str) -> list[str] | None:
    """The items of a cell that holds a list.

    >>> listed_labels("['a' 'b, c']"), listed_labels('{"choices": ["a"]}'), listed_labels("[draft]")
    (['a', 'b, c'], ['a'], None)
    """
    cell = choices[1] if (choices := _CHOICES.fullmatch(cell)) else cell
    if (items := list_in(cell)) is None and _PYTHON_LIST.fullmatch(cell):
        with suppress(SyntaxError, ValueError):
            return [text for item in _ITEM.findall(cell) if (text := cell_text(ast.literal_eval(item)))]
    return items


def joined_labels(labels: Iterable[Label]) -> str:
    """As one cell, which is blank only for what is not labelled."""
    return ";".join(map(str, labels)) or NONE


def labels_of_cells(cells: list[str]) -> list[Any]:
    """Each cell's text, or its list. Where every list is one plain label, it is just that."""
    lists = {cell: items for cell in set(cells) if (items := listed_labels(cell)) is not None}
    plain: dict[str, Any] = lists
    if all(len(items) == 1 and not SEPARATOR.search(items[0]) for items in lists.values()):
        plain = {cell: items[0] for cell, items in lists.items()}
    elif _are_rows_of_marks(list(lists.values())):
        plain = {cell: list(map(int, items)) for cell, items in lists.items()}
    return [plain.get(cell, cell) for cell in cells]


def _are_rows_of_marks(lists: list[list[str]]) -> bool:
    """As in ``[0, 1, 0]``. A list of class numbers would name none twice."""
    are_alike = all(len(items) == len(lists[0]) and set(items) <= {"0", "1"} for items in lists)
    return are_alike and any(len(set(items)) < len(items) for items in lists)


def labels_of_columns(table: Table, columns: Sequence[int]) -> list[Any]:
    """From a column for each class. In a table that writes no zeros, a blank stands for one."""
    marks = np.empty((len(table), len(columns)), np.int8)
    for index, at in enumerate(columns):
        cells = table.text(at)
        read = {cell: mark for cell in set(cells) if (mark := mark_in(cell)) is not None}
        for row, cell in enumerate(cells):
            if cell not in read and row not in table.faults:
                raise InputError(f"{table.place(row, at)}: {cell!r} is not 0 or 1 like the rest. Correct it.")
        marks[:, index] = [read.get(cell, UNKNOWN) for cell in cells]
    return named_marks([table.header[at] for at in columns], marks if ABSENT in marks else np.maximum(marks, ABSENT))


def named_marks(classes: Sequence[Label], marks: Integers) -> list[Any]:
    """For each row, a mapping from the classes that are known to true or false, or a blank if none is."""

    @cache  # equal rows share one mapping
    def named(row: bytes) -> dict[Label, bool] | str:
        pairs = zip(classes, np.frombuffer(row, np.int8).tolist(), strict=True)
        return {label: mark == PRESENT for label, mark in pairs if mark != UNKNOWN} or ""

    return [named(row.tobytes()) for row in marks]
