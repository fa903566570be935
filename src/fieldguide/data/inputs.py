"""What a model can be given: features, images or texts."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np

from fieldguide.base import limits
from fieldguide.base.arrays import Array, Integers
from fieldguide.base.errors import InputError
from fieldguide.base.fingerprints import DEFAULT_ROW_HASH, Keys, of_rows

Kind: TypeAlias = Literal["features", "images", "texts"]

IMAGE_NAME = re.compile(r"\.(jpe?g|jpe|jfif|png|webp|gif|bmp|tiff?|p[pg]m|avif|hei[cf])$", re.IGNORECASE)


@dataclass(frozen=True)
class EncoderSpec:
    """An encoder's identity: everything that decides which features it makes.

    Attributes:
        id: ``"pixels"``, a hub id or a folder.
        revision: The hub's commit, or a digest of the folder's files.
        family: Which code runs it.
        preprocessing: How images are resized and normalized, and texts cut and pooled.
    """

    id: str
    revision: str
    family: Literal["pixels", "timm", "vision", "image-text", "sentence"]
    preprocessing: dict[str, Any] = field(hash=False)

    def reads(self, kind: Kind) -> bool:
        """Whether it takes this kind of input."""
        return self.family == "image-text" or (self.family == "sentence") == (kind == "texts")

    def same_as(self, other: "EncoderSpec") -> bool:
        """Whether both make the same features. A folder may have been moved."""
        return (self.revision, self.family, self.preprocessing) == (other.revision, other.family, other.preprocessing)


@dataclass(frozen=True)
class Inputs:
    """Some samples, not yet encoded.

    Attributes:
        kind: What ``items`` holds.
        items: A ``(samples, feature_size)`` matrix; paths or PIL images; or strings.
        source: The file they came from, for messages.
        feature_names: The matrix's column headers, if it had any.
        made_by: The encoder behind a matrix that ``embed`` wrote, with the kind of input it read.
        keys: The fingerprints of the inputs behind such a matrix.
    """

    kind: Kind
    items: Any
    source: str = ""
    feature_names: list[str] | None = None
    made_by: tuple[EncoderSpec, Kind] | None = None
    keys: Array | None = None

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, rows: Integers) -> "Inputs":
        items = self.items[rows] if self.kind == "features" else [self.items[row] for row in rows.tolist()]
        return replace(self, items=items, keys=None if self.keys is None else self.keys[rows])

    def fingerprints(self, row_hash: str = DEFAULT_ROW_HASH) -> Keys:
        """Of encoded inputs: those of the images or texts behind them, or else of the features themselves."""
        return of_rows(self.items, row_hash) if self.keys is None else self.keys.astype(np.uint64)

    @property
    def prefix(self) -> str:
        """The start of a message about them."""
        return f"{self.source}: " if self.source else ""


def is_image_name(name: str) -> bool:
    """Whether a file name has an image's extension, in any letter case."""
    return IMAGE_NAME.search(name) is not None


def as_inputs(given: Any, strings_are: Kind | None = None) -> Inputs:
    """Accept a matrix, tensor or DataFrame of features, or a list of image paths, PIL images or texts.

    Strings are paths or texts as ``strings_are`` says; without it, paths if most end like an image's name.
    """
    if isinstance(given, Inputs):
        return given
    if hasattr(given, "__array__") and not hasattr(given, "shape"):
        given = np.asarray(given)
    if isinstance(given, str | os.PathLike) or (not hasattr(given, "shape") and not isinstance(given, Sequence)):
        raise InputError(f"X must be a matrix or a list, not a {type(given).__name__}. Put a single input in a list.")
    names = [str(name) for name in given.columns] if hasattr(given, "columns") else None
    if getattr(given, "ndim", 1) == 1 and len(given) and not hasattr(given, "detach"):
        first = next(iter(given))
        if isinstance(first, str) and strings_are != "images":
            items = list(given)
            if strings_are == "texts" or 2 * sum(is_image_name(str(item)) for item in items) <= len(items):
                return Inputs("texts", checked_texts(items))
        if isinstance(first, str | os.PathLike) or hasattr(first, "getpixel"):
            return Inputs("images", [Path(item) if isinstance(item, str | os.PathLike) else item for item in given])
    has_headers = names is not None and all(isinstance(name, str) for name in given.columns)
    return Inputs("features", as_matrix(given), feature_names=names if has_headers else None)


def checked_texts(texts: list[Any], source: str = "X") -> list[str]:
    """The texts, if each is one."""
    for row, text in enumerate(texts):
        if not isinstance(text, str) or not text.strip():
            raise InputError(f"{source}: text {row} (counting from 0) is {text!r}. Give a non-empty string.")
        if len(text) > limits.TEXT_CHARACTERS:
            limits.require_at_most(
                limits.TEXT_CHARACTERS, len(text), f"{source}: text {row} has {{}} characters", "Split it."
            )
    return texts


def as_matrix(given: Any, source: str = "X") -> Array:
    """A 2-d numeric array, without copying one that already is."""
    if hasattr(given, "detach"):
        given = given.detach().cpu()
        given = given.float() if "bfloat" in str(given.dtype) else given
    if hasattr(given, "toarray"):
        raise InputError(f"{source} is sparse. Pass a dense array: X.toarray().")
    try:
        matrix = np.asarray(given)
        matrix = matrix.astype(np.float64) if matrix.dtype == object else matrix
    except (TypeError, ValueError) as error:
        raise InputError(f"{source} must hold numbers only, as many in every row ({error}).") from None
    if matrix.dtype.kind == "c":
        raise InputError(f"Complex data not supported: {source} must hold real numbers. Pass both parts as columns.")
    if matrix.shape == (0,):
        return matrix.reshape(0, 0)
    if matrix.ndim != 2 or matrix.dtype.kind not in "fiub" or matrix.shape[1] == 0:
        raise InputError(
            f"{source} must be numbers of shape (samples, features), not {matrix.dtype} of shape {matrix.shape}. "
            "Reshape your data: for one sample, pass X[None]."
        )
    limits.require_at_most(
        limits.FEATURE_SIZE, matrix.shape[1], f"{source} has {{}} features", "Reduce them first, as by PCA."
    )
    return matrix
