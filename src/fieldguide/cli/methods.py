"""Turn --method, --preset, --strategy and --set into settings objects."""

import json
import sys
from argparse import Namespace
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from fieldguide.base.errors import InputError, listing, suggestion
from fieldguide.methods.factory import make_method, with_settings
from fieldguide.methods.protocol import Method


def method_of(arguments: Namespace) -> Method:
    """For a command that runs one method."""
    if len(methods := methods_of(arguments)) > 1:
        raise InputError("Give --method once. Only `bench zsl` compares several.")
    return methods[0]


def methods_of(arguments: Namespace) -> list[Method]:
    """One for each --method. Of several, each takes those of the settings that it has."""
    names, settings = dict.fromkeys(arguments.method or ["gaussian"]), settings_of(arguments)
    methods = [_own_method(name) if ":" in name else make_method(name) for name in names]
    if len({method.name for method in methods}) < len(methods):
        raise InputError(f"Two of {listing(names)} have the same name. Give one of the classes another `name`.")

    def has(method: Method, key: str) -> bool:
        return key.partition("__")[0] in method.get_params()

    # A setting that none of them has goes to all, to be refused.
    unknown = {key for key in settings if not any(has(method, key) for method in methods)}
    return [
        with_settings(method, {key: value for key, value in settings.items() if key in unknown or has(method, key)})
        for method in methods
    ]


def settings_of(arguments: Namespace) -> dict[str, Any]:
    settings: dict[str, Any] = {
        key: value for key in ("preset", "strategy") if (value := getattr(arguments, key, None))
    }
    for assignment in arguments.set:
        key, equals, text = assignment.partition("=")
        if not equals:
            raise InputError(f"--set needs KEY=VALUE, not {assignment!r}.")
        key = key.strip().replace("-", "_")
        settings[key] = text
        with suppress(ValueError):  # then it is a word
            settings[key] = json.loads(f"0{text}" if text.startswith(".") else text.lower())
    return settings


def _own_method(reference: str) -> Method:
    """From ``module:Class`` or ``FILE.py:Class``. Only the command line can name code to import, never a model file."""
    place, _, class_name = reference.rpartition(":")
    folder, module_name = (Path(place).parent, Path(place).stem) if place.endswith(".py") else (Path(), place)
    if not all(part.isidentifier() for part in module_name.split(".")):
        raise InputError(f"--method {reference} names no module. Write it as module:Class.")
    sys.path.insert(0, str(folder.resolve()))
    try:
        module = import_module(module_name)
    except ModuleNotFoundError as error:
        raise InputError(
            f"--method {reference}: there is no module {error.name!r}. Install it, or run beside it."
        ) from None
    if (kind := getattr(module, class_name, None)) is None:
        raise InputError(f"{place} has no class {class_name!r}.{suggestion(class_name, dir(module))}")
    if not (isinstance(kind, type) and issubclass(kind, Method)):
        raise InputError(f"{reference} is not a method. Make it a subclass of fieldguide.methods.Method.")
    try:
        return kind()
    except TypeError as error:
        raise InputError(f"{reference} cannot be made without arguments ({error}). Give each a default.") from None
