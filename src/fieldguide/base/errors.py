"""The one error that means "fix your input", and helpers that word it."""

import difflib
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any


class InputError(ValueError):
    """A mistake in the caller's data or settings. The message names the place and the fix."""


class MissingExtraError(InputError, ImportError):
    """A library that only an extra installs is needed."""


class FieldguideWarning(UserWarning):
    """Input that can be used, but is probably not what was meant."""


def warn(message: str, stacklevel: int) -> None:
    """Give a :class:`FieldguideWarning`. ``stacklevel`` counts from the caller, as for ``warnings.warn``."""
    warnings.warn(message, FieldguideWarning, stacklevel=stacklevel + 1)


def listing(items: Iterable[object], most: int = 5) -> str:
    """Quote the first few items for a message.

    >>> listing("abc", most=2)
    "'a', 'b' and 1 more"
    """
    items = list(items)
    shown = ", ".join(repr(item) for item in items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most} more"


def suggestion(name: object, known: Iterable[object]) -> str:
    """A sentence, with a leading space, that offers the known name nearest to a mistyped one; or nothing."""
    by_text = {str(candidate).casefold(): candidate for candidate in known}
    nearest = difflib.get_close_matches(str(name).casefold(), by_text, n=1)
    return f" Did you mean {by_text[nearest[0]]!r}?" if nearest else ""


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Put the file's name, if there is one, before any error about its content."""
    try:
        yield
    except InputError as error:
        if not source or str(error).startswith(str(source)):
            raise
        raise InputError(f"{source}: {error}") from None


def require_extra(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f'This needs the {extra} extra. In fieldguide\'s source folder, run: pip install ".[{extra}]"'
        ) from error
