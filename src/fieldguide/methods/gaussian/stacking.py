"""Weigh base scorers by how well they name held-out samples, some of whose labels may be wrong."""

from dataclasses import dataclass

import numpy as np

from fieldguide.base.arrays import Floats
from fieldguide.base.numerics import bounded_minimum
from fieldguide.statistics.shortlists import shortlist_offsets

# The share of wrong labels starts from here, and has the weight of this many right ones against it.
FIRST_NOISE, NOISE_PRIOR_SAMPLES = 0.1, 20
LEAST_NOISE = 1e-3
MOST_RESCALINGS, MOST_STEPS = 8, 40
# Of the loss, which is summed from float32.
ROUNDING = 1e-3
# Newton's method converges quadratically, so a step that gains this little is the last that matters.
CONVERGED = 0.02


@dataclass(frozen=True)
class WeightPrior:
    """Independent Gaussians on the weights, with lower bounds."""

    means: Floats
    deviations: Floats
    least: Floats


def _chance_of_right_label(probabilities: Floats, noise: float, classes: int) -> Floats:
    """By Bayes' rule, from the labelled class's probability, if a share ``noise`` of the labels is drawn at random."""
    right = (1 - noise) * probabilities
    return np.asarray(right / (right + noise / classes))


def fit_weights(
    terms: Floats,
    importance: Floats,
    prior: WeightPrior,
    classes: int,
    offsets: Floats | float = 0.0,
    noisy: bool = False,
) -> tuple[Floats, float]:
    """The most probable weights of a conditional-logit model, and the share of labels that look random.

    Args:
        terms: ``(samples, candidates, weights)``: what each weight multiplies, for each sample's shortlist.
        importance: ``(samples,)``: how many independent samples each counts as.
        prior: On the weights.
        classes: How many classes the shortlists were drawn from.
        offsets: ``(samples, candidates)``: added to the scores as they are.
        noisy: Put a label that no weights can explain down to noise, instead of flattening the scores for it.
    """
    terms = np.subtract(terms, terms[:, :1], order="C")  # or every reshaping would copy them
    offsets = offsets + shortlist_offsets(classes)
    precision, noise = prior.deviations**-2.0, FIRST_NOISE if noisy else 0.0

    def log_probabilities_under(weights: Floats) -> Floats:
        scores = (terms.reshape(-1, len(weights)) @ weights.astype(np.float32)).reshape(terms.shape[:2])
        scores += offsets
        scores -= scores.max(1, keepdims=True)
        return np.asarray(scores - np.log(_exp(scores).sum(1, keepdims=True)))

    def loss(weights: Floats, log_probabilities: Floats) -> float:
        own = log_probabilities[:, 0].astype(np.float64)
        if noisy:
            own = np.log((1 - noise) * np.exp(own) + noise / classes)
        return float(precision @ (weights - prior.means) ** 2 / 2 - importance @ own)

    # Scores may be on a far larger scale than the prior expects, where Newton's method would crawl.
    weights, log_probabilities = prior.means, log_probabilities_under(prior.means)
    for _ in range(MOST_RESCALINGS):
        flatter = log_probabilities_under(weights / 4)
        if loss(weights / 4, flatter) >= loss(weights, log_probabilities):
            break
        weights, log_probabilities = weights / 4, flatter
    for _ in range(MOST_STEPS):
        probabilities, right, previous_noise = _exp(log_probabilities), importance, noise
        if noisy:
            right = importance * _chance_of_right_label(probabilities[:, 0], noise, classes)
            noise = max(float((importance - right).sum() / (importance.sum() + NOISE_PRIOR_SAMPLES)), LEAST_NOISE)
        gradient, hessian = _derivatives(terms, probabilities, right)
        gradient += precision * (weights - prior.means)
        step = _bounded_step(hessian + np.diag(precision), gradient, weights - prior.least)
        for halvings in range(20):
            candidate = weights - step / 2**halvings
            candidate_log_probabilities = log_probabilities_under(candidate)
            if loss(candidate, candidate_log_probabilities) <= loss(weights, log_probabilities) + ROUNDING:
                weights, log_probabilities = candidate, candidate_log_probabilities
                break
        if gradient @ step < CONVERGED and abs(noise - previous_noise) < LEAST_NOISE:
            break
    return weights, noise


def _exp(logs: Floats) -> Floats:
    return np.asarray(np.exp(np.maximum(logs, -60)))  # denormals are slow


def _derivatives(terms: Floats, probabilities: Floats, importance: Floats) -> tuple[Floats, Floats]:
    """The gradient and Hessian of the weighted cross-entropy. The labelled class's terms are zero."""
    expected = probabilities[:, None].astype(np.float32) @ terms
    spread = terms - expected
    spread *= np.sqrt(np.maximum(probabilities * importance[:, None], 1e-20)).astype(np.float32)[..., None]
    flat = spread.reshape(-1, terms.shape[2])
    return importance @ expected[:, 0], flat.T @ flat


def _bounded_step(hessian: Floats, gradient: Floats, most: Floats) -> Floats:
    """The step, at most ``most``, whose subtraction lowers the quadratic model furthest."""
    scales = np.abs(hessian.diagonal()) ** -0.5  # the scorers' scores can differ in size by many orders
    values, vectors = np.linalg.eigh(hessian * scales * scales[:, None])
    definite = (vectors * np.maximum(values, 1e-12)) @ vectors.T
    return np.asarray(scales * bounded_minimum(definite, gradient * scales, most / scales))
