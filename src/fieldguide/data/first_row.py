"""Whether a table of samples starts with a header or with a sample."""

from collections.abc import Collection
from itertools import zip_longest

from fieldguide.data.contents import Holds, cell_holds, contents_of
from fieldguide.data.names import folded
from fieldguide.data.tables.headers import ID_HEADER, LABEL_HEADER, TEXT_HEADER, is_header


def starts_with_header(rows: list[list[str]], named: Collection[str]) -> bool | None:
    """A header differs from the cells below it, and a sample is like them. ``None`` if the first row is half of each.

    ``named`` are the columns that the caller expects.
    """
    first, below = rows[0], [row for row in rows[1:] if row != rows[0]]  # joined exports repeat their header
    if set(map(folded, named)) & set(map(folded, first)):
        return True
    columns = [(cell, cells) for cell, *cells in zip_longest(first, *below, fillvalue="") if cell]
    kinds = [cell_holds(cell) for cell, _ in columns]
    contents = [contents_of(cells) for _, cells in columns]

    # A column's name is a word, perhaps a usual one, even where the cells are numbers, codes or files.
    is_label = [kind is Holds.WORDS and cell in cells for (cell, cells), kind in zip(columns, kinds, strict=True)]
    for (cell, _), kind, column, recurs in zip(columns, kinds, contents, is_label, strict=True):
        is_usual = any(is_header(pattern, cell) for pattern in (ID_HEADER, LABEL_HEADER, TEXT_HEADER))
        is_over_values = column.holds in (Holds.NUMBERS, Holds.CODES, Holds.IMAGES, Holds.DOCUMENTS)
        if (is_usual and not recurs) or (is_over_values and kind in (Holds.WORDS, Holds.PROSE) and not recurs):
            return True
    if any(is_label) or {Holds.IMAGES, Holds.DOCUMENTS} & set(kinds):
        return False

    # Prose or a number may be a survey's question or a wavelength, so the labels must not speak against it.
    alike = [kind for kind, column in zip(kinds, contents, strict=True) if column.holds in (kind, Holds.NOTHING)]
    if Holds.PROSE not in alike and (Holds.NUMBERS not in alike or _counts_columns(first)):
        return True
    has_new_label = any(
        column.holds is Holds.WORDS and column.repeats and cell not in cells
        for (cell, cells), column in zip(columns, contents, strict=True)
    )
    return None if has_new_label else False


def _counts_columns(row: list[str]) -> bool:
    """As pandas heads columns that have no names."""
    numbers = [cell for cell in row if cell_holds(cell) is Holds.NUMBERS]
    return any(numbers == [str(start + at) for at in range(len(numbers))] for start in (0, 1))
