"""What one version of a multi-label model makes of the pool, without a number for every row and class."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fieldguide.base.arrays import Booleans, Floats, Integers, are_among
from fieldguide.classifier.multi_label import MultiLabelCore
from fieldguide.data.label_sets import PRESENT, UNKNOWN
from fieldguide.inspection.suggestion import suggest
from fieldguide.model.check_sample import keys_of
from fieldguide.multilabel.predictions import MultiLabelPredictions
from fieldguide.multilabel.state import MultiLabelModel
from fieldguide.web.review.pool import SUGGESTIONS, ReviewPool

# A class's grid lists this many of its likeliest rows. Each round fills it up again.
LIKELIEST = 2000
MOST_AUDITED_MARKS = 2**24


def marks_at(model: MultiLabelModel, positions: Integers, columns: Integers | slice = slice(None)) -> Integers:
    """``(positions, columns)`` marks of some samples, by the predictor's columns. At -1, all are unknown."""
    table_rows, is_held = model.registry.active_rows[columns], positions >= 0
    marks = np.full((len(positions), len(table_rows)), UNKNOWN, np.int8)
    marks[is_held] = model.samples.marks[np.ix_(positions[is_held], table_rows)]
    return marks


@dataclass(frozen=True)
class MultiLabelSnapshot:
    """Columns are those of the predictor.

    Attributes:
        learned: Each row's position among the model's samples, or -1.
        suggested: The rows to label next, best first.
        likeliest: For each class, the likeliest rows for which it is unknown, in that order.
        guesses: For each class, to how many such rows the model gives it.
        examples: For each class, how many rows have it.
        is_whole: For each row, whether every class is known.
    """

    classifier: MultiLabelCore
    pool: ReviewPool
    learned: Integers
    suggested: Integers
    likeliest: Sequence[Integers]
    guesses: Integers
    examples: Integers
    is_whole: Booleans

    @classmethod
    def of(cls, classifier: MultiLabelCore, pool: ReviewPool, skipped: Sequence[int]) -> "MultiLabelSnapshot":
        model, classes = classifier.model_, len(classifier.classes_)
        inputs, learned = pool.as_scored_by(model.predictor), model.samples.find(pool.keys)
        is_asked, is_whole = pool.is_offered & ~are_among(pool.keys, keys_of(model.check)), np.zeros(len(learned), bool)
        is_asked[list(skipped)] = False
        guesses, examples = np.zeros((2, classes), np.int64)
        best, best_rows = np.zeros((classes, 0), np.float32), np.zeros((classes, 0), np.int32)
        for rows, probabilities, cuts in model.predictor.probability_blocks(inputs):
            marks = marks_at(model, learned[rows])
            is_whole[rows] = (marks != UNKNOWN).all(1)
            examples += (marks[pool.is_offered[rows]] == PRESENT).sum(0)
            asked = np.where((marks == UNKNOWN) & is_asked[rows, None], probabilities, -1)
            guesses += (asked > cuts).sum(0)
            numbers = np.arange(rows.start, rows.start + len(asked), dtype=np.int32)
            best, best_rows = np.hstack([best, asked.T]), np.hstack([best_rows, np.tile(numbers, (classes, 1))])
            if best.shape[1] > LIKELIEST:
                kept = np.argpartition(best, -LIKELIEST)[:, -LIKELIEST:]
                best, best_rows = np.take_along_axis(best, kept, 1), np.take_along_axis(best_rows, kept, 1)
        likeliest = [at[np.argsort(-own)[: (own >= 0).sum()]] for own, at in zip(best, best_rows, strict=True)]
        suggested = suggest(model, inputs, SUGGESTIONS, skipped)
        return cls(classifier, pool, learned, suggested, likeliest, guesses, examples, is_whole)

    @cached_property
    def labels(self) -> list[str]:
        """The classes, by column."""
        return list(map(str, self.classifier.predictor_.labels))

    @cached_property
    def is_learned(self) -> Booleans:
        return self.learned >= 0

    def predictions(self) -> MultiLabelPredictions:
        predictor = self.classifier.predictor_
        return predictor.predictions(self.pool.as_scored_by(predictor))

    @cached_property
    def confidence(self) -> Floats:
        """In all of each row's labels, or NaN where the model gives none."""
        return self.predictions().confidence

    def marks(self, rows: Sequence[int] | Integers) -> Integers:
        """``(rows, classes)``, as they were learned."""
        return marks_at(self.classifier.model_, self.learned[rows])

    @cached_property
    def suspects(self) -> list[tuple[int, list[str], float]]:
        """The learned rows whose labels are likely wrong, with the labels to give instead and the probability."""
        rows = np.flatnonzero(self.pool.is_offered & (self.learned >= 0))[: MOST_AUDITED_MARKS // len(self.labels)]
        if len(rows) < 2 or not ((marks := self.marks(rows)) == PRESENT).any():
            return []
        audit = self.classifier.audit(self.pool.with_words(rows), marks)
        suggested = [list(map(str, labels)) for labels in audit.suggested]
        return list(zip(rows[audit.rows].tolist(), suggested, audit.probability.tolist(), strict=True))
