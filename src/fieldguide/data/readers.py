"""Read ``DATA``: a folder of images, a table or a feature file, with or without labels."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fieldguide.base.arrays import Array
from fieldguide.base.errors import InputError, listing
from fieldguide.base.files import PathLike, existing
from fieldguide.data.columns import is_id_header
from fieldguide.data.dataset import Dataset
from fieldguide.data.inputs import Inputs, Kind, as_matrix, checked_texts, is_image_name
from fieldguide.data.names import folded, has_words
from fieldguide.data.npz import read_features
from fieldguide.data.tables.files import SUFFIXES, read_table
from fieldguide.data.tables.numbers import NumberReader, is_yes_no
from fieldguide.data.tables.table import Table

LABEL_HEADER = re.compile(r"(label|class|category|intent|species|target|topic|y)(s| ?name)?")
INPUT_HEADER = re.compile(
    r"text|sentence|message|utterance|query|question|input|image|photo|(image |file ?)?(path|name)|file"
)


@dataclass(frozen=True)
class Columns:
    """Which of a table's columns to use, where that is not plain.

    Attributes:
        label: The column of classes.
        input: The column of texts or image paths.
        group: The column of groups.
        ignore: Columns to leave out, if the table has them.
        features: The numeric columns that a model expects.
        kind: The kind of input that a model expects.
    """

    label: str | None = None
    input: str | None = None
    group: str | None = None
    ignore: Sequence[str] = ()
    features: Sequence[str] | None = None
    kind: Kind | None = None


def read_dataset(path: PathLike, columns: Columns | None = None, *, labelled: bool | None = True) -> Dataset:
    """Read samples from disk. docs/data.md has the rules.

    Args:
        path: A folder with a sub-folder of images for each class, a table, a folder of Parquet shards, or an
            ``.npz``.
        columns: Which of a table's columns to use, where that is not plain.
        labelled: Whether labels are needed. ``None`` takes them if they are there.

    Returns:
        The inputs, not yet encoded, with their labels and groups.
    """
    path = existing(path)
    suffix = path.suffix.lower()
    if shards := parquet_shards(path):
        return _from_table(Table.stacked(str(path), map(read_table, shards)), path, columns or Columns(), labelled)
    if path.is_dir():
        return _from_folder(path, labelled)
    if suffix in SUFFIXES:
        return _from_table(read_table(path), path.parent, columns or Columns(), labelled)
    if suffix in (".npz", ".npy"):
        inputs, arrays = read_features(path)
        if labelled and "labels" not in arrays:
            raise InputError(f"{path} has no `labels`. Write it with np.savez(path, features=X, labels=y).")
        names = arrays["names"].tolist() if "names" in arrays else range(len(inputs))
        return Dataset(inputs, arrays.get("labels"), arrays.get("groups"), names)
    if labelled:
        raise InputError(f"{path} holds no labelled data. Give a folder of class folders, a table or an .npz.")
    return Dataset(Inputs("images", [path], str(path)), None, None, [path])


def parquet_shards(path: Path) -> list[Path]:
    """The Parquet files of a folder that has them and no sub-folders or images, in order of name."""
    entries = (
        [entry for entry in sorted(path.iterdir()) if not entry.name.startswith((".", "_"))] if path.is_dir() else []
    )
    if any(is_image_name(entry.name) or entry.is_dir() for entry in entries):
        return []
    return [entry for entry in entries if entry.suffix.lower() == ".parquet"]


def _from_folder(folder: Path, labelled: bool | None) -> Dataset:
    paths = list(_images_below(folder, frozenset()))
    if not paths:
        raise InputError(f"{folder} holds no images. Give a folder with one sub-folder of images for each class.")
    depth = len(folder.parts)
    loose = [path for path in paths if len(path.parts) == depth + 1]
    if labelled and loose:
        raise InputError(f"{loose[0]} is not in a class's sub-folder. Move it into one, or out of {folder}.")
    labels = None if loose else [path.parts[depth] for path in paths]
    return Dataset(Inputs("images", paths, str(folder)), labels, None, paths)


def _images_below(folder: Path, ancestors: frozenset[Path]) -> Iterator[Path]:
    """Sorted, at any depth, through links but not around a loop, without what file managers leave behind."""
    if (real := folder.resolve()) in ancestors:
        return
    with os.scandir(folder) as scan:
        entries = sorted(scan, key=lambda entry: entry.name)
    for entry in entries:
        if entry.name.startswith(".") or entry.name in ("__MACOSX", "@eaDir"):
            continue
        if entry.is_dir():
            yield from _images_below(folder / entry.name, ancestors | {real})
        elif is_image_name(entry.name):
            yield folder / entry.name


def _from_table(table: Table, folder: Path, columns: Columns, labelled: bool | None) -> Dataset:
    group = None if columns.group is None else table.require(columns.group)
    named_input = None if columns.input is None else table.require(columns.input)
    taken = {group, named_input, *map(table.find, columns.ignore)}
    free = [at for at in range(len(table.header)) if at not in taken]
    label = _label_column(table, free, columns.label, labelled)
    free = [at for at in free if at != label and not is_id_header(table.header[at])]

    if named_input is None and columns.features is not None:
        used = [table.require(header) for header in columns.features]
        inputs = _features(table, used, NumberReader(table))
    else:
        used, inputs = _inputs(table, folder, free if named_input is None else [named_input], columns.kind)
    names = range(len(table)) if inputs.kind == "features" else table.text(used[0])
    labels = None if label is None or labelled is False else _filled(table, label)
    return Dataset(inputs, labels, None if group is None else _filled(table, group), names, table, used)


def _label_column(table: Table, free: list[int], named: str | None, labelled: bool | None) -> int | None:
    if named is not None:
        return table.require(named)
    fits = [at for at in free if LABEL_HEADER.fullmatch(folded(table.header[at]))]
    fits = [at for at in fits if folded(table.header[at]) != "y"] or fits  # y is as often an axis
    if len(fits) == 1 and not (folded(table.header[fits[0]]) == "y" and table.find("z") is not None):
        return fits[0]
    if labelled:
        choices = listing([table.header[at] for at in (fits if len(fits) > 1 else free)], 8)
        raise InputError(f"{table.source}: which of {choices} holds the labels? Name it with --label-column.")
    return None


def _inputs(table: Table, folder: Path, free: list[int], kind: Kind | None) -> tuple[list[int], Inputs]:
    worded = [at for at in free if _are_words(table.columns[at][:200])]
    by_header = [at for at in worded if INPUT_HEADER.fullmatch(folded(table.header[at]))]
    numeric = [at for at in free if at not in worded and np.count_nonzero(table.columns[at] != "")]
    if numeric and not worded and kind in (None, "features"):
        return numeric, _features(table, numeric, NumberReader(table))
    fits = by_header if len(by_header) == 1 else worded or free
    if len(fits) != 1 or (kind in (None, "features") and len(numeric) > (3 if by_header else 0)):
        raise InputError(
            f"{table.source}: which of "
            f"{listing([table.header[at] for at in worded + numeric], 8) or 'its columns'} is the input? Name a column "
            "of texts or image paths with --input-column, or leave only numbers with --ignore-column."
        )
    cells = _filled(table, fits[0])
    if kind == "images" or (kind != "texts" and 2 * sum(map(is_image_name, cells)) > len(cells)):
        return fits, Inputs(
            "images", [_image_path(table, row, folder, cell) for row, cell in enumerate(cells)], table.source
        )
    return fits, Inputs("texts", checked_texts(cells, table.source), table.source)


def _are_words(cells: Array) -> bool:
    """Whether most of the cells are text, other than yes and no."""
    texts = [cell for cell in cells.tolist() if cell] if cells.dtype.kind == "T" else []
    return 2 * sum(map(has_words, texts)) > len(texts) and not is_yes_no(texts)


def _features(table: Table, used: list[int], reader: NumberReader) -> Inputs:
    matrix = np.empty((len(table), len(used)), order="F")
    for index, at in enumerate(used):
        matrix[:, index] = reader.column(at, required=True)
        if (blank := np.isnan(matrix[:, index])).any():
            raise InputError(f"{table.place(int(blank.argmax()), at)} has no value. Fill it in or delete the row.")
    return Inputs("features", as_matrix(matrix, table.source), table.source, [table.header[at] for at in used])


def _filled(table: Table, column: int) -> list[str]:
    cells = table.text(column)
    if "" in cells:
        raise InputError(f"{table.place(cells.index(''), column)} is empty. Fill it in or delete the row.")
    return cells


def _image_path(table: Table, row: int, folder: Path, cell: str) -> Path:
    """Relative to the table, or else to the working folder; Windows' backslashes are understood."""
    for candidate in (folder / cell, folder / cell.replace("\\", "/"), Path(cell)):
        if os.path.isfile(candidate):
            return candidate
    raise InputError(f"{table.place(row)}: no image at {folder / cell}. Give paths relative to the table, or absolute.")
