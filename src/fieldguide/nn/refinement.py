"""CARNet's attribute refinement block (equations 1 and 2)."""

from torch import Tensor, nn


class RefinementBlock(nn.Module):
    """Add a gated correction to each row of ``(classes, descriptor_size)`` descriptors. Classes never mix.

    Args:
        descriptor_size: Columns of a descriptor.
        gate_size: Width of the gate: half of the paper's *h*.
    """

    def __init__(self, descriptor_size: int, gate_size: int = 256) -> None:
        super().__init__()
        self.expand = nn.Sequential(nn.LayerNorm(descriptor_size), nn.Linear(descriptor_size, 2 * gate_size), nn.GELU())
        # The paper's kernel-1 convolution over channels is a linear layer. It starts as an open gate.
        projection = nn.Linear(gate_size, gate_size)
        nn.init.zeros_(projection.weight)
        nn.init.ones_(projection.bias)
        self.gate = nn.Sequential(nn.LayerNorm(gate_size), projection)
        self.contract = nn.Linear(gate_size, descriptor_size)

    def forward(self, descriptors: Tensor) -> Tensor:
        """Refine the descriptors.

        Args:
            descriptors: ``(classes, descriptor_size)``.

        Returns:
            ``(classes, descriptor_size)``.
        """
        content, control = self.expand(descriptors).chunk(2, dim=-1)
        correction: Tensor = self.contract(content * self.gate(control))
        return descriptors + correction
