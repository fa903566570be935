"""Fit the prior weights of the supervised ensemble, on the training rows of every job.

Each job is drawn with several amounts of labels. The weights minimise the mean loss on its held-out rows, with one free
scale for each draw, since a fit validates that.
Copy what it prints to `methods/gaussian/prior_weights.py`.
"""

from dataclasses import dataclass, replace
from unittest.mock import patch

import numpy as np
from jobs import ALL_JOBS, read_job
from scipy.optimize import minimize

from fieldguide.base.arrays import softmax
from fieldguide.methods.gaussian import supervised
from fieldguide.methods.gaussian.prior_weights import SUPERVISED

EXAMPLES_A_CLASS, AT_RANDOM = (1, 1, 2, 8), (20, 100, 1500)
TESTED_ROWS, CODED_CLASSES = 400, 8
# Keeps the draws' scales around 1, and one wrong label from deciding.
SCALE_PENALTY, LEAST_PROBABILITY = 0.01, 1e-4


@dataclass(frozen=True)
class Draw:
    """``(rows, classes, scorers)`` scores of held-out rows, their classes, and the log of how common each class is."""

    job: str
    terms: np.ndarray
    targets: np.ndarray
    offsets: np.ndarray

    @classmethod
    def of(cls, job, rows):
        made, make = [], supervised.supervised_scorers
        with patch.object(supervised, "supervised_scorers", lambda *given: made.append(make(*given)) or made[-1]):
            model = job.model(rows).model_
        labels = model.registry.labels(model.target_rows[model.solution.result.well_known])
        test = job.test[np.isin(job.test.y, labels)][:TESTED_ROWS]
        targets = np.array([labels.index(label) for label in test.y])
        terms = np.stack([made[-1][name](test.X) for name in SUPERVISED], axis=-1)
        return cls(job.name, terms, targets, np.log(np.bincount(targets, minlength=len(labels)) + 0.5, dtype="f4"))

    def accuracy(self, weights):
        return 100 * np.mean((self.terms @ weights).argmax(1) == self.targets)


def coded(job, rng):
    """A few of its classes, under names that mean nothing."""
    names = rng.permutation(job.names)[:CODED_CLASSES]
    codes = {name: f"Q{17 + 3 * at}" for at, name in enumerate(names)}
    pool, test = (part[np.isin(part.y, names)] for part in (job.pool, job.test))
    pool, test = (replace(part, y=np.array([codes[name] for name in part.y])) for part in (pool, test))
    return replace(job, names=np.array(sorted(codes.values())), pool=pool, test=test)


def draws_of(job):
    rng = np.random.default_rng(0)

    def few(job, count):
        return np.hstack([rng.permutation(np.flatnonzero(job.pool.y == name))[:count] for name in job.names])

    unnamed = coded(job, rng)
    draws = [Draw.of(job, few(job, count)) for count in EXAMPLES_A_CLASS] + [Draw.of(unnamed, few(unnamed, 1))]
    return draws + [Draw.of(job, rng.permutation(len(job.pool))[:count]) for count in AT_RANDOM]


def fitted(draws):
    count = len(SUPERVISED)

    def loss_and_gradient(parameters):
        weights, log_scales = np.split(parameters, [count])
        loss, gradient = SCALE_PENALTY / 2 * log_scales @ log_scales, np.append(0 * weights, SCALE_PENALTY * log_scales)
        for at, draw in enumerate(draws):
            scale, own = np.exp(log_scales[at]), (np.arange(len(draw.targets)), draw.targets)
            scores = draw.terms @ (scale * weights).astype(np.float32)
            errors = softmax(scores + draw.offsets)
            likelihoods = errors[own] + LEAST_PROBABILITY
            errors[own] -= 1
            errors *= ((1 - LEAST_PROBABILITY / likelihoods) / len(likelihoods))[:, None]
            loss -= np.log(likelihoods).mean()
            gradient[:count] += scale * np.tensordot(errors, draw.terms, 2)
            gradient[count + at] += np.vdot(errors, scores)
        return loss, gradient

    start = np.append(np.full(count, 0.2), np.zeros(len(draws)))
    return minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options={"maxiter": 60}).x[:count]


def priors(bench):
    draws = [draw for name in ALL_JOBS for draw in draws_of(read_job(bench.data / name, held_out=True))]
    weights, losses = fitted(draws), []
    print(dict(zip(SUPERVISED, weights.round(2).tolist(), strict=True)))
    for name in ALL_JOBS:
        without = fitted([draw for draw in draws if draw.job != name])
        changes = [draw.accuracy(without) - draw.accuracy(weights) for draw in draws if draw.job == name]
        losses.append(f"{np.mean(changes):+.2f}")
    yield "supervised-left-out", [["Left out", *ALL_JOBS], ["Change in accuracy", *losses]]
