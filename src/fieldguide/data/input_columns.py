"""Choose the columns of a table that are its inputs, by what they hold."""

import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fieldguide.data.contents import Contents, Holds, column_contents, is_prose, surveyed
from fieldguide.data.encoder_spec import Kind
from fieldguide.data.names import folded
from fieldguide.data.tables.headers import ID_HEADER, NOTES_HEADER, SAMPLE_HEADER, TEXT_HEADER, TITLE_HEADER, is_header
from fieldguide.data.tables.table import Table, cell_text

# A few numbers beside texts or photos are details such as a rating or a size. More may well be the features.
MOST_DETAILS = 3
# Prose with less than this share of another column's variety is a few repeated values, such as a department's name.
FEW_VALUES = 0.1
# Notes are written on some rows only.
NOTED_SHARE = 0.8
KINDS: dict[Holds, Kind] = {Holds.NUMBERS: "features", Holds.IMAGES: "images"}


class Choice(NamedTuple):
    """Columns that could together be the inputs."""

    columns: list[int]
    holds: Holds


def chosen_inputs(table: Table, folder: Path, free: list[int], kind: Kind | None) -> Choice | None:
    """The one reading of the ``free`` columns that stands out, if any does. Paths are relative to ``folder``."""
    contents = {at: _contents(table, at, folder, kind) for at in free}
    contents = {at: column for at, column in contents.items() if not is_aside(table, at, column.holds)} or contents

    def holding(*kinds: Holds) -> list[int]:
        return [at for at, column in contents.items() if column.holds in kinds]

    numbers, files = holding(Holds.NUMBERS), holding(Holds.IMAGES, Holds.DOCUMENTS)
    present = [at for at in files if _has_files(table, at, folder)]
    plain = [Choice([at], contents[at].holds) for at in present] + _prose(table, contents, holding(Holds.PROSE))
    possible = [Choice([at], contents[at].holds) for at in files if at not in present]
    possible += [Choice([at], Holds.WORDS) for at in holding(Holds.WORDS) if not contents[at].repeats]
    if numbers:
        (plain if len(numbers) > MOST_DETAILS else possible).append(Choice(numbers, Holds.NUMBERS))

    fitting = ([each for each in some if KINDS.get(each.holds, "texts") == kind] for some in (plain, possible))
    choices = next(filter(None, [*fitting, plain, possible]), [])
    # Beside measurements, a category may be meant as one more, and must not go missing unnoticed.
    has_categories = bool(holding(Holds.WORDS)) or any(contents[at].repeats for at in holding(Holds.CODES))
    if len(choices) != 1 or (choices[0].holds is Holds.NUMBERS and has_categories):
        return None
    return choices[0]


def named_inputs(table: Table, folder: Path, named: list[int], kind: Kind | None) -> Choice | None:
    """How to read the columns that are known to be the inputs, if they go together."""
    holds = {_contents(table, at, folder, kind).holds for at in named}
    if kind == "images" or Holds.IMAGES in holds:
        return Choice(named, Holds.IMAGES) if len(named) == 1 else None
    if Holds.DOCUMENTS in holds:
        return Choice(named, Holds.DOCUMENTS) if len(named) == 1 else None
    return Choice(named, Holds.NUMBERS if holds == {Holds.NUMBERS} and kind != "texts" else Holds.PROSE)


def is_aside(table: Table, at: int, holds: Holds) -> bool:
    """Whether it numbers the samples or has notes on some, which cells alone cannot tell from measurements or texts."""
    header = table.header[at]
    if holds is Holds.PROSE:
        return is_header(NOTES_HEADER, header) and np.mean(table.columns[at] != "") < NOTED_SHARE
    is_named_so = any(is_header(pattern, header) for pattern in (ID_HEADER, SAMPLE_HEADER, NOTES_HEADER))
    return is_named_so and holds not in (Holds.IMAGES, Holds.DOCUMENTS)


def file_in(folder: Path, cell: Any) -> Path | bytes | None:
    """Embedded bytes, or a path relative to the table or else to the working folder, with either kind of slash."""
    if isinstance(cell, dict):
        cell = cell.get("bytes") or cell.get("path")
    if not isinstance(cell, str):
        return cell or None
    return path_in(folder, cell)


def path_in(folder: Path, cell: str) -> Path | None:
    if not (name := cell_text(cell)):
        return None
    candidates = (folder / name, folder / name.replace("\\", "/"), Path(name), folder / cell)
    return next(filter(os.path.isfile, candidates), candidates[0])


def _contents(table: Table, at: int, folder: Path, kind: Kind | None) -> Contents:
    """As the cells show, but for texts that are brief, under a header such as ``text``, or end in a file's name."""
    contents = column_contents(table, at)
    if contents.holds in (Holds.IMAGES, Holds.DOCUMENTS):
        is_text = kind == "texts" and not _has_files(table, at, folder) and all(map(is_prose, surveyed(table, at)))
    else:
        is_text = is_header(TEXT_HEADER, table.header[at]) and (kind == "texts" or contents.holds is Holds.WORDS)
    return Contents(Holds.PROSE, contents.variety) if is_text else contents


def _prose(table: Table, contents: dict[int, Contents], columns: list[int]) -> list[Choice]:
    """All the prose. A column that repeats much more than another is left out or, if that is not plain, its rival."""
    # By the headers alone, so that neither a file's layout nor its other rows affect a joined text.
    columns = sorted(columns, key=lambda at: (not is_header(TITLE_HEADER, table.header[at]), folded(table.header[at])))
    most = max((contents[at].variety for at in columns), default=0)
    shares = {
        at: 1 if is_header(TEXT_HEADER, table.header[at]) or not most else contents[at].variety / most for at in columns
    }
    varied = [at for at in columns if shares[at] >= 0.5]
    doubtful = [at for at in columns if FEW_VALUES <= shares[at] < 0.5]
    return [Choice(some, Holds.PROSE) for some in (varied, doubtful) if some]


def _has_files(table: Table, at: int, folder: Path) -> bool:
    return table.holds_files(at) or any(os.path.isfile(path_in(folder, cell) or "") for cell in surveyed(table, at))
