"""Settings objects for the two papers' models."""

from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from fieldguide.base.errors import require_extra
from fieldguide.data.descriptors import DescriptorScaler, RawDescriptors
from fieldguide.head import Head
from fieldguide.methods.networks.generator import NetworkGenerator
from fieldguide.methods.networks.recipe import Recipe
from fieldguide.methods.networks.state import CalibrationModel, NetworkState
from fieldguide.methods.networks.strategies import STRATEGIES, Strategy, make_strategy
from fieldguide.methods.protocol import FitResult, Method, TrainingSet
from fieldguide.statistics.samples import Samples, StoredSamples, select_preferred
from fieldguide.statistics.transform import FeatureTransform
from fieldguide.statistics.transform_selection import Survey, select_transform
from fieldguide.validation.holdout import Holdout

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from torch import nn


@dataclass(eq=False, repr=False, kw_only=True)
class ClassNormalization(Method):
    """Class normalization (Skorokhodov and Elhoseiny, 2021). A setting left at ``None`` comes from the preset.

    Args:
        preset: A named recipe: ``"fast"``, ``"notebook"``, or a data set of the paper. docs/networks.md lists them.
        strategy: How it keeps learning: a name, or an object from ``fieldguide.methods.networks.strategies``.
        embedder: Replaces the paper's network: a module from ``(classes, descriptor_size)`` to ``(classes,
            feature_size)``, which is copied, or a function of those two sizes that makes one.
        architecture: As in :class:`fieldguide.nn.Embedder`.
        hidden_size: As in :class:`fieldguide.nn.Embedder`.
        class_norm: As in :class:`fieldguide.nn.Embedder`.
        init: As in :class:`fieldguide.nn.Embedder`.
        init_distribution: As in :class:`fieldguide.nn.Embedder`.
        final_relu: As in :class:`fieldguide.nn.Embedder`.
        descriptor_norm: Length ``"unit"`` or ``"sqrt"`` (of the size), ``"zscore"`` or ``"none"``.
        cosine: Score by scaled cosines instead of dot products.
        scale: Its square multiplies the cosines. ``"auto"`` is equation 6.
        prepare_inputs: Transform and centre the features, and rescale attributes in mixed units.
        epochs: The length of training; 0 to count in steps.
        steps: The length in steps, raised if a class would be drawn under 100 times.
        update_steps: ``steps`` for each later update.
        renewal: Before an update with replay, weights move this share of the way to a new random start.
        replay_ratio: Replayed samples for each new one; 0 draws all classes equally.
        batch_size: Samples in a step.
        learning_rate: Adam's, at its highest.
        schedule: ``"constant"``, ``"step"`` or ``"triangle"``.
        step_epochs: Under ``"step"``, the epochs after which the rate falls to a tenth.
        betas: Adam's two decay rates.
        weight_decay: The L2 penalty.
        true_class_weight: Label smoothing, as the weight kept on the true class.
        entropy_weight: Of the entropy regularizer.
        clip_norm: The longest gradient; 0 is off.
        precision: ``"auto"`` uses bf16 where the hardware has it; or ``"float32"``.
        calibrate: Choose the offset and temperature on held-out classes, by a second training.
        seen_factor: Without calibration, multiplied into the seen logits.

    >>> ClassNormalization(preset="cub", epochs=3).settings()["hidden_size"]
    256
    """

    name: ClassVar[str] = "classnorm"
    _preset_group: ClassVar[str] = "classnorm"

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
        """Apply the settings to the preset.

        Returns:
            Every setting of the network and its training, checked.
        """
        changes = {key: value for key, value in self.get_params(deep=False).items() if value is not None}
        changes.pop("embedder", None)
        changes.pop("strategy", None)
        return Recipe.of(self._preset_group, changes.pop("preset", "fast"), changes)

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
        """Change settings, as in scikit-learn.

        Args:
            params: Their new values. ``strategy__size`` also works when the strategy is given by name.

        Returns:
            This object.
        """
        if any(key.startswith("strategy__") for key in params):
            params["strategy"] = make_strategy(params.get("strategy", self.strategy))
        super().set_params(**params)
        return self

    def stored_samples(self, training_state: NetworkState) -> list[StoredSamples]:
        calibration_model = training_state.calibration_model
        return [training_state.reservoir, *([calibration_model.held_out] if calibration_model else [])]

    def retained_samples(self, training_state: NetworkState) -> dict[str, int]:
        calibration_model = training_state.calibration_model
        held_out = len(calibration_model.held_out) if calibration_model else 0
        return {"replay": len(training_state.reservoir), "calibration": held_out}

    @property
    def storable(self) -> bool:
        return self.embedder is None and type(make_strategy(self.strategy)) in STRATEGIES.values() and super().storable

    def feature_transform(self, samples: Samples, shared_space: bool) -> FeatureTransform:
        recipe = self.recipe()
        if not recipe.prepare_inputs:
            return FeatureTransform(unit=recipe.cosine)
        survey = Survey.of(samples)
        transform = select_transform(survey)
        # Centring makes all features signed, so one recipe without a final ReLU suits both kinds.
        return replace(transform, centre=transform(survey.features).mean(0)) if recipe.cosine else transform

    def descriptor_scaler(self, seen: RawDescriptors) -> DescriptorScaler:
        return DescriptorScaler.fit(seen, rescale=self.recipe().prepare_inputs)

    def learn(self, training_set: TrainingSet) -> FitResult:
        recipe, descriptors = self.recipe(), training_set.descriptors
        previous = _without_retracted(training_set)
        reservoir = previous.reservoir if previous else None

        calibration_model, validation = None, []
        if recipe.calibrate:
            calibration_model = self._calibration_model(training_set, previous)
            holdout, held_out = calibration_model.holdout, calibration_model.held_out
            validation = holdout.scores(calibration_model.network, descriptors, held_out)

        start = previous.network if previous else None
        network = self._trained(training_set, start, reservoir.samples() if reservoir else None)
        head = network.head(descriptors)
        if not recipe.calibrate:
            head = Head(head.weight * recipe.seen_factor, head.bias)

        preferred = partial(make_strategy(self.strategy).preferred, seed=training_set.seed)
        reservoir = select_preferred(preferred, training_set.samples, reservoir)
        state = NetworkState(network, reservoir, calibration_model)
        return FitResult(head, np.ones(len(descriptors)), network, validation, state)

    def _calibration_model(self, training_set: TrainingSet, previous: NetworkState | None) -> CalibrationModel:
        """A second network learns the same stream without the holdout, so that calibration can be redone each time."""
        earlier = previous.calibration_model if previous else None
        holdout = Holdout.choose(training_set, earlier.holdout if earlier else None)
        replayed = holdout.allowed(previous.reservoir.samples()) if previous and previous.reservoir else None
        network = self._trained(holdout.reduced(training_set), earlier.network if earlier else None, replayed)
        preferred = holdout.preference(training_set)
        held_out = select_preferred(preferred, training_set.samples, earlier.held_out if earlier else None)
        return CalibrationModel(holdout, network, held_out)

    def _trained(
        self, training_set: TrainingSet, start: NetworkGenerator | None, replayed: Samples | None
    ) -> NetworkGenerator:
        require_extra("torch", "torch")
        from fieldguide.methods.networks.training import train

        if start is not None and not training_set.samples:
            return start
        strategy = make_strategy(self.strategy)
        if strategy.restarts:
            start = None
        return train(self.recipe(), strategy, training_set, self.embedder, start, replayed)


def _without_retracted(training_set: TrainingSet) -> NetworkState | None:
    """The previous state, less the stored samples that have been relabelled."""
    state: NetworkState | None = training_set.previous_state
    if state is None or not training_set.retracted:
        return state
    keys, calibration_model = training_set.retracted.keys, state.calibration_model
    if calibration_model is not None:
        calibration_model = replace(calibration_model, held_out=calibration_model.held_out.without(keys))
    return NetworkState(state.network, state.reservoir.without(keys), calibration_model)


@dataclass(eq=False, repr=False, kw_only=True)
class CARNet(ClassNormalization):
    """CARNet (Gautam et al., 2022): class normalization behind a refinement network, with circle loss added.

    It takes all the settings of :class:`ClassNormalization`, and these.

    Args:
        blocks: How many refinement blocks.
        gate_size: Their width: half of the paper's *h*.
        margin: Circle loss's margin.
        gamma: Circle loss's scale.
        circle_weight: Its weight beside the cross-entropy.

    >>> CARNet(margin=0.2).settings()["margin"]
    0.2
    """

    name: ClassVar[str] = "carnet"
    _preset_group: ClassVar[str] = "carnet"

    blocks: int | None = None
    gate_size: int | None = None
    margin: float | None = None
    gamma: float | None = None
    circle_weight: float | None = None
