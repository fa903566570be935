"""Read ``DATA``: a folder of images or documents, a table or a feature file, with or without labels."""

import re
from pathlib import Path

import numpy as np

from fieldguide.base.errors import InputError
from fieldguide.base.files import PathLike, existing
from fieldguide.data.dataset import Dataset, without_blanks
from fieldguide.data.documents import is_document_name, read_documents
from fieldguide.data.folders import Split, parquet_shards, read_folder
from fieldguide.data.inputs import Inputs
from fieldguide.data.npz import read_features
from fieldguide.data.origins import with_origins
from fieldguide.data.review_tables import part_of_review, with_checks_as_labels
from fieldguide.data.sample_tables import Columns, dataset_of_table, read_sample_table
from fieldguide.data.tables.files import SUFFIXES, is_list_file, read_table
from fieldguide.data.tables.table import Table


def read_dataset(
    path: PathLike, columns: Columns | None = None, *, labelled: bool | None = True, split: Split = "train"
) -> Dataset:
    """Read samples from disk. docs/data.md has the rules.

    Args:
        path: A folder with a sub-folder of images or documents for each class, a table, a folder of Parquet shards,
            or an ``.npz``.
        columns: Which of a table's columns to use, where that is not plain.
        labelled: Whether labels are needed, in which case rows without one are left out. ``None`` takes the labels
            if they are there.
        split: Which part to read, ``"train"`` or ``"test"``, of a folder that has both. The checks in a review's
            labels file are its test part. Without labels, all is read.

    Returns:
        The inputs, not yet encoded, with their labels and groups.
    """
    data = _read(existing(path), columns or Columns(), labelled, None if labelled is False else split)
    if not labelled or data.labels is None or getattr(data.labels, "ndim", 1) > 1:
        return data
    return without_blanks(data, data.labels.tolist() if isinstance(data.labels, np.ndarray) else data.labels)


def _read(path: Path, columns: Columns, labelled: bool | None, split: Split | None) -> Dataset:
    suffix = path.suffix.lower()
    if shards := parquet_shards(path, split):
        source = path if shards == parquet_shards(path, None) else path / re.sub(r"[-_.\d].*", "*", shards[0].name)
        return dataset_of_table(Table.stacked(str(source), map(read_table, shards)), path, columns, labelled)
    if path.is_dir():
        return read_folder(path, columns, labelled, split)
    if labelled and is_list_file(path):
        raise InputError(f"{path} is read as one item a line, so it has no labels. Name a table .csv or .tsv.")
    if suffix in SUFFIXES:
        table = read_sample_table(path, columns)
        data = dataset_of_table(with_checks_as_labels(table) if labelled else table, path.parent, columns, labelled)
        return with_origins(part_of_review(data, split == "test") if labelled else data, path.parent)
    if suffix in (".npz", ".npy"):
        inputs, arrays = read_features(path)
        if labelled and "labels" not in arrays:
            raise InputError(f"{path} has no `labels`. Write it with np.savez(path, features=X, labels=y).")
        names = arrays["names"].tolist() if "names" in arrays else range(len(inputs))
        inputs = inputs.with_unusable_rows() if labelled else inputs
        return Dataset(inputs, arrays.get("labels"), arrays.get("groups"), names)
    if labelled:
        raise InputError(f"{path} holds no labelled data. Give a folder of class folders, a table or an .npz.")
    inputs = read_documents([path], str(path)) if is_document_name(path.name) else Inputs("images", [path], str(path))
    return Dataset(inputs, None, None, [path])
