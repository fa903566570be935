"""Samples as a CSV file for someone to label or correct, which ``learn`` reads as it is."""

import io
import os
from codecs import BOM_UTF8
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from fieldguide.base.files import PathLike, replacing
from fieldguide.data.dataset import Dataset
from fieldguide.data.inputs import Inputs
from fieldguide.data.origins import WORDS_IN
from fieldguide.data.review_tables import FINGERPRINT, fingerprint_cell, set_cell
from fieldguide.data.tables.headers import FEATURES
from fieldguide.report.table_files import write_table


def write_for_labelling(
    path: PathLike, chosen: Dataset, features: Inputs, columns: Mapping[str, Sequence[Any]], sources: Sequence[Path]
) -> None:
    """Write these inputs, then the columns, and then their features if the inputs cannot be named.

    ``sources`` are the files that the data was read from.
    """
    kind, folder = chosen.inputs.kind, Path(path).resolve().parent
    inputs: dict[str, Sequence[Any]] = {"input": chosen.names}
    more: dict[str, Sequence[Any]] = {}
    files = chosen.inputs.items if kind == "images" else chosen.names
    if kind != "features" and all(isinstance(file, Path) for file in files):
        inputs["input"] = [reachable(Path(str(file)), folder) for file in files]
    elif kind == "texts":
        inputs["input"] = chosen.inputs.items
    else:
        if features.keys is not None:
            more[FINGERPRINT] = list(map(fingerprint_cell, features.keys.tolist()))
        if features.words is not None and all(source.suffix.lower() == ".npz" for source in sources):
            more[WORDS_IN] = [set_cell(reachable(source, folder) for source in sources)] * len(features)
        matrix = features.items
        headers = features.feature_names or [f"{FEATURES}[{at}]" for at in range(matrix.shape[1])]
        # As doubles, whose printed form reads back as the very same value.
        more |= dict(zip(headers, matrix.astype(float).T.tolist(), strict=True))
    write_for_editing(path, inputs | dict(columns) | more)


def write_for_editing(path: PathLike, columns: Mapping[str, Sequence[Any]]) -> None:
    """Write a CSV file that will be saved again by a spreadsheet. Excel takes it for UTF-8 only if it says so."""
    write_table(content := io.BytesIO(), columns, ".csv")
    with replacing(path) as scratch:
        scratch.write_bytes(content.getvalue() if content.getvalue().isascii() else BOM_UTF8 + content.getvalue())


def reachable(file: Path, folder: Path) -> str:
    """Relative to a table's folder, as the readers expect, unless they are on different drives."""
    absolute = file.parent.resolve() / file.name
    return Path(os.path.relpath(absolute, folder) if absolute.drive == folder.drive else absolute).as_posix()
