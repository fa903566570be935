"""The zero-shot ensemble: it scores every class, with or without examples, on one scale."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fieldguide.base.arrays import Floats, Integers
from fieldguide.data.descriptors import Descriptors
from fieldguide.head import NEVER, Head
from fieldguide.methods.gaussian.prior_weights import zero_shot_prior
from fieldguide.methods.gaussian.prototypes import PrototypeModel
from fieldguide.methods.gaussian.stacking import fit_weights
from fieldguide.metrics import balanced_weights
from fieldguide.statistics.scorers import Scorers, weighted_sum
from fieldguide.statistics.shortlists import shortlist
from fieldguide.validation.calibration import ValidationScores, calibrate
from fieldguide.validation.estimate import UNSEEN_ADVANTAGE

# Examples at which a class counts as half seen, beside classes with very many.
HALF_SEEN = 15.0
# Examples of the median class, and seen classes, each of which halves `balance_of`. Validation is trusted in the same
# measure, since a few examples may have been chosen for being odd.
HALF_BALANCED_EXAMPLES, HALF_BALANCED_CLASSES = 6, 4
# Errors are shared within a class, so the evidence grows with the number of classes, not of samples.
EVIDENCE_PER_CLASS = 5.0
# Where names work, validation on this many classes is half trusted. With few, it shows no unseen lookalikes.
HALF_TRUSTED_CLASSES = 20


def seenness_of(counts: Integers) -> Floats:
    """Rises smoothly from 0, without examples, to 1 for a class with the median number or more."""
    rising = counts / (counts + HALF_SEEN)
    return np.asarray(np.minimum(rising / np.median(rising[counts > 0]), 1))


def balance_of(counts: Integers, reliance_on_names: float) -> float:
    """How far the unseen classes are taken to make up half of the inputs, rather than to be classes like any other.

    Where names work and the seen classes are few, or have few examples each, having none says nothing about a class.
    """
    examples, classes = float(np.median(counts[counts > 0])), int(np.count_nonzero(counts))
    evidence = 1 / (1 + (HALF_BALANCED_EXAMPLES / examples) ** 2) / (1 + (HALF_BALANCED_CLASSES / classes) ** 2)
    return 1 - reliance_on_names * (1 - evidence)


def zero_shot_head(scorers: Scorers, weights: Floats, seenness: Floats) -> Head:
    """Each class's weights lie between the ``(2, scorers)`` ones for unseen and for seen classes."""
    return weighted_sum(scorers, _class_weights(weights, seenness))


def _class_weights(weights: Floats, seenness: Floats) -> Floats:
    return (weights.T @ np.stack([1 - seenness, seenness])).astype(np.float32)


@dataclass(frozen=True)
class GaussianGenerator:
    """The prototypes' model, and the ensemble's ``(2, scorers)`` weights."""

    prototypes: PrototypeModel
    weights: Floats

    def head(self, descriptors: Descriptors) -> Head:
        head = zero_shot_head(self.prototypes.scorers(descriptors), self.weights, np.zeros(len(descriptors)))
        if self.prototypes.shared is None and len(self.prototypes.space.anchors) < 2:
            head.bias[:] = NEVER  # nothing yet ties descriptors to features
        return head


@dataclass(frozen=True)
class RoundScores:
    """Every base scorer's ``(samples, classes)`` scores in a round in which some classes play unseen ones."""

    base_scores: list[Floats]
    targets: Integers
    seenness: Floats
    classes: Integers
    features: Floats

    def under(self, weights: Floats) -> ValidationScores:
        shares = _class_weights(weights, self.seenness)
        scores = sum(share * base for share, base in zip(shares, self.base_scores, strict=True))
        return ValidationScores(
            np.asarray(scores, np.float32), self.targets, self.seenness, self.classes, self.features
        )

    def terms(self, weights: Floats) -> Floats:
        """``(samples, candidates, 2 * scorers)``: what each weight multiplies, for the likeliest classes."""
        scores = self.under(weights).scores
        # Each side gets its places, since these weights may balance the sides badly.
        for side in (self.seenness > 0, self.seenness == 0):
            scores[:, side] -= scores[:, side].max(1, keepdims=True)
        columns = shortlist(scores, self.targets)
        terms = np.stack([np.take_along_axis(base, columns, 1) for base in self.base_scores], axis=-1)
        seenness = self.seenness.astype(np.float32)[columns][..., None]
        return np.concatenate([terms * (1 - seenness), terms * seenness], axis=-1)


def fit_zero_shot_weights(
    names: Sequence[str], rounds: Sequence[RoundScores], counts: Integers, reliance_on_names: float
) -> Floats:
    """The calibrated ``(2, scorers)`` weights for unseen and seen classes. Without evidence they are the prior's."""
    # A class with few examples is only part of a class as evidence.
    prior = zero_shot_prior(names, max(float((counts / (counts + 1)).sum()), 1), reliance_on_names)
    balance = balance_of(counts, reliance_on_names)
    weights, constant = prior.means.reshape(2, -1).copy(), names.index("constant")
    from_seen = np.concatenate([np.zeros(0, bool), *(part.seenness[part.targets] > 0 for part in rounds)])
    if from_seen.any() and not from_seen.all():
        targets = np.concatenate([part.targets for part in rounds])
        classes = len(np.unique(targets))
        # Only where names work is the prior good enough to stand against thin evidence.
        trust = 1 - reliance_on_names * (1 - classes / (classes + HALF_TRUSTED_CLASSES) * balance)
        importance = balanced_weights(targets, from_seen) * EVIDENCE_PER_CLASS * classes * trust**2
        terms = np.concatenate([part.terms(weights) for part in rounds])
        weights = fit_weights(terms, importance, prior, len(rounds[0].seenness))[0].reshape(2, -1)

        calibration = calibrate([part.under(weights) for part in rounds])
        weights[1, constant] -= trust**2 * calibration.offset
        weights /= calibration.temperature ** (trust**2)
    # So far each side has had half of the prior, which in validation favours an unseen class by this much.
    weights[0, constant] -= (1 - balance) * UNSEEN_ADVANTAGE
    return weights
