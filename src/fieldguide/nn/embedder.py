"""The network that turns class descriptors into prototypes in feature space."""

from collections.abc import Callable
from typing import Literal

from torch import nn

from fieldguide.nn.class_norm import ClassNorm
from fieldguide.nn.dynamic_norm import DynamicNorm

NORMALIZATIONS: dict[str, Callable[[int], nn.Module]] = {
    "std": ClassNorm,
    "variance": lambda size: ClassNorm(size, "variance"),
    "batch": nn.BatchNorm1d,
    "dynamic": lambda _: DynamicNorm(),
    "dynamic-squared": lambda _: DynamicNorm(root=False),
    "none": nn.Identity,
}
# The variance of the last layer's weights, from its numbers of inputs and outputs.
INITIALIZATIONS: dict[str, Callable[[int, int], float]] = {
    "classnorm": lambda fan_in, fan_out: 1 / (fan_in * fan_out),  # equation 12
    "xavier": lambda fan_in, fan_out: 2 / (fan_in + fan_out),
    "xavier-in": lambda fan_in, _: 1 / fan_in,
    "xavier-out": lambda _, fan_out: 1 / fan_out,
    "kaiming-in": lambda fan_in, _: 2 / fan_in,
    "kaiming-out": lambda _, fan_out: 2 / fan_out,
}


class Embedder(nn.Sequential):
    """Map ``(classes, descriptor_size)`` descriptors to ``(classes, feature_size)`` prototypes.

    Args:
        descriptor_size: Columns of a descriptor.
        feature_size: Columns of a prototype.
        architecture: ``"linear"`` is one matrix. ``"preprint"`` has one hidden layer, followed by class
            normalization. ``"iclr"`` has two, with class normalization on both sides of the second ReLU.
        hidden_size: Width of the hidden layers.
        class_norm: ``"std"`` or ``"variance"``, what :class:`ClassNorm` divides by; or the ablations
            ``"batch"``, ``"dynamic"``, ``"dynamic-squared"`` and ``"none"``.
        final_relu: End with a ReLU, which suits non-negative features only.
        init: The last layer's variance: ``"classnorm"``, ``"xavier"``, ``"xavier-in"``, ``"xavier-out"``,
            ``"kaiming-in"`` or ``"kaiming-out"``.
        init_distribution: What its weights are drawn from.
    """

    def __init__(
        self,
        descriptor_size: int,
        feature_size: int,
        architecture: Literal["linear", "preprint", "iclr"] = "iclr",
        hidden_size: int = 1024,
        class_norm: str = "std",
        final_relu: bool = False,
        init: str = "classnorm",
        init_distribution: Literal["uniform", "normal"] = "uniform",
    ) -> None:
        normalization = NORMALIZATIONS[class_norm]
        layers: list[nn.Module] = []
        if architecture == "linear":
            output = nn.Linear(descriptor_size, feature_size, bias=False)
            init = "xavier-out" if init == "classnorm" else init  # equation 8, for unit-length descriptors
        else:
            layers += [nn.Linear(descriptor_size, hidden_size), nn.ReLU()]
            if architecture == "iclr":
                layers += [nn.Linear(hidden_size, hidden_size), normalization(hidden_size), nn.ReLU()]
            layers.append(normalization(hidden_size))
            output = nn.Linear(hidden_size, feature_size)
        deviation = INITIALIZATIONS[init](output.in_features, feature_size) ** 0.5
        if init_distribution == "normal":
            nn.init.normal_(output.weight, std=deviation)
        else:
            nn.init.uniform_(output.weight, -(3**0.5) * deviation, 3**0.5 * deviation)
        super().__init__(*layers, output, *([nn.ReLU()] if final_relu else []))
