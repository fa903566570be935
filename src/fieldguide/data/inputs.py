"""What a model can be given: features, images or texts."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from fieldguide.base import limits
from fieldguide.base.arrays import Array, Integers, joined_entries, picked_entries, row_blocks, row_dots
from fieldguide.base.errors import InputError
from fieldguide.base.fingerprints import DEFAULT_ROW_HASH, Keys, of_rows
from fieldguide.base.ragged import Ragged
from fieldguide.data.encoder_spec import EncoderSpec, Kind
from fieldguide.data.names import is_missing

IMAGE_NAME = re.compile(r"\.(jpe?g|jpe|jfif|png|webp|gif|bmp|tiff?|p[pg]m|avif|hei[cf])$", re.IGNORECASE)
IMAGE_CHANNELS = (1, 3, 4)


@dataclass(frozen=True)
class Inputs:
    """Some samples, not yet encoded.

    Attributes:
        kind: What ``items`` holds.
        items: A ``(samples, feature_size)`` matrix; images as paths, bytes, arrays or PIL images; or strings.
        source: The file they came from, for messages.
        feature_names: The matrix's column headers, if it had any.
        made_by: The encoder behind a matrix that ``embed`` wrote, with the kind of input it read.
        keys: The fingerprints of the inputs behind such a matrix.
        unreadable: For each row that is known not to be usable, why. An encoder leaves NaN in such a row.
        words: For texts behind such a matrix: a row of 8-bit integers for each distinct token, with its id.
        passages: With those, the features of each passage of a long text. Its own are their mean.
    """

    kind: Kind
    items: Any
    source: str = ""
    feature_names: list[str] | None = None
    made_by: tuple[EncoderSpec, Kind] | None = None
    keys: Array | None = None
    unreadable: Mapping[int, str] = field(default_factory=dict)
    words: Ragged | None = None
    passages: Ragged | None = None

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, rows: Integers) -> "Inputs":
        items = self.items[rows] if self.are_encoded else [self.items[row] for row in rows.tolist()]
        keys = None if self.keys is None else self.keys[rows]
        words, passages = (None if part is None else part[rows] for part in (self.words, self.passages))
        unreadable = picked_entries(self.unreadable, rows)
        return replace(self, items=items, keys=keys, unreadable=unreadable, words=words, passages=passages)

    @classmethod
    def join(cls, parts: Sequence["Inputs"]) -> "Inputs":
        """Inputs of one kind and format, one after another. Keys, words and passages stay if every part has them."""

        def of_all(name: str, join: Callable[[list[Any]], Any]) -> Any:
            values = [getattr(part, name) for part in parts]
            return None if any(value is None for value in values) else join(values)

        return replace(
            parts[0],
            items=of_all("items", np.concatenate if parts[0].are_encoded else lambda lists: list(chain(*lists))),
            keys=of_all("keys", np.concatenate),
            unreadable=joined_entries([part.unreadable for part in parts], list(map(len, parts))),
            words=of_all("words", Ragged.join),
            passages=of_all("passages", Ragged.join),
        )

    @property
    def are_encoded(self) -> bool:
        return self.kind == "features"

    @property
    def readable_rows(self) -> Integers:
        return np.delete(np.arange(len(self)), list(self.unreadable))

    def with_unreadable(self, reasons: Mapping[int, str]) -> "Inputs":
        return replace(self, unreadable={**self.unreadable, **reasons})

    def with_unusable_rows(self) -> "Inputs":
        """Features, with the rows marked as unreadable that hold NaN or values too large to compute with."""
        reasons = {}
        for rows in row_blocks(*self.items.shape):
            with np.errstate(over="ignore", invalid="ignore"):
                block = np.asarray(self.items[rows], np.float32)
                is_unusable = ~np.isfinite(row_dots(block, block))
            for row in (rows.start + np.flatnonzero(is_unusable)).tolist():
                column = int(np.abs(self.items[row]).argmax())  # NaN counts as the largest
                reasons[row] = self.unreadable.get(row, f"feature {column} is {self.items[row, column]}")
        return self.with_unreadable(reasons)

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
    """Accept a matrix, tensor or DataFrame of features; a list of texts; or images in a list or a batch.

    Strings are paths or texts as ``strings_are`` says; without it, paths if most end like an image's name.
    """
    if isinstance(given, Inputs):
        return given
    if hasattr(given, "__array__") and not hasattr(given, "shape"):
        given = np.asarray(given)
    is_single = isinstance(given, str | bytes | os.PathLike)
    if is_single or (not hasattr(given, "shape") and not isinstance(given, Sequence)):
        raise InputError(f"X must be a matrix or a list, not a {type(given).__name__}. Put a single input in a list.")
    dimensions = getattr(given, "ndim", 1)
    if dimensions == 3 and given.shape[2] in IMAGE_CHANNELS and strings_are == "images":
        raise InputError(f"X has the shape of one image, {tuple(given.shape)}. Put a single input in a list.")
    if dimensions in (1, 3, 4) and not hasattr(given, "toarray") and len(given):
        kind = _kind_of_items(given, strings_are)
        if kind == "texts":
            return Inputs("texts", list(given))
        if kind == "images":
            return Inputs("images", [_as_image(item) for item in given])
    has_headers = hasattr(given, "columns") and all(isinstance(name, str) for name in given.columns)
    return Inputs("features", as_matrix(given), feature_names=list(given.columns) if has_headers else None)


def _kind_of_items(items: Any, strings_are: Kind | None) -> Kind:
    first = next((item for item in items if not is_missing(item)), None)
    if first is None:
        return strings_are or "features"
    if isinstance(first, str):
        if strings_are in ("images", "texts"):
            return strings_are
        is_path = [is_image_name(item) for item in items if isinstance(item, str) and item]
        return "images" if 2 * sum(is_path) > len(is_path) else "texts"
    if isinstance(first, os.PathLike | bytes | bytearray) or hasattr(first, "getpixel"):
        return "images"
    shape: tuple[int, ...] = getattr(first, "shape", ())
    has_channels = len(shape) == 3 and (shape[0] in IMAGE_CHANNELS or shape[2] in IMAGE_CHANNELS)
    # A matrix of floats is more often the embeddings of a text's tokens than a grey image.
    is_grey = len(shape) == 2 and min(shape) > 1 and (strings_are == "images" or "uint" in str(first.dtype))
    return "images" if has_channels or is_grey else "features"


def _as_image(item: Any) -> Any:
    if is_missing(item) or (isinstance(item, str) and not item):
        return None
    if isinstance(item, str | os.PathLike):
        return Path(item)
    return item.detach().cpu().numpy() if hasattr(item, "detach") else item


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
