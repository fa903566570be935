"""What descriptions offer when one encoder makes both them and the features."""

from dataclasses import dataclass

import numpy as np

from fieldguide.base.arrays import Floats, Integers, row_dots, softmax
from fieldguide.methods.gaussian.regression import Process
from fieldguide.statistics.scorers import Scorer

# The trend's slope where there are no two classes to measure it on.
DEFAULT_SLOPE = 0.3
# Multiples of the encoder's own scale that plain similarity might deserve, with their prior probabilities.
TRUSTS = {0.0: 0.3, 0.25: 0.1, 0.5: 0.2, 1.0: 0.3, 1.5: 0.1}
# How much of the similarity bias it might keep. Image-text encoders are trained with it; sentence encoders are not.
BIAS_SHARES = (0.0, 0.5, 1.0)
TRUST_SAMPLES = 1000
# Names that deserve this share of their encoder's scale are relied on in full.
RELIABLE_TRUST = 0.4
# Keeps one wrong label from discrediting the names.
LABEL_NOISE = 0.1


@dataclass(frozen=True)
class SharedSpace:
    """Plain similarity, and a trend: a class's mean leans towards its own description.

    Attributes:
        centre: The seen classes' mean description.
        scale: Turns cosines into logits.
        slope: How far a mean moves with its description.
        blank_score: The similarity of a class without a description: between a true class's and a wrong one's.
    """

    centre: Floats
    scale: float
    slope: float
    blank_score: float

    @classmethod
    def fit(
        cls, descriptions: Floats, means: Floats, inverses: Floats, process: Process, scale: float
    ) -> "SharedSpace":
        """From the descriptions and centred means of the process's anchors, and the identity with its duals."""
        known = ~np.isnan(descriptions[:, 0])
        centre = descriptions[known].sum(0) / max(int(known.sum()), 1)
        if known.sum() < 2:
            return cls(centre, scale, DEFAULT_SLOPE, 0.0)
        centred = _centred(descriptions, centre)
        # The slope that best explains what the other classes leave unexplained, under the coarse covariance.
        _, (novel, unexplained) = process.regress(np.stack([centred, means]))
        duals = novel @ inverses[-1]
        slope = np.clip(np.vdot(duals, unexplained) / (np.vdot(duals, novel) or 1), 0, 1)
        own = scale * float(row_dots(means[known], centred[known]).mean())
        return cls(centre, scale, float(slope), own / 2)

    def trend(self, descriptions: Floats, inverses: Floats) -> Floats:
        """Each class's trend with its duals; zero for a class without a description."""
        return (self.slope * _centred(descriptions, self.centre)) @ inverses

    def scorers(self, descriptions: Floats, origin: Floats) -> dict[str, Scorer]:
        """Plain similarity is their sum: the second is how much a description attracts every sample."""
        weight = self.scale * _centred(descriptions, self.centre)
        bias = np.where(np.isnan(descriptions[:, 0]), self.blank_score, 0).astype(np.float32)
        return {"similarity": Scorer.around(origin, weight, bias), "similarity bias": Scorer(None, weight @ origin)}


def _centred(descriptions: Floats, centre: Floats) -> Floats:
    return np.nan_to_num(descriptions - centre).astype(np.float32)


def trust_in_names(similarity: Scorer, bias: Scorer, features: Floats, targets: Integers) -> tuple[float, float]:
    """The multiple of the encoder's own scale that the names deserve, from 0 to about 1, and the share of their bias.

    Names were not fitted to the examples, so every example is a fair test of them, even a class's only one.
    """
    scores, targets = similarity(features[:TRUST_SAMPLES]), targets[:TRUST_SAMPLES]
    samples, classes = scores.shape
    trusts, shares = np.array([(trust, share) for trust in TRUSTS for share in BIAS_SHARES], np.float32).T
    log_posterior = np.log(np.repeat(list(TRUSTS.values()), len(BIAS_SHARES)))
    for index, (trust, share) in enumerate(zip(trusts, shares, strict=True)):
        own = softmax(trust * (scores + share * bias.bias))[np.arange(samples), targets]
        log_posterior[index] += np.log((1 - LABEL_NOISE) * own + LABEL_NOISE / classes).sum(dtype=np.float64)
    posterior = softmax(log_posterior)
    return float(posterior @ trusts), float(posterior @ shares)


def reliance_of(trust: float) -> float:
    """1, unless the encoder makes little of the names."""
    return min(trust / RELIABLE_TRUST, 1)
