"""Folders of images, of documents or of Parquet shards."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal, TypeAlias

from fieldguide.base.errors import InputError, warn
from fieldguide.data.dataset import Dataset
from fieldguide.data.documents import is_document_name, read_documents
from fieldguide.data.encoder_spec import Kind
from fieldguide.data.inputs import Inputs, is_image_name
from fieldguide.data.sample_tables import Columns, dataset_of_table, read_sample_table
from fieldguide.data.tables.headers import LABEL_HEADER, is_header

Split: TypeAlias = Literal["train", "test"]

# A shard's name goes on after its split's, as in train-00000-of-00002.parquet.
SPLIT_NAME = re.compile(r"(?:(train)(?:ing)?|(test)(?:ing)?|(val)(?:id|idation)?|(dev))([-_.\d].*parquet)?")
# Hugging Face's names for the table that lists a folder's files.
METADATA = ("metadata.csv", "metadata.jsonl", "metadata.parquet")
LEFT_BY_FILE_MANAGERS = ("__MACOSX", "@eaDir", "Thumbs.db", "desktop.ini")


def read_folder(folder: Path, columns: Columns, labelled: bool | None, split: Split | None) -> Dataset:
    """The images or the documents at any depth. Their classes are in a metadata table, or are the first sub-folders."""
    folder = _part(folder, split)
    files = list(_files_below(folder, frozenset()))
    kind, paths = _inputs_among(files, columns.kind)
    if not paths:
        only = f", only {_by_extension(files)}" if files else ""
        raise InputError(f"{folder} holds no images or documents{only}. Give a folder of them, or a table.")
    depth = len(folder.parts)
    loose = [path for path in paths if len(path.parts) == depth + 1]
    labels = None if loose else [path.parts[depth] for path in paths]

    metadata = next((folder / name for name in METADATA if (folder / name).is_file()), None)
    if metadata and labelled is not False:
        table = read_sample_table(metadata, columns)
        has_labels = columns.label is not None or any(is_header(LABEL_HEADER, header) for header in table.header)
        if has_labels or (labelled and len(set(labels or ())) < 2):
            data = dataset_of_table(table, folder, columns if columns.input else replace(columns, kind=kind), labelled)
            listed = data.inputs.items if data.inputs.kind == "images" else data.names
            _warn_of_others(folder, files, [metadata, *listed], f"not listed in {metadata.name}")
            return replace(data, inputs=replace(data.inputs, source=str(folder)))
    if labelled and loose:
        raise InputError(f"{loose[0]} is not in a class's sub-folder. Move it into one, or out of {folder}.")
    _warn_of_others(folder, files, paths, f"that cannot be read as {kind}")
    inputs = Inputs("images", paths, str(folder)) if kind == "images" else read_documents(paths, str(folder))
    return Dataset(inputs, labels, None, paths)


def _part(folder: Path, split: Split | None) -> Path:
    subfolders = [entry for entry in _entries(folder) if entry.is_dir()]
    if chosen := _of_split(subfolders, split):
        has_classes = any(entry.is_dir() for entry in _entries(chosen[0]))
        if has_classes or all(map(_split_of, subfolders)):  # otherwise `train` and `test` are two of the classes
            return chosen[0]
    return folder


def _inputs_among(files: list[Path], wanted: Kind | None) -> tuple[Kind, list[Path]]:
    """Photos often come with a text file each and a few more, so unasked, documents must be over twice as many."""
    images = [path for path in files if is_image_name(path.name)]
    documents = [path for path in files if is_document_name(path.name)]
    if (wanted == "images" and images) or not documents:
        return "images", images
    return ("texts", documents) if wanted == "texts" or len(documents) > 2 * len(images) else ("images", images)


def _warn_of_others(folder: Path, files: list[Path], read: Sequence[object], why: str) -> None:
    known = set(map(str, read))
    if others := [path for path in files if str(path) not in known]:
        count = "1 file" if len(others) == 1 else f"{len(others):,} files"
        warn(f"{folder}: left out {count} {why} ({_by_extension(others)}), such as {others[0]}.", stacklevel=5)


def _by_extension(files: list[Path]) -> str:
    counts = Counter(path.suffix.lower() or "without an extension" for path in files)
    return ", ".join(f"{count:,} {suffix}" for suffix, count in counts.most_common(5))


def parquet_shards(path: Path, split: Split | None) -> list[Path]:
    """The Parquet files of a folder that has them and no sub-folders or images, in order of name."""
    entries = [entry for entry in _entries(path) if not entry.name.startswith("_")] if path.is_dir() else []
    if any(is_image_name(entry.name) or entry.is_dir() for entry in entries):
        return []
    shards = [Path(entry) for entry in entries if entry.name.lower().endswith(".parquet")]
    return _of_split(shards, split) or shards


def _split_of(entry: Path | os.DirEntry[str]) -> str | None:
    match = SPLIT_NAME.fullmatch(entry.name.lower())
    return match and next(filter(None, match.groups()))


def _of_split(entries: list[Path] | list[os.DirEntry[str]], split: Split | None) -> list[Path]:
    """Those that hold this part, where their names show a training part and another. Validation stands in for test."""
    names = set(map(_split_of, entries)) - {None}
    if split is None or "train" not in names or len(names) < 2:
        return []
    wanted = "train" if split == "train" else next(name for name in ("test", "val", "dev") if name in names)
    return [Path(entry) for entry in entries if _split_of(entry) == wanted]


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    """Sorted, without what file managers leave behind."""
    with os.scandir(folder) as scan:
        entries = [entry for entry in scan if not entry.name.startswith(".")]
    return sorted((entry for entry in entries if entry.name not in LEFT_BY_FILE_MANAGERS), key=lambda e: e.name)


def _files_below(folder: Path, ancestors: frozenset[Path]) -> Iterator[Path]:
    """Through links, but not around a loop."""
    if (real := folder.resolve()) in ancestors:
        return
    for entry in _entries(folder):
        if entry.is_dir():
            yield from _files_below(folder / entry.name, ancestors | {real})
        else:
            yield folder / entry.name
