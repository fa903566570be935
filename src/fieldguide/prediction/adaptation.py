"""What a predictor has learned from a pool of unlabelled inputs."""

from dataclasses import dataclass

from fieldguide.head import Head


@dataclass(frozen=True)
class Adaptation:
    """Adapted scores are ``weight * scores + head(transformed_features)``. The model's own head stays as it is."""

    weight: float
    head: Head
