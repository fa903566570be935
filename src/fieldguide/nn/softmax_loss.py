"""Cross-entropy with the class-normalization paper's two regularizers (Appendix D)."""

from torch import Tensor, nn
from torch.nn import functional as F


class SoftmaxLoss(nn.Module):
    """Cross-entropy of ``(samples, classes)`` logits against ``(samples,)`` class indices.

    Args:
        true_class_weight: Label smoothing as Table 4 gives it: the target keeps this weight on the true
            class and shares the rest evenly among the others.
        entropy_weight: Weight of the negative entropy of the predictions (equation 82).
    """

    def __init__(self, true_class_weight: float = 1.0, entropy_weight: float = 0.0) -> None:
        super().__init__()
        self.true_class_weight, self.entropy_weight = true_class_weight, entropy_weight

    def forward(self, logits: Tensor, targets: Tensor) -> Tensor:
        """Compute the loss.

        Args:
            logits: ``(samples, classes)``.
            targets: ``(samples,)`` class indices.

        Returns:
            The mean over the samples, as a scalar.
        """
        log_probabilities = logits.log_softmax(1)
        loss = F.nll_loss(log_probabilities, targets)
        if self.true_class_weight < 1:
            other_weight = (1 - self.true_class_weight) / (logits.shape[1] - 1)
            loss = (self.true_class_weight - other_weight) * loss - other_weight * log_probabilities.sum(1).mean()
        if self.entropy_weight:
            loss = loss + self.entropy_weight * (log_probabilities.exp() * log_probabilities).sum(1).mean()
        return loss
