"""Read a table of how common each class is."""

import re
from collections import Counter

import numpy as np

from fieldguide.base.errors import InputError, listing
from fieldguide.base.files import PathLike, existing
from fieldguide.data.tables.files import read_table
from fieldguide.data.tables.headers import CLASS_HEADER, is_header
from fieldguide.data.tables.numbers import NumberReader
from fieldguide.data.tables.table import Table

SHARE_HEADER = re.compile(r"(share|prior|proportion|frequency|probability|percent(age)?|count|weight)s?( \(?%\)?)?")


def read_shares(path: PathLike) -> dict[str, float]:
    """Each class's share, from a table with a column of classes and one of fractions, percentages or counts."""
    table = read_table(existing(path)).require_regular()
    share_at, class_at = (_only_column(table, header) for header in (SHARE_HEADER, CLASS_HEADER))
    labels, shares = table.text(class_at), NumberReader(table).column(share_at, required=True)
    assert shares is not None
    if np.isnan(shares).any():
        raise InputError(
            f"{table.place(int(np.isnan(shares).argmax()), share_at)} has no value. Fill it in or delete the row."
        )
    if repeated := [label for label, count in Counter(labels).items() if count > 1]:
        raise InputError(f"{path} lists {listing(repeated)} more than once. Keep one row for each class.")
    if any("%" in cell for cell in table.text(share_at)):
        shares = shares / 100
    return dict(zip(labels, shares.tolist(), strict=True))


def _only_column(table: Table, header: re.Pattern[str]) -> int:
    fits = [at for at, name in enumerate(table.header) if is_header(header, name)]
    if len(fits) != 1:
        raise InputError(
            f"{table.source} has the columns {listing(table.header)}. Give it one named 'class' and one named 'share'."
        )
    return fits[0]
