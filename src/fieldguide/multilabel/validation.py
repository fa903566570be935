"""Learn the heads of the classes with examples, and see what heads like them make of samples that they lack."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fieldguide.base.arrays import Floats, Integers
from fieldguide.data.label_sets import PRESENT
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
# Validation chooses one. Labels that a few words decide, and on which people differ, need the greater.
WORD_PENALTIES = (0.025, 0.15)
# No more folds are held out once they have this many labels, nor more than this many marks of one fold.
ENOUGH_LABELS, MOST_MARKS = 600, 2**21
# Heads that lack less than this share of the samples are not fitted again.
NEGLIGIBLE_SHARE = 0.05
# Bounds the time of a fit.
MOST_WORDS_TIMES_CLASSES = 2**23


@dataclass(frozen=True)
class HeldOut:
    """Some rows of the samples, and the terms of the classes with examples by heads that have not learned them."""

    rows: Integers
    terms: list[Floats]


@dataclass(frozen=True)
class Learner:
    """Fits heads for the classes that are ``named.seen``.

    Attributes:
        samples: With marks for those classes only.
        named: The heads of all the classes, by their names alone.
        directions: Of the names of those classes, among the features.
        word_directions: And among the words, if the samples have any.
    """

    samples: MarkedSamples
    transform: FeatureTransform
    named: Heads
    directions: Floats
    word_directions: Floats | None

    def learn(self) -> tuple[Head, WordHead | None, HeldOut]:
        """The heads from all the samples, and the held-out terms of enough of them."""
        held_out, penalties, head = self._validated(every_fold=False)
        everything = np.arange(len(self.samples))
        if len(held_out.rows) >= NEGLIGIBLE_SHARE * len(everything) or (self.samples.folds != UNGROUPED).any():
            head = self._feature_head(everything)
        word_heads = self._word_heads(everything, penalties)
        return head, word_heads[0] if word_heads else None, held_out

    def held_out_terms(self) -> HeldOut:
        """Of all the samples."""
        return self._validated(every_fold=True)[0]

    def _validated(self, every_fold: bool) -> tuple[HeldOut, Sequence[float], Head]:
        """The held-out terms, the penalty of the words that did best if there are any, and the last fold's head."""
        rows, terms, word_scores, words = [], [], [], self.samples.words
        for training, scored in self._folds(every_fold):
            head = self._feature_head(training)
            rows.append(scored)
            terms.append(self._terms(head, scored))
            if words is not None:
                word_heads = self._word_heads(training, WORD_PENALTIES)
                word_scores.append([scores_of(each, words[scored]) for each in word_heads])
        held_out = HeldOut(np.concatenate(rows), [np.vstack(parts) for parts in zip(*terms, strict=True)])
        if not (tried := [self._with_words(held_out, np.vstack(parts)) for parts in zip(*word_scores, strict=True)]):
            return held_out, (), head
        marks, expected = self.samples.marks[held_out.rows], np.array(EXPECTED_WITH_WORDS)
        best = int(np.argmin([fit_weights(each.terms, marks, expected)[1] for each in tried]))
        return tried[best], WORD_PENALTIES[best : best + 1], head

    @property
    def _rows_with_words(self) -> int:
        return len(self.samples if self.samples.words is None else self.samples.words)

    def _folds(self, every_fold: bool) -> Iterator[tuple[Integers, Integers]]:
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
            labels += int((samples.marks[scored] == PRESENT).sum())
            if labels >= ENOUGH_LABELS and not every_fold:
                return

    def _feature_head(self, rows: Integers) -> Head:
        return fit_feature_head(self.transform(self.samples.features[rows]), self.samples.marks[rows], self.directions)

    def _word_heads(self, rows: Integers, penalties: Sequence[float]) -> list[WordHead]:
        words, directions = self.samples.words, self.word_directions
        if words is None or directions is None:
            return []
        rows = rows[rows < len(words)]
        rows = rows[np.cumsum(words.lengths[rows]) <= MOST_WORDS_TIMES_CLASSES // directions.shape[1]]
        return [fit_word_head(words[rows], self.samples.marks[rows], directions, penalty) for penalty in penalties]

    def _terms(self, head: Head, rows: Integers) -> list[Floats]:
        transformed, seen = self.transform(self.samples.features[rows]), self.named.seen
        names, *_ = self.named.terms(transformed, None)
        _, *learned = Heads(None, head, seen[seen], None).terms(transformed, None)
        return [np.broadcast_to(names, (len(rows), len(seen)))[:, seen], *learned]

    def _with_words(self, held_out: HeldOut, scores: Floats) -> HeldOut:
        assert self.samples.words is not None
        return replace(held_out, terms=[*held_out.terms, scores, length_term(self.samples.words[held_out.rows])])
