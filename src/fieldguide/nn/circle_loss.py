"""CARNet's circle loss (equation 8)."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class CircleLoss(nn.Module):
    """Pull each sample's cosine with its own prototype above ``1 - margin``, and the others below ``margin``.

    The defaults are the paper's for AwA2.

    Args:
        margin: The paper's *m*.
        gamma: Scales the weights of the cosines.
    """

    def __init__(self, margin: float = 0.4, gamma: float = 0.5) -> None:
        super().__init__()
        self.margin, self.gamma = margin, gamma

    def forward(self, cosines: Tensor, targets: Tensor) -> Tensor:
        """Compute the loss.

        Args:
            cosines: ``(samples, classes)`` plain cosines.
            targets: ``(samples,)`` class indices.

        Returns:
            The mean over the samples, as a scalar.
        """
        own_column = targets.unsqueeze(1)
        own = cosines.gather(1, own_column).squeeze(1)
        # The weights (alpha in the paper) carry no gradient.
        own_weight = self.gamma * (1 + self.margin - own.detach()).clamp(min=0)
        other_weight = self.gamma * (cosines.detach() + self.margin).clamp(min=0)
        others = (other_weight * (cosines - self.margin)).scatter(1, own_column, -torch.inf)
        return F.softplus(others.logsumexp(1) - own_weight * (own - (1 - self.margin))).mean()
