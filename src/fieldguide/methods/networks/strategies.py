"""Ways for a network to keep learning without its earlier data. Each holds settings only."""

from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Integral, Real
from typing import TYPE_CHECKING, ClassVar, Protocol

import numpy as np

from fieldguide.base.arrays import Integers
from fieldguide.base.errors import InputError, listing, suggestion
from fieldguide.base.fingerprints import shuffled
from fieldguide.base.settings import Settings
from fieldguide.statistics.samples import Samples, StoredSamples, in_turns

if TYPE_CHECKING:
    from torch import Tensor

__all__ = ["AGEM", "MAS", "BalancedReplay", "Joint", "OnlineEWC", "Replay", "Sequential", "Strategy"]


class Progress(Protocol):
    """What a strategy may ask of a training run. Lists have one tensor for each parameter."""

    importance: "list[Tensor]"

    def drift(self) -> "list[Tensor]":
        """How far the parameters have moved in this run."""

    def replay_gradients(self) -> "list[Tensor] | None":
        """The loss's gradients on a batch of stored samples, if there are any."""

    def sample_gradients(self, of_outputs: bool) -> "Iterator[list[Tensor]]":
        """For single new samples, the gradients of the loss, or else of the squared length of the outputs."""


class Strategy(Settings):
    """The base, whose every hook does nothing."""

    name: ClassVar[str]
    # Whether stored samples join the batches, and whether each update starts from a new network.
    replays: ClassVar[bool] = False
    restarts: ClassVar[bool] = False

    def preferred(self, samples: Samples | StoredSamples, seed: int) -> Integers:
        """Choose which samples to store.

        Args:
            samples: Old and new ones.
            seed: The model's seed.

        Returns:
            The positions of those to store.
        """
        return np.zeros(0, np.int64)

    def adjusted(self, gradients: "list[Tensor]", progress: Progress) -> "list[Tensor]":
        """Change a step before it is taken.

        Args:
            gradients: Of the loss, one tensor for each parameter.
            progress: The training run.

        Returns:
            The gradients to descend.
        """
        return gradients

    def importance(self, progress: Progress) -> "list[Tensor]":
        """Say what to remember of a finished run.

        Args:
            progress: The training run.

        Returns:
            One tensor for each parameter, or none.
        """
        return []


@dataclass(eq=False, repr=False)
class Sequential(Strategy):
    """Train on the new samples alone: the lower bound."""

    name: ClassVar[str] = "sequential"


@dataclass(eq=False, repr=False)
class Replay(Strategy):
    """Experience replay from a reservoir of ``size`` samples.

    Keeping those with the lowest random keys has the distribution of reservoir sampling, in any order of arrival.

    Args:
        size: How many samples to store.
    """

    name: ClassVar[str] = "replay"
    replays: ClassVar[bool] = True

    size: int = 2048

    def preferred(self, samples: Samples | StoredSamples, seed: int) -> Integers:
        return np.argsort(shuffled(samples.keys, seed + 2))[: self.size]


class BalancedReplay(Replay):
    """Experience replay from a class-balanced reservoir: the largest classes give way first. The default.

    Args:
        size: How many samples to store.
    """

    name: ClassVar[str] = "balanced-replay"

    def preferred(self, samples: Samples | StoredSamples, seed: int) -> Integers:
        return in_turns(samples, seed + 2)[: self.size]


class AGEM(BalancedReplay):
    """A-GEM (Chaudhry et al., 2019): drop the part of each step that would raise the loss on stored samples.

    Args:
        size: How many samples to store.
    """

    name: ClassVar[str] = "agem"
    replays: ClassVar[bool] = False

    def adjusted(self, gradients: "list[Tensor]", progress: Progress) -> "list[Tensor]":
        if (reference := progress.replay_gradients()) is None:
            return gradients
        conflict = _dot(gradients, reference).clamp(max=0) / _dot(reference, reference).clamp(min=1e-30)
        return [gradient - conflict * other for gradient, other in zip(gradients, reference, strict=True)]


@dataclass(eq=False, repr=False)
class OnlineEWC(Strategy):
    """Online EWC (Schwarz et al., 2018): hold each parameter back by its Fisher information, which decays by update.

    Args:
        strength: The weight of the penalty for moving an important parameter.
        decay: Multiplied into the earlier importance at each update.
    """

    name: ClassVar[str] = "ewc"
    of_outputs: ClassVar[bool] = False

    strength: float = 1e5
    decay: float = 0.95

    def adjusted(self, gradients: "list[Tensor]", progress: Progress) -> "list[Tensor]":
        if not progress.importance:
            return gradients
        parts = zip(gradients, progress.importance, progress.drift(), strict=True)
        return [gradient.addcmul(weight, drift, value=self.strength) for gradient, weight, drift in parts]

    def importance(self, progress: Progress) -> "list[Tensor]":
        means: list[Tensor] = []
        for count, gradients in enumerate(progress.sample_gradients(self.of_outputs), start=1):
            sizes = [gradient.abs() if self.of_outputs else gradient.square() for gradient in gradients]
            means = [mean.lerp(size, 1 / count) for mean, size in zip(means or sizes, sizes, strict=True)]
        return [new + self.decay * old for new, old in zip(means, progress.importance, strict=False)] or means


@dataclass(eq=False, repr=False)
class MAS(OnlineEWC):
    """Memory-aware synapses (Aljundi et al., 2018): as EWC, by how much each parameter moves the outputs.

    Args:
        strength: The weight of the penalty for moving an important parameter.
        decay: Multiplied into the earlier importance at each update.
    """

    name: ClassVar[str] = "mas"
    of_outputs: ClassVar[bool] = True

    strength: float = 100.0
    decay: float = 1.0


@dataclass(eq=False, repr=False)
class Joint(Strategy):
    """Keep every sample and train anew on all of them: the upper bound. The model file grows with the data."""

    name: ClassVar[str] = "joint"
    replays: ClassVar[bool] = True
    restarts: ClassVar[bool] = True

    def preferred(self, samples: Samples | StoredSamples, seed: int) -> Integers:
        return np.arange(len(samples))


STRATEGIES: dict[str, type[Strategy]] = {
    kind.name: kind for kind in (BalancedReplay, Replay, Sequential, AGEM, OnlineEWC, MAS, Joint)
}


def make_strategy(strategy: str | Strategy) -> Strategy:
    if not isinstance(strategy, Strategy):
        if not isinstance(strategy, str) or strategy not in STRATEGIES:
            raise InputError(
                f"Unknown strategy {strategy!r}.{suggestion(strategy, STRATEGIES)} Choose from "
                f"{listing(STRATEGIES, 9)}."
            )
        return STRATEGIES[strategy]()
    for key, value in strategy.get_params().items():
        if type(strategy) in STRATEGIES.values() and not (
            isinstance(value, Integral if key == "size" else Real) and float(value) >= 0
        ):
            kind = "whole number" if key == "size" else "number"
            raise InputError(f"The setting strategy__{key} must be a {kind} of at least 0, not {value!r}.")
    return strategy


def _dot(left: "list[Tensor]", right: "list[Tensor]") -> "Tensor":
    products = [(a * b).sum() for a, b in zip(left, right, strict=True)]
    return sum(products[1:], products[0])
