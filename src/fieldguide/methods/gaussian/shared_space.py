"""What descriptions offer when one encoder makes both them and the features."""

from dataclasses import dataclass

import numpy as np

from fieldguide.base.arrays import Floats
from fieldguide.methods.gaussian.regression import Process


@dataclass(frozen=True)
class SharedSpace:
    """Plain similarity, and a trend: a class's mean leans towards its own description.

    Attributes:
        centre: The seen classes' mean description.
        spread: Standard deviation of the similarities between their means and their descriptions.
        own: How similar a class's mean is to its own description, on average, in units of the spread.
        maps: ``(1 + covariances, feature_size, feature_size)``: from a centred description to its trend and the duals.
    """

    centre: Floats
    spread: float
    own: float
    maps: Floats

    @classmethod
    def fit(cls, descriptions: Floats, means: Floats, inverses: Floats, process: Process) -> "SharedSpace | None":
        """From the process's anchors, unless fewer than two have a description.

        ``means`` are centred, with their duals, and ``inverses`` is the identity with its duals.
        """
        known = ~np.isnan(descriptions).any(1)
        if known.sum() < 2:
            return None
        centre = descriptions[known].mean(0)
        centred = _centred(descriptions, centre)
        similarities = means[0, known] @ centred[known].T
        spread = float(similarities.std()) or 1.0
        # The slope that best explains what the other classes leave unexplained, under the last covariance.
        _, (novel, unexplained) = process.regress(np.stack([centred, means[0]]))
        duals = novel @ inverses[-1]
        slope = np.clip(np.vdot(duals, unexplained) / (np.vdot(duals, novel) or 1), 0, 1)
        return cls(centre, spread, float(similarities.diagonal().mean()) / spread, float(slope) * inverses)

    def trend(self, descriptions: Floats) -> Floats:
        """``(1 + covariances, classes, feature_size)``; zero for a class without a description."""
        return _centred(descriptions, self.centre) @ self.maps

    def similarity(self, descriptions: Floats) -> tuple[Floats, Floats]:
        """Weights and biases. A class without a description gets a true class's usual score: its examples decide."""
        bias = self.own * np.isnan(descriptions).any(1)
        return _centred(descriptions, self.centre) / np.float32(self.spread), np.asarray(bias, np.float32)


def _centred(descriptions: Floats, centre: Floats) -> Floats:
    return np.nan_to_num(descriptions - centre).astype(np.float32)
