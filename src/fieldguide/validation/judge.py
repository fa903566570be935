"""Scorers that say what class a sample is, for judging labels that they have not seen."""

from dataclasses import dataclass

import numpy as np

from fieldguide.base.arrays import Booleans, Floats, Integers, class_sums, row_blocks, row_dots, unit_rows
from fieldguide.head import NEVER
from fieldguide.statistics.linalg import whitening
from fieldguide.statistics.logistic import LARGEST_LOGISTIC, fit_logistic
from fieldguide.statistics.scorers import Scorer
from fieldguide.statistics.shortlists import shortlist, shortlist_offsets

# Where the weights of the Gaussians, cosines, logistic regression and names start.
PRIOR_WEIGHTS = np.array([0.5, 0.5, 0.7, 0.3])
RIDGE = 0.5


@dataclass(frozen=True)
class Shortlists:
    """For each sample, its labelled class and then its rivals, the likeliest first.

    Attributes:
        classes: ``(samples, candidates)``.
        terms: ``(samples, candidates, scorers)``: each scorer's score of each.
        offsets: ``(samples, candidates)``: added to the scores. They rule out a class that the judge never saw.
    """

    classes: Integers
    terms: Floats
    offsets: Floats

    @property
    def is_judged(self) -> Booleans:
        """Whether the judge had an example of each sample's labelled class."""
        return self.offsets[:, 0] > NEVER


class Judge:
    """Learns from ``(samples, feature_size)`` features of some of the classes, and their embedded names if any.

    Only a thorough judge asks a logistic regression.
    """

    def __init__(
        self, features: Floats, targets: Integers, classes: int, names: Floats | None, is_thorough: bool
    ) -> None:
        self.origin, counts = features.mean(0), np.bincount(targets, minlength=classes)
        centred, self.is_known = features - self.origin, counts > 0
        means = class_sums(centred, targets, classes) / np.maximum(counts, 1)[:, None].astype(np.float32)
        self.to_white = whitening(centred - means[targets], RIDGE + features.shape[1] / len(features))
        self.means: Floats = np.asarray(means @ self.to_white)

        self.names = self.logistic = Scorer(None, np.zeros(classes, np.float32))
        if names is not None:
            self.names = Scorer(names, names @ self.origin)
        if is_thorough and features.size * classes <= LARGEST_LOGISTIC:
            self.logistic = fit_logistic(centred, targets, classes, names, 1.0)

    def shortlists(self, features: Floats, targets: Integers) -> Shortlists:
        count = len(offsets := shortlist_offsets(len(self.means)))
        classes = np.empty((len(targets), count), np.intp)
        terms = np.empty((len(targets), count, len(PRIOR_WEIGHTS)), np.float32)
        for rows in row_blocks(len(targets), features.shape[1] + len(PRIOR_WEIGHTS) * len(self.means)):
            scores = self._scores(features[rows] - self.origin)
            overall = np.where(self.is_known, scores @ PRIOR_WEIGHTS.astype(np.float32), NEVER)
            classes[rows] = shortlist(overall, targets[rows])
            terms[rows] = np.take_along_axis(scores, classes[rows, :, None], 1)
        return Shortlists(classes, terms, np.where(self.is_known[classes], offsets, NEVER))

    def _scores(self, centred: Floats) -> Floats:
        """``(samples, classes, scorers)``."""
        white = centred @ self.to_white
        gaussians = white @ self.means.T - row_dots(self.means, self.means) / 2
        cosines = unit_rows(white) @ unit_rows(self.means).T
        scores = [_spread_out(gaussians), 10 * cosines, self.logistic(centred), _spread_out(self.names(centred))]
        return np.stack(scores, axis=-1, dtype=np.float32)


def _spread_out(scores: Floats) -> Floats:
    """On one scale, whatever the features."""
    return scores / (float(scores.std(1).mean()) or 1)
