"""Score a text by the word that speaks most for each class. NumPy alone applies it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from fieldguide.base.arrays import BLOCK_VALUES, Floats, Integers
from fieldguide.base.ragged import Ragged
from fieldguide.data.word_rows import vectors_of
from fieldguide.words.tfidf import TfidfHead

# So many words' vectors stay in a core's cache.
WORDS_AT_ONCE = 2048
# Keeps the sum of a long text's exponentials within float32.
LARGEST_EXPONENT = 70


@dataclass(frozen=True)
class WordHead:
    """A class's score is ``scale * log(sum(exp(word @ weight))) + bias``, over a text's words at length 1.

    Attributes:
        weight: ``(width, classes)``.
        bias: ``(classes,)``.
        scale: The same for all classes.
    """

    weight: Floats
    bias: Floats
    scale: float

    def __mul__(self, factor: float) -> "WordHead":
        return WordHead(self.weight, (factor * self.bias).astype(np.float32), factor * self.scale)

    @property
    def sum_count(self) -> int:
        return len(self.bias)

    def terms(self, words: Integers) -> Floats:
        """``(classes, words)``: what each word adds to the sums."""
        return exponentials(self.weight.T @ vectors_of(words).T)

    def of_sums(self, sums: Floats) -> Floats:
        """A text without words gets the bias."""
        return np.asarray(self.scale * np.log(np.where(sums > 0, sums, 1)) + self.bias, np.float32)


def scores_of(head: WordHead | TfidfHead, words: Ragged) -> Floats:
    """``(texts, classes)``."""
    sums = np.zeros((len(words), head.sum_count), np.float32)
    for rows, block in words.blocks(min(WORDS_AT_ONCE, BLOCK_VALUES // head.sum_count)):
        sums[rows] = np.add.reduceat(head.terms(block.values), block.starts, axis=1).T
    return head.of_sums(sums)


def exponentials(exponents: Floats) -> Floats:
    """In place."""
    return np.asarray(np.exp(exponents.clip(-LARGEST_EXPONENT, LARGEST_EXPONENT, out=exponents), out=exponents))


@dataclass(frozen=True)
class WordScorer:
    """What the words add to the scores of a text's average, which are first multiplied by ``average_weight``.

    Learned weights and weights from a name alone have different scales. So a class with examples is measured against
    the best of those classes by the first, and any other class against the best of them by the second.

    Attributes:
        average_weight: From 0 to about 1.
        learned: For the classes with examples, if there are any. They are numbered first.
        tfidf: Adds to those, if it helps.
        named: For all the classes, if some have no examples.
        columns: For each of the predictor's columns, its class's number here.
    """

    average_weight: float
    learned: WordHead | None
    tfidf: TfidfHead | None
    named: WordHead | None
    columns: Integers

    def __getitem__(self, columns: Integers) -> "WordScorer":
        return replace(self, columns=self.columns[columns])

    def __call__(self, words: Ragged) -> Floats:
        """``(texts, columns)`` scores."""
        return self.combined(lambda head: scores_of(head, words))

    def combined(self, scores_by: Callable[[WordHead | TfidfHead], Floats]) -> Floats:
        """From the scores that each of its heads gives."""
        parts, seen = [], 0
        if self.learned is not None:
            scores, seen = scores_by(self.learned), len(self.learned.bias)
            if self.tfidf is not None:
                scores += scores_by(self.tfidf)
            parts.append(scores - scores.max(1, keepdims=True))
        if self.named is not None:
            scores = scores_by(self.named)
            parts.append(scores[:, seen:] - (scores[:, :seen].max(1, keepdims=True) if seen else 0))
        return np.hstack(parts)[:, self.columns]
