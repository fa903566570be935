"""What a method is given of the words and makes of them, and how much they count before any validation."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fieldguide.base.arrays import Floats, Integers
from fieldguide.data.names import Label, as_words, is_meaningful
from fieldguide.words.fitting import RetainedWords
from fieldguide.words.scorer import WordHead
from fieldguide.words.tfidf import TfidfHead

# The weights of the average and of the words, if every class is named by one word.
ONE_WORD_WEIGHTS = (0.65, 0.9)
# Words that were not learned, but only match a name, count this much of that.
NAMED_SHARE = 0.5
# With less weight than this the words are left out, so that they cost nothing.
LEAST_WEIGHT = 0.25
# A code counts as a name of this many words.
WORDS_OF_A_CODE = 2


@dataclass(frozen=True)
class TrainingWords:
    """The samples' words, the ``(width, targets)`` directions of the names, and :func:`expected_weights`."""

    retained: RetainedWords
    directions: Floats
    expected_weights: Floats


@dataclass(frozen=True)
class WordResult:
    """The weights of the average and of the words, and a head with a column for each of some ``targets``.

    ``tfidf`` has the same columns, at its own weight already.
    """

    average_weight: float
    word_weight: float
    head: WordHead
    targets: Integers
    tfidf: TfidfHead | None


def word_counts(labels: Sequence[Label]) -> Integers:
    return np.array([len(as_words(label).split()) if is_meaningful(label) else WORDS_OF_A_CODE for label in labels])


def expected_weights(labels: Sequence[Label]) -> Floats:
    """Of the average and of the words. A class that takes a phrase to name is seldom decided by one word."""
    share = float(np.mean(word_counts(labels) ** -2.0))
    return np.asarray((1 - share) * np.array([1.0, 0.0]) + share * np.array(ONE_WORD_WEIGHTS))
