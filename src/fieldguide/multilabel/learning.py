"""Fit a logistic regression on the features, and a word head, to marks.

Both start from the classes' names, and from ``log_odds``: those of any class for any input.
"""

from dataclasses import replace

import numpy as np

from fieldguide.base.arrays import Floats, Integers, row_blocks, row_dots
from fieldguide.base.lbfgs import minimized, penalized_sum
from fieldguide.base.ragged import Ragged
from fieldguide.data.label_sets import PRESENT, UNKNOWN
from fieldguide.head import Head
from fieldguide.words import fitting
from fieldguide.words.scorer import WordHead

# A class's scores start with this spread, along its name.
NAME_SPREAD = 1.5
# On the squared moves of the weights and of the biases, against the summed loss. The features are scaled to a root
# mean square length of 1.
WEIGHT_PENALTY, BIAS_PENALTY, STEPS = 0.03, 3.0, 30
# A word head's biases start this far below the log odds of a label, for what a text's best word scores by chance.
CHANCE_SCORE = 1.0
WORD_STEPS, FURTHER_STEPS = 20, 20


def log_loss(logits: Floats, marks: Integers) -> tuple[float, Floats]:
    """Summed over the marks that are known, and its gradient. The logits are overwritten."""
    signs = np.where(marks == PRESENT, np.float32(-1), np.float32(1))
    logits *= signs
    beyond = float(np.sum(logits - 30, where=(logits > 30) & (marks != UNKNOWN))) if logits.max(initial=0) > 30 else 0
    odds = np.exp(logits.clip(-30, 30, out=logits), out=logits)  # of the wrong answer
    odds[marks == UNKNOWN] = 0
    both = odds + 1
    odds /= both
    odds *= signs
    return beyond + float(np.log(both, out=both).sum(dtype=np.float64)), odds


def fit_feature_head(features: Floats, marks: Integers, directions: Floats, log_odds: float) -> Head:
    """From transformed features, which are overwritten, and the ``(feature_size, classes)`` directions of the names."""
    origin = features.mean(0)
    features -= origin
    radius = float(np.sqrt(row_dots(features, features).mean())) or 1.0
    features /= radius
    spread = float((features[:1024] @ directions).std())
    start = np.vstack([directions * (NAME_SPREAD / spread if spread > 1e-6 else 0), np.zeros(marks.shape[1])])
    start[-1] = log_odds - 0.5
    start, penalties = start.astype(np.float32), np.full((len(start), 1), WEIGHT_PENALTY, np.float32)
    penalties[-1] = BIAS_PENALTY

    def of_block(move: Floats, rows: slice) -> tuple[float, Floats]:
        fitted = start + move
        loss, errors = log_loss(Head(fitted[:-1], fitted[-1])(features[rows]), marks[rows])
        return loss, np.vstack([features[rows].T @ errors, errors.sum(0)])

    function = penalized_sum(of_block, list(row_blocks(len(features), 2 * max(start.shape))), penalties)
    fitted = start + minimized(function, np.zeros_like(start), 1 / (1 + len(features) / 50), STEPS)
    return Head(fitted[:-1] / radius, fitted[-1] - origin @ fitted[:-1] / radius)


def fit_word_head(
    words: Ragged, marks: Integers, directions: Floats, log_odds: float, penalty: float, guess: WordHead | None
) -> WordHead:
    """From the words of some texts and the ``(width, classes)`` directions of the names. A guess saves steps."""
    by_length = fitting.SCALE * np.log(np.maximum(words.lengths, 1)).sum() / max(len(words), 1)
    offset = np.float32(log_odds - by_length - CHANCE_SCORE)

    def loss(rows: Integers, scores: Floats) -> tuple[float, Floats]:
        return log_loss(scores + offset, marks[rows])

    steps = WORD_STEPS if guess is None else FURTHER_STEPS
    head = fitting.fit_word_head(
        words, directions, loss, penalty, steps, guess and replace(guess, bias=guess.bias - offset)
    )
    return replace(head, bias=head.bias + offset)
