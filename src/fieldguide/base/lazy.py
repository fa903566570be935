"""Import a package's names on first use, so that the command line and the predictor start quickly."""

from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from typing import Any


def lazy_attributes(
    package: str, names_by_module: Mapping[str, Sequence[str]], modules: Sequence[str] = ()
) -> Callable[[str], Any]:
    """A ``__getattr__`` for a package that offers these names of its modules, and these modules themselves."""

    def attribute(name: str) -> Any:
        if name in modules:
            return import_module(f"{package}.{name}")
        for module, names in names_by_module.items():
            if name in names:
                return getattr(import_module(f"{package}.{module}"), name)
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return attribute
