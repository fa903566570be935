"""What the page shows of a multi-label model."""

from functools import cached_property
from typing import Any

import numpy as np

from fieldguide.base.arrays import Booleans, Floats, Integers
from fieldguide.data.label_sets import PRESENT, UNKNOWN
from fieldguide.data.review_tables import set_cell
from fieldguide.inspection.words import words_for_class
from fieldguide.web.review.labels_file import SKIPPED
from fieldguide.web.review.multi_label.marks import marks_of
from fieldguide.web.review.multi_label.snapshot import MultiLabelSnapshot, marks_at
from fieldguide.web.review.pool import SUGGESTIONS
from fieldguide.web.review.views import BaseViews

# One for each number key. Words are named for those that are ticked, or at least this likely.
CANDIDATES, WORTH_EXPLAINING = 9, 0.2


class MultiLabelViews(BaseViews[MultiLabelSnapshot]):
    """The snapshot's marks, with the decisions that the model has yet to learn laid over them."""

    _scores: dict[int, tuple[Floats, Booleans]]  # by row: the probabilities, and which classes the model gives

    def of_class(self, label: str, labelled: bool) -> dict[str, Any]:
        """Below the guesses come the rows that the model would not give the class, since they may have it too."""
        if (column := self.names.find(label)) is None:
            return self._screenful(np.zeros(0, int))
        marks, rows, is_learned = self._column(column), np.zeros(0, int), column < len(self.snapshot.labels)
        if labelled:
            rows = np.flatnonzero(self.pool.is_offered & (marks == PRESENT))
        elif is_learned:
            taken_back = [row for row in self._pending if self.snapshot.marks([row])[0, column] != UNKNOWN]
            rows = np.append(np.array(taken_back, int), self.snapshot.likeliest[column])
            rows = rows[(marks[rows] == UNKNOWN) & ~self._is_skipped[rows]]
        screenful = self._screenful(rows)
        for item in screenful["items"]:
            row = item["row"]
            item["isGiven"] = is_learned and bool(self._scores[row][1][column])
            item["isOpen"] = bool(marks[row] == UNKNOWN and not self._is_skipped[row])
            item["isKnown"] = bool(marks[row] != UNKNOWN)
            item["confidence"] = float(self._scores[row][0][column]) if is_learned else 0.0
        return screenful

    def partly_labelled(self) -> dict[str, Any]:
        return self._screenful(np.flatnonzero(self._is_partial))

    @cached_property
    def _pending(self) -> dict[int, Integers]:
        pending = {row: decision for row, decision in self._answered.items() if decision.is_pending}
        marks = marks_of(self.snapshot.classifier.model_, self.classes, list(pending.values()))
        return dict(zip(pending, marks, strict=True))

    def _learned(self, row: int) -> Integers:
        return np.append(self.snapshot.marks([row]), np.full(len(self.classes) - len(self.snapshot.labels), UNKNOWN))

    def _marks(self, row: int) -> Integers:
        return self._pending[row] if row in self._pending else self._learned(row)

    def _column(self, column: int) -> Integers:
        marks = np.full(len(self.is_open), UNKNOWN)
        if column < len(self.snapshot.labels):
            marks = marks_at(self.snapshot.classifier.model_, self.snapshot.learned, np.array([column]))[:, 0]
        marks[list(self._pending)] = [own[column] for own in self._pending.values()]
        return marks

    def _named(self, is_named: Booleans) -> list[str]:
        return [self.classes[column] for column in np.flatnonzero(is_named).tolist()]

    @cached_property
    def _is_skipped(self) -> Booleans:
        """The rows that no grid offers: those that were skipped, and those that were checked."""
        is_skipped = np.zeros(len(self.is_open), bool)
        is_skipped[list(self._checks)] = True
        is_skipped[[row for row, decision in self.decisions.items() if decision.status == SKIPPED]] = True
        return is_skipped

    @cached_property
    def _is_labelled(self) -> Booleans:
        is_labelled: Booleans = self.pool.is_offered & (self.snapshot.learned >= 0)
        is_labelled[list(self._pending)] = [(marks != UNKNOWN).any() for marks in self._pending.values()]
        return is_labelled

    @cached_property
    def _is_partial(self) -> Booleans:
        is_whole = self.snapshot.is_whole & (len(self.classes) == len(self.snapshot.labels))
        is_whole[list(self._pending)] = [(marks != UNKNOWN).all() for marks in self._pending.values()]
        return np.asarray(self._is_labelled & ~is_whole)

    def _items(self, rows: list[int]) -> list[dict[str, Any]]:
        """Only the rows that are shown are scored for every class."""
        predictor = self.snapshot.classifier.predictor_
        inputs, self._scores = self.pool.as_scored_by(predictor)[np.array(rows, int)], {}
        for some, block, cuts in predictor.probability_blocks(inputs):
            self._scores.update(zip(rows[some], zip(block, block > cuts, strict=True), strict=True))
        return super()._items(rows)

    def _queue(self, first: list[int]) -> list[int]:
        """Rows that are labelled in part come once there is nothing new to suggest."""
        is_wanted, rows = self._is_partial & ~self._is_skipped, super()._queue([])
        if len(self.snapshot.suggested) < SUGGESTIONS:
            rows += np.flatnonzero(is_wanted).tolist()
        return list(dict.fromkeys([row for row in first if self.is_open[row] or is_wanted[row]] + rows))

    def _counts(self) -> dict[str, Any]:
        added = (0, len(self.classes) - len(self.snapshot.labels))
        examples, guesses = np.pad(self.snapshot.examples, added), np.pad(self.snapshot.guesses, added)
        for row, marks in self._pending.items():
            examples += (marks == PRESENT).astype(int) - (self._learned(row) == PRESENT)
        return {
            "isMultiLabel": True,
            "labelled": int(self._is_labelled.sum()),
            "partly": int(self._is_partial.sum()),
            "classes": list(zip(self.classes, examples.tolist(), guesses.tolist(), strict=True)),
        }

    def _labels_of(self, row: int, original: int) -> dict[str, Any]:
        marks, decision = self._marks(original), self._answered.get(original)
        labels = self._named(marks == PRESENT)
        learned = set_cell(labels) if (marks != UNKNOWN).any() else ""
        said = {"label": decision.label if decision else learned, "labels": labels}
        return said | _guess(self._named(self._ticks(row)))

    def _ticks(self, row: int) -> Booleans:
        """What the person has said and, for the other classes, what the model says."""
        marks, is_given = self._marks(int(self.pool.originals[row])), self._scores[row][1]
        return np.where(marks == UNKNOWN, np.pad(is_given, (0, len(marks) - len(is_given))), marks == PRESENT)

    def _offer(self, row: int) -> dict[str, Any]:
        predictor, ticks = self.snapshot.classifier.predictor_, self._ticks(row)
        probabilities = np.pad(self._scores[row][0], (0, len(ticks) - len(predictor.labels)))
        encoded, candidates = self.pool.as_scored_by(predictor), []
        for column in np.lexsort((-probabilities, ~ticks))[: max(CANDIDATES, ticks.sum())].tolist():
            candidate: dict[str, Any] = {"label": self.classes[column], "words": []}
            if column < len(predictor.labels):
                candidate |= {"confidence": float(probabilities[column]), "description": self._description(column)}
                if ticks[column] or probabilities[column] >= WORTH_EXPLAINING:
                    words = words_for_class(predictor, self._name(row), encoded, row, column)
                    candidate["words"] = [word for word, _ in words]
            candidates.append(candidate)
        return {"candidates": candidates}

    def _verdicts(self) -> dict[int, dict[str, Any]]:
        return {
            row: _guess(suggested) | {"confidence": probability}
            for row, suggested, probability in self.snapshot.suspects
            if row not in self._pending
        }

    def _label_columns(self, threshold: float) -> dict[str, list[Any]]:
        predictor, originals = self.snapshot.classifier.predictor_, self.pool.originals
        predictions = self.snapshot.predictions()
        guesses = [
            None if row in predictions.unreadable else set_cell(map(str, own)) for row, own in enumerate(predictions)
        ]
        predictions = predictions.with_threshold(threshold)
        status = predictions.status
        if threshold:  # the promise does not cover "no label", which the download would write as one
            status[(status == "ok") & np.isnan(predictions.confidence)] = "unsure"
        status[(self._is_labelled & ~self._is_partial)[originals]] = "ok"
        labels = [guess if own == "ok" else None for guess, own in zip(guesses, status, strict=True)]
        for row in np.flatnonzero(self._is_labelled[originals]).tolist():
            marks = self._marks(int(originals[row]))
            guessed = [str(label) for label in predictions[row] if marks[predictor.names.find(label)] == UNKNOWN]
            labels[row] = set_cell(self._named(marks == PRESENT) + guessed)
        return {
            "label": labels,
            "labelled_by": np.select([self._is_partial, self._is_labelled], ["both", "person"], "model")[
                originals
            ].tolist(),
            "status": status.tolist(),
            "guess": guesses,
            "reason": predictions.reason,
        }


def _guess(labels: list[str]) -> dict[str, Any]:
    return {"guess": set_cell(labels), "guesses": labels}
