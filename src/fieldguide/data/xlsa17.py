"""The benchmark layout of Xian et al.: ``res101.mat`` beside ``att_splits.mat``."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fieldguide.base.arrays import Array, Floats, Integers
from fieldguide.base.errors import InputError, listing, require_extra
from fieldguide.base.files import PathLike, existing
from fieldguide.data.names import Label, Names

__all__ = ["Benchmark", "read_benchmark"]


@dataclass(frozen=True)
class Benchmark:
    """A data set with its split into training and test rows.

    The files' ``train_loc`` and ``val_loc`` are never read: in several releases they contain every seen test row.

    Attributes:
        features: ``(samples, feature_size)`` float32.
        targets: Each sample's class, from 0.
        descriptors: ``(classes, descriptor_size)``.
        names: Each class's name, or its number from 1 where the files give none.
        train: The rows to learn and validate on.
        test: The test rows, of seen and unseen classes.
    """

    features: Floats
    targets: Integers
    descriptors: Floats
    names: list[Label]
    train: Integers
    test: Integers

    @property
    def classes(self) -> dict[Label, Floats]:
        """The ``classes`` argument of a classifier."""
        return dict(zip(self.names, self.descriptors, strict=True))

    def samples(self, rows: Integers) -> tuple[Floats, Array]:
        """Take some samples.

        Args:
            rows: Their numbers, such as ``train``.

        Returns:
            ``(rows, feature_size)`` features and ``(rows,)`` labels.
        """
        return self.features[rows], np.array(self.names)[self.targets[rows]]

    def scores(self, predictor: Any, rows: Integers) -> Floats:
        """Score some samples.

        Args:
            predictor: The ``predictor_`` of a classifier with these classes.
            rows: The samples' numbers.

        Returns:
            ``(rows, classes)`` scores whose columns follow ``names``, as ``targets`` does, instead of being sorted.
        """
        scores: Floats = predictor.decision_function(self.features[rows])
        return scores[:, [predictor.names.find(name) for name in self.names]]


def find_benchmarks(root: PathLike) -> list[Path]:
    """The data set folders at or up to two levels below ``root``."""
    root = existing(root)
    for pattern in ("res101.mat", "*/res101.mat", "*/*/res101.mat"):
        if found := sorted(path.parent for path in root.glob(pattern)):
            return found
    raise InputError(f"{root} holds no res101.mat. Give the xlsa17 folder, or one data set's folder in it.")


def read_benchmark(folder: PathLike, descriptors: PathLike | None = None) -> Benchmark:
    """Read an xlsa17 data set folder, in MAT v5 or v7.3.

    Args:
        folder: Holds ``res101.mat`` and ``att_splits.mat``.
        descriptors: Another file with an ``att`` matrix, such as ``sent_splits.mat``, perhaps in the folder.

    Returns:
        The data set with its official split.
    """
    folder = existing(folder)
    feature_file, split_file = folder / "res101.mat", folder / "att_splits.mat"
    if not (feature_file.is_file() and split_file.is_file()):
        raise InputError(
            f"{folder} must hold res101.mat and att_splits.mat. Give one data set's folder, such as xlsa17/data/CUB."
        )
    splits = _variables(split_file, ["att", "trainval_loc", "test_seen_loc", "test_unseen_loc"])
    names, table = _names(splits), splits["att"].T
    if descriptors is not None:
        in_folder = folder / descriptors
        table = _aligned(
            in_folder if in_folder.exists() and not Path(descriptors).exists() else existing(descriptors), names
        )

    samples = _variables(feature_file, ["features", "labels"])
    targets = _from_one(samples["labels"], len(names), f"{feature_file}: labels")
    if samples["features"].ndim != 2 or samples["features"].shape[1] != len(targets):
        raise InputError(
            f"{feature_file}: features has shape {samples['features'].shape} for {len(targets)} labels. "
            "Store it as dimension x samples."
        )
    train, seen, unseen = (
        _from_one(splits[f"{part}_loc"], len(targets), f"{split_file}: {part}_loc")
        for part in ("trainval", "test_seen", "test_unseen")
    )
    test = np.concatenate([seen, unseen])
    if np.isin(test, train).any() or np.isin(targets[unseen], targets[train]).any():
        raise InputError(
            f"{split_file}: trainval_loc includes test rows or unseen classes. Use the files of one release."
        )
    return Benchmark(np.ascontiguousarray(samples["features"].T, np.float32), targets, table, names, train, test)


def _from_one(numbers: Array, count: int, what: str) -> Integers:
    """Indices from MATLAB's numbers, which may be floats, or uint16 that would wrap around."""
    indices = numbers.ravel().astype(np.int64) - 1
    if indices.size and (indices.min() < 0 or indices.max() >= count):
        raise InputError(f"{what} must run from 1 to {count}. Use res101.mat and att_splits.mat of the same data set.")
    return indices


def _names(splits: dict[str, Any]) -> list[Label]:
    names = splits.get("allclasses_names", [])
    count = splits["att"].shape[1]
    return list(names if len(set(names)) == len(names) == count else range(1, count + 1))


def _aligned(path: Path, names: list[Label]) -> Floats:
    """Another file's descriptors, by class name where both files have names."""
    other = _variables(path, ["att"])
    own_names, table = _names(other), other["att"].T
    if len(own_names) != len(names):
        raise InputError(f"{path} describes {len(own_names)} classes, not {len(names)}. Use a file for this data set.")
    if isinstance(names[0], int) or isinstance(own_names[0], int):
        return np.asarray(table)
    known = Names(own_names)
    return np.asarray(table[[known.require(name, f"the classes of {path}") for name in names]])


def _variables(path: Path, required: Sequence[str]) -> dict[str, Any]:
    """The required matrices, and ``allclasses_names`` as a list of strings if it is there."""
    from scipy.io import loadmat
    from scipy.io.matlab import MatReadError, matfile_version

    try:
        if matfile_version(path)[0] == 2:
            found = _hdf5_variables(path, required)
        else:
            found = loadmat(path, variable_names=[*required, "allclasses_names"])
            if "allclasses_names" in found:
                found["allclasses_names"] = [
                    "".join(np.ravel(cell)).strip() for cell in found["allclasses_names"].ravel()
                ]
    except InputError:
        raise
    except (MatReadError, OSError, ValueError, TypeError, IndexError, zlib.error) as error:
        raise InputError(f"{path} is not a readable MAT file ({error}). Download it again.") from error
    if missing := [name for name in required if name not in found]:
        raise InputError(f"{path} lacks {listing(missing)}. Use a file in the xlsa17 layout.")
    return dict(found)


def _hdf5_variables(path: Path, required: Sequence[str]) -> dict[str, Any]:
    """MAT v7.3 stores matrices transposed, and each string as a reference to UTF-16 code units."""
    h5py = require_extra("h5py", "matlab")
    with h5py.File(path, "r") as file:
        found = {name: file[name][()].T for name in required if name in file}
        if "allclasses_names" in file:
            cells = file["allclasses_names"][()].ravel()
            found["allclasses_names"] = [file[cell][()].astype("<u2").tobytes().decode("utf-16-le") for cell in cells]
    return found
