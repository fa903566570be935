"""Folders of images or of Parquet shards."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, TypeAlias

from fieldguide.base.errors import InputError
from fieldguide.data.dataset import Dataset
from fieldguide.data.inputs import Inputs, is_image_name

Split: TypeAlias = Literal["train", "test"]

# A shard's name goes on after its split's, as in train-00000-of-00002.parquet.
SPLIT_NAME = re.compile(r"(?:(train)(?:ing)?|(test)(?:ing)?|(val)(?:id|idation)?|(dev))([-_.\d].*parquet)?")


def read_image_folder(folder: Path, labelled: bool | None, split: Split | None) -> Dataset:
    """The images at any depth. Their classes are the first sub-folders, if every image is in one."""
    subfolders = [entry for entry in _entries(folder) if entry.is_dir()]
    if chosen := _of_split(subfolders, split):
        has_classes = any(entry.is_dir() for entry in _entries(chosen[0]))
        if has_classes or all(map(_split_of, subfolders)):  # otherwise `train` and `test` are two of the classes
            folder = chosen[0]
    paths = list(_images_below(folder, frozenset()))
    if not paths:
        raise InputError(f"{folder} holds no images. Give a folder with one sub-folder of images for each class.")
    depth = len(folder.parts)
    loose = [path for path in paths if len(path.parts) == depth + 1]
    if labelled and loose:
        raise InputError(f"{loose[0]} is not in a class's sub-folder. Move it into one, or out of {folder}.")
    labels = None if loose else [path.parts[depth] for path in paths]
    return Dataset(Inputs("images", paths, str(folder)), labels, None, paths)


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
    return sorted((entry for entry in entries if entry.name not in ("__MACOSX", "@eaDir")), key=lambda e: e.name)


def _images_below(folder: Path, ancestors: frozenset[Path]) -> Iterator[Path]:
    """Through links, but not around a loop."""
    if (real := folder.resolve()) in ancestors:
        return
    for entry in _entries(folder):
        if entry.is_dir():
            yield from _images_below(folder / entry.name, ancestors | {real})
        elif is_image_name(entry.name):
            yield folder / entry.name
