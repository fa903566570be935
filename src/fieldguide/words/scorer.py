"""Score a text by the word that speaks most for each class. NumPy alone applies it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from fieldguide.base.arrays import Floats, Integers
from fieldguide.base.ragged import Ragged
from fieldguide.encoders.protocol import WORD_LENGTH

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

    def __call__(self, words: Ragged) -> Floats:
        """``(texts, classes)`` scores."""
        return self.of_sums(self.sums(words))

    def of_sums(self, sums: Floats) -> Floats:
        return np.asarray(self.scale * np.log(sums) + self.bias, np.float32)

    def sums(self, words: Ragged) -> Floats:
        """``(texts, classes)``: what the logarithm is taken of. For a text without words it is 1."""
        sums = np.ones((len(words), len(self.bias)), np.float32)
        for rows, block in words.blocks(WORDS_AT_ONCE):
            sums[rows] = np.add.reduceat(self.matches(block.values), block.starts, axis=1).T
        return sums

    def matches(self, vectors: Integers) -> Floats:
        """``(classes, words)``: the terms of the sums."""
        return exponentials((self.weight.T / WORD_LENGTH) @ vectors.astype(np.float32).T)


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
        named: For all the classes, if some have no examples.
        columns: For each of the predictor's columns, its class's number here.
    """

    average_weight: float
    learned: WordHead | None
    named: WordHead | None
    columns: Integers

    def __getitem__(self, columns: Integers) -> "WordScorer":
        return replace(self, columns=self.columns[columns])

    def __call__(self, words: Ragged) -> Floats:
        """``(texts, columns)`` scores."""
        return self.of_sums(lambda head: head.sums(words))

    def of_sums(self, sums: Callable[[WordHead], Floats]) -> Floats:
        parts, seen = [], 0
        if self.learned is not None:
            scores, seen = self.learned.of_sums(sums(self.learned)), len(self.learned.bias)
            parts.append(scores - scores.max(1, keepdims=True))
        if self.named is not None:
            scores = self.named.of_sums(sums(self.named))
            parts.append(scores[:, seen:] - (scores[:, :seen].max(1, keepdims=True) if seen else 0))
        return np.hstack(parts)[:, self.columns]
