"""A review in which a decision covers some classes, and leaves the others as they were."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fieldguide.base.arrays import positions_in
from fieldguide.base.errors import InputError
from fieldguide.classifier.multi_label import MultiLabelCore
from fieldguide.data.label_sets import PRESENT, UNKNOWN
from fieldguide.data.names import Names
from fieldguide.data.review_tables import FORMER_LABELS_APART, set_cell, set_in
from fieldguide.data.tables.text import as_cell
from fieldguide.multilabel.state import MultiLabelModel
from fieldguide.multilabel.updating import unlearn
from fieldguide.web.review.labels_file import CORRECTED, NEW_CLASS, Decision
from fieldguide.web.review.learning import (
    checked_label,
    class_for,
    current_label,
    features_of_keys,
    former_labels,
    new_class,
)
from fieldguide.web.review.multi_label.marks import decisions_of, marks_of
from fieldguide.web.review.multi_label.snapshot import MultiLabelSnapshot, marks_at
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
        before, given = marks_of(model, classes, [self.standing(row), decision])
        if set_in(decision.among) and (given == UNKNOWN).all():  # its class was removed meanwhile
            return None
        marks = np.where(given == UNKNOWN, before, given)
        status = CORRECTED if decision.status == NEW_CLASS else decision.status
        if decision.label and not decision.is_check and (marks[len(self.snapshot.labels) :] == PRESENT).any():
            status = NEW_CLASS
        return replace(decisions_of(classes, marks[None])[0], guess=decision.guess, status=status)

    def _teach(self, classifier: MultiLabelCore, decisions: Mapping[int, Decision]) -> dict[int, str]:
        refused: dict[int, str] = {}
        for key, decision in decisions.items():
            try:
                for label in set_in(decision.label):
                    class_for(classifier, replace(decision, label=label))  # it adds a class that the person made
            except InputError as error:
                refused[key] = str(error)
        model, keys = classifier.model_, np.array([key for key in decisions if key not in refused], np.uint64)
        before = marks_at(model, model.samples.find(keys))
        marks = marks_of(model, list(map(str, classifier.classes_)), [decisions[key] for key in keys.tolist()])
        is_taught = (marks != before).any(1) & (marks != UNKNOWN).any(1)
        taught = features_of_keys(classifier, self.file, keys[is_taught].tolist(), refused)
        # Learning a sample again only adds to what is known of it, but an undo makes a class unknown again.
        is_taken_back = ((marks == UNKNOWN) & (before != UNKNOWN)).any(1)
        if taken_back := [key for key in keys[is_taken_back].tolist() if key not in refused]:
            classifier.model_ = unlearn(model, np.array(taken_back, np.uint64))
        if len(taught):
            classifier.model_ = classifier.model_.with_chosen(taught.fingerprints())  # the page picked them
            classifier.partial_fit(taught, marks[positions_in(keys, taught.fingerprints())])
        return refused

    def _truth(self, model: MultiLabelModel, decision: Decision) -> Any:
        for label in set_in(decision.label):
            checked_label(model, label)  # refuses one that is no class
        return marks_of(model, list(map(str, model.predictor.labels)), [decision])[0]

    def _as_learned(self, classifier: MultiLabelCore, statuses: Mapping[int, str]) -> list[Decision]:
        model, keys = classifier.model_, np.fromiter(statuses, np.uint64)
        marks = marks_at(model, model.samples.find(keys))
        if model.check is not None:
            positions = positions_in(model.check.keys, keys)
            marks[positions >= 0] = model.check.truth[np.ix_(positions[positions >= 0], model.registry.active_rows)]
        former = {new: FORMER_LABELS_APART.join([new, *old]) for new, old in former_labels(model).items()}
        learned = []
        for own, status in zip(
            decisions_of(list(map(str, classifier.classes_)), marks), statuses.values(), strict=True
        ):
            renamed = [former[label] for label in set_in(own.label) if label in former]
            learned.append(replace(own, status=status, formerly=set_cell(renamed) if renamed else ""))
        return learned

    def _snapshot_of(self, classifier: MultiLabelCore, skipped: Sequence[int]) -> MultiLabelSnapshot:
        return MultiLabelSnapshot.of(classifier, self.pool, skipped)
