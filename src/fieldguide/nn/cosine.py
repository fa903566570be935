"""Normalize + scale: logits are ``scale ** 2`` times the cosine of features and prototypes."""

from torch import Tensor
from torch.nn import functional as F


def cosine_similarities(features: Tensor, prototypes: Tensor) -> Tensor:
    """Cosines of ``(samples, size)`` features with ``(classes, size)`` prototypes, as ``(samples, classes)``."""
    return F.normalize(features) @ F.normalize(prototypes).T


def scale_for_variance(feature_size: int, variance: float = 1.0) -> float:
    """The scale that gives an untrained model's logits this variance (class normalization, equation 6).

    >>> round(scale_for_variance(2048), 2)
    6.72
    """
    return float((variance * (feature_size - 2) ** 2 / feature_size) ** 0.25)
