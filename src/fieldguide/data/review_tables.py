"""What a review's labels file says beyond its inputs and labels: which content each row is, and about its classes."""

import os
import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from fieldguide.base.fingerprints import file_digest, of_digests
from fieldguide.data.classes import ClassTable
from fieldguide.data.dataset import Dataset
from fieldguide.data.names import Names, as_words
from fieldguide.data.tables.text import as_cell

FORMER_LABELS_APART = " | "


def fingerprint_cell(key: int) -> str:
    """With a prefix, or a spreadsheet would take some for numbers."""
    return f"id-{key:016x}"


def fingerprint_in(cell: str) -> int | None:
    return int(cell[3:], 16) if re.fullmatch(r"id-[0-9a-f]{16}", cell) else None


def file_fingerprint(path: Path) -> int | None:
    """As an image encoder gives it, or ``None`` if the file cannot be read."""
    try:
        return int(of_digests([file_digest(path)])[0])
    except OSError:
        return None


def found_again(path: Path, key: int | None) -> Path:
    """The photo with this fingerprint, if one folder on its path has been renamed; or else the path as it is."""
    if key is None or os.path.exists(path):
        return path
    gone = path
    while not os.path.exists(gone.parent):
        gone = gone.parent
    candidates = (other / path.relative_to(gone) for other in gone.parent.glob("*/") if gone != path)
    return next((other for other in candidates if file_fingerprint(other) == key), path)


def with_photos_found_again(data: Dataset) -> Dataset:
    if data.inputs.kind != "images" or not (cells := _column(data, "fingerprint")):
        return data
    pairs = zip(data.inputs.items, map(fingerprint_in, cells), strict=True)
    items = [found_again(item, key) if isinstance(item, Path) else item for item, key in pairs]
    return replace(data, inputs=replace(data.inputs, items=items))


def with_reviewed_classes(table: ClassTable, data: Dataset) -> ClassTable:
    """The classes as a person has added, renamed and merged them since. A label that was typed in adds none."""
    columns = (_column(data, header) for header in ("label", "learned_as", "formerly"))
    reviewed = {label: former for label, written, former in zip(*columns, strict=False) if label and label == written}
    for label, formerly in reviewed.items():
        names = Names(table.labels)
        found = [names.find(name) for name in formerly.split(FORMER_LABELS_APART) if name and name not in reviewed]
        old_rows = [row for row in found if row is not None and row != names.find(label)]
        if names.find(label) is None:
            added = replace(table[np.array(old_rows[:1])], labels=[label]) if old_rows else table.only_named(label)
            if table.by_name and added.descriptions[0]:
                added = replace(added, descriptions=[[as_words(label)]])
            table = table.updated(np.array([len(table)]), added)
        table = table[np.delete(np.arange(len(table)), old_rows)]
    return table


def _column(data: Dataset, header: str) -> list[str]:
    if data.table is None or (at := data.table.find(header)) is None:
        return []
    return list(map(as_cell, data.table.text(at)))
