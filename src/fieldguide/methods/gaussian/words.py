"""Weigh a text's words against its average, on the held-out samples of the folds."""

from dataclasses import replace

import numpy as np

from fieldguide.base.arrays import Floats, Integers, positions_in, softmax
from fieldguide.methods.gaussian.folds import Fold
from fieldguide.methods.gaussian.stacking import WeightPrior, fit_weights
from fieldguide.methods.gaussian.supervised import EVIDENCE_PER_SAMPLE, FoldScores
from fieldguide.statistics.samples import StoredSamples
from fieldguide.validation.calibration import ValidationScores
from fieldguide.words import fitting
from fieldguide.words.scorer import WordHead, scores_of
from fieldguide.words.tfidf import TfidfHead, TfidfRegression
from fieldguide.words.weights import LEAST_WEIGHT, TrainingWords, WordResult

# Of the weights of the average, the words and TF-IDF.
DEVIATION, LEAST_AVERAGE_WEIGHT = 0.25, 0.1
# With this many long texts, the weight of TF-IDF starts at a half.
HALF_TFIDF_TEXTS = 400
# With so many held-out samples, words that are not worth their cost will not become so.
ENOUGH_SAMPLES = 200
# Keeps one wrong label from deciding that.
LEAST_CHANCE = 0.01
# Nor are more folds taken once their words times their classes come to this.
MOST_WORK = 2**20


def fit_words(
    given: TrainingWords, reservoir: StoredSamples, folds: list[Fold], held_out: list[ValidationScores]
) -> tuple[WordResult | None, list[ValidationScores]]:
    """The words' heads and weights, unless they add too little; and each fold's held-out scores with them."""
    learner, classes = _Learner(given, reservoir), np.unique(reservoir.targets)
    prior, parts, scores = learner.prior(), [], []
    weights = prior.means
    for fold, part in zip(folds, held_out, strict=False):
        rows = learner.rows[fold.scored_positions]
        part, words = part[rows >= 0], given.retained.words[rows[rows >= 0]]
        heads = learner.heads(fold.split.training_positions, part.classes)
        base = {"average": part.scores} | {type(head).__name__: scores_of(head, words) for head in heads if head}
        parts.append(part)
        scores.append(FoldScores(base, part.targets, np.log(np.bincount(reservoir.targets)[part.classes], dtype="f4")))
        terms, offsets = map(np.concatenate, zip(*(each.shortlists(prior.means) for each in scores), strict=True))
        if len(terms):
            evidence = np.full(len(terms), EVIDENCE_PER_SAMPLE)
            weights, _ = fit_weights(terms, evidence, prior, len(part.classes), offsets, noisy=True)
        if len(terms) >= ENOUGH_SAMPLES:
            if weights[1:].sum() < LEAST_WEIGHT or not _makes_labels_likelier(weights, terms, offsets):
                return None, held_out
            if len(parts) * given.retained.words.lengths.sum() * len(classes) > MOST_WORK:
                break
    if weights[1:].sum() < LEAST_WEIGHT:
        return None, held_out

    for at, (part, each) in enumerate(zip(parts, scores, strict=True)):
        mixed = each.under(weights)  # it keeps the best score, against which the estimate measures unseen classes
        parts[at] = replace(part, scores=mixed + (part.scores.max(1) - mixed.max(1))[:, None])
    head, tfidf = learner.heads(np.arange(len(reservoir)), classes)
    return WordResult(float(weights[0]), float(weights[1]), head, classes, tfidf and tfidf * weights[2]), parts


class _Learner:
    """Fits heads to some of the reservoir. ``rows`` has each sample's place among the retained words, or -1."""

    def __init__(self, given: TrainingWords, reservoir: StoredSamples) -> None:
        self._given, self._targets, retained = given, reservoir.targets, given.retained
        self.rows = positions_in(retained.keys, reservoir.keys)
        self._tfidf = TfidfRegression(retained.words) if retained.are_of_long_texts else None

    def prior(self) -> WeightPrior:
        means, texts = self._given.expected_weights, len(self._given.retained.keys)
        if self._tfidf is not None:
            means = np.append(means, texts / (texts + HALF_TFIDF_TEXTS))
        least = np.append(LEAST_AVERAGE_WEIGHT, np.zeros(len(means) - 1))
        return WeightPrior(means, np.full(len(means), DEVIATION), least)

    def heads(self, positions: Integers, classes: Integers) -> tuple[WordHead, TfidfHead | None]:
        positions = positions[self.rows[positions] >= 0]
        rows, targets = self.rows[positions], positions_in(classes, self._targets[positions])
        words, directions = self._given.retained.words[rows], self._given.directions[:, classes]
        loss = fitting.cross_entropy(targets, len(classes))
        head = fitting.fit_word_head(words, directions, loss, fitting.WEIGHT_PENALTY, fitting.STEPS)
        return head, self._tfidf.head(rows, targets, len(classes)) if self._tfidf else None


def _makes_labels_likelier(weights: Floats, terms: Floats, offsets: Floats) -> bool:
    """Than the average alone does."""

    def log_likelihood(scores: Floats) -> float:
        return float(np.log(softmax(scores + offsets)[:, 0] + LEAST_CHANCE).sum())

    return log_likelihood(terms @ weights) > log_likelihood(terms[..., 0])
