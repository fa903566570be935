"""Fit a logistic regression on the features, and a word head, to marks. Both start from the classes' names."""

import numpy as np

from fieldguide.base.arrays import Floats, Integers, row_blocks, row_dots
from fieldguide.base.lbfgs import minimized
from fieldguide.base.ragged import Ragged
from fieldguide.data.label_sets import PRESENT, UNKNOWN
from fieldguide.head import Head
from fieldguide.words import fitting
from fieldguide.words.scorer import WordHead

# A class's scores start with this spread, along its name.
NAME_SPREAD = 1.2
# On the squared moves of the weights and of the biases, against the summed loss. The features are scaled to a root
# mean square length of 1.
WEIGHT_PENALTY, BIAS_PENALTY, STEPS = 0.03, 3.0, 30
# A word head's biases start this far below the log odds of a label, for what a text's best word scores by chance.
CHANCE_SCORE, WORD_STEPS = 1.0, 30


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


def log_odds(marks: Integers, axis: int | None = None) -> Floats:
    present, known = np.count_nonzero(marks == PRESENT, axis), np.count_nonzero(marks != UNKNOWN, axis)
    return np.asarray(np.log((present + 1) / (known - present + 1)), np.float32)


def fit_feature_head(features: Floats, marks: Integers, directions: Floats) -> Head:
    """From transformed features, which are overwritten, and the ``(feature_size, classes)`` directions of the names."""
    origin = features.mean(0)
    features -= origin
    radius = float(np.sqrt(row_dots(features, features).mean())) or 1.0
    features /= radius
    spread = float((features[:1024] @ directions).std())
    start = np.vstack([directions * (NAME_SPREAD / spread if spread > 1e-6 else 0), np.zeros(marks.shape[1])])
    start[-1] = log_odds(marks) - 0.5
    start, penalties = start.astype(np.float32), np.full((len(start), 1), WEIGHT_PENALTY, np.float32)
    penalties[-1] = BIAS_PENALTY

    def loss_and_gradient(move: Floats) -> tuple[float, Floats]:
        head, gradient = Head((start + move)[:-1], (start + move)[-1]), 2 * penalties * move
        total = float(np.vdot(move, gradient)) / 2
        for rows in row_blocks(len(features), 16 * marks.shape[1]):  # small blocks stay in the processor's cache
            own, errors = log_loss(head(features[rows]), marks[rows])
            gradient[:-1] += features[rows].T @ errors
            gradient[-1] += errors.sum(0)
            total += own
        return total, gradient

    fitted = start + minimized(loss_and_gradient, np.zeros_like(start), 1 / (1 + len(features) / 50), STEPS)
    return Head(fitted[:-1] / radius, fitted[-1] - origin @ fitted[:-1] / radius)


def fit_word_head(words: Ragged, marks: Integers, directions: Floats, penalty: float) -> WordHead:
    """From the words of some texts and the ``(width, classes)`` directions of the names."""
    by_length = fitting.SCALE * np.log(np.maximum(words.lengths, 1)).mean()
    offset = np.float32(log_odds(marks) - by_length - CHANCE_SCORE)
    head = fitting.fit_word_head(
        words, directions, lambda rows, scores: log_loss(scores + offset, marks[rows]), penalty, WORD_STEPS
    )
    return WordHead(head.weight, head.bias + offset, head.scale)
