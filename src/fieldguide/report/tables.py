"""Result tables as text, CSV, Markdown or LaTeX."""

import csv
import io
from collections.abc import Sequence
from typing import Any

COLUMNS = {"zsl": "ZSL", "seen": "S", "unseen": "U", "harmonic": "H", "ausuc": "AUSUC"}


def figure(value: float | None, deviation: float | None = None, digits: int = 1) -> str:
    """A number with its deviation, or a dash where it is undefined."""
    if value is None:
        return "-"
    return f"{value:.{digits}f}" + ("" if deviation is None else f" ± {deviation:.{digits}f}")


def as_csv(rows: Sequence[dict[str, Any]]) -> str:
    """Means and deviations in columns of their own."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["study", "row", *(f"{key}{part}" for key in COLUMNS for part in ("", "_deviation"))])
    for row in rows:
        values = (value for key in COLUMNS for value in (row[key], row["deviation"][key]))
        writer.writerow([row["study"], row["row"], *(None if value is None else round(value, 2) for value in values)])
    return text.getvalue()


def as_table(rows: Sequence[Sequence[str]], style: str, right: Sequence[int] = ()) -> str:
    """Lay out cells in a style of tabulate's, with the columns in ``right`` aligned to the right.

    In any style but ``"plain"``, the first row is set apart as the header.
    """
    from tabulate import tabulate  # it takes as long to import as all of `--help`

    alignment = ["right" if column in right else "left" for column in range(len(rows[0]))]
    headers = () if style == "plain" else "firstrow"
    return str(tabulate(rows, headers, style, disable_numparse=True, colalign=alignment, preserve_whitespace=True))


def as_markup(rows: Sequence[Sequence[str]], style: str, right: Sequence[int]) -> str:
    """Cells as a ``"markdown"`` pipe table, or as a ``"latex"`` tabular that needs no package."""
    if style == "latex":
        return as_table(rows, "latex", right).replace("±", r"$\pm$")
    return as_table([[cell.replace("|", r"\|") for cell in row] for row in rows], "pipe", right)
