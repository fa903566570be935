"""The class-normalization paper's alternative to standardization (equation 83)."""

import torch
from torch import Tensor, nn


class DynamicNorm(nn.Module):
    """Divide a ``(classes, size)`` matrix by the root of its rows' mean squared length.

    Evaluation mode uses a running mean.

    Args:
        root: Take the root, which alone preserves variance. The equation is printed without it.
        momentum: Weight of the newest step in the running mean.
    """

    running_square: Tensor

    def __init__(self, root: bool = True, momentum: float = 0.1) -> None:
        super().__init__()
        self.root, self.momentum = root, momentum
        self.register_buffer("running_square", torch.ones(1))

    def forward(self, hidden: Tensor) -> Tensor:
        """Scale the matrix.

        Args:
            hidden: ``(classes, size)``.

        Returns:
            ``(classes, size)``.
        """
        hidden, square = hidden.to(self.running_square.dtype), self.running_square
        if self.training:
            square = (hidden * hidden).sum(1).mean(0, keepdim=True)
            self.running_square.lerp_(square.detach(), self.momentum)
        return hidden * square.clamp(min=1e-12).pow(-0.5 if self.root else -1)
