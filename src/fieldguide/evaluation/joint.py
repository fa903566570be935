"""The class-normalization paper's continual protocol: from images, with the encoder trained jointly with the embedder.

A benchmark only: a model's features must stay fixed, so no model is made this way.
"""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import product
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import torch
from torch.nn import functional as F

from fieldguide.base import limits
from fieldguide.base.arrays import Array, Booleans, Floats, Integers
from fieldguide.base.devices import has_fast_bfloat16, resolve_device, seeded
from fieldguide.base.errors import InputError, naming
from fieldguide.base.files import PathLike
from fieldguide.base.progress import progress_bar
from fieldguide.base.threads import map_ahead
from fieldguide.data import read_dataset, read_sheet
from fieldguide.data.dataset import label_positions_of
from fieldguide.data.descriptors import DescriptorScaler
from fieldguide.data.encoder_spec import ImagePreprocessing
from fieldguide.data.names import NO_CLASS, Names
from fieldguide.encoders import identify
from fieldguide.encoders.image.resizing import prepared
from fieldguide.encoders.pytorch.image_networks import ImageNetwork
from fieldguide.evaluation.continual import StreamTest, over_streams, split_into_tasks, summarize_stream
from fieldguide.evaluation.runs import Stopwatch, seeds_of
from fieldguide.methods.networks.model import PrototypeNetwork
from fieldguide.methods.networks.recipe import Recipe

# Table 3. Only the paper's own has the standardization layer.
INITIALIZATIONS = ("classnorm", "xavier", "kaiming-in", "kaiming-out")
SEARCH_TASKS = 3
SEARCH_HELD_OUT = 0.2
RATE_DECAY = 0.9
# The paper gives none of these three.
BATCH_SIZE = 32
ENCODER_MOMENTUM = 0.9
HIDDEN_SIZE = 256
PROTOCOL = (
    "the class-normalization paper's: classes in random order, the given train/test split, the encoder trained jointly "
    "by SGD; the first 3 tasks choose the settings, on held-out training rows, and are then dropped for a fresh start"
)


@dataclass(frozen=True)
class Study:
    """The size of a study. The defaults are the paper's, but for the number of tasks, which depends on the data."""

    encoder: PathLike = "timm/resnet18.a1_in1k"
    tasks: int = 10
    trials: int = 32
    epochs: int = 5
    image_size: int = 224
    device: str = "auto"

    def __post_init__(self) -> None:
        if self.tasks < SEARCH_TASKS + 2 or self.trials < 1 or self.epochs < 1 or self.image_size < 32:
            raise InputError("A study needs at least 5 tasks (3 go to the search), 1 trial, 1 epoch and 32 pixels.")


@dataclass(frozen=True)
class Choice:
    """One point of Table 6's grid."""

    distribution: str
    clip_norm: float
    embedder_rate: float
    embedder_momentum: float
    encoder_rate: float


GRID = [
    Choice(*values) for values in product(("uniform", "normal"), (10, 100), (1e-3, 5e-3), (0.9, 0.95), (1e-3, 5e-3))
]


@dataclass(frozen=True)
class ImageBenchmark:
    """Decoded ``(samples, size, size, 3)`` images, their classes, which are test rows, and the classes' attributes."""

    images: Array
    targets: Integers
    is_test: Booleans
    descriptors: Floats

    def of_classes(self, wanted: Booleans) -> "ImageBenchmark":
        """The part with these classes, renumbered."""
        rows = wanted[self.targets]
        return ImageBenchmark(
            self.images[rows], (np.cumsum(wanted) - 1)[self.targets[rows]], self.is_test[rows], self.descriptors[wanted]
        )


def read_image_benchmark(folder: PathLike, sheet: PathLike, study: Study) -> ImageBenchmark:
    """Read ``train/`` and ``test/``. Classes without training images cannot be a task, and are left out."""
    classes = read_sheet(sheet)
    if any(classes.descriptions):
        raise InputError(f"{sheet} describes classes in words. This benchmark takes attributes only.")
    parts = [read_dataset(Path(folder, name)) for name in ("train", "test")]
    targets = [label_positions_of(part, Names(classes.labels)) for part in parts]
    parts = [part[np.flatnonzero(own != NO_CLASS)] for part, own in zip(parts, targets, strict=True)]
    targets = [own[own != NO_CLASS] for own in targets]
    paths = [path for part in parts for path in part.inputs.items]
    size = study.image_size
    limits.require_at_most(
        limits.LOADED_BYTES, len(paths) * size * size * 3, "The decoded images take {} bytes", "Lower --image-size."
    )

    def decoded(path: Path) -> Array:
        with naming(path):
            return prepared(path, ImagePreprocessing(round(size / 0.875), [size, size], resample=2))

    images = np.stack(list(map_ahead(decoded, paths)))
    raw = classes.raw(np.arange(len(classes)))
    descriptors = DescriptorScaler.fit(raw, rescale=False)(raw).vectors
    data = ImageBenchmark(images, np.concatenate(targets), np.arange(len(paths)) >= len(targets[0]), descriptors)
    return data.of_classes(np.isin(np.arange(len(classes)), targets[0]))


def bench_joint(
    data: ImageBenchmark, study: Study, init: str = "classnorm", seeds: int | Sequence[int] = 1
) -> dict[str, Any]:
    """One row of Table 3, in the form that :func:`~fieldguide.evaluation.continual.bench_continual` gives."""
    changes = {
        "init": init,
        "class_norm": "std" if init == "classnorm" else "none",
        "hidden_size": HIDDEN_SIZE,
        "true_class_weight": 1.0,
    }
    recipe, spec = Recipe.of("classnorm", "cub", changes), identify(study.encoder)
    if spec.family != "timm" or len(data.descriptors) < 2 * study.tasks:
        raise InputError(
            f"This benchmark needs a timm encoder, and at least 2 classes for each of the {study.tasks} tasks."
        )
    encoder, runs = ImageNetwork(spec, for_inference=False), []
    for seed in seeds_of(seeds):
        rng, task_of = np.random.default_rng(seed), split_into_tasks(len(data.descriptors), study.tasks, "random", seed)
        searched = task_of < SEARCH_TASKS
        search = data.of_classes(searched)
        training = ~search.is_test
        held_out = rng.permutation(training.sum()) < SEARCH_HELD_OUT * training.sum()
        search = ImageBenchmark(search.images[training], search.targets[training], held_out, search.descriptors)
        merits, fitting, whole = {}, Stopwatch(), Stopwatch()
        with whole.running(), progress_bar(min(study.trials, len(GRID)) + 1, init, "streams") as bar:
            for choice in (GRID[index] for index in rng.permutation(len(GRID))[: study.trials]):
                tasks = _stream(encoder, recipe, choice, search, task_of[searched], study, seed, fitting)
                merits[choice] = fmean(task["joint"] for task in tasks)
                bar.update()
            best = max(merits, key=merits.__getitem__)
            rest, rest_task_of = data.of_classes(~searched), task_of[~searched] - SEARCH_TASKS
            tasks = _stream(encoder, recipe, best, rest, rest_task_of, study, seed, fitting)
            summary = summarize_stream(list(tasks))
        settings = asdict(study) | asdict(best) | {"init": init}
        runs.append(
            summary | {"fit_seconds": fitting.seconds, "seconds": whole.seconds, "seed": seed, "settings": settings}
        )
    return {"protocol": PROTOCOL, **over_streams(runs)}


def _stream(
    pretrained: ImageNetwork,
    recipe: Recipe,
    choice: Choice,
    data: ImageBenchmark,
    task_of: Integers,
    study: Study,
    seed: int,
    fitting: Stopwatch,
) -> Iterator[dict[str, Any]]:
    """Learn the tasks in turn from a fresh start, and score each. A task's loss is over its own classes."""
    device = resolve_device(study.device)
    precision = torch.autocast(device.type, torch.bfloat16, enabled=has_fast_bfloat16(device))
    images, targets = torch.from_numpy(data.images).to(device), torch.from_numpy(data.targets).to(device)
    test = StreamTest(data.targets[data.is_test], np.ones(data.is_test.sum(), bool), task_of)
    encoder = copy.deepcopy(pretrained).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    with seeded(seed, device):
        recipe = replace(recipe, init_distribution=choice.distribution)  # type: ignore[arg-type]
        with torch.no_grad():
            network = PrototypeNetwork(recipe, data.descriptors.shape[1], encoder(images[:1]).shape[1]).to(device)
        descriptors = network.normalized(torch.tensor(data.descriptors, dtype=torch.float32, device=device))
        optimizer = torch.optim.SGD(
            [
                {"params": network.parameters(), "lr": choice.embedder_rate, "momentum": choice.embedder_momentum},
                {"params": encoder.parameters(), "lr": choice.encoder_rate, "momentum": ENCODER_MOMENTUM},
            ]
        )
        both = torch.nn.ModuleList([network, encoder])
        for task in range(int(task_of.max()) + 1):
            classes = torch.from_numpy(np.flatnonzero(task_of == task)).to(device)
            rows = torch.from_numpy(np.flatnonzero((task_of[data.targets] == task) & ~data.is_test))
            both.train()
            with fitting.running():
                for _ in range(study.epochs):
                    for batch in rows[torch.randperm(len(rows))].to(device).tensor_split(-(-len(rows) // BATCH_SIZE)):
                        with precision:
                            features = F.normalize(encoder(images[batch]))
                            loss = network.loss(
                                features, network(descriptors[classes]), torch.searchsorted(classes, targets[batch])
                            )
                        optimizer.zero_grad()
                        loss.backward()
                        torch.nn.utils.clip_grad_norm_(both.parameters(), choice.clip_norm)
                        optimizer.step()
            for group in optimizer.param_groups:
                group["lr"] *= RATE_DECAY
            both.eval()
            with torch.no_grad(), precision:
                batches = torch.from_numpy(np.flatnonzero(data.is_test)).to(device).split(BATCH_SIZE)
                features = F.normalize(torch.cat([encoder(images[batch]) for batch in batches]))
            with torch.no_grad():
                scores = network.logits(features, network(descriptors)).cpu().numpy()
            yield test.score(task, scores)
