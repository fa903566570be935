"""The network that turns class descriptors into prototypes in feature space."""

from typing import Literal

from torch import nn

from fieldguide.nn.class_norm import ClassNorm


class Embedder(nn.Sequential):
    """Map ``(classes, descriptor_size)`` descriptors to ``(classes, feature_size)`` prototypes.

    Args:
        descriptor_size: Columns of a descriptor.
        feature_size: Columns of a prototype.
        architecture: ``"linear"`` is one matrix. ``"preprint"`` has one hidden layer, followed by class
            normalization. ``"iclr"`` has two, with class normalization on both sides of the second ReLU.
        hidden_size: Width of the hidden layers.
        class_norm: What :class:`ClassNorm` divides by, or ``"none"`` to leave the layer out.
        final_relu: End with a ReLU, which suits non-negative features only.
    """

    def __init__(
        self,
        descriptor_size: int,
        feature_size: int,
        architecture: Literal["linear", "preprint", "iclr"] = "iclr",
        hidden_size: int = 1024,
        class_norm: Literal["std", "variance", "none"] = "std",
        final_relu: bool = False,
    ) -> None:
        def normalization() -> nn.Module:
            return nn.Identity() if class_norm == "none" else ClassNorm(hidden_size, class_norm)

        layers: list[nn.Module] = []
        if architecture == "linear":
            output = nn.Linear(descriptor_size, feature_size, bias=False)
            variance = 1 / feature_size  # equation 8, for unit-length descriptors
        else:
            layers += [nn.Linear(descriptor_size, hidden_size), nn.ReLU()]
            if architecture == "iclr":
                layers += [nn.Linear(hidden_size, hidden_size), normalization(), nn.ReLU()]
            layers.append(normalization())
            output = nn.Linear(hidden_size, feature_size)
            variance = 1 / (feature_size * hidden_size)  # equation 12
        bound = (3 * variance) ** 0.5
        nn.init.uniform_(output.weight, -bound, bound)
        super().__init__(*layers, output, *([nn.ReLU()] if final_relu else []))
