"""Multinomial logistic regression: the scorer that keeps improving with many labels, where Gaussians level off."""

import numpy as np

from fieldguide.base.arrays import Floats, Integers, row_dots, softmax, unit_rows
from fieldguide.base.lbfgs import minimized
from fieldguide.statistics.scorers import Scorer

# On features scaled to a root mean square length of 1, against the summed loss.
PENALTY = 0.03
# The value of the constant feature, which sets how freely the intercepts move.
INTERCEPT = 0.3
# Small problems get more steps: they are often measurements, whose correlated columns converge slowly.
LEAST_STEPS, MOST_STEPS, STEP_BUDGET = 25, 200, 4e8
# Samples x features x classes, above which it costs too much.
LARGEST_LOGISTIC = 4e9


def fit_logistic(features: Floats, targets: Integers, classes: int, names: Floats | None, name_weight: float) -> Scorer:
    """Scores as if all classes were equally common. The features are overwritten.

    Args:
        features: ``(samples, feature_size)``.
        targets: ``(samples,)``, below ``classes``.
        classes: How many there are.
        names: ``(classes, feature_size)`` directions of the embedded descriptions, zero where there is none.
        name_weight: How many examples each of those counts as.
    """
    counts = np.bincount(targets, minlength=classes)
    origin = (1 / (counts[targets] * np.count_nonzero(counts))).astype(np.float32) @ features
    features -= origin
    radius = float(np.sqrt(row_dots(features, features).mean())) or 1.0
    features /= radius
    weights = np.ones(len(targets), np.float32)
    if names is not None:
        named = np.flatnonzero(names.any(1))
        features, targets = np.vstack([features, unit_rows(names[named])]), np.concatenate([targets, named])
        weights = np.concatenate([weights, np.full(len(named), name_weight, np.float32)])

    # Adding the log of each class's count during training takes the counts out of the result (logit adjustment).
    log_counts = np.log(np.bincount(targets, weights, classes) + 1e-3).astype(np.float32)
    samples = np.arange(len(targets))

    def loss_and_gradient(parameters: Floats) -> tuple[float, Floats]:
        logits = features @ parameters[:-1]
        logits += INTERCEPT * parameters[-1] + log_counts
        errors = softmax(logits, out=logits)
        loss = -weights @ np.log(errors[samples, targets] + 1e-30, dtype=np.float64)
        errors[samples, targets] -= 1
        errors *= weights[:, None]
        gradient = np.vstack([features.T @ errors, INTERCEPT * errors.sum(0)]) + PENALTY * parameters
        return float(loss + PENALTY / 2 * np.vdot(parameters, parameters)), gradient

    steps = int(np.clip(STEP_BUDGET / (features.size * classes), LEAST_STEPS, MOST_STEPS))
    start = np.zeros((features.shape[1] + 1, classes), np.float32)
    parameters = minimized(loss_and_gradient, start, 1 / (PENALTY + 0.1 * len(targets) / classes), steps)
    return Scorer.around(origin, parameters[:-1].T / radius, INTERCEPT * parameters[-1])
