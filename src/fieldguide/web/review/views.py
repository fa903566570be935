"""What the page shows, as JSON values."""

from functools import cached_property
from typing import Any

import numpy as np

from fieldguide.base.arrays import Integers
from fieldguide.data.names import Names
from fieldguide.report.predictions import rounded, source_columns
from fieldguide.web.review.labels_file import ACCEPTED, CHECKED, CORRECTED, NONE_OF_THESE, SKIPPED, UNDONE
from fieldguide.web.review.session import Session

# The page shows as many of a screenful as fit its window.
SCREENFUL, UPCOMING, EXAMPLES, LATELY = 60, 3, 4, 30
SHOWN_CHARACTERS = 5000


class Views:
    """The session as it stands at one moment."""

    def __init__(self, session: Session) -> None:
        self.pool = session.pool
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
        rows = [row for row in dict.fromkeys([*first, *self.snapshot.suggested.tolist()]) if self.is_open[row]]
        items = [self._item(row) | {"candidates": self._candidates(row)} for row in rows[:UPCOMING]]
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

    def suspects(self, start: int) -> dict[str, Any]:
        """The learned labels that are likely wrong and have not been looked at again, most suspect first."""
        verdicts = {
            row: {"guess": suggested, "confidence": probability}
            for row, suggested, probability in self.snapshot.suspects
            if self.labelled[row] == self.snapshot.learned[row]
            and (row not in self.decisions or self.decisions[row].status != CHECKED)
        }
        screenful = self._screenful(np.array(list(verdicts), int), start)
        return screenful | {"items": [item | verdicts[item["row"]] for item in screenful["items"]]}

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

    def _screenful(self, rows: Integers, start: int) -> dict[str, Any]:
        start = start if start < len(rows) else 0
        items = list(map(self._item, rows[start : start + SCREENFUL].tolist()))
        return {"items": items, "total": len(rows), "start": start}

    def _item(self, row: int) -> dict[str, Any]:
        predictions, decision = self.snapshot.predictions, self.decisions.get(row)
        return self._shown(row) | {
            "label": "" if self.labelled[row] < 0 else self.classes[self.labelled[row]],
            "status": decision.status if decision else "",
            "guess": str(predictions.guess[row]),
            "confidence": float(predictions.confidence[row]),
            "isUnfamiliar": bool(self._is_unfamiliar[row]),
        }

    def _shown(self, row: int) -> dict[str, Any]:
        data = self.pool.data
        name = str(data.names[row] if data.inputs.kind == "images" else data.inputs.items[row])
        return {"row": row, "name": name if len(name) <= SHOWN_CHARACTERS else f"{name[:SHOWN_CHARACTERS]}…"}

    def _candidates(self, row: int) -> list[dict[str, Any]]:
        predictions, registry = self.snapshot.predictions, self.snapshot.classifier.model_.registry
        candidates = []
        for label, probability in zip(predictions.top_labels[row], predictions.top_probabilities[row], strict=True):
            column = self.names.require(label, "the classes")
            descriptions = [] if registry.table.by_name else registry.table.descriptions[registry.active_rows[column]]
            candidates.append({
                "label": str(label),
                "confidence": float(probability),
                "description": " ".join(descriptions)[:SHOWN_CHARACTERS],
                "examples": list(map(self._shown, np.flatnonzero(self.labelled == column)[:EXAMPLES].tolist())),
            })  # fmt: skip
        return candidates
