"""The model file: named sections of dataclasses, as safetensors arrays and JSON. docs/model-file.md has the layout.

A section is read into a type that the caller names. Nothing in the file selects code.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields, is_dataclass
from types import NoneType, UnionType
from typing import Any, TypeVar, Union, get_args, get_origin, get_type_hints

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from fieldguide.arrays import Array
from fieldguide.errors import InputError
from fieldguide.files import PathLike, existing, replacing

FORMAT = "fieldguide"
FORMAT_VERSION = 1

T = TypeVar("T")


def write_model(path: PathLike, sections: dict[str, Any]) -> None:
    """Write the sections atomically. A section's name is also the prefix of its arrays' names."""
    arrays: dict[str, Array] = {}
    metadata = {name: json.dumps(_packed(section, name, arrays)) for name, section in sections.items()}
    with replacing(path) as scratch:
        try:
            save_file(arrays, scratch, {"format": FORMAT, "format_version": str(FORMAT_VERSION), **metadata})
        except SafetensorError as error:
            raise InputError(f"{path} could not be written ({error}). Check the free space on its disk.") from error


@dataclass(frozen=True)
class ModelFile:
    """An open model file."""

    handle: Any
    metadata: dict[str, str]

    def read(self, section: str, kind: type[T], part: str | None = None) -> T:
        """One section or one part of it, leaving the rest on disk."""
        packed = json.loads(self.metadata[section])
        if packed is None and "." not in section:  # only a method's own sections may be empty
            raise ValueError(f"the section {section} is empty")
        value: T = self._unpacked(packed if part is None else packed[part], kind)
        return value

    def _unpacked(self, value: Any, kind: Any) -> Any:
        if get_origin(kind) in (Union, UnionType):
            kind = next(option for option in get_args(kind) if option is not NoneType)
        if isinstance(value, list):
            item_kind = next(iter(get_args(kind)), Any)
            return [self._unpacked(item, item_kind) for item in value]
        if not isinstance(value, dict):
            return value
        if "$array" in value:
            array = self.handle.get_tensor(value["$array"])
            return array.T if value["transposed"] else array
        if isinstance(kind, type) and is_dataclass(kind):
            hints = get_type_hints(kind)
            return kind(**{name: self._unpacked(item, hints[name]) for name, item in value.items()})
        return {key: self._unpacked(item, Any) for key, item in value.items()}


@contextmanager
def open_model(path: PathLike) -> Iterator[ModelFile]:
    """Open a model file. Whatever is wrong with it is reported as an :class:`InputError`."""
    fix = "Use a file written by `fieldguide train` or `save`, or copy it again."
    if not existing(path).is_file():
        raise InputError(f"{path} is not a model file. {fix}")
    try:
        with safe_open(path, "numpy") as handle:
            metadata = handle.metadata() or {}
            if metadata.get("format") != FORMAT:
                raise InputError(f"{path} is a safetensors file, but not a fieldguide model. {fix}")
            if (version := int(metadata["format_version"])) > FORMAT_VERSION:
                raise InputError(
                    f"{path} has format version {version}, newer than the {FORMAT_VERSION} that this release reads. "
                    "Upgrade fieldguide."
                )
            yield ModelFile(handle, metadata)
    except InputError:
        raise
    except SafetensorError as error:
        raise InputError(f"{path} is not a fieldguide model, or is truncated. {fix}") from error
    except (KeyError, TypeError, ValueError, AttributeError, RecursionError) as error:
        raise InputError(f"{path} is damaged ({type(error).__name__}: {error}). {fix}") from error


def _packed(value: Any, name: str, arrays: dict[str, Array]) -> Any:
    if isinstance(value, np.ndarray):
        # Keeping the memory order spares a copy, and keeps scores the same to the last bit.
        transposed = value.flags.f_contiguous and not value.flags.c_contiguous
        arrays[name] = np.asarray(value.T if transposed else value, order="C")
        return {"$array": name, "transposed": transposed}
    if is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in fields(value)}
    if isinstance(value, dict):
        return {key: _packed(item, f"{name}.{key}", arrays) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_packed(item, f"{name}.{index}", arrays) for index, item in enumerate(value)]
    return value.item() if isinstance(value, np.generic) else value
