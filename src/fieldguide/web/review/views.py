"""What the page shows, as JSON values."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Generic

import numpy as np

from fieldguide.base.arrays import Booleans, Integers
from fieldguide.base.errors import InputError
from fieldguide.data.names import NONE, Names
from fieldguide.inspection.words import deciding_words
from fieldguide.report.predictions import rounded, source_columns
from fieldguide.web.review.labels_file import (
    ACCEPTED,
    CHECKED,
    CORRECTED,
    NONE_OF_THESE,
    SET_ASIDE,
    SKIPPED,
    UNDONE,
    Decision,
)
from fieldguide.web.review.pool import SUGGESTIONS, Snapshot
from fieldguide.web.review.session import AnySnapshot, BaseSession

# The page shows as many of a screenful as fit its window.
SCREENFUL, UPCOMING, EXAMPLES, LATELY = 60, 3, 4, 30
EXCERPT_CHARACTERS = 600


class BaseViews(ABC, Generic[AnySnapshot]):
    """The session as it stands at one moment.

    A list gives all its rows, and a screenful of them in detail. If the page names the rows that it has ``on_screen``,
    those are the screenful, whether or not they are still listed, so that nothing moves under the person's eyes.
    """

    def __init__(self, session: BaseSession[AnySnapshot], on_screen: Sequence[int] = ()) -> None:
        self.pool, self._on_screen = session.pool, list(on_screen)
        with session.lock:
            session.refresh()
            self.snapshot: AnySnapshot = session.snapshot
            self.measurement = session.measurement
            self.decisions = session.file.decisions
            self.classes = [*self.snapshot.labels, *session.new_classes()]
            self._status = {
                "revision": session.revision,
                "model": session.model.name,
                "labelsFile": session.file.path.name,
                "isLearning": session.is_learning,
                "problem": session.problem,
                "canUndo": bool(session.history),
            }
        self.names = Names(self.classes)
        self._checks = {row: new.label for row, new in self.decisions.items() if new.is_check}
        self._answered = {row: new for row, new in self.decisions.items() if new.is_made or new.status == UNDONE}
        # To the other views, a check is no label.
        self._answered |= {row: Decision(is_pending=self.decisions[row].is_pending) for row in self._checks}
        is_left = self.pool.is_offered & ~self.snapshot.is_learned
        is_left[list(self._answered)] = [not decision.label for decision in self._answered.values()]
        is_left[list(self._checks)] = False
        # The readable rows, copies included, that the person has neither labelled nor checked.
        self._is_left = is_left[self.pool.originals]
        # Of those, the originals that were not set aside either.
        self.is_open = is_left
        self.is_open[[row for row, decision in self._answered.items() if decision.is_made]] = False

    @property
    def is_misled(self) -> bool:
        """Whether the model has yet to forget a label that was taken back, which it would offer as its guess."""
        return not self._status["problem"] and any(
            not decision.label and decision.is_pending and self.snapshot.is_learned[row]
            for row, decision in self.decisions.items()
        )

    def summary(self) -> dict[str, Any]:
        """Progress, and the classes with their counts."""
        statuses = [decision.status for decision in self.decisions.values()]
        lately = [status for status in statuses if status in (ACCEPTED, CORRECTED)][-LATELY:]
        return (
            self._status
            | self._counts()
            | {
                "kind": self.pool.data.inputs.kind,
                "inputs": int(self.pool.is_offered.sum()),
                "unreadable": len(self.pool.features.unreadable),
                "copies": len(self._copies),
                "none": statuses.count(NONE_OF_THESE),
                "skipped": statuses.count(SKIPPED),
                "pending": sum(decision.is_pending for decision in self.decisions.values()),
                "lately": {"accepted": lately.count(ACCEPTED), "of": len(lately)},
                "checked": len(self._checks),
                "measured": self.measurement and self.measurement.summary(self._is_left),
            }
        )

    def upcoming(self, first: list[int]) -> dict[str, Any]:
        """The next inputs to label one by one, starting with any of these that is still open."""
        return self.one_by_one(self._queue([*first, *self._on_screen]))

    def to_check(self) -> dict[str, Any]:
        """The next random inputs, with nothing of what the model makes of them. Skipped ones are drawn too."""
        rows = self.pool.random_order[self._is_left[self.pool.random_order]]
        blank = {"label": "", "guess": ""}
        return {"items": [self.whole(row) | blank for row in rows[:UPCOMING].tolist()], "total": len(rows)}

    def one_by_one(self, rows: list[int]) -> dict[str, Any]:
        """The first few of these rows, and the very first with all that is needed to label it."""
        items = self._items(rows[:UPCOMING])
        if items:
            items[0] |= self.whole(rows[0]) | self._offer(rows[0])
        return {"items": items, "total": len(rows)}

    @abstractmethod
    def of_class(self, label: str, labelled: bool) -> dict[str, Any]:
        """The inputs that have this label; or those that are guessed to, surest first."""

    def unfamiliar(self) -> dict[str, Any]:
        """The inputs that fit no class, if the model can tell."""
        return self._screenful(np.zeros(0, int))

    def partly_labelled(self) -> dict[str, Any]:
        """The inputs for which some classes are decided and others are not, if there can be such."""
        return self._screenful(np.zeros(0, int))

    def suspects(self) -> dict[str, Any]:
        """The learned labels that are likely wrong and that the person has not chosen to keep, most suspect first."""
        kept = {row for row, decision in self.decisions.items() if decision.status == CHECKED}
        verdicts = {row: verdict for row, verdict in self._verdicts().items() if row not in kept}
        screenful = self._screenful(np.array(list(verdicts), int))
        return screenful | {"items": [item | verdicts.get(item["row"], {}) for item in screenful["items"]]}

    def all_labels(self, precision: float | None = None) -> dict[str, list[Any]]:
        """Columns with a row for every input: the person's label where there is one, and else the model's."""
        thresholds = self.measurement.thresholds if self.measurement else {}
        if precision is not None and precision not in thresholds:
            raise InputError(f"Too few inputs are checked to promise {precision:.0%}. Press C to check more.")
        threshold = 0.0 if precision is None else thresholds[precision]
        columns = {"input": list(map(str, self.pool.data.names))} | self._label_columns(threshold)
        for row in np.flatnonzero(np.isin(self.pool.originals, list(self._checks))).tolist():
            for header, cell in self._person_cells(self._checks[int(self.pool.originals[row])]).items():
                columns[header][row] = cell
        return columns | source_columns([self.pool.data], set(columns), len(self.pool.keys))

    def set_aside(self) -> dict[str, Any]:
        """The inputs that were skipped or marked as none of these, latest first."""
        rows = [row for row, decision in self.decisions.items() if decision.status in SET_ASIDE]
        return self._screenful(np.array(rows[::-1], int))

    def copies(self) -> dict[str, Any]:
        """The inputs that are not asked about, because they are the same as another or nearly so."""
        return self._screenful(self._copies)

    def unreadable(self) -> dict[str, Any]:
        """The inputs that could not be read."""
        return self._screenful(np.array(sorted(self.pool.features.unreadable), int))

    def whole(self, row: int) -> dict[str, Any]:
        """An input's path or its whole text, with the other cells of its row."""
        data, cells = self.pool.data, {}
        if data.table is not None:
            line = data.table[row : row + 1]
            cells = {header: line.text(at)[0] for at, header in enumerate(line.header) if at not in data.used_columns}
        return {"row": row, "name": self._name(row), "columns": [pair for pair in cells.items() if pair[1]]}

    @cached_property
    def _copies(self) -> Integers:
        # Suggestions run short only when all the other open inputs are near copies.
        is_near = self.is_open & (len(self.snapshot.suggested) < SUGGESTIONS)
        is_near[self.snapshot.suggested] = False
        is_exact = (self.pool.originals != np.arange(len(is_near))) & ~np.isin(self.pool.originals, list(self._checks))
        return np.concatenate([np.flatnonzero(is_near), np.flatnonzero(is_exact)])

    def _screenful(self, rows: Integers) -> dict[str, Any]:
        shown = self._on_screen or rows[:SCREENFUL].tolist()
        return {"items": self._items(shown), "total": len(rows), "rows": rows.tolist()}

    def _items(self, rows: list[int]) -> list[dict[str, Any]]:
        return list(map(self._item, rows))

    def _item(self, row: int) -> dict[str, Any]:
        if row in self.pool.features.unreadable:
            return {"row": row, "name": self.pool.data.place(row), "reason": self.pool.features.unreadable[row]}
        original = int(self.pool.originals[row])
        decision = self.decisions.get(original)
        return (
            self._shown(row)
            | self._labels_of(row, original)
            | {
                "copyOf": "" if original == row else self.pool.data.place(original),
                "isOpen": bool(self.is_open[original]),
                "status": decision.status if decision else "",
            }
        )

    def _shown(self, row: int) -> dict[str, Any]:
        name = self._name(row)
        return {"row": row, "name": name if len(name) <= EXCERPT_CHARACTERS else f"{name[:EXCERPT_CHARACTERS]}…"}

    def _name(self, row: int) -> str:
        data = self.pool.data
        return str(data.names[row] if data.inputs.kind == "images" else data.inputs.items[row])

    def _description(self, column: int) -> str:
        registry = self.snapshot.classifier.model_.registry
        descriptions = [] if registry.table.by_name else registry.table.descriptions[registry.active_rows[column]]
        return " ".join(descriptions)[:EXCERPT_CHARACTERS]

    def _queue(self, first: list[int]) -> list[int]:
        return [row for row in dict.fromkeys([*first, *self.snapshot.suggested.tolist()]) if self.is_open[row]]

    @abstractmethod
    def _counts(self) -> dict[str, Any]:
        """How many inputs are ``labelled``, and the ``classes`` with their numbers of labels and of guesses."""

    @abstractmethod
    def _labels_of(self, row: int, original: int) -> dict[str, Any]:
        """The person's ``label`` and the model's ``guess``."""

    @abstractmethod
    def _offer(self, row: int) -> dict[str, Any]:
        """The ``candidates`` to choose from."""

    @abstractmethod
    def _verdicts(self) -> dict[int, dict[str, Any]]:
        """For each suspect row whose label is still the learned one, the ``guess`` and the ``confidence`` in it."""

    @abstractmethod
    def _label_columns(self, threshold: float) -> dict[str, list[Any]]:
        """The model's labels that are less sure than the threshold are left out."""

    def _person_cells(self, label: str) -> dict[str, Any]:
        """What the download says of a checked input."""
        return {"label": label, "labelled_by": "person", "status": "ok"}


class Views(BaseViews[Snapshot]):
    """For a model that gives each input one class."""

    @cached_property
    def labelled(self) -> Integers:
        """Each row's label as a position among the classes, or -1."""
        labelled = self.snapshot.learned.copy()
        for row, decision in self._answered.items():
            position = self.names.find(decision.label) if decision.label else None
            labelled[row] = -1 if position is None else position
        labelled[~self.pool.is_offered] = -1
        return labelled

    def of_class(self, label: str, labelled: bool) -> dict[str, Any]:
        position = self.names.find(label)
        is_guessed = self.is_open & ~self._is_unfamiliar & (self.snapshot.guessed == position)
        rows = np.flatnonzero(self.labelled == position if labelled else is_guessed)
        return self._screenful(rows[np.argsort(-self.snapshot.predictions.confidence[rows], kind="stable")])

    def unfamiliar(self) -> dict[str, Any]:
        """The inputs that fit no class, strangest first."""
        rows = np.flatnonzero(self.is_open & self._is_unfamiliar)
        return self._screenful(rows[np.argsort(-self.snapshot.predictions.novelty[rows], kind="stable")])

    @cached_property
    def _is_none(self) -> Booleans:
        is_none = self.snapshot.is_learned & (self.snapshot.learned < 0)
        is_none[list(self._answered)] = [decision.says_none for decision in self._answered.values()]
        return is_none

    @cached_property
    def _is_unfamiliar(self) -> Any:
        return self.snapshot.predictions.novelty > self.snapshot.predictions.max_novelty

    def _counts(self) -> dict[str, Any]:
        labelled = np.bincount(self.labelled[self.labelled >= 0], minlength=len(self.classes))
        guessed = np.bincount(self.snapshot.guessed[self.is_open & ~self._is_unfamiliar], minlength=len(self.classes))
        return {
            "labelled": int(labelled.sum()),
            "unfamiliar": int((self.is_open & self._is_unfamiliar).sum()),
            "classes": list(zip(self.classes, labelled.tolist(), guessed.tolist(), strict=True)),
        }

    def _labels_of(self, row: int, original: int) -> dict[str, Any]:
        label = "" if self.labelled[original] < 0 else self.classes[self.labelled[original]]
        return {
            "label": NONE if self._is_none[original] else label,
            "guess": str(self.snapshot.predictions.guess[row]),
            "confidence": float(self.snapshot.predictions.confidence[row]),
            "isUnfamiliar": bool(self._is_unfamiliar[row]),
        }

    def _offer(self, row: int) -> dict[str, Any]:
        return {"candidates": self._candidates(row), "words": self._words(row)}

    def _verdicts(self) -> dict[int, dict[str, Any]]:
        return {
            row: {"guess": suggested, "confidence": probability}
            for row, suggested, probability in self.snapshot.suspects
            if self.labelled[row] == self.snapshot.learned[row]
        }

    def _person_cells(self, label: str) -> dict[str, Any]:
        cells = super()._person_cells(label) | {"confidence": np.nan}
        return cells | {"label": None, "status": NONE_OF_THESE} if label == NONE else cells

    def _label_columns(self, threshold: float) -> dict[str, list[Any]]:
        predictions = replace(self.snapshot.predictions, min_confidence=threshold)
        labelled, is_none = self.labelled[self.pool.originals], self._is_none[self.pool.originals]
        by_person = is_none | (labelled >= 0)
        return {
            "label": np.where(by_person, np.array([*self.classes, None], object)[labelled], predictions.label).tolist(),
            "labelled_by": np.where(by_person, "person", "model").tolist(),
            "confidence": rounded(np.where(by_person, np.nan, predictions.confidence)).tolist(),
            "status": np.select([is_none, by_person], [NONE_OF_THESE, "ok"], predictions.status).tolist(),
            "guess": predictions.guess.tolist(),
            "reason": predictions.reason.tolist(),
        }

    def _words(self, row: int) -> list[str]:
        if self.pool.data.inputs.kind != "texts":
            return []
        predictor = self.snapshot.classifier.predictor_
        encoded = self.pool.as_scored_by(predictor)[np.array([row])]
        return [word for word, _ in deciding_words(predictor, [self._name(row)], encoded)[0]]

    def _candidates(self, row: int) -> list[dict[str, Any]]:
        predictions, candidates = self.snapshot.predictions, []
        for label, probability in zip(predictions.top_labels[row], predictions.top_probabilities[row], strict=True):
            column = self.names.require(label, "the classes")
            candidates.append({
                "label": str(label),
                "confidence": float(probability),
                "description": self._description(column),
                "examples": list(map(self._shown, np.flatnonzero(self.labelled == column)[:EXAMPLES].tolist())),
            })  # fmt: skip
        return candidates
