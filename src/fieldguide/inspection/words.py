"""Which words of a text decided between its two likeliest classes."""

from collections.abc import Sequence

import numpy as np

from fieldguide.base.arrays import Floats, Integers
from fieldguide.data.inputs import Inputs
from fieldguide.encoders.text.encoder import TextEncoder
from fieldguide.prediction.predictor import Predictor
from fieldguide.words.scorer import WordHead, WordScorer
from fieldguide.words.tfidf import TfidfHead

# A word that adds less than this to the margin is not worth naming.
LEAST_EFFECT = 0.1


def deciding_words(
    predictor: Predictor, texts: Sequence[str], encoded: Inputs, top: int = 3, pairs: Integers | None = None
) -> list[list[tuple[str, float]]]:
    """For each text, the words without which its best class would lead the next by less, and by how much less.

    A model that gives the words no weight has none to show. ``pairs`` are the columns of those classes, if at hand.
    """
    scorer, spec = predictor.words, predictor.inputs.encoder
    if scorer is None or spec is None or encoded.words is None or len(predictor.labels) < 2 or not len(texts):
        return [[] for _ in texts]
    if pairs is None:
        pairs = np.argsort(-predictor.decision_function(encoded), kind="stable")[:, :2]
    found = []
    for row, text in enumerate(texts):
        words = TextEncoder(spec).written_words(text)
        rows = encoded.words[row : row + 1].packed().values
        effects = predictor.word_weight * _effects(scorer[pairs[row]], rows, list(words.values()))
        best = np.argsort(-effects, kind="stable")[:top].tolist()
        found.append([(list(words)[at], float(effects[at])) for at in best if effects[at] >= LEAST_EFFECT])
    return found


def _effects(of_pair: WordScorer, rows: Integers, words: list[list[int]]) -> Floats:
    """How far the margin falls without each word, which is some of the rows."""

    def scores_without(head: WordHead | TfidfHead) -> Floats:
        terms = head.terms(rows).astype(np.float64)
        rest = terms.sum(1) - np.array([np.zeros(len(terms)), *(terms[:, own].sum(1) for own in words)])
        return head.of_sums(np.where(np.abs(rest) > 1e-12 * np.abs(rest[0]), rest, 0))  # less is rounding

    margins = of_pair.combined(scores_without) @ [1, -1]
    return np.asarray(margins[0] - margins[1:])
