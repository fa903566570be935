"""Fit the constants of `adapt`, on the training rows of every job.

Each constant in turn is made smaller and larger, and a change stays if it raises the mean merit by `LEAST_GAIN`. The
search starts from the values in `methods/transduction.py`: copy what it prints there, until it changes nothing.
"""

from dataclasses import dataclass, replace
from unittest.mock import patch

import numpy as np
from jobs import ALL_JOBS, read_job

from fieldguide.base.arrays import softmax
from fieldguide.methods import transduction
from fieldguide.model import adapting

# These set the cost, the least evidence, or what counts as a form letter, which no job here has.
NOT_FITTED = ("NEIGHBOUR", "TEMPLATE", "ROUNDS", "LEAST_")
FACTORS, LEAST_GAIN = (0.75, 1.33), 0.05
# A point of accuracy that is lost counts three times, and a point between confidence and accuracy a fifth.
HARM_WEIGHT, CONFIDENCE_WEIGHT = 3, 0.2
MOST_ROWS = 1000


@dataclass(frozen=True)
class Case:
    """What `fit_adaptation` was given, and held-out rows with the model's own scores."""

    job: str
    given: tuple
    features: np.ndarray
    scores: np.ndarray
    targets: np.ndarray

    @classmethod
    def of(cls, job, labelled):
        model = job.model(labelled)
        scores = model.predictor_.decision_function(job.test.X)
        with patch.object(adapting, "fit_adaptation", wraps=transduction.fit_adaptation) as fit:
            model.adapt(job.pool.X[:MOST_ROWS])
        targets = np.array([model.predictor_.labels.index(label) for label in job.test.y])
        return cls(job.name, fit.call_args.args, model.predictor_.transform(job.test.X), scores, targets)

    def merit(self):
        weight, head = transduction.fit_adaptation(*self.given)
        probabilities = softmax(weight * self.scores + head(self.features))
        accuracy = np.mean(probabilities.argmax(1) == self.targets)
        gain = accuracy - np.mean(self.scores.argmax(1) == self.targets)
        return 100 * (min(gain, HARM_WEIGHT * gain) - CONFIDENCE_WEIGHT * abs(probabilities.max(1).mean() - accuracy))


def thinned(job, shares, rng):
    """With these shares of each class's rows, in a random order."""
    kept = dict(zip(job.names, rng.permutation(shares), strict=True))
    pool, test = (rows[rng.random(len(rows)) < [kept[label] for label in rows.y]] for rows in (job.pool, job.test))
    return replace(job, pool=pool, test=test)


def cases_of(job):
    """With some labels; and with none where the shares fall as 1 / rank, or one class has nearly every row."""
    rng, ranks = np.random.default_rng(0), 1 + np.arange(len(job.names))
    labelled = [Case.of(job, rng.permutation(len(job.pool))[:count]) for count in (0, 20, 100)]
    uneven = (2 / ranks, np.where(ranks == 1, 1, 0.1))
    return labelled + [Case.of(thinned(job, shares, rng), np.arange(0)) for shares in uneven]


def candidates(value):
    """A tuple's numbers change one at a time."""
    if not isinstance(value, tuple):
        return [float(f"{value * factor:.2g}") for factor in FACTORS]
    return [(*value[:at], other, *value[at + 1 :]) for at, number in enumerate(value) for other in candidates(number)]


def constants(bench):
    cases = [case for name in ALL_JOBS for case in cases_of(read_job(bench.data / name, held_out=True))]

    def merits():
        return np.array([case.merit() for case in cases]).reshape(len(ALL_JOBS), -1).mean(1)

    current, left_out = merits(), np.zeros(len(ALL_JOBS))
    for name in [name for name in vars(transduction) if name.isupper() and not name.startswith(NOT_FITTED)]:
        values, gains = [getattr(transduction, name)], [0 * current]
        for value in candidates(values[0]):
            with patch.object(transduction, name, value):
                values.append(value)
                gains.append(merits() - current)
        gains, costs = np.array(gains), LEAST_GAIN * (np.arange(len(values)) > 0)
        best = int(np.argmax(gains.mean(1) - costs))
        means_of_others = (gains.sum(1, keepdims=True) - gains) / (len(ALL_JOBS) - 1)
        left_out += gains[np.argmax(means_of_others - costs[:, None], 0), np.arange(len(ALL_JOBS))] - gains[best]
        print(f"{name} = {values[best]}", "(changed)" if best else "", gains.mean(1).round(2), flush=True)
        setattr(transduction, name, values[best])
        current += gains[best]
    yield "adapting-left-out", [["Left out", *ALL_JOBS], ["Change in merit", *(f"{loss:+.1f}" for loss in left_out)]]
