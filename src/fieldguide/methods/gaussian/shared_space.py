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
# Before any example, names are taken to get this share right, with the weight of this many examples.
EXPECTED_ACCURACY, EXPECTED_ACCURACY_SAMPLES = 0.6, 8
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


def trusted_names(similarity: Scorer, bias: Scorer, features: Floats, targets: Integers) -> tuple[Scorer, float]:
    """Plain similarity as far as the examples bear it out, and how far that is, from 0 to about 1.

    Names were not fitted to the examples, so every example is a fair test of them, even a class's only one.
    """
    scores, targets = similarity(features[:TRUST_SAMPLES]), targets[:TRUST_SAMPLES]
    samples, classes = scores.shape
    options = np.array([(trust, trust * share) for trust in TRUSTS for share in BIAS_SHARES], np.float32)
    log_posterior = np.log(np.repeat(list(TRUSTS.values()), len(BIAS_SHARES)))
    for index, (trust, bias_weight) in enumerate(options):
        own = softmax(trust * scores + bias_weight * bias.bias)[np.arange(samples), targets]
        log_posterior[index] += np.log((1 - LABEL_NOISE) * own + LABEL_NOISE / classes).sum(dtype=np.float64)
    trust, bias_weight = (softmax(log_posterior) @ options).tolist()
    names = Scorer((similarity * trust).weight, trust * similarity.bias + bias_weight * bias.bias)

    # Names that are often wrong are wrong about whole classes, which no scale can mend.
    right = np.count_nonzero((trust * scores + bias_weight * bias.bias).argmax(1) == targets)
    beyond_chance = max(right - samples / classes, 0) * classes / max(classes - 1, 1)
    accuracy = (beyond_chance + EXPECTED_ACCURACY * EXPECTED_ACCURACY_SAMPLES) / (samples + EXPECTED_ACCURACY_SAMPLES)
    return names * accuracy**2, trust
