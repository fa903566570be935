"""What the page shows, as JSON values."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from fieldguide.base.arrays import Integers
from fieldguide.data.names import Names
from fieldguide.inspection.words import deciding_words
from fieldguide.report.predictions import rounded, source_columns
from fieldguide.web.review.labels_file import ACCEPTED, CHECKED, CORRECTED, NONE_OF_THESE, SKIPPED, UNDONE
from fieldguide.web.review.pool import SUGGESTIONS
from fieldguide.web.review.session import Session

# The page shows as many of a screenful as fit its window.
SCREENFUL, UPCOMING, EXAMPLES, LATELY = 60, 3, 4, 30
EXCERPT_CHARACTERS = 600


class Views:
    """The session as it stands at one moment.

    A list gives all its rows, and a screenful of them in detail. If the page names the rows that it has ``on_screen``,
    those are the screenful, whether or not they are still listed, so that nothing moves under the person's eyes.
    """

    def __init__(self, session: Session, on_screen: Sequence[int] = ()) -> None:
        self.pool, self._on_screen = session.pool, list(on_screen)
        with session.lock:
            session.refresh()
            self.snapshot, self.decisions = session.snapshot, session.file.decisions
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
        # Each row's label as a position among the classes, or -1; and whether it still needs a look.
        self.labelled, self.is_open = self.snapshot.learned.copy(), self.pool.is_offered.copy()
        for row, decision in self.decisions.items():
            if decision.is_made or decision.status == UNDONE:
                position = self.names.find(decision.label) if decision.label else None
                self.labelled[row], self.is_open[row] = -1 if position is None else position, not decision.is_made
        self.labelled[~self.pool.is_offered] = -1
        self.is_open &= self.labelled < 0

    @property
    def is_misled(self) -> bool:
        """Whether the model has yet to forget a label that was taken back, which it would offer as its guess."""
        return not self._status["problem"] and any(
            not decision.label and decision.is_pending and self.snapshot.learned[row] >= 0
            for row, decision in self.decisions.items()
        )

    def summary(self) -> dict[str, Any]:
        """Progress, and the classes with their counts."""
        statuses = [decision.status for decision in self.decisions.values()]
        lately = [status for status in statuses if status in (ACCEPTED, CORRECTED)][-LATELY:]
        labelled = np.bincount(self.labelled[self.labelled >= 0], minlength=len(self.classes))
        guessed = np.bincount(self.snapshot.guessed[self.is_open & ~self._is_unfamiliar], minlength=len(self.classes))
        return self._status | {
            "kind": self.pool.data.inputs.kind,
            "inputs": int(self.pool.is_offered.sum()),
            "unreadable": len(self.pool.features.unreadable),
            "copies": len(self._copies),
            "labelled": int(labelled.sum()),
            "none": statuses.count(NONE_OF_THESE),
            "skipped": statuses.count(SKIPPED),
            "unfamiliar": int((self.is_open & self._is_unfamiliar).sum()),
            "pending": sum(decision.is_pending for decision in self.decisions.values()),
            "lately": {"accepted": lately.count(ACCEPTED), "of": len(lately)},
            "classes": list(zip(self.classes, labelled.tolist(), guessed.tolist(), strict=True)),
        }

    def upcoming(self, first: list[int]) -> dict[str, Any]:
        """The next inputs to label one by one, starting with any of these that is still open."""
        wanted = dict.fromkeys([*first, *self._on_screen, *self.snapshot.suggested.tolist()])
        rows = [row for row in wanted if self.is_open[row]]
        items = list(map(self._item, rows[:UPCOMING]))
        if items:
            items[0] |= self.whole(rows[0]) | {"candidates": self._candidates(rows[0]), "words": self._words(rows[0])}
        return {"items": items, "total": len(rows)}

    def of_class(self, label: str, labelled: bool, start: int) -> dict[str, Any]:
        """The inputs that have this label; or those that are guessed to, surest first."""
        position = self.names.find(label)
        is_guessed = self.is_open & ~self._is_unfamiliar & (self.snapshot.guessed == position)
        rows = np.flatnonzero(self.labelled == position if labelled else is_guessed)
        return self._screenful(rows[np.argsort(-self.snapshot.predictions.confidence[rows], kind="stable")], start)

    def unfamiliar(self, start: int) -> dict[str, Any]:
        """The inputs that fit no class, strangest first."""
        rows = np.flatnonzero(self.is_open & self._is_unfamiliar)
        return self._screenful(rows[np.argsort(-self.snapshot.predictions.novelty[rows], kind="stable")], start)

    def set_aside(self, start: int) -> dict[str, Any]:
        """The inputs that were skipped or marked as none of these, latest first."""
        rows = [row for row, decision in self.decisions.items() if decision.is_made and not decision.label]
        return self._screenful(np.array(rows[::-1], int), start)

    def copies(self, start: int) -> dict[str, Any]:
        """The inputs that are not asked about, because they are the same as another or nearly so."""
        return self._screenful(self._copies, start)

    def unreadable(self, start: int) -> dict[str, Any]:
        """The inputs that could not be read."""
        return self._screenful(np.array(sorted(self.pool.features.unreadable), int), start)

    def suspects(self, start: int) -> dict[str, Any]:
        """The learned labels that are likely wrong and that the person has not chosen to keep, most suspect first."""
        verdicts = {
            row: {"guess": suggested, "confidence": probability}
            for row, suggested, probability in self.snapshot.suspects
            if self.labelled[row] == self.snapshot.learned[row]
            and (row not in self.decisions or self.decisions[row].status != CHECKED)
        }
        screenful = self._screenful(np.array(list(verdicts), int), start)
        return screenful | {"items": [item | verdicts.get(item["row"], {}) for item in screenful["items"]]}

    def whole(self, row: int) -> dict[str, Any]:
        """An input's path or its whole text, with the other cells of its row."""
        data, cells = self.pool.data, {}
        if data.table is not None:
            line = data.table[row : row + 1]
            cells = {header: line.text(at)[0] for at, header in enumerate(line.header) if at not in data.used_columns}
        return {"row": row, "name": self._name(row), "columns": [pair for pair in cells.items() if pair[1]]}

    def all_labels(self) -> dict[str, list[Any]]:
        """Columns with a row for every input: the person's label where there is one, and else the model's."""
        data, predictions, originals = self.pool.data, self.snapshot.predictions, self.pool.originals
        labelled = self.labelled[originals]
        strangers = [row for row, new in self.decisions.items() if new.status == NONE_OF_THESE and not new.label]
        is_none = np.isin(originals, strangers)
        by_person = is_none | (labelled >= 0)
        columns = {
            "input": list(map(str, data.names)),
            "label": np.where(by_person, np.array([*self.classes, None], object)[labelled], predictions.label).tolist(),
            "labelled_by": np.where(by_person, "person", "model").tolist(),
            "confidence": rounded(np.where(by_person, np.nan, predictions.confidence)).tolist(),
            "status": np.select([is_none, by_person], [NONE_OF_THESE, "ok"], predictions.status).tolist(),
            "guess": predictions.guess.tolist(),
            "reason": predictions.reason.tolist(),
        }
        return columns | source_columns([data], set(columns), len(originals))

    @cached_property
    def _is_unfamiliar(self) -> Any:
        return self.snapshot.predictions.novelty > self.snapshot.predictions.max_novelty

    @cached_property
    def _copies(self) -> Integers:
        # Suggestions run short only when all the other open inputs are near copies.
        is_near = self.is_open & (len(self.snapshot.suggested) < SUGGESTIONS)
        is_near[self.snapshot.suggested] = False
        is_exact = self.pool.originals != np.arange(len(is_near))
        return np.concatenate([np.flatnonzero(is_near), np.flatnonzero(is_exact)])

    def _screenful(self, rows: Integers, start: int) -> dict[str, Any]:
        shown = self._on_screen or rows[start : start + SCREENFUL].tolist()
        return {"items": list(map(self._item, shown)), "total": len(rows), "rows": rows.tolist()}

    def _item(self, row: int) -> dict[str, Any]:
        if row in self.pool.features.unreadable:
            return {"row": row, "name": self.pool.data.place(row), "reason": self.pool.features.unreadable[row]}
        original = int(self.pool.originals[row])
        predictions, decision = self.snapshot.predictions, self.decisions.get(original)
        return self._shown(row) | {
            "copyOf": "" if original == row else self.pool.data.place(original),
            "isOpen": bool(self.is_open[original]),
            "label": "" if self.labelled[original] < 0 else self.classes[self.labelled[original]],
            "status": decision.status if decision else "",
            "guess": str(predictions.guess[row]),
            "confidence": float(predictions.confidence[row]),
            "isUnfamiliar": bool(self._is_unfamiliar[row]),
        }

    def _shown(self, row: int) -> dict[str, Any]:
        name = self._name(row)
        return {"row": row, "name": name if len(name) <= EXCERPT_CHARACTERS else f"{name[:EXCERPT_CHARACTERS]}…"}

    def _name(self, row: int) -> str:
        data = self.pool.data
        return str(data.names[row] if data.inputs.kind == "images" else data.inputs.items[row])

    def _words(self, row: int) -> list[str]:
        if self.pool.data.inputs.kind != "texts":
            return []
        predictor = self.snapshot.classifier.predictor_
        encoded = self.pool.as_scored_by(predictor)[np.array([row])]
        return [word for word, _ in deciding_words(predictor, [self._name(row)], encoded)[0]]

    def _candidates(self, row: int) -> list[dict[str, Any]]:
        predictions, registry = self.snapshot.predictions, self.snapshot.classifier.model_.registry
        candidates = []
        for label, probability in zip(predictions.top_labels[row], predictions.top_probabilities[row], strict=True):
            column = self.names.require(label, "the classes")
            descriptions = [] if registry.table.by_name else registry.table.descriptions[registry.active_rows[column]]
            candidates.append({
                "label": str(label),
                "confidence": float(probability),
                "description": " ".join(descriptions)[:EXCERPT_CHARACTERS],
                "examples": list(map(self._shown, np.flatnonzero(self.labelled == column)[:EXAMPLES].tolist())),
            })  # fmt: skip
        return candidates
