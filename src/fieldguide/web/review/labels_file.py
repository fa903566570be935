"""A review's decisions, and the CSV file that holds them. ``learn`` and ``train`` read it as it is."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from pathlib import Path

from fieldguide.base.errors import InputError
from fieldguide.base.files import stamp
from fieldguide.base.fingerprints import of_names
from fieldguide.data.input_columns import path_in
from fieldguide.data.inputs import Inputs
from fieldguide.data.names import is_none
from fieldguide.data.review_tables import (
    AMONG,
    CHECK_COLUMN,
    CHECK_SAMPLE,
    abbreviated,
    file_fingerprint,
    fingerprint_cell,
    fingerprint_in,
    found_again,
    spelled_out,
)
from fieldguide.data.tables.files import read_table
from fieldguide.data.tables.formulas import as_typed
from fieldguide.data.tables.text import as_cell
from fieldguide.report.labelling import reachable, write_for_editing
from fieldguide.web.review.pool import ReviewPool

HEADER = ("input", "label", "guess", "status", "learned_as", "formerly", "decided_at", "fingerprint")
NONE_OF_THESE, SKIPPED, UNDONE = "none of these", "skipped", "undone"
SET_ASIDE = (NONE_OF_THESE, SKIPPED)
# The guess was taken, or was not, one input at a time; it was taken in a grid; a label was looked at again.
ACCEPTED, CORRECTED, CONFIRMED, CHECKED = "accepted", "corrected", "confirmed", "checked"
# The person made the class with this label.
NEW_CLASS = "new class"
EPOCH, MICROSECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)


@dataclass(frozen=True)
class Decision:
    """One row of the file.

    Attributes:
        label: The class, or a multi-label model's classes as one cell; or an empty string.
        guess: What the model had proposed.
        status: How the label came about, or why there is none.
        learned_as: The label as the review wrote it. If the two differ, someone has edited the file.
        formerly: What the class used to be called.
        decided_at: When the label was written, in microseconds since 1970.
        edited_at: When the file with that edit was saved, or 0.
        name: The text, or the photo's path. It is empty for an input of the pool.
        others: The cells of any other columns.
        is_pending: Whether the model may have yet to hear of it.
        among: For a multi-label model, the classes that the answer covers, as one cell. The others are unknown.
    """

    label: str = ""
    guess: str = ""
    status: str = ""
    learned_as: str = ""
    formerly: str = ""
    decided_at: int = 0
    edited_at: int = 0
    name: str = ""
    others: Mapping[str, str] = field(default_factory=dict)
    is_pending: bool = True
    among: str = ""

    @property
    def is_made(self) -> bool:
        """Whether the input needs no further look."""
        return bool(self.label) or self.status in SET_ASIDE

    @property
    def says_none(self) -> bool:
        """Older files say so by the status alone."""
        return is_none(self.label) or (self.status == NONE_OF_THESE and not self.label and not self.edited_at)

    @property
    def is_check(self) -> bool:
        """Whether the label is to measure the model, and not to teach it."""
        return self.status == CHECK_SAMPLE and bool(self.label)

    @property
    def time(self) -> int:
        return self.edited_at or self.decided_at

    @property
    def edit(self) -> str:
        """The same for an edit that is saved again, from a spreadsheet that has stayed open."""
        return f"{self.decided_at} {self.label}" if self.edited_at else ""


class LabelsFile:
    """The decisions, oldest first. A row that leaves the file is no decision, so it is written again.

    Attributes:
        entries: By the fingerprint of their input.
        decisions: Those about the pool, by its rows, without the edits that the model has not taken.
    """

    def __init__(self, path: Path, pool: ReviewPool) -> None:
        self.path, self.pool, self._folder = path, pool, path.resolve().parent
        self.entries: dict[int, Decision] = {}
        self.decisions: dict[int, Decision] = {}
        self._names: dict[int, str] = {}
        self._last_edits: dict[int, str] = {}
        self._stamp: object = None
        self._is_behind = False
        self.refresh()

    def refresh(self) -> bool:
        """Read the file if someone else has changed it, and say whether that was so."""
        if (now := stamp(self.path)) == self._stamp:
            return False
        entries, claimed = dict(self.entries), set[int]()
        for decision, given_key in rows_in(self.path):
            key = self._key_of(decision.name, None if given_key in claimed else given_key)
            claimed.add(key)
            is_repeated = bool(decision.edit) and decision.edit == self._last_edits.get(key)
            if (known := entries.get(key)) is None or (_replaces(decision, known) and not is_repeated):
                entries[key] = decision
                self._last_edits |= {key: decision.edit} if decision.edit else {}
            else:
                entries[key] = replace(known, others={**known.others, **decision.others})
        self._stamp, self._is_behind = now, bool(entries)
        self._set(entries)
        return True

    def update(self, changes: Mapping[int, Decision | None], *, keep_order: bool = False) -> None:
        """Set the decisions about some fingerprints, or drop them. They take effect only once they are on disk."""
        others_first = {key: old for key, old in self.entries.items() if keep_order or key not in changes}
        kept = {key: decision for key, decision in {**others_first, **changes}.items() if decision is not None}
        if changes or self._is_behind:
            columns = {"input": [self._name(key, decision) for key, decision in kept.items()]}
            columns |= {header: [getattr(decision, header) for decision in kept.values()] for header in HEADER[1:6]}
            columns["decided_at"] = [_time_cell(decision.decided_at) for decision in kept.values()]
            columns["fingerprint"] = list(map(fingerprint_cell, kept))
            if any(among := [decision.among for decision in kept.values()]):
                columns[AMONG] = abbreviated(among)
            if any(answers := [decision.label if decision.is_check else "" for decision in kept.values()]):
                columns["label"] = ["" if decision.is_check else decision.label for decision in kept.values()]
                columns[CHECK_COLUMN] = answers
            others = dict.fromkeys(header for decision in kept.values() for header in decision.others)
            columns |= {header: [decision.others.get(header, "") for decision in kept.values()] for header in others}
            if self.pool.data.inputs.kind == "texts" and self.pool.data.are_files:
                columns["file"] = [self._document(key, decision) for key, decision in kept.items()]
            write_for_editing(self.path, columns)
            self._stamp, self._is_behind = stamp(self.path), False
            self._set(kept)

    def inputs_of(self, keys: Sequence[int]) -> Inputs:
        """The texts or photos of entries that are not in the pool."""
        kind, names = self.pool.data.inputs.kind, [self.entries[key].name for key in keys]
        return Inputs(kind, names if kind == "texts" else list(map(self._photo, names, keys)))

    def name_of(self, key: int) -> str:
        """An entry's text, or its photo's path."""
        return self._name(key, self.entries[key])

    def _set(self, entries: dict[int, Decision]) -> None:
        rows = self.pool.rows_by_key
        self.entries = entries
        self.decisions = {rows[key]: new for key, new in entries.items() if key in rows and not new.edited_at}

    def _name(self, key: int, decision: Decision) -> str:
        if key not in self._names and key in self.pool.rows_by_key:
            item = self.pool.data.inputs.items[self.pool.rows_by_key[key]]
            self._names[key] = item if isinstance(item, str) else reachable(item, self._folder)
        return self._names.get(key, decision.name)

    def _document(self, key: int, decision: Decision) -> str:
        """For the person only. The row has the text itself, so it outlasts the file."""
        row = self.pool.rows_by_key.get(key)
        return decision.others.get("file", "") if row is None else str(self.pool.data.names[row])

    def _key_of(self, name: str, given: int | None) -> int:
        """A spreadsheet may mangle a text and a photo may move, so the fingerprint beside it counts first."""
        if given is not None:
            return given
        of_photo = None if self.pool.data.inputs.kind == "texts" else file_fingerprint(self._photo(name, None))
        return of_photo or int(of_names([as_cell(name)])[0])

    def _photo(self, name: str, key: int | None) -> Path:
        return found_again(Path(str(path_in(self._folder, name))), key)


def _replaces(read: Decision, known: Decision) -> bool:
    """The later one counts. An edit that the model has not taken goes when the file no longer has it."""
    if not read.is_made and not read.time:
        return False
    return read.time > known.time or (known.edited_at > 0 and read.decided_at >= known.decided_at)


@lru_cache(maxsize=2**16)
def _time_cell(time: int) -> str:
    return (EPOCH + time * MICROSECOND).isoformat() if time else ""


def _time_in(cell: str) -> int:
    with suppress(ValueError, TypeError):
        return (datetime.fromisoformat(cell) - EPOCH) // MICROSECOND
    return 0


def rows_in(path: Path) -> list[tuple[Decision, int | None]]:
    """The decisions in a labels file, each with the fingerprint that it gives."""
    if not path.exists() or re.fullmatch(rb"(input,label,.*)?", path.read_bytes().strip()):
        return []
    table, saved_at = read_table(path).require_regular(), path.stat().st_mtime_ns // 1000
    own = {key: at for key in (*HEADER, AMONG, CHECK_COLUMN) if (at := table.find(key)) is not None}
    if not {"input", "label"} <= own.keys():
        raise InputError(
            f"{path} lacks the columns input and label, so `review` cannot add to it. "
            "Give it to `fieldguide learn`, and choose another file for the labels."
        )
    rows, columns = [], [list(map(as_typed, table.text(at))) for at in range(len(table.header))]
    covered = spelled_out(columns[own[AMONG]]) if AMONG in own else [""] * len(table)
    for among, *cells in zip(covered, *columns, strict=True):
        others = {header: cells[at] for at, header in enumerate(table.header) if at not in own.values()}
        _, label, guess, status, written, formerly, time, key = (
            as_cell(cells[own[header]]) if header in own else "" for header in HEADER
        )
        if status == CHECK_SAMPLE and not label:
            label = as_cell(cells[own[CHECK_COLUMN]]) if CHECK_COLUMN in own else written
        edited_at = 0 if label == written else max(saved_at, _time_in(time) + 1)
        name = cells[own["input"]]
        decision = Decision(
            label, guess, status, written, formerly, _time_in(time), edited_at, name, others, among=among
        )
        rows.append((decision, fingerprint_in(key)))
    return rows
