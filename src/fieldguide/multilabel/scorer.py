"""From an input to a probability for each class: a few terms, weighed for each class and put through a sigmoid."""

from dataclasses import dataclass

import numpy as np

from fieldguide.base.arrays import Array, Booleans, Floats, log_sum_exp, sigmoid
from fieldguide.base.ragged import Ragged
from fieldguide.head import Head
from fieldguide.words.scorer import WordHead, scores_of

# The order of the terms. A model without words, or a plain row of features, has only those before `WORDS`.
NAME, FEATURES, RIVALS, WORDS, LENGTH = TERMS = range(5)
# The length of a text is measured against this many words.
USUAL_WORDS = 12


@dataclass(frozen=True)
class Heads:
    """What gives the terms. Any head may be missing, and its terms are then 0.

    Attributes:
        names: Compares the features with each class's descriptor and then with a few unrelated topics.
        features: Learned from examples, or for a class without any, from the classes with similar descriptors.
        seen: ``(classes,)``: which have examples. They are the rivals.
        words: Learned from examples, or from the words of a name alone.
    """

    names: Head | None
    features: Head | None
    seen: Booleans
    words: WordHead | None

    def terms(self, transformed: Floats, words: Ragged | None) -> list[Floats]:
        """In the order of ``TERMS``. Each is ``(samples, classes)``, or ``(samples, 1)`` if it is the same for all."""
        terms: list[Floats] = [np.zeros((len(transformed), 1), np.float32)] * WORDS
        if self.names is not None:
            terms[NAME] = name_term(self.names, transformed, len(self.seen))
        if self.features is not None:
            terms[FEATURES] = scores = self.features(transformed)
            terms[RIVALS] = log_sum_exp(scores if self.seen.all() else scores[:, self.seen])
        if self.words is not None and words is not None:
            terms += [scores_of(self.words, words), length_term(words)]
        return terms


def name_term(names: Head, transformed: Floats, classes: int) -> Floats:
    """The log of each class's share among all the names and the topics."""
    scores = names(transformed)
    return scores[:, :classes] - log_sum_exp(scores)


def length_term(words: Ragged) -> Floats:
    """Among more words, one matches by chance more often."""
    return np.log(np.maximum(words.lengths, 1) / USUAL_WORDS).astype(np.float32)[:, None]


@dataclass(frozen=True)
class Weighting:
    """A class's probability is ``ceiling * sigmoid(sum(weights * terms) + bias)``. It is given from its cut upwards.

    Attributes:
        weights: ``(terms, classes)``.
        bias: ``(classes,)``.
        ceilings: ``(classes,)``: how sure it can be, with as many examples as it has. 0 if it is never given.
        cuts: ``(classes,)`` probabilities.
    """

    weights: Floats
    bias: Floats
    ceilings: Floats
    cuts: Floats

    @classmethod
    def of(cls, weights: Floats, classes: int) -> "Weighting":
        """The same for all classes, from a weight for each term and then a bias."""
        table = np.tile(np.append(weights, [1, 0.5]).astype(np.float32)[:, None], classes)
        return cls(table[:-3], *table[-3:])

    def __getitem__(self, columns: Array) -> "Weighting":
        return Weighting(self.weights[:, columns], self.bias[columns], self.ceilings[columns], self.cuts[columns])

    def logits(self, terms: list[Floats]) -> Floats:
        logits = np.tile(self.bias, (len(terms[0]), 1))
        for weights, term in zip(self.weights, terms, strict=False):
            if weights.any():
                logits += weights * term
        return logits

    def probabilities(self, terms: list[Floats]) -> Floats:
        return self.ceilings * sigmoid(self.logits(terms))
