"""Learn the heads of the classes with examples, and see what heads like them make of samples that they lack."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fieldguide.base.arrays import Booleans, Floats, Integers
from fieldguide.base.threads import map_ahead
from fieldguide.data.label_sets import ABSENT, PRESENT, UNKNOWN
from fieldguide.head import Head
from fieldguide.multilabel.learning import fit_feature_head, fit_word_head
from fieldguide.multilabel.scorer import Heads, length_term
from fieldguide.multilabel.state import MarkedSamples
from fieldguide.multilabel.weighing import fit_weights
from fieldguide.prediction.sample_index import UNGROUPED
from fieldguide.statistics.folds import SAMPLE_FOLDS
from fieldguide.statistics.transform import FeatureTransform
from fieldguide.words.scorer import WordHead, scores_of

# Of the terms of a class with examples, and then the bias: with words, and without.
EXPECTED_WITH_WORDS, EXPECTED_BY_FEATURES = (0.1, 0.45, -0.15, 0.75, 0.0, 0.5), (0.2, 1.1, -0.2, 0.0, 0.0, 0.6)
# Validation chooses one. Each fit starts from the one before. Labels on which people differ need the greater.
WORD_PENALTIES = (0.1, 0.012)
# No more folds are held out once they have this many labels, nor more than this many marks of one fold.
ENOUGH_LABELS, MOST_MARKS = 600, 2**21
# Heads that lack less than this share of the samples are not fitted again.
NEGLIGIBLE_SHARE = 0.05
USUAL_INPUTS = 3
# Bounds the time of a fit.
MOST_WORDS_TIMES_CLASSES = 2**23


@dataclass(frozen=True)
class HeldOut:
    """Some rows of the samples, and the terms of the classes with examples by heads that have not learned them.

    Among the ``marks``, a class's only example is unknown. That it has one is why it is here at all, so counting it
    would make rare classes seem common. So are all of a class that is nowhere known to be absent.
    """

    rows: Integers
    marks: Integers
    terms: list[Floats]


@dataclass(frozen=True)
class _Fold:
    training_size: int
    scored: Integers
    head: Head
    word_heads: list[WordHead]


@dataclass(frozen=True)
class Learner:
    """Fits heads for the classes that are ``named.seen``.

    Attributes:
        samples: With marks for those classes only, of which some may be presumed.
        stated: Their marks without those. Only these validate.
        named: The heads of all the classes, by their names alone.
        directions: Of the names of those classes, among the features.
        word_directions: And among the words, if the samples have any.
    """

    samples: MarkedSamples
    stated: Integers
    transform: FeatureTransform
    named: Heads
    directions: Floats
    word_directions: Floats | None

    def learn(self) -> tuple[Head, WordHead | None, HeldOut]:
        """The heads from all the samples, and the held-out terms of enough of them."""
        folds = list(map_ahead(self._fold, list(self._splits(every_fold=False))))
        (held_out, best), everything = self._held_out(folds), np.arange(len(self.samples))
        head, word_head = folds[0].head, None
        if folds[0].training_size <= (1 - NEGLIGIBLE_SHARE) * len(everything):
            head = self._feature_head(everything)
        if folds[0].word_heads:
            word_head = self._word_head(everything, WORD_PENALTIES[best], folds[0].word_heads[best])
        return head, word_head, held_out

    def held_out_terms(self) -> HeldOut:
        """Of all the samples."""
        return self._held_out(list(map_ahead(self._fold, list(self._splits(every_fold=True)))))[0]

    def _fold(self, split: tuple[Integers, Integers]) -> _Fold:
        (training, scored), word_heads = split, list[WordHead]()
        for penalty in () if self.word_directions is None else WORD_PENALTIES:
            word_heads.append(self._word_head(training, penalty, word_heads[-1] if word_heads else None))
        return _Fold(len(training), scored, self._feature_head(training), word_heads)

    def _held_out(self, folds: list[_Fold]) -> tuple[HeldOut, int]:
        """The terms, with the word heads that did best if there are any; and which those are."""
        rows, words = np.concatenate([fold.scored for fold in folds]), self.samples.words
        terms = list(map(np.vstack, zip(*(self._terms(fold.head, fold.scored) for fold in folds), strict=True)))
        marks, examples = self.stated[rows], np.count_nonzero(self.stated == PRESENT, 0)
        marks[(marks == PRESENT) & (examples == 1)] = UNKNOWN
        marks[:, ~(self.stated == ABSENT).any(0)] = UNKNOWN
        if words is None or not folds[0].word_heads:
            return HeldOut(rows, marks, terms), 0
        tried = []
        for at in range(len(WORD_PENALTIES)):
            scores = np.vstack([scores_of(fold.word_heads[at], words[fold.scored]) for fold in folds])
            tried.append([*terms, scores, length_term(words[rows])])
        best = int(np.argmin([fit_weights(each, marks, np.array(EXPECTED_WITH_WORDS))[1] for each in tried]))
        return HeldOut(rows, marks, tried[best]), best

    @cached_property
    def _log_odds(self) -> float:
        """Of any class for any input. The classes without examples count as absent, and usual inputs are added."""
        marks, classes = self.samples.marks, len(self.named.seen)
        present, absent = (np.count_nonzero(marks == mark) for mark in (PRESENT, ABSENT))
        absent += (classes - marks.shape[1]) * np.count_nonzero((self.stated != UNKNOWN).any(1))
        return float(np.log((present + USUAL_INPUTS) / (absent + USUAL_INPUTS * classes)))

    @property
    def _rows_with_words(self) -> int:
        return len(self.samples if self.samples.words is None else self.samples.words)

    def _splits(self, every_fold: bool) -> Iterator[tuple[Integers, Integers]]:
        """The rows to learn from, and those to score."""
        samples, rows, labels = self.samples, np.arange(len(self.samples)), 0
        is_grouped = samples.folds != UNGROUPED
        folds = np.where(is_grouped, samples.folds, rows % SAMPLE_FOLDS)
        if len(np.unique(folds)) < 2:  # with one sample or group, nothing can be held out
            yield rows, rows[:0]
            return
        for fold in np.unique(folds):
            scored = np.flatnonzero(folds[: self._rows_with_words] == fold)
            scored = scored if every_fold else scored[: MOST_MARKS // samples.marks.shape[1]]
            yield np.setdiff1d(rows[~is_grouped | (folds != fold)], scored), scored
            labels += int((self.stated[scored] == PRESENT).sum())
            if labels >= ENOUGH_LABELS and not every_fold:
                return

    @cached_property
    def _is_marked(self) -> Booleans:
        return np.asarray(self.samples.marks.max(1) != UNKNOWN)

    def _feature_head(self, rows: Integers) -> Head:
        rows = rows[self._is_marked[rows]] if self._is_marked[rows].any() else rows
        return fit_feature_head(
            self.transform(self.samples.features[rows]), self.samples.marks[rows], self.directions, self._log_odds
        )

    def _word_head(self, rows: Integers, penalty: float, guess: WordHead | None) -> WordHead:
        words, directions = self.samples.words, self.word_directions
        assert words is not None
        assert directions is not None
        rows = rows[(rows < len(words)) & self._is_marked[rows]]
        rows = rows[
            np.cumsum(words.lengths[rows]) - words.lengths[rows] < MOST_WORDS_TIMES_CLASSES // directions.shape[1]
        ]
        return fit_word_head(words[rows], self.samples.marks[rows], directions, self._log_odds, penalty, guess)

    def _terms(self, head: Head, rows: Integers) -> list[Floats]:
        transformed, seen = self.transform(self.samples.features[rows]), self.named.seen
        names, *_ = self.named.terms(transformed, None)
        _, *learned = Heads(None, head, seen[seen], None).terms(transformed, None)
        return [np.broadcast_to(names, (len(rows), len(seen)))[:, seen], *learned]
