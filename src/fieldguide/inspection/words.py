"""Which words of a text decided between its two likeliest classes, or for one of several labels."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeAlias

import numpy as np

from fieldguide.base.arrays import Floats, Integers
from fieldguide.data.encoder_spec import EncoderSpec
from fieldguide.data.inputs import Inputs
from fieldguide.encoders.text.encoder import TextEncoder
from fieldguide.multilabel.predictor import MultiLabelPredictor
from fieldguide.multilabel.scorer import WORDS
from fieldguide.prediction.predictor import Predictor
from fieldguide.words.scorer import WordHead, WordScorer
from fieldguide.words.tfidf import TfidfHead

# A word that adds less than this to the margin is not worth naming.
LEAST_EFFECT = 0.1

ScoresBy: TypeAlias = Callable[[WordHead | TfidfHead], Floats]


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
    return [
        _strongest(spec, text, encoded, row, top, partial(_margins, scorer[pairs[row]], predictor.word_weight))
        for row, text in enumerate(texts)
    ]


def words_for_class(
    predictor: MultiLabelPredictor, text: str, encoded: Inputs, row: int, column: int, top: int = 3
) -> list[tuple[str, float]]:
    """The words of a text, which is that row of the encoded inputs, without which a class's log odds would be less."""
    head, weighting, spec = predictor.heads.words, predictor.with_words, predictor.inputs.encoder
    if head is None or weighting is None or spec is None or encoded.words is None:
        return []
    at = predictor.columns[[column]]
    own = WordHead(head.weight[:, at], head.bias[at], head.scale) * float(weighting.weights[WORDS, at[0]])
    return _strongest(spec, text, encoded, row, top, lambda scores_by: scores_by(own)[:, 0])


def _margins(of_pair: WordScorer, weight: float, scores_by: ScoresBy) -> Floats:
    return np.asarray(weight * of_pair.combined(scores_by) @ [1, -1])


def _strongest(
    spec: EncoderSpec, text: str, encoded: Inputs, row: int, top: int, outcome: Callable[[ScoresBy], Floats]
) -> list[tuple[str, float]]:
    """The words without which the ``outcome`` falls furthest. A word is some of the text's rows."""
    assert encoded.words is not None
    words, rows = TextEncoder(spec).written_words(text), encoded.words[row : row + 1].packed().values

    def scores_without(head: WordHead | TfidfHead) -> Floats:
        """With all the words, and then without each."""
        terms = head.terms(rows).astype(np.float64)
        rest = terms.sum(1) - np.array([np.zeros(len(terms)), *(terms[:, own].sum(1) for own in words.values())])
        return head.of_sums(np.where(np.abs(rest) > 1e-12 * np.abs(rest[0]), rest, 0))  # less is rounding

    whole, *without = outcome(scores_without)
    effects = whole - np.array(without)
    best = np.argsort(-effects, kind="stable")[:top].tolist()
    return [(list(words)[at], float(effects[at])) for at in best if effects[at] >= LEAST_EFFECT]
