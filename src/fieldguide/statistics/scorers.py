"""Base scorers: the linear scores of which the heads are weighted sums. docs/gaussian.md has the equations."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from fieldguide.base.arrays import Array, Floats
from fieldguide.head import Head


@dataclass(frozen=True)
class Scorer:
    """A score of ``features @ weight.T + bias`` for each class; without a weight, a property of the class alone."""

    weight: Floats | None
    bias: Floats

    @classmethod
    def around(cls, origin: Floats, weight: Floats, bias: Floats | float = 0.0) -> "Scorer":
        """The scorer of features less ``origin``."""
        return cls(weight, bias - weight @ origin)

    def __call__(self, features: Floats) -> Floats:
        """``(samples, classes)`` scores. Without a weight they are a read-only view of one row."""
        if self.weight is None:
            return np.broadcast_to(self.bias, (len(features), len(self.bias)))
        return Head(self.weight.T, self.bias)(features)

    def __getitem__(self, classes: Array) -> "Scorer":
        return Scorer(None if self.weight is None else self.weight[classes], self.bias[classes])

    def __mul__(self, factor: float) -> "Scorer":
        return Scorer(None if self.weight is None else self.weight * float(factor), self.bias * float(factor))


Scorers: TypeAlias = Mapping[str, Scorer]


def weighted_sum(scorers: Scorers, weights: Floats) -> Head:
    """The head of the scorers under ``(scorers, classes)`` weights, or ``(scorers, 1)`` ones for all classes alike."""
    pairs = list(zip(weights.astype(np.float32), scorers.values(), strict=True))
    weight = sum(share[:, None] * scorer.weight for share, scorer in pairs if scorer.weight is not None)
    bias = sum(share * scorer.bias for share, scorer in pairs)
    return Head(np.asarray(weight, np.float32).T, np.asarray(bias, np.float32))
