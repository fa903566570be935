"""A review in which a decision covers some classes, and leaves the others as they were."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fieldguide.classifier.multi_label import MultiLabelCore
from fieldguide.data.label_sets import PRESENT, UNKNOWN
from fieldguide.data.names import Names
from fieldguide.data.review_tables import set_cell, set_in
from fieldguide.data.tables.text import as_cell
from fieldguide.multilabel.state import MultiLabelModel
from fieldguide.web.review.labels_file import CORRECTED, NEW_CLASS, Decision
from fieldguide.web.review.learning import checked_label, current_label, new_class
from fieldguide.web.review.multi_label.learning import decisions_of, learn_sets, marks_of, sets_as_learned
from fieldguide.web.review.multi_label.snapshot import MultiLabelSnapshot
from fieldguide.web.review.session import BaseSession


class MultiLabelSession(BaseSession[MultiLabelSnapshot]):
    """What it records of an input is all that is known of it, so the latest decision about each is enough."""

    def decision_in(self, choice: Mapping[str, Any]) -> Decision | None:
        """Without ``among``, the labels are a whole set."""
        label, among = choice.get("label"), choice.get("among", [])
        if not (isinstance(label, list) and isinstance(among, list)):
            return Decision() if label == "" else None
        if not all(isinstance(name, str) and name.strip() for name in label + among):
            return None
        return Decision(set_cell(map(as_cell, label)), among=set_cell(among) if "among" in choice else "")

    def _learned(self, row: int) -> Decision:
        return decisions_of(self.snapshot.labels, self.snapshot.marks([row]))[0]

    def _classes_in(self, decision: Decision) -> Sequence[str]:
        return set_in(decision.label)

    def _resolved(self, row: int, decision: Decision) -> Decision | None:
        model, classes = self.snapshot.classifier.model_, [*self.snapshot.labels, *self.new_classes()]
        for label in set_in(decision.label):
            if Names(classes).find(label) is not None:
                continue
            if decision.status == NEW_CLASS and label not in set_in(decision.among):
                new_class(model, label)  # refuses a name that could not become one
                classes.append(label)
            elif not current_label(model, label):
                return None
        before, given = marks_of(model, classes, [self._standing(row), decision])
        if set_in(decision.among) and (given == UNKNOWN).all():  # its class was removed meanwhile
            return None
        marks = np.where(given == UNKNOWN, before, given)
        status = CORRECTED if decision.status == NEW_CLASS else decision.status
        if decision.label and not decision.is_check and (marks[len(self.snapshot.labels) :] == PRESENT).any():
            status = NEW_CLASS
        return replace(decisions_of(classes, marks[None])[0], guess=decision.guess, status=status)

    def _restored(self, row: int, old: Decision) -> Decision:
        return old

    def _teach(self, classifier: MultiLabelCore, decisions: Mapping[int, Decision]) -> dict[int, str]:
        return learn_sets(classifier, self.pool, decisions, self.file.input_of)

    def _truth(self, model: MultiLabelModel, decision: Decision) -> Any:
        for label in set_in(decision.label):
            checked_label(model, label)  # refuses one that is no class
        return marks_of(model, list(map(str, model.predictor.labels)), [decision])[0]

    def _as_learned(self, classifier: MultiLabelCore, statuses: Mapping[int, str]) -> list[Decision]:
        return sets_as_learned(classifier.model_, statuses)

    def _snapshot_of(self, classifier: MultiLabelCore, skipped: Sequence[int]) -> MultiLabelSnapshot:
        return MultiLabelSnapshot.of(classifier, self.pool, skipped)
