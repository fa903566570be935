"""What a predictor has learned from a pool of unlabelled inputs."""

from dataclasses import dataclass

from fieldguide.base.arrays import Floats, Integers
from fieldguide.head import Head


@dataclass(frozen=True)
class Adaptation:
    """Adapted scores are ``weight * scores + head(transformed_features)``. The model's own head stays as it is.

    The weight applies to the prior too. That part of the head's bias is ``from_prior``.
    """

    weight: float
    head: Head
    from_prior: Floats

    def __getitem__(self, columns: Integers) -> "Adaptation":
        return Adaptation(self.weight, self.head[columns], self.from_prior[columns])
