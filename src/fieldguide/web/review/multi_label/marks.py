"""Turn decisions about several classes into a model's marks, and back."""

from collections.abc import Sequence
from functools import cache
from itertools import compress

import numpy as np

from fieldguide.base.arrays import Integers
from fieldguide.data.label_sets import ABSENT, PRESENT, UNKNOWN
from fieldguide.data.names import Names
from fieldguide.data.review_tables import set_cell, set_in
from fieldguide.multilabel.state import MultiLabelModel
from fieldguide.web.review import learning
from fieldguide.web.review.labels_file import Decision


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
