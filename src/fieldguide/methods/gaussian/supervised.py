"""The supervised ensemble: it decides among the classes that have examples enough."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fieldguide.base.arrays import Floats, Integers
from fieldguide.methods.gaussian.prior_weights import supervised_prior
from fieldguide.methods.gaussian.shared_space import reliance_of, trust_in_names
from fieldguide.methods.gaussian.stacking import fit_weights
from fieldguide.methods.gaussian.zero_shot import seenness_of
from fieldguide.statistics.logistic import fit_logistic
from fieldguide.statistics.scorers import Scorer, Scorers
from fieldguide.statistics.shortlists import shortlist

GAUSSIANS = ("fine", "residual")
# A held-out sample counts as less than a whole one, since its fold's models are not quite the final one.
EVIDENCE_PER_SAMPLE = 0.5


def supervised_scorers(
    base: Scorers, counts: Integers, features: Floats, targets: Integers, with_logistic: bool
) -> dict[str, Scorer]:
    """From the base scorers and counts of the classes that take part, and stored samples, which are overwritten."""
    # Names and plain means matter most with few examples, and fade as the error of a mean does.
    fading = float(np.median(counts[counts > 0])) ** -0.5
    scorers = {name: base[name] for name in GAUSSIANS} | {"cosine": base["cosine"] * fading}
    scorers["scarcity"] = Scorer(None, (1 - seenness_of(counts)).astype(np.float32))
    directions, trust = None, 0.0
    if "similarity" in base:
        similarity, bias = base["similarity"], base["similarity bias"]
        trust, bias_share = trust_in_names(similarity, bias, features, targets)
        directions = similarity.weight
        scorers["names"] = Scorer(directions, similarity.bias + bias_share * bias.bias) * (reliance_of(trust) * fading)
    if with_logistic:
        scorers["logistic"] = fit_logistic(features, targets, len(counts), directions, round(min(trust, 1), 1))
    return scorers


@dataclass(frozen=True)
class FoldScores:
    """Each scorer's ``(samples, classes)`` scores of held-out samples of the classes that take part.

    Attributes:
        base_scores: By scorer.
        targets: Each sample's class, among those.
        log_counts: ``(classes,)``: of the stored samples. The scores leave out how common a class is.
    """

    base_scores: dict[str, Floats]
    targets: Integers
    log_counts: Floats

    def under(self, weights: Floats) -> Floats:
        pairs = zip(weights.tolist(), self.base_scores.values(), strict=True)
        return np.asarray(sum(weight * base for weight, base in pairs), np.float32)

    def shortlists(self, weights: Floats) -> tuple[Floats, Floats]:
        """For each sample's likeliest classes: what each weight multiplies, and the log of their counts."""
        columns = shortlist(self.under(weights) + self.log_counts, self.targets)
        terms = np.stack([np.take_along_axis(base, columns, 1) for base in self.base_scores.values()], axis=-1)
        return terms, self.log_counts[columns]


def fit_supervised_weights(names: Sequence[str], folds: Sequence[FoldScores], classes: int) -> tuple[Floats, float]:
    """The scorers' weights, and the share of the labels that look random. Without evidence they are the prior's."""
    prior = supervised_prior(names)
    if classes < 2 or not any(len(fold.targets) for fold in folds):
        return prior.means, 0.0
    terms, offsets = map(np.concatenate, zip(*(fold.shortlists(prior.means) for fold in folds), strict=True))
    return fit_weights(terms, np.full(len(terms), EVIDENCE_PER_SAMPLE), prior, classes, offsets, noisy=True)
