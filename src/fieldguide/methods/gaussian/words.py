"""Weigh a text's words against its average, on the held-out samples of the folds."""

from dataclasses import replace

import numpy as np

from fieldguide.base.arrays import Floats, Integers, positions_in, softmax
from fieldguide.methods.gaussian.folds import Fold
from fieldguide.methods.gaussian.stacking import WeightPrior, fit_weights
from fieldguide.methods.gaussian.supervised import EVIDENCE_PER_SAMPLE, FoldScores
from fieldguide.statistics.samples import StoredSamples
from fieldguide.validation.calibration import ValidationScores
from fieldguide.words.fitting import cross_entropy, fit_word_head
from fieldguide.words.scorer import WordHead
from fieldguide.words.weights import LEAST_WEIGHT, TrainingWords, WordResult

# Of the weights of the average and of the words.
DEVIATION, LEAST_AVERAGE_WEIGHT = 0.25, 0.1
# With so many held-out samples, words that are not worth their cost will not become so.
ENOUGH_SAMPLES = 200
# Keeps one wrong label from deciding that.
LEAST_CHANCE = 0.01
# Nor are more folds taken once their words times their classes come to this.
MOST_WORK = 2**20


def fit_words(
    given: TrainingWords, reservoir: StoredSamples, folds: list[Fold], held_out: list[ValidationScores]
) -> tuple[WordResult | None, list[ValidationScores]]:
    """The words' head and weights, unless they add too little; and each fold's held-out scores with them."""
    retained, classes = given.retained, np.unique(reservoir.targets)
    rows = positions_in(retained.keys, reservoir.keys)

    def fitted(positions: Integers, classes: Integers) -> WordHead:
        positions = positions[rows[positions] >= 0]
        loss = cross_entropy(positions_in(classes, reservoir.targets[positions]), len(classes))
        return fit_word_head(retained.words[rows[positions]], given.directions[:, classes], loss)

    prior = WeightPrior(given.expected_weights, np.full(2, DEVIATION), np.array([LEAST_AVERAGE_WEIGHT, 0]))
    weights, parts, scores = prior.means, [], []
    for fold, part in zip(folds, held_out, strict=False):
        own_rows = rows[fold.scored_positions]
        part, words = part[own_rows >= 0], retained.words[own_rows[own_rows >= 0]]
        base = {"average": part.scores, "words": fitted(fold.split.training_positions, part.classes)(words)}
        parts.append(part)
        scores.append(FoldScores(base, part.targets, np.log(np.bincount(reservoir.targets)[part.classes], dtype="f4")))
        terms, offsets = map(np.concatenate, zip(*(each.shortlists(prior.means) for each in scores), strict=True))
        if len(terms):
            evidence = np.full(len(terms), EVIDENCE_PER_SAMPLE)
            weights, _ = fit_weights(terms, evidence, prior, len(part.classes), offsets, noisy=True)
        if len(terms) >= ENOUGH_SAMPLES and not _are_worthwhile(weights, terms, offsets):
            return None, held_out
        if len(terms) >= ENOUGH_SAMPLES and len(parts) * retained.words.lengths.sum() * len(classes) > MOST_WORK:
            break
    if weights[1] < LEAST_WEIGHT:
        return None, held_out

    for at, (part, each) in enumerate(zip(parts, scores, strict=True)):
        mixed = each.under(weights)  # it keeps the best score, against which the estimate measures unseen classes
        parts[at] = replace(part, scores=mixed + (part.scores.max(1) - mixed.max(1))[:, None])
    return WordResult(*weights.tolist(), fitted(np.arange(len(reservoir)), classes), classes), parts


def _are_worthwhile(weights: Floats, terms: Floats, offsets: Floats) -> bool:
    """Whether the words have weight enough, and make the labels likelier than the average alone does."""
    mixed, alone = (
        np.log(softmax(scores + offsets)[:, 0] + LEAST_CHANCE).sum() for scores in (terms @ weights, terms[..., 0])
    )
    return bool(weights[1] >= LEAST_WEIGHT and mixed > alone)
