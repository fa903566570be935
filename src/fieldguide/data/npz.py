"""Feature files: an ``.npz`` with ``features``, and perhaps ``labels``, ``groups`` and what ``embed`` adds."""

import json
import struct
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy

from fieldguide.base import limits
from fieldguide.base.arrays import Array
from fieldguide.base.errors import InputError, listing
from fieldguide.base.files import PathLike, replacing
from fieldguide.base.ragged import Ragged
from fieldguide.data.encoder_spec import EncoderSpec
from fieldguide.data.inputs import Inputs, as_matrix
from fieldguide.data.label_cells import ABSENT, PRESENT, UNKNOWN, labels_of_cells, named_marks
from fieldguide.data.names import as_label

ROW_ARRAYS = ("labels", "groups", "names", "keys")
# Each has the vectors of all the texts, and `NAME_ranges` has each text's first row in it and its number of rows.
TEXT_ARRAYS = ("words", "passages")


def read_features(path: Path) -> tuple[Inputs, dict[str, Any]]:
    """The features, memory-mapped unless compressed, and the arrays that have one entry for each row."""
    try:
        arrays = {"features": np.load(path, mmap_mode="r")} if path.suffix.lower() == ".npy" else _members(path)
        made_by = None
        if "encoder" in arrays:
            identity = json.loads(str(arrays["encoder"]))
            made_by = EncoderSpec.from_record(identity["encoder"]), identity["kind"]
        of_texts: dict[str, Any] = {name: _ragged(arrays, name) for name in TEXT_ARRAYS if made_by and name in arrays}
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, ValueError, EOFError, KeyError, TypeError, struct.error) as error:
        fix = (
            "Save text labels as np.array(labels, dtype=str)."
            if "bject" in str(error)
            else "Write it again with np.savez."
        )
        raise InputError(f"{path} is not a readable NumPy file ({error}). {fix}") from error
    features = as_matrix(arrays["features"], f"{path}: `features`")
    per_row: dict[str, Any] = {name: arrays[name].ravel() for name in ROW_ARRAYS if name in arrays}
    if "labels" in arrays:
        per_row["labels"] = _labels(path, arrays)
    for name, values in per_row.items():
        if len(values) != len(features):
            raise InputError(
                f"{path} has {len(features)} rows of features but {len(values)} {name}. Give one for each row."
            )
    keys = per_row.get("keys") if made_by else None
    return Inputs("features", features, str(path), made_by=made_by, keys=keys, **of_texts), per_row


def _labels(path: Path, arrays: dict[str, Array]) -> Any:
    labels, classes = arrays["labels"], arrays.get("classes")
    if classes is not None and labels.size == len(labels) * classes.size:
        marks = np.nan_to_num(labels, nan=UNKNOWN)
        if not np.isin(marks, [PRESENT, ABSENT, UNKNOWN]).all():
            raise InputError(f"{path}: `labels` has a column for each class, but not only 0, 1 and NaN. Correct it.")
        return named_marks(list(map(as_label, classes.ravel())), marks.astype(np.int8))
    if labels.ndim == 2 and labels.shape[1] > 1 and len(labels) == len(arrays["features"]):
        if classes is not None:
            raise InputError(f"{path} has {labels.shape[1]} columns of labels but {classes.size} classes. Name each.")
        return labels
    labels = labels.ravel()
    has_lists = labels.dtype.kind == "U" and np.strings.startswith(labels, "[").any()
    return labels_of_cells(labels.tolist()) if has_lists else labels


def _label_arrays(labels: Any) -> dict[str, Any]:
    """An array holds no objects, so lists become JSON, and mappings a matrix with its classes."""
    if not isinstance(labels, list):
        return {"labels": labels}
    if classes := list(dict.fromkeys(label for row in labels if isinstance(row, dict) for label in row)):
        marks = [[(row or {}).get(label, UNKNOWN) for label in classes] for row in labels]
        return {"labels": np.array(marks, np.int8), "classes": classes}
    return {"labels": [json.dumps(row, ensure_ascii=False) if isinstance(row, list) else row for row in labels]}


def write_features(path: PathLike, inputs: Inputs, **per_row: Any) -> None:
    """Write encoded inputs atomically, with their encoder's identity."""
    given = per_row | _label_arrays(per_row.get("labels")) | {"keys": inputs.keys}
    arrays = {name: np.asarray(values) for name, values in given.items() if values is not None}
    if inputs.made_by:
        arrays["encoder"] = np.array(json.dumps({"encoder": inputs.made_by[0].record(), "kind": inputs.made_by[1]}))
    for name in TEXT_ARRAYS:
        if (runs := getattr(inputs, name)) is not None:
            arrays |= {name: runs.values, f"{name}_ranges": np.column_stack([runs.starts, runs.lengths])}
    with replacing(path) as scratch, scratch.open("wb") as file:
        np.savez(file, features=inputs.items, **arrays)  # type: ignore[arg-type]


def _ragged(arrays: dict[str, Array], name: str) -> Ragged:
    values, (starts, lengths) = arrays[name], arrays[f"{name}_ranges"].T
    if values.ndim != 2 or len(starts) != len(arrays["features"]) or (starts + lengths > len(values)).any():
        raise ValueError(f"its {name} do not fit its features")
    return Ragged(values, starts, lengths)


def _members(path: Path) -> dict[str, Array]:
    with zipfile.ZipFile(path) as archive:
        members = {member.filename.removesuffix(".npy"): member for member in archive.infolist()}
        if "features" not in members:
            raise InputError(
                f"{path} has no array named `features`, only {listing(members)}. "
                "Write it with np.savez(path, features=X, labels=y)."
            )
        arrays = {
            name: _member(path, archive, members[name])
            for name in ("features", "encoder", *ROW_ARRAYS, *TEXT_ARRAYS, *(f"{each}_ranges" for each in TEXT_ARRAYS))
            if name in members
        }
        if "classes" in members and np.ndim(arrays.get("labels", ())) == 2:
            arrays["classes"] = _member(path, archive, members["classes"])
        return arrays


def _member(path: Path, archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Array:
    with archive.open(member) as stream:
        read_header = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
        shape, fortran_order, dtype = read_header(stream)
        size = int(np.prod(shape, dtype=object)) * dtype.itemsize
        # Small arrays are read through the archive, which verifies their checksum.
        if member.compress_type == zipfile.ZIP_STORED and size > 2**27 and not dtype.hasobject:
            with path.open("rb") as file:
                # The local header ends with the lengths of two fields that follow it.
                file.seek(member.header_offset + 26)
                start = member.header_offset + 30 + sum(struct.unpack("<HH", file.read(4))) + stream.tell()
            return np.memmap(path, dtype, "r", start, shape, "F" if fortran_order else "C")
        limits.require_at_most(
            limits.LOADED_BYTES,
            size,
            f"{path} unpacks to {{}} bytes",
            "Save it with np.savez, which is read from disk.",
        )
        stream.seek(0)
        return npy.read_array(stream, allow_pickle=False)
