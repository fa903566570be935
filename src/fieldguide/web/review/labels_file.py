"""A review's decisions, and the CSV file that holds them. ``learn`` reads it as it is."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from fieldguide.base.errors import InputError
from fieldguide.base.files import stamp
from fieldguide.data.sample_tables import image_in
from fieldguide.data.tables.files import read_table
from fieldguide.data.tables.formulas import as_typed
from fieldguide.data.tables.text import as_cell
from fieldguide.report.csv_files import write_csv
from fieldguide.report.labelling import reachable
from fieldguide.web.review.pool import ReviewPool

HEADER = ("input", "label", "guess", "status", "learned_as")
NONE_OF_THESE, SKIPPED, UNDONE = "none of these", "skipped", "undone"
# The guess was taken, or was not, one input at a time; it was taken in a grid; a label was looked at again.
ACCEPTED, CORRECTED, CONFIRMED, CHECKED = "accepted", "corrected", "confirmed", "checked"
# The person made the class with this label.
NEW_CLASS = "new class"
NOT_YET = "(not yet)"


@dataclass(frozen=True)
class Decision:
    """One row of the file.

    Attributes:
        label: The class, or an empty string.
        guess: What the model had proposed.
        status: How the label came about, or why there is none.
        learned_as: The label as the model last took it. It tells a label that was edited in this file, which the
            model must follow, from one that was changed in the model, which the file must follow.
        others: The cells of any other columns.
    """

    label: str = ""
    guess: str = ""
    status: str = ""
    learned_as: str = NOT_YET
    others: Mapping[str, str] = field(default_factory=dict)

    @property
    def is_made(self) -> bool:
        """Whether the input needs no further look."""
        return bool(self.label) or self.status in (NONE_OF_THESE, SKIPPED)

    @property
    def is_pending(self) -> bool:
        """Whether the model has yet to hear of it."""
        return self.learned_as != self.label


class LabelsFile:
    """The decisions by row of the pool, oldest first. Rows about other inputs stay in the file as they are."""

    def __init__(self, path: Path, pool: ReviewPool) -> None:
        self.path, self._pool, self._folder = path, pool, path.resolve().parent
        self.decisions: dict[int, Decision] = {}
        self._foreign: list[tuple[str, Decision]] = []
        self._names: dict[int, str] = {}
        self._stamp: object = None
        self.refresh()

    def refresh(self) -> bool:
        """Read the file if someone else has changed it, and say whether that was so."""
        if (now := stamp(self.path)) == self._stamp:
            return False
        if now is not None:  # a deleted file is written again
            self._read()
        self._stamp = now
        return True

    def update(self, changes: Mapping[int, Decision | None], *, keep_order: bool = False) -> None:
        """Set decisions, or drop them. They take effect only once they are on disk."""
        others_first = {row: old for row, old in self.decisions.items() if keep_order or row not in changes}
        kept = {row: decision for row, decision in {**others_first, **changes}.items() if decision is not None}
        named = [*self._foreign, *((self._name(row), decision) for row, decision in kept.items())]
        columns = {"input": [name for name, _ in named]}
        columns |= {key: [getattr(decision, key) for _, decision in named] for key in HEADER[1:]}
        others = dict.fromkeys(header for _, decision in named for header in decision.others)
        columns |= {header: [decision.others.get(header, "") for _, decision in named] for header in others}
        write_csv(self.path, columns)
        self.decisions, self._stamp = kept, stamp(self.path)

    def _name(self, row: int) -> str:
        if row not in self._names:
            item = self._pool.data.inputs.items[row]
            self._names[row] = _as_read(item) if isinstance(item, str) else reachable(item, self._folder)
        return self._names[row]

    def _read(self) -> None:
        named = rows_in(self.path)
        rows = self._rows_named([name for name, _ in named]) if named else []
        self.decisions, self._foreign = {}, []
        for row, (name, decision) in zip(rows, named, strict=True):
            if row is None:
                self._foreign.append((name, decision))
            elif decision.is_made or row not in self.decisions:  # as for `learn`, the last label counts
                self.decisions[row] = decision

    def _rows_named(self, names: list[str]) -> list[int | None]:
        inputs, readable = self._pool.data.inputs, self._pool.features.readable_rows.tolist()
        if inputs.kind == "texts":
            rows = {_as_read(inputs.items[row]): row for row in readable}
            found = list(map(rows.get, names))
        else:
            paths = [Path(str(image_in(self._folder, name))) for name in names]
            wanted = {path.name for path in paths}  # resolving every path of a large pool would take seconds
            rows = {os.path.realpath(inputs.items[row]): row for row in readable if inputs.items[row].name in wanted}
            found = [rows.get(os.path.realpath(path)) for path in paths]
        return [None if row is None else int(self._pool.originals[row]) for row in found]


def _as_read(text: str) -> str:
    """A text as it comes back from the file."""
    return as_cell(text.encode(errors="backslashreplace").decode())


def rows_in(path: Path) -> list[tuple[str, Decision]]:
    """The inputs that a labels file names, each with its decision."""
    if not path.exists() or path.read_bytes().strip() in (b"", ",".join(HEADER).encode()):
        return []
    table = read_table(path).require_regular()
    own = {key: at for key in HEADER if (at := table.find(key)) is not None}
    if not {"input", "label"} <= own.keys():
        raise InputError(
            f"{path} lacks the columns input and label, so `review` cannot add to it. "
            "Give it to `fieldguide learn`, and choose another file for the labels."
        )
    named = []
    for cells in zip(*(map(as_typed, table.text(at)) for at in range(len(table.header))), strict=True):
        others = {header: cells[at] for at, header in enumerate(table.header) if at not in own.values()}
        decision = Decision(**{key: cells[at] for key, at in own.items() if key != "input"}, others=others)
        if "learned_as" not in own:
            decision = replace(decision, learned_as=NOT_YET if decision.label else "")
        named.append((cells[own["input"]], decision))
    return named
