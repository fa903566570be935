"""How labels go wrong: some at random, and some to a class that looks like the true one."""

from dataclasses import dataclass

import numpy as np

from fieldguide.base.arrays import Floats, Integers, class_sums, positions_in, softmax, unit_rows
from fieldguide.statistics.linalg import nearest_neighbours
from fieldguide.validation.judge import PRIOR_WEIGHTS, Shortlists

LOOKALIKE_SHARE, LOOKALIKES = 0.5, 5
# Of the softmax over a class's lookalikes, in deviations of the cosines between classes.
LOOKALIKE_TEMPERATURE = 0.2
USUAL_RATE, RATES = 0.05, (0.01, 0.5)
# Of the scorers' weights and the rate's log odds, around where they start.
PRIOR_DEVIATION = 0.7


@dataclass(frozen=True)
class Mistakes:
    """Where the wrong labels of each class go.

    Attributes:
        lookalikes: ``(classes, lookalikes)``: its nearest classes.
        shares: ``(classes, lookalikes)``: how the mistakes among those are divided.
        commonness: ``(classes,)`` at most 1: a rare label is as rarely given by mistake.
        repeated: The mistakes that have shown themselves several times, each as ``label * classes + true class``.
        repeated_rates: The share of its true class that each has befallen.
    """

    lookalikes: Integers
    shares: Floats
    commonness: Floats
    repeated: Integers
    repeated_rates: Floats

    @classmethod
    def of(cls, features: Floats, targets: Integers, classes: int) -> "Mistakes":
        """From labelled samples of at least two classes."""
        counts = np.bincount(targets, minlength=classes)
        directions = unit_rows(class_sums(features - features.mean(0), targets, classes))
        lookalikes, cosines = nearest_neighbours(directions, classes, min(LOOKALIKES, classes - 1))
        deviation = float((directions[:256] @ directions[-256:].T).std()) or 1
        shares = softmax(cosines / (LOOKALIKE_TEMPERATURE * deviation))
        commonness = np.minimum((counts + 1) / (np.median(counts) + 1), 1)
        return cls(lookalikes, shares, commonness, np.zeros(0, int), np.zeros(0))

    def chances(self, shortlists: Shortlists) -> Floats:
        """For each other candidate: the chance that a mistake about it gives the sample's label."""
        labels, others = shortlists.classes[:, :1], shortlists.classes[:, 1:]
        as_lookalike = (self.shares[others] * (self.lookalikes[others] == labels[..., None])).sum(-1)
        at_random = 1 / (len(self.lookalikes) - 1)
        usual = (LOOKALIKE_SHARE * as_lookalike + (1 - LOOKALIKE_SHARE) * at_random) * self.commonness[labels]
        repeated = positions_in(self.repeated, (labels * len(self.lookalikes) + others).ravel()).reshape(others.shape)
        return np.asarray(np.maximum(usual, np.append(self.repeated_rates, 0)[repeated] / USUAL_RATE))


@dataclass(frozen=True)
class NoiseModel:
    """The scorers' weights and the share of wrong labels, under which the labels given are likeliest."""

    mistakes: Mistakes
    weights: Floats
    rate: float

    @classmethod
    def fit(cls, mistakes: Mistakes, shortlists: Shortlists) -> "NoiseModel":
        """On held-out samples."""
        from scipy.optimize import minimize  # the classifier imports this module, and must start quickly
        from scipy.special import expit, logit

        judged, start = shortlists.is_judged, np.append(PRIOR_WEIGHTS, logit(USUAL_RATE))
        terms, offsets = shortlists.terms[judged].astype(float), shortlists.offsets[judged]
        chances = mistakes.chances(shortlists)[judged]

        def loss_and_gradient(parameters: Floats) -> tuple[float, Floats]:
            rate, from_start = float(expit(parameters[-1])), (parameters - start) / PRIOR_DEVIATION**2
            probabilities = softmax(terms @ parameters[:-1] + offsets)
            joint = _with_label(probabilities, chances, rate)
            evidence = joint.sum(1)
            posterior = joint / evidence[:, None]
            gradient = np.append(np.tensordot(probabilities - posterior, terms, 2), (posterior[:, 0] - 1 + rate).sum())
            return float((parameters - start) @ from_start / 2 - np.log(evidence).sum()), gradient + from_start

        bounds = [(None, None)] * len(PRIOR_WEIGHTS) + [logit(RATES)]
        best = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-5).x
        return cls(mistakes, best[:-1], float(expit(best[-1])))

    def probabilities(self, shortlists: Shortlists) -> Floats:
        """Of each sample's candidates, before its label is looked at."""
        return softmax(shortlists.terms @ self.weights + shortlists.offsets)

    def verdicts(self, shortlists: Shortlists) -> tuple[Floats, Integers]:
        """For each sample, the probability that its label is wrong, and the likeliest other class.

        It is 0 for a class of which the judge had no example.
        """
        joint = _with_label(self.probabilities(shortlists), self.mistakes.chances(shortlists), self.rate)
        wrong = np.where(shortlists.is_judged, joint[:, 1:].sum(1) / joint.sum(1), 0)
        return wrong, shortlists.classes[np.arange(len(joint)), 1 + joint[:, 1:].argmax(1)]


def _with_label(probabilities: Floats, chances: Floats, rate: float) -> Floats:
    """The probability that a sample is of each candidate class and gets the label that it has."""
    return np.asarray(np.hstack([(1 - rate) * probabilities[:, :1], rate * chances * probabilities[:, 1:]]) + 1e-300)
