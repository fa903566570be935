"""How an object lies in a record. Its keys are listed once, for writing and for reading."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from fieldguide.persistence.container import Record

T = TypeVar("T")


@dataclass(frozen=True)
class Conversion:
    """From a value in memory to what the file holds, and back."""

    write: Callable[[Any], Any]
    read: Callable[[Any], Any]


@dataclass(frozen=True)
class Key:
    """A key of the file. Without a ``form`` its value is stored as it is. ``field`` is its name in memory, if other."""

    name: str
    form: "Layout[Any] | Conversion | None" = None
    field: str | None = None
    optional: bool = False

    def write(self, owner: Any) -> Any:
        value = getattr(owner, self.field or self.name)
        return value if self.form is None or (self.optional and value is None) else self.form.write(value)

    def read(self, record: Record) -> Any:
        value = record[self.name]
        return value if self.form is None or (self.optional and value is None) else self.form.read(value)


class Layout(Generic[T]):
    """The keys that a class is stored under. A string stands for ``Key(string)``."""

    def __init__(self, kind: type[T], *keys: str | Key) -> None:
        self._kind, self._keys = kind, [Key(key) if isinstance(key, str) else key for key in keys]

    def write(self, value: T) -> Record:
        return {key.name: key.write(value) for key in self._keys}

    def read(self, record: Record, **others: Any) -> T:
        """``others`` are the fields that are stored elsewhere."""
        return self._kind(**{key.field or key.name: key.read(record) for key in self._keys}, **others)


def list_of(layout: Layout[Any]) -> Conversion:
    return Conversion(lambda values: list(map(layout.write, values)), lambda records: list(map(layout.read, records)))
