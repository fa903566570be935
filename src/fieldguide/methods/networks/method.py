"""Settings objects for the two papers' models."""

from dataclasses import asdict, dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from fieldguide.arrays import Array
from fieldguide.descriptors import DescriptorScaler, RawDescriptors
from fieldguide.head import Head
from fieldguide.methods.base import Holdout, Learned, Lesson, Method
from fieldguide.methods.networks.describer import NetworkDescriber
from fieldguide.methods.networks.recipe import Recipe
from fieldguide.methods.networks.strategies import STRATEGIES, Strategy, make_strategy
from fieldguide.methods.samples import Samples, StoredSamples, keep
from fieldguide.transform import FeatureTransform

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from torch import nn


@dataclass(frozen=True)
class Rehearsal:
    """A network that has never seen the holdout, and held-out samples to calibrate on."""

    holdout: Holdout
    describer: NetworkDescriber
    held_out: StoredSamples


@dataclass(frozen=True)
class NetworkMemory:
    """The samples that the strategy keeps, and the rehearsal if there is calibration."""

    kept: StoredSamples
    rehearsal: Rehearsal | None


@dataclass(eq=False, repr=False, kw_only=True)
class ClassNormalization(Method):
    """Class normalization (Skorokhodov and Elhoseiny, 2021).

    A setting left at ``None`` comes from the preset; docs/networks.md lists both.
    ``embedder`` replaces the paper's network: a module from ``(classes, descriptor_size)`` to
    ``(classes, feature_size)``, which is copied, or a function of those two sizes that makes one.

    >>> ClassNormalization(preset="cub", epochs=3).settings()["hidden_size"]
    256
    """

    name: ClassVar[str] = "classnorm"
    describer_type: ClassVar[type | None] = NetworkDescriber
    memory_type: ClassVar[type | None] = NetworkMemory

    preset: str = "fast"
    strategy: str | Strategy = "balanced-replay"
    embedder: "nn.Module | Callable[[int, int], nn.Module] | None" = None
    architecture: str | None = None
    hidden_size: int | None = None
    class_norm: str | None = None
    init: str | None = None
    init_distribution: str | None = None
    final_relu: bool | None = None
    descriptor_norm: str | None = None
    cosine: bool | None = None
    scale: float | str | None = None
    prepare_inputs: bool | None = None
    epochs: int | None = None
    steps: int | None = None
    update_steps: int | None = None
    renewal: float | None = None
    replay_ratio: float | None = None
    batch_size: int | None = None
    learning_rate: float | None = None
    schedule: str | None = None
    step_epochs: int | None = None
    betas: "Sequence[float] | None" = None
    weight_decay: float | None = None
    true_class_weight: float | None = None
    entropy_weight: float | None = None
    clip_norm: float | None = None
    precision: str | None = None
    calibrate: bool | None = None
    seen_factor: float | None = None

    def recipe(self) -> Recipe:
        """The preset with this object's changes."""
        changes = {key: value for key, value in self.get_params(deep=False).items() if value is not None}
        changes.pop("embedder", None)
        changes.pop("strategy", None)
        return Recipe.of(self.name, changes.pop("preset", "fast"), changes)

    def settings(self) -> dict[str, Any]:
        offered = self.get_params(deep=False)
        strategy = make_strategy(self.strategy)
        return {
            "preset": self.preset,
            **{key: value for key, value in asdict(self.recipe()).items() if key in offered},
            "strategy": strategy.name,
            **{f"strategy__{key}": value for key, value in strategy.get_params().items()},
        }

    def set_params(self, **params: Any) -> "ClassNormalization":
        """As in scikit-learn; ``strategy__size`` also works when the strategy is given by name."""
        if any(key.startswith("strategy__") for key in params):
            params["strategy"] = make_strategy(params.get("strategy", self.strategy))
        super().set_params(**params)
        return self

    def retained(self, memory: NetworkMemory) -> dict[str, int]:
        return {"replay": len(memory.kept), "calibration": len(memory.rehearsal.held_out) if memory.rehearsal else 0}

    @property
    def storable(self) -> bool:
        return self.embedder is None and type(make_strategy(self.strategy)) in STRATEGIES.values() and super().storable

    def feature_transform(self, features: Array) -> FeatureTransform:
        recipe = self.recipe()
        if recipe.prepare_inputs:
            # Centring makes all features signed, so one recipe without a final ReLU suits both kinds.
            transform = super().feature_transform(features)
            return transform.centred_on(features) if recipe.cosine else transform
        return FeatureTransform(unit=recipe.cosine)

    def descriptor_scaler(self, seen: RawDescriptors) -> DescriptorScaler:
        return DescriptorScaler.fit(seen, rescale=self.recipe().prepare_inputs)

    def learn(self, lesson: Lesson) -> Learned:
        recipe, strategy = self.recipe(), make_strategy(self.strategy)
        memory: NetworkMemory | None = lesson.earlier.memory if lesson.earlier else None
        retracted = lesson.retracted.keys if lesson.retracted else lesson.samples.keys[:0]
        kept = memory.kept.without(retracted) if memory else None

        def trained(part: Lesson, start: NetworkDescriber | None, replayed: Samples | None) -> NetworkDescriber:
            from fieldguide.methods.networks.training import train

            if start is not None and not part.samples:
                return start
            return train(recipe, strategy, part, self.embedder, None if strategy.restarts else start, replayed)

        # A second network learns the same stream without the holdout, so that calibration can be redone each time.
        rehearsal, trials = memory.rehearsal if memory else None, []
        if recipe.calibrate:
            holdout = Holdout.choose(lesson, rehearsal.holdout if rehearsal else None)
            replayed = holdout.allowed(kept.samples()) if kept else None
            understudy = trained(holdout.reduced(lesson), rehearsal.describer if rehearsal else None, replayed)
            held_out = keep(
                holdout.preference(lesson), lesson.samples, rehearsal.held_out.without(retracted) if rehearsal else None
            )
            rehearsal, trials = Rehearsal(holdout, understudy, held_out), holdout.trials(understudy, lesson, held_out)

        describer = trained(
            lesson, lesson.earlier.describer if lesson.earlier else None, kept.samples() if kept else None
        )
        head = describer.head(lesson.descriptors)
        head = head if recipe.calibrate else Head(head.weight * recipe.seen_factor, head.bias)
        kept = keep(partial(strategy.preferred, seed=lesson.seed), lesson.samples, kept)
        return Learned(head, np.ones(len(head.bias)), describer, trials, NetworkMemory(kept, rehearsal))


@dataclass(eq=False, repr=False, kw_only=True)
class CARNet(ClassNormalization):
    """CARNet (Gautam et al., 2022): class normalization behind a refinement network, with circle loss added.

    >>> CARNet(margin=0.2).settings()["margin"]
    0.2
    """

    name: ClassVar[str] = "carnet"

    blocks: int | None = None
    gate_size: int | None = None
    margin: float | None = None
    gamma: float | None = None
    circle_weight: float | None = None
