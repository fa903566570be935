"""Read a table's cells as numbers, in either decimal convention, without guessing."""

import re
from collections import Counter
from functools import cached_property

import numpy as np

from fieldguide.base.arrays import Floats
from fieldguide.base.errors import InputError
from fieldguide.data.tables.table import Table

UNKNOWN = frozenset({"", "na", "n/a", "n.a.", "#n/a", "null", "unknown", "?", "-", "\N{EN DASH}", "\N{EM DASH}"})
YES = frozenset({"yes", "y", "true", "t", "\N{CHECK MARK}", "\N{HEAVY CHECK MARK}"})
NO = frozenset({"no", "n", "false", "f"})
_WORDED_NUMBERS = YES | NO | {"nan", "inf", "-inf"}

# Sign, digits with their separators, exponent, unit.
_NUMBER = re.compile(r"([-+]?)[$€£]?\s?(\d[\d.,' ]*?|[.,]\d+)([eE][-+]?\d+)?\s?([%$€£]|[^\W\d_]{1,4})?")
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,])\d{3}(\1\d{3})*")


def is_number(cell: str) -> bool:
    """Whether it is a number, perhaps with a unit, or a yes or no."""
    return len(cell) < 40 and (_match(cell) is not None or cell.casefold() in _WORDED_NUMBERS)


class NumberReader:
    """Reads the numeric columns of one table. Cells such as ``0,5`` settle what ``1,250`` means elsewhere in it.

    A cell that is no number is an error. Given ``unreadable``, it is entered there by its row and read as NaN.
    """

    def __init__(self, table: Table, unreadable: dict[int, str] | None = None) -> None:
        self.table, self.unreadable = table, unreadable

    def column(self, index: int, *, required: bool = False) -> Floats | None:
        """The column as numbers, with NaN for unknown and 1 and 0 for yes and no.

        Returns ``None`` for a column of words, unless numbers are ``required``.
        """
        values = self._plain(index)
        if values is None or (self._may_be_grouped(index, values) and "," in self._decimal_marks):
            return self._parsed(index, required)
        unusable = np.isinf(values) if self.table.columns[index].dtype.kind != "T" else ~np.isfinite(values)
        self._reject(np.flatnonzero(unusable).tolist(), index, "is not a finite number")
        return np.where(unusable, np.nan, values)

    def _plain(self, index: int) -> Floats | None:
        cells = self.table.columns[index]
        try:
            # Python reads 1_2 as 12.
            return None if cells.dtype.kind == "T" and "_" in cells[0] else cells.astype(np.float64)
        except (ValueError, TypeError):
            return None

    def _may_be_grouped(self, index: int, values: Floats) -> bool:
        cells = self.table.columns[index]
        if cells.dtype.kind != "T" or ((np.abs(values) < 1) & (values != 0)).any():
            return False
        return all(_GROUPED.fullmatch(cell.lstrip("+-")) for cell in cells.tolist() if "." in cell)

    @cached_property
    def _decimal_marks(self) -> set[str]:
        marks: set[str] = set()
        for cells in self.table.columns:
            matches = [_match(cell) for cell in cells[:1000].tolist() if cell] if cells.dtype.kind == "T" else []
            if 2 * sum(map(bool, matches)) > len(matches):
                marks.update(_decimal_mark(match[2]) or "" for match in matches if match)
        return marks - {""}

    def _parsed(self, index: int, required: bool) -> Floats | None:
        cells = self.table.text(index)
        words = {cell: cell.casefold() for cell in dict.fromkeys(cells)}
        known = [cell for cell, word in words.items() if word not in UNKNOWN]
        matches = {cell: match for cell in known if (match := _match(cell))}
        values = {cell: float(words[cell] in YES) for cell in known if words[cell] in YES | NO}
        counts = Counter(cells)
        if strays := {cell for cell in known if cell not in matches and cell not in values}:
            if not required and 2 * sum(counts[cell] for cell in strays) >= sum(counts[cell] for cell in known):
                return None
            rows = [row for row, cell in enumerate(cells) if cell in strays]
            self._reject(rows, index, "is not a number or yes/no like the rest")
        units = Counter(match[4] for match in matches.values() if match[4])
        for cell, match in matches.items():
            if (
                match[4]
                and (len(units) > 1 or 2 * units[match[4]] < len(matches))
                and match[4] == min(units, key=units.__getitem__)
            ):
                raise self._refusal(cells.index(cell), index, "is not in the same unit as the rest")
            try:
                values[cell] = float(f"{match[1]}{self._plain_digits(match[2])}{match[3] or ''}")
            except ValueError as error:
                raise self._refusal(cells.index(cell), index, str(error)) from None
            if np.isinf(values[cell]):
                raise self._refusal(cells.index(cell), index, "is not a finite number")
        return np.array([values.get(cell, np.nan) for cell in cells])

    def _plain_digits(self, digits: str) -> str:
        mark = _decimal_mark(digits)
        if mark is None and "," not in digits and "," not in self._decimal_marks:
            mark = "."
        elif mark is None:
            if len(self._decimal_marks) != 1:
                raise ValueError("could be a decimal or a number of thousands")
            (mark,) = self._decimal_marks
        whole, _, fraction = digits.rpartition(mark) if mark and mark in digits else (digits, "", "")
        if not re.fullmatch(r"\d*|\d{1,3}([.,' ]\d{2,3})*[.,' ]\d{3}", whole) or not re.fullmatch(r"\d*", fraction):
            raise ValueError("is not a number")
        return re.sub(r"\D", "", whole) + "." + fraction

    def _reject(self, rows: list[int], column: int, problem: str) -> None:
        cells = self.table.text(column) if rows else []
        for row in rows:
            if self.unreadable is None:
                raise self._refusal(row, column, problem)
            self.unreadable.setdefault(row, f"column {self.table.header[column]!r}: {cells[row]!r} {problem}")

    def _refusal(self, row: int, column: int, problem: str) -> InputError:
        return InputError(
            f"{self.table.place(row, column)}: {self.table.text(column)[row]!r} {problem}. "
            "Write a plain number such as 1250 or 1.25, or ignore the column."
        )


def _match(cell: str) -> re.Match[str] | None:
    plain = re.sub(r"\s", " ", cell).replace("\N{MINUS SIGN}", "-").replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    return _NUMBER.fullmatch(plain)


def _decimal_mark(digits: str) -> str | None:
    """The decimal mark that these digits show: ``""`` for none, and ``None`` if they could be read both ways."""
    if grouped := _GROUPED.fullmatch(digits):
        return {".": ",", ",": "."}[grouped[1]] if grouped[2] else None
    return next((character for character in reversed(digits) if character in ".,"), "")
