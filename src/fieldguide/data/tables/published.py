"""The headerless text files that CUB and AwA publish their classes and attributes in."""

import re
from pathlib import Path

import numpy as np

from fieldguide.base.errors import InputError
from fieldguide.data.tables.table import Table
from fieldguide.data.tables.text import text_lines

_NUMBERED = re.compile(r"\s*(\d+)\s+(\S+)\s*")


def read_published(path: Path) -> Table | None:
    """A numbered list of classes, or an attribute matrix with ``classes.txt`` nearby. ``None`` for any other file."""
    if path.suffix.lower() != ".txt" or not path.is_file():
        return None
    if names := _numbered_names(path):
        return Table.from_columns(str(path), [("class", names)])
    lines = [line for line in text_lines(path) if line.strip()]
    try:
        matrix = np.loadtxt(lines, ndmin=2) if lines else None
    except ValueError:
        return None
    if matrix is None or matrix.shape[1] == 1:  # one number a line is a list of labels
        return None
    classes = _nearby(path, ["classes.txt"], len(matrix))
    if classes is None:
        raise InputError(
            f"{path} holds numbers but no class names. Keep the data set's classes.txt, "
            f"with its {len(matrix)} numbered classes, in the same folder or the one above."
        )
    width = matrix.shape[1]
    header = _nearby(path, ["attributes.txt", "predicates.txt"], width) or [f"attribute {n + 1}" for n in range(width)]
    return Table.from_columns(str(path), [("class", classes), *zip(header, matrix.T, strict=True)])


def _nearby(path: Path, file_names: list[str], count: int) -> list[str] | None:
    """CUB keeps its attribute names two folders above the matrix."""
    candidates = (folder / name for folder in path.absolute().parents[:3] for name in file_names)
    return next((names for file in candidates if file.is_file() and len(names := _numbered_names(file)) == count), None)


def _numbered_names(path: Path) -> list[str]:
    matches = [_NUMBERED.fullmatch(line) for line in text_lines(path) if line.strip()]
    names = [match[2] for number, match in enumerate(matches, start=1) if match and int(match[1]) == number]
    return names if len(names) == len(matches) else []
