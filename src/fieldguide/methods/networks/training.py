"""The training loop. The data stays on the device, and no step waits for it."""

import copy
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import torch
from torch import Tensor
from torch.optim.adam import adam

from fieldguide.base.devices import has_fast_bfloat16, resolve_device, seeded
from fieldguide.base.errors import InputError
from fieldguide.methods.networks.generator import NetworkGenerator
from fieldguide.methods.networks.model import OwnEmbedder, PrototypeNetwork
from fieldguide.methods.networks.recipe import Recipe
from fieldguide.methods.networks.strategies import Strategy
from fieldguide.methods.protocol import TrainingSet
from fieldguide.statistics.samples import Samples

# A recipe counted in steps runs longer where it would otherwise draw fewer samples than this for each class.
LEAST_DRAWS_A_CLASS = 100
WARM_UP = 0.2
IMPORTANCE_SAMPLES = 48


def train(
    recipe: Recipe,
    strategy: Strategy,
    training_set: TrainingSet,
    embedder: OwnEmbedder = None,
    start: NetworkGenerator | None = None,
    stored: Samples | None = None,
) -> NetworkGenerator:
    """Train on new samples, from ``start`` or a new network, with the samples ``stored`` from earlier updates."""
    device = resolve_device(training_set.device)
    sizes = training_set.descriptors.vectors.shape[1], training_set.samples.feature_size
    descriptors = torch.tensor(training_set.descriptors.vectors, dtype=torch.float32, device=device)
    with seeded(training_set.seed, device), torch.enable_grad():
        if start is None:
            network = PrototypeNetwork(recipe, *sizes, embedder).to(device)
            network.adapt(descriptors)
        else:
            network = copy.deepcopy(start.network).to(device)
            recipe = replace(recipe, steps=recipe.update_steps)
            if strategy.replays and stored and recipe.renewal and embedder is None:
                network.renew(PrototypeNetwork(recipe, *sizes).to(device), recipe.renewal)
        importance = [torch.tensor(array, device=device) for array in start.importance] if start else []
        run = Run(
            recipe, network.train(), descriptors, [training_set.samples, *([stored] if stored else [])], importance
        )
        optimizer = FusedAdam(run.parameters, recipe)
        for rows, rate in run.schedule(strategy):
            optimizer.step(strategy.adjusted(run.gradients(rows), run), rate)
        importance = strategy.importance(run)
    if not all(parameter.isfinite().all() for parameter in run.parameters):
        raise InputError("Training diverged. Lower learning_rate, or use the default preset.")
    return NetworkGenerator.of(network, *sizes, [tensor.cpu().numpy() for tensor in importance])


class Run:
    """A network and its data on one device. The new samples come first, then the stored ones."""

    def __init__(
        self,
        recipe: Recipe,
        network: PrototypeNetwork,
        descriptors: Tensor,
        parts: Sequence[Samples],
        importance: list[Tensor],
    ) -> None:
        self.recipe, self.network, self.importance = recipe, network, importance
        self.device = descriptors.device
        self.descriptors = network.normalized(descriptors)
        self.parameters: list[Tensor] = [parameter for parameter in network.parameters() if parameter.requires_grad]
        self.anchors = [parameter.detach().clone() for parameter in self.parameters] if importance else []
        self.half = recipe.precision == "auto" and has_fast_bfloat16(self.device)
        self.targets = torch.cat([torch.tensor(part.targets, dtype=torch.int64) for part in parts]).to(self.device)
        self.new, self.stored = len(parts[0]), len(self.targets) - len(parts[0])
        dtype = torch.bfloat16 if self.half else torch.float32
        self.features = torch.empty(len(self.targets), parts[0].feature_size, dtype=dtype, device=self.device)
        for part, features in zip(parts, self.features.split([len(part) for part in parts]), strict=True):
            for rows, block in part.blocks():
                features[rows] = torch.from_numpy(block)

    def schedule(self, strategy: Strategy) -> Iterator[tuple[Tensor, float]]:
        """Each step's rows and learning rate."""
        recipe = self.recipe
        samples = self.new + self.stored if strategy.restarts else self.new
        batches = math.ceil(samples / recipe.batch_size)
        classes = len(self.targets[:samples].unique())
        steps = recipe.epochs * batches or max(recipe.steps, LEAST_DRAWS_A_CLASS * classes // recipe.batch_size)
        draws = self._shuffled_batches(samples, batches)
        if strategy.replays and self.stored and not strategy.restarts:
            ratio = recipe.replay_ratio
            draws = (
                (torch.cat([rows, self._stored_rows(math.ceil(ratio * len(rows)))]) for rows in draws)
                if ratio
                else self._balanced_batches(steps)
            )
        for step, rows in zip(range(steps), draws, strict=False):
            progress = (step + 0.5) / steps
            factor = {
                "constant": 1.0,
                "step": 0.1 ** (step // batches // recipe.step_epochs),
                "triangle": min(progress / WARM_UP, (1 - progress) / (1 - WARM_UP)),
            }[recipe.schedule]
            yield rows, recipe.learning_rate * factor

    def gradients(self, rows: Tensor, of_outputs: bool = False) -> list[Tensor]:
        """Of the loss on these rows, or else of their logits' mean square."""
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.half):
            features, prototypes = self.features.index_select(0, rows), self.network(self.descriptors)
            if of_outputs:
                value = self.network.logits(features, prototypes).square().mean()
            else:
                value = self.network.loss(features, prototypes, self.targets[rows])
        return list(torch.autograd.grad(value, self.parameters, materialize_grads=True))

    def drift(self) -> list[Tensor]:
        return [parameter.detach() - anchor for parameter, anchor in zip(self.parameters, self.anchors, strict=True)]

    def replay_gradients(self) -> list[Tensor] | None:
        return self.gradients(self._stored_rows(self.recipe.batch_size)) if self.stored else None

    def sample_gradients(self, of_outputs: bool) -> Iterator[list[Tensor]]:
        for row in torch.randperm(self.new)[:IMPORTANCE_SAMPLES].to(self.device).split(1):
            yield self.gradients(row, of_outputs)

    def _shuffled_batches(self, samples: int, batches: int) -> Iterator[Tensor]:
        while True:
            order = torch.randperm(samples).to(self.device)
            # The published loops end an epoch with a short batch; a short run cannot afford its noise.
            yield from torch.split(order, self.recipe.batch_size) if self.recipe.epochs else order.tensor_split(batches)

    def _balanced_batches(self, steps: int) -> Iterator[Tensor]:
        """New and stored samples alike, so that every class is drawn equally often."""
        targets = self.targets.cpu()
        cumulative = (1 / targets.bincount().double())[targets].cumsum(0)
        draws = torch.rand(steps, self.recipe.batch_size, dtype=torch.float64) * cumulative[-1]
        return iter(torch.searchsorted(cumulative, draws).to(self.device).unbind())

    def _stored_rows(self, count: int) -> Tensor:
        return (self.new + torch.randperm(self.stored)[:count]).to(self.device)


class FusedAdam:
    """Adam with L2 decay in one kernel. ``torch.optim.Adam`` imports the compiler, which takes longer than a fit."""

    def __init__(self, parameters: list[Tensor], recipe: Recipe) -> None:
        self.parameters, self.recipe = parameters, recipe
        self.means = [torch.zeros_like(parameter) for parameter in parameters]
        self.squares = [torch.zeros_like(parameter) for parameter in parameters]
        self.steps = [torch.zeros((), device=parameter.device) for parameter in parameters]

    def step(self, gradients: list[Tensor], rate: float) -> None:
        with torch.no_grad():
            if self.recipe.clip_norm:
                factor = (self.recipe.clip_norm / (torch.nn.utils.get_total_norm(gradients) + 1e-6)).clamp(max=1)
                gradients = [gradient * factor for gradient in gradients]
            adam(
                self.parameters, [part.contiguous() for part in gradients], self.means, self.squares, [], self.steps,
                fused=True, amsgrad=False, maximize=False, eps=1e-8, lr=rate,
                beta1=self.recipe.betas[0], beta2=self.recipe.betas[1], weight_decay=self.recipe.weight_decay,
            )  # fmt: skip
