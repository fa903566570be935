"""The safetensors container: named sections of plain dictionaries, lists, scalars and arrays."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from fieldguide.base.arrays import Array
from fieldguide.base.errors import InputError
from fieldguide.base.files import PathLike, existing, locked, replacing

FORMAT = "fieldguide"
FORMAT_VERSION = 3

Record: TypeAlias = dict[str, Any]


def write_container(path: PathLike, sections: dict[str, Record], like: PathLike | None = None) -> None:
    """Write the sections atomically. Their JSON goes into tensors, since safetensors caps its header at 100 MB."""
    tensors: dict[str, Array] = {}
    for name, section in sections.items():
        text = json.dumps(_without_arrays(section, name, tensors), ensure_ascii=False)
        tensors[f"{name}.json"] = np.frombuffer(text.encode(errors="surrogatepass"), np.uint8)
    with locked(path), replacing(path, like) as scratch:
        try:
            save_file(tensors, scratch, {"format": FORMAT, "format_version": str(FORMAT_VERSION)})
        except SafetensorError as error:
            raise InputError(f"{path} could not be written ({error}).") from error


def _without_arrays(value: Any, name: str, tensors: dict[str, Array]) -> Any:
    """The value with each array moved into ``tensors``, and a reference in its place."""
    if isinstance(value, np.ndarray):
        # Keeping the memory order spares a copy, and keeps scores the same to the last bit.
        transposed = value.flags.f_contiguous and not value.flags.c_contiguous
        tensors[name] = np.asarray(value.T if transposed else value, order="C")
        return {"$array": name, "transposed": transposed}
    if isinstance(value, dict):
        return {key: _without_arrays(item, f"{name}.{key}", tensors) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_without_arrays(item, f"{name}.{index}", tensors) for index, item in enumerate(value)]
    return value.item() if isinstance(value, np.generic) else value


@dataclass(frozen=True)
class Container:
    """An open file, whose sections stay on disk until they are asked for."""

    handle: Any
    metadata: dict[str, str]
    version: int

    def section(self, name: str) -> Record | None:
        """A section as it was written, or ``None`` if there is none."""
        text: str | bytes = "null"
        if self.version == 1:
            text = self.metadata.get(name, text)
        elif f"{name}.json" in self.handle.keys():  # noqa: SIM118 (the handle is not a dictionary)
            text = self.handle.get_tensor(f"{name}.json").tobytes()
        section: Record | None = json.loads(text, object_hook=self._with_array)
        return section

    def _with_array(self, value: Record) -> Any:
        if "$array" not in value:
            return value
        array = self.handle.get_tensor(value["$array"])
        return array.T if value["transposed"] else array


@contextmanager
def open_container(path: PathLike) -> Iterator[Container]:
    """Open a model file. Whatever is wrong with it or its sections is reported as an :class:`InputError`."""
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
            yield Container(handle, metadata, version)
    except InputError:
        raise
    except SafetensorError as error:
        raise InputError(f"{path} is not a fieldguide model, or is truncated. {fix}") from error
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
        raise InputError(f"{path} is damaged ({type(error).__name__}: {error}). {fix}") from error
