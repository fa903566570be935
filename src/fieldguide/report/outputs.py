"""One rule for every file of results: it takes the place only of an empty file, or of a result of its own kind."""

import re
import zipfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from fieldguide.base.errors import InputError
from fieldguide.base.files import PathLike, check_writable
from fieldguide.prediction.predictions import COLUMNS
from fieldguide.report.table_files import written_header

MARKED_BYTES = 4096
MULTI_LABEL_COLUMNS = ("labels", "probabilities", "status", "reason")


@dataclass(frozen=True)
class Output:
    """A kind of result, and how to tell it by a file's content."""

    name: str
    fits: Callable[[Path], object]

    def check(self, path: PathLike) -> None:
        """Refuse a path that cannot be written, or where something else would be lost."""
        check_writable(path := Path(path))
        if not path.exists() or path.stat().st_size == 0:
            return
        with suppress(Exception):  # whatever a reader raises, the file is not of this kind
            if self.fits(path):
                return
        raise InputError(f"{path} exists and is not {self.name}. Write to another file, or delete this one first.")


def _marked(pattern: bytes) -> Callable[[Path], object]:
    """Whether the pattern is found near either end of a file."""

    def fits(path: Path) -> object:
        with path.open("rb") as file:
            start = file.read(MARKED_BYTES)
            file.seek(max(file.tell(), path.stat().st_size - MARKED_BYTES))
            return re.search(pattern, start + file.read(), re.DOTALL)

    return fits


def _holds_embedded_features(path: Path) -> bool:
    with zipfile.ZipFile(path) as archive:
        return {"features.npy", "encoder.npy"} <= set(archive.namelist())


def _holds_predictions(path: Path) -> bool:
    header = written_header(path)
    return any(header[: 1 + len(columns)] == ["input", *columns] for columns in (COLUMNS, MULTI_LABEL_COLUMNS))


REPORT = Output("a report of fieldguide's", _marked(rb"^<!doctype html>.*<title>How well "))
CHART = Output("a chart", _marked(rb"Matplotlib v"))
EXPORT = Output("an export of fieldguide's", _marked(rb"^\x08.\x12\x0afieldguide"))  # ONNX starts with its producer
TOKENIZER = Output("an exported tokenizer", _marked(rb'^\{"version":"[\d.]+","truncation":'))
FEATURES = Output("features that `embed` wrote", _holds_embedded_features)
PREDICTIONS = Output("predictions that `predict` wrote", _holds_predictions)
