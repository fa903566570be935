"""A trained network, held as plain arrays so that storing it needs no PyTorch."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from fieldguide.base.arrays import Floats
from fieldguide.base.errors import require_extra
from fieldguide.data.descriptors import Descriptors
from fieldguide.head import Head
from fieldguide.methods.networks.recipe import Recipe

if TYPE_CHECKING:
    from fieldguide.methods.networks.model import PrototypeNetwork


@dataclass(frozen=True)
class NetworkGenerator:
    """Turns descriptors into prototypes with a trained network. ``importance`` is what EWC and MAS remember of it."""

    recipe: Recipe
    descriptor_size: int
    feature_size: int
    state: dict[str, Floats]
    importance: list[Floats]

    @cached_property
    def network(self) -> "PrototypeNetwork":
        """The network on the CPU, in evaluation mode."""
        require_extra("torch", "torch")
        from fieldguide.methods.networks.model import PrototypeNetwork

        return PrototypeNetwork.restored(self.recipe, self.descriptor_size, self.feature_size, self.state)

    @classmethod
    def of(
        cls, network: "PrototypeNetwork", descriptor_size: int, feature_size: int, importance: list[Floats]
    ) -> "NetworkGenerator":
        network = network.cpu().eval()
        state = {name: tensor.numpy() for name, tensor in network.state_dict().items()}
        generator = cls(network.recipe, descriptor_size, feature_size, state, importance)
        vars(generator)["network"] = network  # a user's own embedder could not be rebuilt from the recipe
        return generator

    def head(self, descriptors: Descriptors) -> Head:
        return Head.from_prototypes(self.network.prototypes(descriptors.vectors))
