"""Weigh the terms so that the probabilities are true, and choose where to cut them."""

import numpy as np

from fieldguide.base.arrays import Floats, Integers, log_sum_exp, row_blocks, sigmoid, softmax
from fieldguide.data.label_sets import PRESENT, UNKNOWN
from fieldguide.metrics import micro_f1
from fieldguide.multilabel.scorer import TERMS, Weighting

# How far a term's weight, and the bias, may plausibly lie from what was expected.
DEVIATION, BIAS_DEVIATION = 0.3, 1.0
# And a class's own bias from the common one.
CLASS_DEVIATION = 0.3
# Held-out marks count half while they have this many labels.
HALF_TRUSTED_LABELS = 10
NEWTON_STEPS = 12
# The odds of a label are at most this, plus this for each example of its class.
MOST_ODDS, ODDS_PER_EXAMPLE = 6, 3
USUAL_CUT = 0.3
# A class is given at least this often for each time that it is expected, if this share of the usual cut allows.
LEAST_GIVEN, LEAST_CUT_SHARE = 0.5, 0.4


def fit_weights(
    terms: list[Floats], marks: Integers, expected: Floats, most_labels: float = np.inf
) -> tuple[Floats, float]:
    """Logistic regression over all known marks: a weight for each term and then a bias; and the loss.

    Against the ``expected`` weights, the marks count as if there were at most ``most_labels``.
    """
    is_known = marks != UNKNOWN
    truth, count = (marks == PRESENT)[is_known], len(terms)
    labels = int(truth.sum())
    evidence = min(labels, most_labels) / (labels + HALF_TRUSTED_LABELS)
    columns = np.stack([np.broadcast_to(term, marks.shape)[is_known] for term in (*terms, np.ones(1, np.float32))])
    # The bias is free to keep the score of a doubtful label where it is, whatever the weights.
    doubtful = np.append(columns[:-1, truth].sum(1) / max(labels, 1), 1)
    expected = np.append(expected[:count], expected[-1])
    precision = np.diag(np.append(np.full(count, DEVIATION**-2), 0)) + np.outer(doubtful, doubtful) / BIAS_DEVIATION**2

    def objective(weights: Floats) -> float:
        logits = weights.astype(np.float32) @ columns
        losses = np.log1p(np.exp(-np.abs(logits))) + np.maximum(np.where(truth, -logits, logits), 0)
        return float(
            evidence * losses.sum(dtype=np.float64) + (weights - expected) @ precision @ (weights - expected) / 2
        )

    weights, loss = expected, objective(expected)
    for _ in range(NEWTON_STEPS):
        gradient, hessian = precision @ (weights - expected), precision.copy()
        for part in row_blocks(len(truth), 64):
            chances = sigmoid(weights.astype(np.float32) @ columns[:, part])
            gradient += evidence * columns[:, part] @ (chances - truth[part])
            hessian += evidence * (columns[:, part] * (chances * (1 - chances))) @ columns[:, part].T
        step = np.linalg.solve(hessian, gradient)
        if step @ gradient < 1e-3:
            break
        while (new_loss := objective(weights - step)) > loss and np.abs(step).max() > 1e-6:
            step /= 2
        weights, loss = weights - step, new_loss
    return np.concatenate([weights[:-1], np.zeros(len(TERMS) - count), weights[-1:]]), loss


def f1_under(weights: Floats, terms: list[Floats], marks: Integers) -> float:
    probabilities = Weighting.of(weights, marks.shape[1]).probabilities(terms)
    return micro_f1(marks, probabilities > cuts_for(probabilities))


def class_biases(logits: Floats, marks: Integers) -> Floats:
    """What each class lacks for its probabilities to add up to its labels, as far as they show it: one Newton step."""
    chances = sigmoid(logits) * (marks != UNKNOWN)
    surplus = chances.sum(0) - np.count_nonzero(marks == PRESENT, 0)
    return np.asarray((-surplus / ((chances * (1 - chances)).sum(0) + CLASS_DEVIATION**-2)).clip(-1, 1))


def without_own(scores: Floats) -> Floats:
    """For each class, the log of the sum of the exponentials of the others' scores."""
    shares = softmax(scores.astype(np.float64))
    return np.asarray(log_sum_exp(scores) + np.log(np.maximum(1 - shares, 1e-15)), np.float32)


def ceilings(examples: Integers) -> Floats:
    """A name alone, or a few examples, may mean something other than the class."""
    return (1 - 1 / (1 + MOST_ODDS + ODDS_PER_EXAMPLE * examples)).astype(np.float32)


def cuts_for(probabilities: Floats) -> Floats:
    """For each class, from its probabilities on some inputs that the heads have not learned.

    If probabilities are true, micro F1 is greatest when they are cut at half of that F1. A class
    that would seldom get so far has a lower cut.
    """
    if not probabilities.any():
        return np.full(probabilities.shape[1], USUAL_CUT, np.float32)
    falling = np.sort(probabilities, axis=None)[::-1].astype(np.float64)
    cut = float(np.max(np.cumsum(falling) / (np.arange(1, len(falling) + 1) + falling.sum())))
    # A few inputs say little of the F1 to come.
    cut += (USUAL_CUT - cut) / (1 + falling.sum() / 5)
    least_given = (LEAST_GIVEN * probabilities.sum(0)).astype(int)
    own = np.take_along_axis(-np.sort(-probabilities, axis=0), least_given[None], 0)[0]
    return np.asarray(np.where(least_given > 0, own.clip(LEAST_CUT_SHARE * cut, cut), cut), np.float32)
