"""The one network behind both methods, assembled from a recipe."""

import copy
from collections.abc import Callable
from typing import TypeAlias

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fieldguide.base.arrays import Floats
from fieldguide.base.errors import InputError
from fieldguide.methods.networks.recipe import Recipe
from fieldguide.nn import CircleLoss, Embedder, RefinementBlock, SoftmaxLoss, cosine_similarities, scale_for_variance

OwnEmbedder: TypeAlias = nn.Module | Callable[[int, int], nn.Module] | None


class PrototypeNetwork(nn.Module):
    """Descriptor normalization, refinement blocks and an embedder, with the loss that trains them."""

    descriptor_mean: Tensor
    descriptor_std: Tensor

    def __init__(self, recipe: Recipe, descriptor_size: int, feature_size: int, embedder: OwnEmbedder = None) -> None:
        super().__init__()
        self.recipe, self.feature_size = recipe, feature_size
        self.register_buffer("descriptor_mean", torch.zeros(descriptor_size))
        self.register_buffer("descriptor_std", torch.ones(descriptor_size))
        self.refinement = nn.Sequential(
            *(RefinementBlock(descriptor_size, recipe.gate_size) for _ in range(recipe.blocks))
        )
        self.embedder: nn.Module
        if embedder is None:
            self.embedder = Embedder(
                descriptor_size,
                feature_size,
                recipe.architecture,
                recipe.hidden_size,
                recipe.class_norm,
                recipe.final_relu,
                recipe.init,
                recipe.init_distribution,
            )
        elif isinstance(embedder, nn.Module):
            self.embedder = copy.deepcopy(embedder)
        else:
            self.embedder = embedder(descriptor_size, feature_size)
        scale = scale_for_variance(max(feature_size, 3)) if recipe.scale == "auto" else recipe.scale
        self.logit_scale = scale**2 if recipe.cosine else 1.0
        self.softmax_loss = SoftmaxLoss(recipe.true_class_weight, recipe.entropy_weight)
        self.circle_loss = CircleLoss(recipe.margin, recipe.gamma)

    @classmethod
    def restored(
        cls, recipe: Recipe, descriptor_size: int, feature_size: int, state: dict[str, Floats]
    ) -> "PrototypeNetwork":
        with torch.random.fork_rng(devices=[]):
            network = cls(recipe, descriptor_size, feature_size)
        network.load_state_dict({name: torch.tensor(array) for name, array in state.items()})
        return network.eval()

    def adapt(self, seen_descriptors: Tensor) -> None:
        """Take the statistics that z-scoring needs."""
        if self.recipe.descriptor_norm == "zscore":
            std = seen_descriptors.std(0)
            self.descriptor_mean, self.descriptor_std = seen_descriptors.mean(0), std.where(std > 0, 1)

    def renew(self, fresh: "PrototypeNetwork", share: float) -> None:
        """Shrink and perturb (Ash and Adams, 2020): a network warm-started on few classes generalises badly to more."""
        for parameter, initial in zip(self.parameters(), fresh.parameters(), strict=True):
            parameter.detach().lerp_(initial.detach(), share)

    def normalized(self, descriptors: Tensor) -> Tensor:
        """Attribute normalization. It has no parameters, so training applies it once."""
        if self.recipe.descriptor_norm in ("zscore", "none"):
            return (descriptors - self.descriptor_mean) / self.descriptor_std
        length: float = descriptors.shape[1] ** 0.5 if self.recipe.descriptor_norm == "sqrt" else 1.0
        return F.normalize(descriptors) * length

    def forward(self, normalized_descriptors: Tensor) -> Tensor:
        """Prototypes, of length 1 under normalize + scale."""
        prototypes: Tensor = self.embedder(self.refinement(normalized_descriptors)).float()
        if prototypes.shape != (len(normalized_descriptors), self.feature_size):
            raise InputError(
                f"The embedder returned shape {tuple(prototypes.shape)}; it must return one row of "
                f"{self.feature_size} values, the feature size, for each class."
            )
        if not self.recipe.cosine:
            return prototypes
        # F.normalize, with a backward pass that takes half the time.
        return prototypes * (prototypes * prototypes).sum(1, keepdim=True).clamp(min=1e-24).rsqrt()

    def logits(self, features: Tensor, prototypes: Tensor) -> Tensor:
        """``(samples, classes)`` logits of transformed features."""
        return (features @ prototypes.T).float() * self.logit_scale

    def loss(self, features: Tensor, prototypes: Tensor, targets: Tensor) -> Tensor:
        """The loss of a batch of transformed features."""
        logits = self.logits(features, prototypes)
        loss: Tensor = self.softmax_loss(logits, targets)
        if self.recipe.circle_weight:
            cosines = (
                logits / self.logit_scale if self.recipe.cosine else cosine_similarities(features, prototypes).float()
            )
            loss = loss + self.recipe.circle_weight * self.circle_loss(cosines, targets)
        return loss

    def prototypes(self, descriptors: Floats) -> Floats:
        """Prototypes whose dot products with transformed features are the logits."""
        with torch.no_grad():
            prototypes: Floats = self(self.normalized(torch.tensor(descriptors, dtype=torch.float32))).numpy()
        return prototypes * self.logit_scale
