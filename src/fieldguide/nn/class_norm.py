"""The standardization layer of the class-normalization paper (equation 10)."""

from typing import Literal

import torch
from torch import Tensor, nn


class ClassNorm(nn.Module):
    """Standardize each column of a ``(classes, size)`` matrix across the classes.

    It has no trainable parameters. In evaluation mode it uses running statistics, so that
    one class's output does not depend on which other classes are present.

    Args:
        size: Number of columns.
        divisor: ``"std"`` as in the paper, or ``"variance"`` as in both authors' notebooks.
        momentum: Weight of the newest step in the running statistics.
        eps: Added to the variance.
    """

    running_mean: Tensor
    running_var: Tensor

    def __init__(
        self, size: int, divisor: Literal["std", "variance"] = "std", momentum: float = 0.1, eps: float = 1e-5
    ) -> None:
        super().__init__()
        self.divisor, self.momentum, self.eps = divisor, momentum, eps
        self.register_buffer("running_mean", torch.zeros(size))
        self.register_buffer("running_var", torch.ones(size))

    def forward(self, hidden: Tensor) -> Tensor:
        """Standardize the columns.

        Args:
            hidden: ``(classes, size)``.

        Returns:
            ``(classes, size)``.
        """
        hidden = hidden.to(self.running_mean.dtype)  # bf16 is too coarse to subtract a mean in
        if self.training:
            mean = hidden.mean(0)
            centred = hidden - mean
            variance = (centred * centred).sum(0) / (len(hidden) - 1)  # Tensor.var(0) is much slower on a CPU
            self.running_mean.lerp_(mean.detach(), self.momentum)
            self.running_var.lerp_(variance.detach(), self.momentum)
        else:
            centred, variance = hidden - self.running_mean, self.running_var
        return centred * (variance + self.eps).pow(-0.5 if self.divisor == "std" else -1)
