"""The papers' layers and losses, as small PyTorch modules to import and change."""

# ruff: noqa: E402
from fieldguide.base.errors import require_extra

require_extra("torch", "torch")

from fieldguide.nn.circle_loss import CircleLoss
from fieldguide.nn.class_norm import ClassNorm
from fieldguide.nn.cosine import cosine_similarities, scale_for_variance
from fieldguide.nn.dynamic_norm import DynamicNorm
from fieldguide.nn.embedder import Embedder
from fieldguide.nn.refinement import RefinementBlock
from fieldguide.nn.softmax_loss import SoftmaxLoss

__all__ = [
    "CircleLoss",
    "ClassNorm",
    "DynamicNorm",
    "Embedder",
    "RefinementBlock",
    "SoftmaxLoss",
    "cosine_similarities",
    "scale_for_variance",
]
