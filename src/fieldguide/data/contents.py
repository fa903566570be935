"""What a column holds, told from its cells alone."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from statistics import mode
from typing import Any

import numpy as np

from fieldguide.base.arrays import Array
from fieldguide.data.documents import is_document_name
from fieldguide.data.inputs import is_image_name
from fieldguide.data.markup import is_html
from fieldguide.data.names import has_words
from fieldguide.data.tables.numbers import UNKNOWN, is_number
from fieldguide.data.tables.table import Table

SURVEY_CELLS, SURVEY_CHARACTERS = 500, 200
# So many words are prose if one is in lower case, which a person's or a place's name is not; and so many in any case.
PHRASE_WORDS, SENTENCE_WORDS = 3, 5
# Real texts include "Thanks" and "no".
PROSE_SHARE = 1 / 3
# In scripts without spaces (Thai to Burmese, Khmer, Japanese, Chinese), two characters count as a word.
_TOKEN = re.compile(r"[\u0e00-\u109f\u1780-\u17ff\u3040-\u9fff]{2}|[^\s\u0e00-\u109f\u1780-\u17ff\u3040-\u9fff]+")
_CODE_CHARACTER = re.compile(r"[\d@/\\]")
_JSON_START = re.compile(r'\[?\{"|\["')


class Holds(Enum):
    NOTHING = auto()
    NUMBERS = auto()
    IMAGES = auto()
    DOCUMENTS = auto()
    PROSE = auto()
    WORDS = auto()  # too few for prose: names, labels, keywords
    CODES = auto()  # ids, dates, addresses


@dataclass(frozen=True)
class Contents:
    """What most cells hold, and their ``variety``: 0 if they are all alike, and 1 if they all differ."""

    holds: Holds
    variety: float

    @property
    def repeats(self) -> bool:
        return self.variety <= 0.5


def surveyed(table: Table, at: int) -> list[str]:
    """Some filled cells from all over the column, since tables are often sorted."""
    return list(map(str, _picked(table.columns[at])))


def _picked(cells: Array) -> list[Any]:
    rows = np.flatnonzero(cells != "") if cells.dtype.kind == "T" else np.arange(len(cells))
    return list(cells[rows[:: 1 + len(rows) // SURVEY_CELLS]].tolist())


def _variety(values: Sequence[object]) -> float:
    return (len(set(values)) - 1) / (len(values) - 1) if len(values) > 1 else 1


def column_contents(table: Table, at: int) -> Contents:
    if table.holds_files(at):
        return Contents(Holds.IMAGES, 1)
    cells = _picked(table.columns[at])
    return contents_of(cells) if table.columns[at].dtype.kind == "T" else Contents(Holds.NUMBERS, _variety(cells))


def contents_of(cells: Sequence[str]) -> Contents:
    filled = [cell for cell in cells if cell]
    variety = _variety(filled)
    known = [cell for cell in filled if cell.casefold() not in UNKNOWN]
    # Numbers are settled by a few cells, as there may be thousands of such columns.
    if filled and all(cell_holds(cell) is Holds.NUMBERS for cell in known[:: 1 + len(known) // 20]):
        return Contents(Holds.NUMBERS, variety)
    kinds = list(map(cell_holds, known))
    if not kinds:
        return Contents(Holds.NOTHING, variety)
    return Contents(Holds.PROSE if kinds.count(Holds.PROSE) >= PROSE_SHARE * len(kinds) else mode(kinds), variety)


def cell_holds(cell: str) -> Holds:
    """What one cell holds.

    >>> [cell_holds(cell).name for cell in ("1,5", "a b.JPG", "Login is broken", "Mary Ann Lee", "ISIC_0042")]
    ['NUMBERS', 'IMAGES', 'PROSE', 'WORDS', 'CODES']
    """
    if not cell:
        return Holds.NOTHING
    if is_image_name(cell[-6:]):
        return Holds.IMAGES
    if is_document_name(cell):
        return Holds.DOCUMENTS
    if is_number(cell):
        return Holds.NUMBERS
    if is_prose(cell):
        return Holds.PROSE
    return Holds.WORDS if _words(cell) else Holds.CODES


def is_prose(cell: str) -> bool:
    words = _words(cell)
    return len(words) >= (PHRASE_WORDS if any(map(str.islower, words)) else SENTENCE_WORDS) or is_html(cell)


def _words(cell: str) -> list[str]:
    tokens = [] if _JSON_START.match(cell) else _TOKEN.findall(cell[:SURVEY_CHARACTERS])
    return [token for token in tokens if token.isalpha() or (has_words(token) and not _CODE_CHARACTER.search(token))]
