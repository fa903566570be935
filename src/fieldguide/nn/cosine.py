"""Normalize + scale: logits are ``scale ** 2`` times the cosine of features and prototypes."""

from torch import Tensor
from torch.nn import functional as F


def cosine_similarities(features: Tensor, prototypes: Tensor) -> Tensor:
    """Compare every sample with every prototype.

    Args:
        features: ``(samples, size)``.
        prototypes: ``(classes, size)``.

    Returns:
        ``(samples, classes)`` cosines.
    """
    return F.normalize(features) @ F.normalize(prototypes).T


def scale_for_variance(feature_size: int, variance: float = 1.0) -> float:
    """Choose the scale from the feature size (class normalization, equation 6).

    Args:
        feature_size: Columns of the features; at least 3.
        variance: What an untrained model's logits should have.

    Returns:
        The scale, whose square multiplies the cosines.

    >>> round(scale_for_variance(2048), 2)
    6.72
    """
    return float((variance * (feature_size - 2) ** 2 / feature_size) ** 0.25)
