"""What a review's labels file says beyond its inputs and labels: which content each row is, and about its classes."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any
from zlib import crc32

import numpy as np
from numpy.dtypes import StringDType

from fieldguide.base.arrays import Booleans
from fieldguide.base.errors import InputError, warn
from fieldguide.base.fingerprints import file_digest, of_digests
from fieldguide.data.classes import ClassTable
from fieldguide.data.dataset import Dataset
from fieldguide.data.names import NONE, Names, as_words, folded, is_none
from fieldguide.data.tables.table import Table, list_in

FORMER_LABELS_APART = " | "
# Only a multi-label model's file has this column. It names the classes that a row's answer covers.
AMONG, LONGEST_REPEATED = "among", 80
FINGERPRINT = "fingerprint"
# A check's answer stands in a column of its own and leaves `label` blank, so that no reader of the file learns it.
CHECK_SAMPLE, CHECK_COLUMN = "check sample", "checked_as"


def set_cell(labels: Iterable[str]) -> str:
    """Joined by semicolons, or as a JSON list if that would not read back."""
    labels = sorted(set(labels))
    if any(";" in label or label.startswith("[") for label in labels):
        return json.dumps(labels, ensure_ascii=False)
    return ";".join(labels) or NONE


@lru_cache(maxsize=2**8)  # most rows are among the same classes
def set_in(cell: str) -> tuple[str, ...]:
    listed = list_in(cell)
    labels = map(str.strip, cell.split(";") if listed is None else listed)
    return tuple(label for label in labels if label and folded(label) != NONE)


def abbreviated(cells: Sequence[str]) -> list[str]:
    """A long list of classes is given a name where it first stands, and later rows have only that."""
    names, short = dict[str, str](), []
    for cell in cells:
        if len(cell) > LONGEST_REPEATED and cell not in names:
            # By its content, so that rows of two files can be put together.
            names[cell] = f"list-{crc32(cell.encode()):08x}"
            short.append(f"{names[cell]}: {cell}")
        else:
            short.append(names.get(cell, cell))
    return short


def spelled_out(cells: Sequence[str]) -> list[str]:
    """The reverse, for rows in any order. A name whose list was deleted leaves a blank."""
    matches = [re.fullmatch(r"(list-[0-9a-f]{8})(?:: (.+))?", cell) for cell in cells]
    lists = {match[1]: match[2] for match in matches if match and match[2]}
    return [lists.get(match[1], "") if match else cell for cell, match in zip(cells, matches, strict=True)]


def reviewed_sets(table: Table) -> list[Any] | None:
    """Each row's labels in a form that a multi-label model takes, or ``None`` if no review of one wrote the table."""
    if not table.has("label", AMONG, "decided_at"):
        return None

    def answer(label: str, among: str) -> Any:
        if not label or not among:
            return label and list(set_in(label))
        return dict.fromkeys(set_in(among), False) | dict.fromkeys(set_in(label), True)

    return list(map(answer, cells_under(table, "label"), spelled_out(cells_under(table, AMONG))))


def are_checks(table: Table) -> Booleans:
    """Which rows a review asked about at random, to measure the model."""
    if not table.has("label", "status", "decided_at"):
        return np.zeros(len(table), bool)
    return np.array([status == CHECK_SAMPLE for status in cells_under(table, "status")], bool)


def with_checks_as_labels(table: Table) -> Table:
    """As in the review, a label that is typed in beside a check's answer corrects it."""
    if not (answers := cells_under(table, CHECK_COLUMN)) or not (is_check := are_checks(table)).any():
        return table
    columns, at = list(table.columns), table.require("label")
    labels = np.array(table.text(at), StringDType())
    columns[at] = np.where(is_check & (labels == ""), np.array(answers, StringDType()), labels)
    return replace(table, columns=columns)


def part_of_review(data: Dataset, wants_checks: bool) -> Dataset:
    """The checks are a labels file's test part, if it has any, and its other rows the training part."""
    if data.table is None or not (is_check := are_checks(data.table)).any():
        return data
    if wants_checks:
        return data[np.flatnonzero(is_check)]
    if is_check.all():
        raise InputError(f"{data.inputs.prefix}Every row is a check, which is never learned. Give it to `check`.")
    warn(f"{data.inputs.prefix}Passed over the checks ({is_check.sum():,}), which are for `check` to read.", 4)
    return data[np.flatnonzero(~is_check)]


def has_reviewed_labels(data: Dataset) -> bool:
    """Whether some rows are inputs that a review picked in order to learn from them."""
    return data.table is not None and data.is_labels_file and not are_checks(data.table).all()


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
    if data.inputs.kind != "images" or not (cells := cells_under(data.table, FINGERPRINT)):
        return data
    pairs = zip(data.inputs.items, map(fingerprint_in, cells), strict=True)
    items = [found_again(item, key) if isinstance(item, Path) else item for item, key in pairs]
    return replace(data, inputs=replace(data.inputs, items=items))


def with_reviewed_classes(table: ClassTable, data: Dataset) -> ClassTable:
    """The classes as a person has added, renamed and merged them since. A label that was typed in adds none."""
    reviewed = dict(_reviewed_classes(data.table))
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


def _reviewed_classes(table: Table | None) -> Iterator[tuple[str, str]]:
    """The labels that a review wrote, each with what its class used to be called."""
    has_sets, columns = (
        bool(cells_under(table, AMONG)),
        (cells_under(table, at) for at in ("label", "learned_as", "formerly")),
    )
    for cell, written, formerly in zip(*columns, strict=False):
        if is_none(cell):
            continue
        if cell and cell == written and not has_sets:
            yield cell, formerly
        elif cell == written:
            for label in set_in(cell):  # each item of `formerly` starts with the present name
                start = label + FORMER_LABELS_APART
                yield label, "".join(item.removeprefix(start) for item in set_in(formerly) if item.startswith(start))


def cells_under(table: Table | None, header: str) -> list[str]:
    if table is None or (at := table.find(header)) is None:
        return []
    return table.text(at)
