"""Turn decisions about several classes into a model's marks, and back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import compress
from pathlib import Path

import numpy as np

from fieldguide.base.arrays import Integers, positions_in
from fieldguide.base.errors import InputError
from fieldguide.classifier.multi_label import MultiLabelCore
from fieldguide.data.label_sets import ABSENT, PRESENT, UNKNOWN
from fieldguide.data.names import Names
from fieldguide.data.review_tables import FORMER_LABELS_APART, set_cell, set_in
from fieldguide.multilabel.state import MultiLabelModel
from fieldguide.multilabel.updating import unlearn
from fieldguide.web.review import learning
from fieldguide.web.review.labels_file import Decision
from fieldguide.web.review.multi_label.snapshot import marks_at
from fieldguide.web.review.pool import ReviewPool


def marks_of(model: MultiLabelModel, classes: Sequence[str], decisions: Sequence[Decision]) -> Integers:
    """``(decisions, classes)``. A former name counts for its class, and the name of a removed class for nothing."""
    names, marks = Names(classes), np.full((len(decisions), len(classes)), UNKNOWN, np.int8)

    @cache
    def columns(cell: str) -> Integers:
        labels = (own if names.find(own) is not None else learning.current_label(model, own) for own in set_in(cell))
        return np.array([names.find(label) for label in labels if label], int)

    for own, decision in zip(marks, decisions, strict=True):
        if decision.label:
            own[columns(decision.among) if decision.among else slice(None)] = ABSENT
            own[columns(decision.label)] = PRESENT
    return marks


def decisions_of(classes: Sequence[str], marks: Integers) -> list[Decision]:
    """The reverse."""

    @cache
    def cell(is_named: bytes) -> str:
        return set_cell(compress(classes, is_named))

    return [
        Decision(cell(is_present.tobytes()), among=cell(is_known.tobytes())) if is_known.any() else Decision()
        for is_present, is_known in zip(marks == PRESENT, marks != UNKNOWN, strict=True)
    ]


def sets_as_learned(model: MultiLabelModel, statuses: Mapping[int, str]) -> list[Decision]:
    marks = marks_at(model, model.samples.find(np.fromiter(statuses, np.uint64)))
    if model.check is not None:
        positions = positions_in(model.check.keys, np.fromiter(statuses, np.uint64))
        marks[positions >= 0] = model.check.truth[np.ix_(positions[positions >= 0], model.registry.active_rows)]
    former = {new: FORMER_LABELS_APART.join([new, *old]) for new, old in learning.former_labels(model).items()}
    learned = []
    for own, status in zip(decisions_of(list(map(str, model.predictor.labels)), marks), statuses.values(), strict=True):
        renamed = [former[label] for label in set_in(own.label) if label in former]
        learned.append(replace(own, status=status, formerly=set_cell(renamed) if renamed else ""))
    return learned


def learn_sets(
    classifier: MultiLabelCore,
    pool: ReviewPool,
    later: Mapping[int, Decision],
    input_of: Callable[[int], str | Path],
) -> dict[int, str]:
    """Carry out the decisions. For each that cannot be, say why."""
    refused: dict[int, str] = {}
    for key, decision in later.items():
        try:
            for label in set_in(decision.label):
                learning.class_for(classifier, replace(decision, label=label))  # it adds a class that the person made
        except InputError as error:
            refused[key] = str(error)
    if not (later := {key: decision for key, decision in later.items() if key not in refused}):
        return refused

    model, keys = classifier.model_, np.fromiter(later, np.uint64)
    marks = marks_of(model, list(map(str, classifier.classes_)), list(later.values()))
    positions, is_labelled = model.samples.find(keys), (marks != UNKNOWN).any(1)
    is_changed, is_held = (marks != marks_at(model, positions)).any(1), positions >= 0
    added = learning.features_of_keys(classifier, pool, keys[is_changed & ~is_held].tolist(), input_of, refused)
    if (is_changed & is_held).any():
        # Learning a sample again only adds to what is known of it, but an undo makes a class unknown again.
        samples = replace(model.samples, marks=model.samples.marks.copy())
        samples.marks[np.ix_(positions[is_held], model.registry.active_rows)] = marks[is_held]
        classifier.model_ = unlearn(replace(model, samples=samples), keys[is_held & ~is_labelled])
    if len(added):
        classifier.model_ = classifier.model_.with_chosen(added.fingerprints())  # the page picked them
        classifier.partial_fit(added, marks[positions_in(keys, added.fingerprints())])
    return refused
