"""Read a table of how common each class is."""

from collections import Counter

import numpy as np

from fieldguide.base.errors import InputError, listing
from fieldguide.base.files import PathLike, existing
from fieldguide.data.tables.files import read_table
from fieldguide.data.tables.numbers import NumberReader


def read_shares(path: PathLike) -> dict[str, float]:
    """Each class's share, from a header and then two columns: the class, and a fraction, a percentage or a count."""
    table = read_table(existing(path))
    if len(table.header) != 2 or table.header[1][:1] in tuple("0123456789."):
        raise InputError(f"{path} must have two columns under a header, such as class,share. Give each class one row.")
    labels, shares = table.text(0), NumberReader(table).column(1, required=True)
    assert shares is not None
    if np.isnan(shares).any():
        raise InputError(
            f"{table.place(int(np.isnan(shares).argmax()), 1)} has no value. Fill it in or delete the row."
        )
    if repeated := [label for label, count in Counter(labels).items() if count > 1]:
        raise InputError(f"{path} lists {listing(repeated)} more than once. Keep one row for each class.")
    if any("%" in cell for cell in table.text(1)):
        shares = shares / 100
    return dict(zip(labels, shares.tolist(), strict=True))
