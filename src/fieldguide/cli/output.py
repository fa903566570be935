"""Printing. Users' text stays text: it cannot steer the terminal."""

import json
import re
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

from fieldguide.report.tables import as_table

# Control characters, direction overrides, and the surrogates that stand for undecodable bytes in file names.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
ROWS_AT_ONCE = 4096


def printable(text: object) -> str:
    """With control characters spelled out.

    >>> print(printable("a\\x1b[2Jb"))
    a\\x1b[2Jb
    """
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], str(text))


def say(*lines: object) -> None:
    """Print results."""
    _write(sys.stdout, lines)


def say_all(lines: Iterator[str]) -> None:
    """Print any number of lines, without holding them all."""
    while block := list(islice(lines, ROWS_AT_ONCE)):
        say(*block)


def print_json_list(key: str, items: Iterator[Any]) -> None:
    """Print an object that holds one list, without holding all of that."""
    sys.stdout.write(f"{{{json.dumps(key)}: [")
    separator = ""
    while block := list(islice(items, ROWS_AT_ONCE)):
        sys.stdout.write(separator + _as_json(block)[1:-1])
        separator = ", "
    print("]}")


def note(*lines: object) -> None:
    """Print progress, notes and errors. A server may outlive the terminal that they go to."""
    with suppress(OSError):
        _write(sys.stderr, lines)


def report(arguments: Namespace, result: dict[str, Any], lines: Iterable[str] = ()) -> None:
    """Print the result as JSON or for a person, as asked."""
    if arguments.json:
        print(_as_json(result))
    else:
        say(*lines)


def aligned(rows: Iterable[Sequence[object]], right: Sequence[int] = ()) -> Iterator[str]:
    """Rows as padded columns, with those in ``right`` aligned to the right. Lazy, so --json does not wait for it."""
    yield from as_table([[printable(cell) for cell in row] for row in rows], "plain", right).splitlines()


def _as_json(value: Any) -> str:
    return json.dumps(value, allow_nan=False, default=str)


def _write(stream: Any, lines: Iterable[object]) -> None:
    text, encoding = "".join(f"{printable(line)}\n" for line in lines), stream.encoding or "utf-8"
    stream.write(text.encode(encoding, "backslashreplace").decode(encoding))
