"""Weigh the experts by how well they name held-out samples, with some classes playing unseen."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy.optimize import lsq_linear

from fieldguide.base.arrays import Floats, Integers, softmax
from fieldguide.head import Head
from fieldguide.methods.gaussian.experts import Expert
from fieldguide.metrics import balanced_weights

Prior: TypeAlias = Mapping[str, tuple[float, float, float]]

# For each expert, the prior mean of its weight on unseen classes and on seen ones, and the prior deviation of both.
PRIOR: Prior = {
    "smooth fine": (0.04, 0.04, 0.1),
    "smooth residual": (0.15, 0.05, 0.3),
    "smooth between": (0.3, 0.15, 0.3),
    "local fine": (0.02, 0.04, 0.1),
    "local residual": (0.0, 0.05, 0.3),
    "local between": (0.0, 0.15, 0.3),
    "direction": (0.0, 0.0, 0.15),
    "elbow room": (0.05, 0.0, 0.1),
    "constant": (0.5, 0.0, 10.0),
    "similarity": (6.0, 6.0, 2.5),
    "pull": (6.0, 6.0, 1.5),
}
# Where there is plain similarity, the prior is little else: the other experts' prior means shrink by this.
SHARE_BESIDE_SIMILARITY = 0.1
# Errors are shared within a class, so the evidence grows with the number of classes, not of samples.
EVIDENCE_PER_CLASS = 3.0
# The weights are fitted on each sample's likeliest classes; the others have next to no probability.
CANDIDATES = 24


def _prior_means(names: Sequence[str], prior: Prior) -> Floats:
    plain = np.array([name in ("similarity", "pull") for name in names])
    shares = np.where(plain | ~plain.any(), 1, SHARE_BESIDE_SIMILARITY)
    return np.asarray(np.array([prior[name][:2] for name in names]).T * shares)


def class_weights(weights: Floats, seenness: Floats) -> Floats:
    """``(experts, classes)``: each class's weights lie between the unseen and the seen ones."""
    return (weights.T @ np.stack([1 - seenness, seenness])).astype(np.float32)


def combine(experts: Sequence[Expert], weights: Floats, seenness: Floats) -> Head:
    """The head whose score is the weighted sum of the experts' scores."""
    shares = class_weights(weights, seenness)
    weight = sum(share[:, None] * e.weight for share, e in zip(shares, experts, strict=True) if e.weight is not None)
    bias = sum(share * expert.bias for share, expert in zip(shares, experts, strict=True))
    return Head(np.asarray(weight).T, np.asarray(bias, np.float32))


@dataclass(frozen=True)
class Hearing:
    """Every expert's scores for some held-out samples, each ``(samples, classes)`` or just ``(classes,)``."""

    names: list[str]
    opinions: list[Floats]
    targets: Integers
    seenness: Floats

    @classmethod
    def of(cls, experts: Sequence[Expert], features: Floats, targets: Integers, seenness: Floats) -> "Hearing":
        """Ask the experts."""
        opinions = [e.bias if e.weight is None else features @ e.weight.T + e.bias for e in experts]
        return cls([expert.name for expert in experts], opinions, targets, seenness)

    def scores(self, weights: Floats) -> Floats:
        """``(samples, classes)`` under these weights."""
        shares = class_weights(weights, self.seenness)
        return np.asarray(
            sum(share * opinion for share, opinion in zip(shares, self.opinions, strict=True)), np.float32
        )

    def shortlist(self, weights: Floats) -> Floats:
        """``(samples, candidates, 2 * experts)`` terms of the score. The true class is the first candidate."""
        scores = self.scores(weights)
        samples = np.arange(len(scores))
        # Each side gets its places, since these weights may balance the sides badly.
        for side in (self.seenness > 0, self.seenness == 0):
            scores[:, side] -= scores[:, side].max(1, keepdims=True)
        scores[samples, self.targets] = -np.inf
        rivals = min(CANDIDATES, scores.shape[1]) - 1
        columns = np.column_stack([self.targets, np.argpartition(scores, -rivals)[:, -rivals:]])
        terms = np.stack([np.broadcast_to(o, scores.shape)[samples[:, None], columns] for o in self.opinions], axis=-1)
        seenness = self.seenness.astype(np.float32)[columns][..., None]
        return np.concatenate([terms * (1 - seenness), terms * seenness], axis=-1)


def fit_weights(names: Sequence[str], hearings: Sequence[Hearing], prior: Prior) -> Floats:
    """The most probable ``(2, experts)`` weights, unseen then seen, under a conditional-logit model."""
    means = _prior_means(names, prior)
    if not hearings:
        return means
    targets = np.concatenate([hearing.targets for hearing in hearings])
    from_seen = np.concatenate([hearing.seenness[hearing.targets] > 0 for hearing in hearings])
    if from_seen.all() or not from_seen.any():
        return means
    terms = np.concatenate([hearing.shortlist(means) for hearing in hearings])
    terms -= terms[:, :1].copy()
    importance = balanced_weights(targets, from_seen) * EVIDENCE_PER_CLASS * len(np.unique(targets))
    precision = np.tile([prior[name][2] ** -2.0 for name in names], 2)
    # No expert may count against an unseen class. Negative weights gain nothing on independent descriptors; with
    # descriptors from an encoder that was trained on the seen classes, they exploit what unseen classes lack.
    least = np.array(
        [[-np.inf if opinion.ndim == 1 else 0 for opinion in hearings[0].opinions], [-np.inf] * len(names)]
    )
    return _conditional_logit(terms, importance, means.ravel(), precision, least.ravel()).reshape(means.shape)


def _conditional_logit(terms: Floats, importance: Floats, prior: Floats, precision: Floats, least: Floats) -> Floats:
    """Newton's method, with lower bounds. Terms are relative to the true class's, whose score is therefore zero."""
    flat = terms.reshape(-1, len(prior))

    def evaluate(weights: Floats) -> tuple[float, Floats]:
        scores = (flat @ weights.astype(np.float32)).reshape(terms.shape[:2]).astype(np.float64)
        probabilities = softmax(scores)
        surprise = scores.max(1) - np.log(probabilities.max(1))
        return float(importance @ surprise + precision @ (weights - prior) ** 2 / 2), probabilities

    weights = min((prior * 4.0**-power for power in range(8)), key=lambda start: evaluate(start)[0])
    loss, probabilities = evaluate(weights)
    for _ in range(50):
        expected = probabilities[:, None].astype(np.float32) @ terms
        spread = terms - expected
        spread *= np.sqrt(np.maximum(probabilities, 1e-20) * importance[:, None]).astype(np.float32)[..., None]
        hessian = spread.reshape(flat.shape).T @ spread.reshape(flat.shape) + np.diag(precision)
        gradient = importance @ expected[:, 0] + precision * (weights - prior)
        step = _bounded_step(hessian, gradient, weights - least)
        if gradient @ step < 1e-4:
            break
        for halvings in range(30):
            new_loss, new_probabilities = evaluate(candidate := weights - step / 2**halvings)
            if new_loss < loss:
                weights, loss, probabilities = candidate, new_loss, new_probabilities
                break
        else:
            break
    return weights


def _bounded_step(hessian: Floats, gradient: Floats, most: Floats) -> Floats:
    """The step, at most ``most``, whose subtraction lowers the quadratic model furthest."""
    scales = np.abs(hessian.diagonal()) ** -0.5  # the experts' scores can differ in size by many orders
    values, vectors = np.linalg.eigh(hessian * scales * scales[:, None])
    roots = np.sqrt(np.maximum(values, 1e-12))
    solution = lsq_linear(
        roots[:, None] * vectors.T, (gradient * scales) @ vectors / roots, (-np.inf, most / scales), "bvls"
    )
    return np.asarray(solution.x * scales)
