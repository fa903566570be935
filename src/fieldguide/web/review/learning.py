"""Bring a model into line with a review's decisions."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from fieldguide.base.errors import InputError
from fieldguide.classifier.core import Classifier
from fieldguide.data.names import Names, as_words
from fieldguide.data.tables.table import list_in
from fieldguide.model.state import Model
from fieldguide.web.review.labels_file import NOT_YET, Decision
from fieldguide.web.review.pool import ReviewPool

LONGEST_NAME = 200


def learn_decisions(classifier: Classifier, pool: ReviewPool, decisions: Mapping[int, Decision]) -> dict[int, Decision]:
    """Learn the new labels, adding their classes if need be, and forget those taken back. Gives the rows as learned."""
    before = dict(zip(decisions, pool.learned_labels(classifier.model_, list(decisions)), strict=True))
    pending = {row for row, decision in decisions.items() if decision.is_pending}
    labels = {row: new.label for row, new in decisions.items() if new.label and (row in pending or not before[row])}
    taken_back = [row for row in pending if before[row] and not decisions[row].label]

    for label in dict.fromkeys(labels.values()):
        if classifier.predictor_.names.find(label) is None:
            classifier.add_classes(new_class(classifier.model_, label))
    if labels:
        features, model = pool.features[np.array(list(labels))], classifier.model_
        classifier.model_ = model.with_chosen(features.fingerprints(model.index.row_hash))  # the page picked them
        classifier.partial_fit(features, list(labels.values()))
    if taken_back and classifier.model_.own_method().can_forget:
        classifier.forget(pool.features[np.array(taken_back)], [before[row] for row in taken_back])

    after = pool.learned_labels(classifier.model_, list(decisions))
    return {
        row: replace(decision, label=label, learned_as=label) if decision.label else replace(decision, learned_as="")
        for (row, decision), label in zip(decisions.items(), after, strict=True)
    }


def new_class(model: Model, label: str) -> Any:
    """A class of which only the name is known, in a form that ``add_classes`` takes."""
    table, method = model.registry.table, model.own_method()
    if len(label) > LONGEST_NAME or not label.isprintable() or label == NOT_YET or list_in(label) is not None:
        raise InputError(f"That cannot be a class's name. Use one line of at most {LONGEST_NAME} characters.")
    if (removed := Names(table.labels).find(label)) is not None:
        return table[np.array([removed])]
    if any(table.descriptions) and not table.numbers.size and not any(table.categories):
        return [label] if table.by_name else {label: as_words(label)}
    if not method.accepts_blank:
        raise InputError(f"The method {method.name} needs a descriptor for {label!r}. Use `fieldguide add` first.")
    return {label: None}
