"""Printing. Users' text stays text: it cannot steer the terminal."""

import json
import re
import sys
from argparse import Namespace
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from fieldguide.report.tables import as_table

# Control characters, direction overrides, and the surrogates that stand for undecodable bytes in file names.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: object) -> str:
    """With control characters spelled out.

    >>> print(printable("a\\x1b[2Jb"))
    a\\x1b[2Jb
    """
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], str(text))


def say(*lines: object) -> None:
    """Print results."""
    _write(sys.stdout, lines)


def note(*lines: object) -> None:
    """Print progress, notes and errors."""
    _write(sys.stderr, lines)


def report(arguments: Namespace, result: dict[str, Any], lines: Callable[[], Iterable[str]]) -> None:
    """Print the result as JSON or for a person, as asked."""
    if arguments.json:
        print(json.dumps(result, allow_nan=False, default=str))
    else:
        say(*lines())


def aligned(rows: Iterable[Sequence[object]], right: Sequence[int] = ()) -> list[str]:
    """Rows as lines of padded columns. Those in ``right`` are aligned to the right."""
    return as_table([[printable(cell) for cell in row] for row in rows], "plain", right).splitlines()


def _write(stream: Any, lines: Iterable[object]) -> None:
    text, encoding = "".join(f"{printable(line)}\n" for line in lines), stream.encoding or "utf-8"
    stream.write(text.encode(encoding, "backslashreplace").decode(encoding))
