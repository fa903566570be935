"""The continual zero-shot benchmark: classes arrive task by task, and those still to come are the unseen ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from fieldguide.base.arrays import Booleans, Floats, Integers
from fieldguide.base.errors import InputError
from fieldguide.base.progress import progress_bar
from fieldguide.classifier.core import Classifier
from fieldguide.data.xlsa17 import Benchmark
from fieldguide.evaluation.runs import Stopwatch, import_ahead, over_runs, seeds_of
from fieldguide.methods import Method, make_method
from fieldguide.metrics import SeenUnseenMargins, forgetting, per_class_accuracy, percent

__all__ = ["bench_continual"]

FIGURES = ("msa", "mua", "mh", "mauc", "mja", "forgetting", "fit_seconds", "seconds")
TASK_FIGURES = ("seen", "unseen", "harmonic", "ausuc", "joint")
HELD_OUT_SHARE = 0.2
PROTOCOL = (
    "CARNet's: a random 20% of all samples is held out; the seen test set is those of past and present classes, "
    "and the unseen test set is all samples of future classes; scored at the end of each task"
)


def split_into_tasks(classes: int, tasks: int, order: Literal["index", "random"] = "index", seed: int = 0) -> Integers:
    """Each class's task. Where they do not divide evenly, the first tasks are the smaller: SUN's 3 x 47 + 12 x 48."""
    if not 2 <= tasks <= classes:
        raise InputError(f"The number of tasks must lie between 2 and {classes}, the number of classes, not {tasks}.")
    if order not in ("index", "random"):
        raise InputError(f"The order must be 'index' or 'random', not {order!r}.")
    size, larger = divmod(classes, tasks)
    task_of = np.repeat(np.arange(tasks), [size] * (tasks - larger) + [size + 1] * larger)
    return task_of if order == "index" else np.random.default_rng(seed).permutation(task_of)


@dataclass(frozen=True)
class StreamTest:
    """The test samples of a stream.

    Attributes:
        targets: Each sample's class.
        held_out: Which samples are never trained on. The others count only until their class arrives.
        task_of: Each class's task.
    """

    targets: Integers
    held_out: Booleans
    task_of: Integers

    def rows(self, task: int) -> Integers:
        """The samples to score after a task."""
        return np.flatnonzero(self.held_out | (self.task_of[self.targets] > task))

    def score(self, task: int, scores: Floats) -> dict[str, Any]:
        """The figures after a task, in percent, from the scores of :meth:`rows` for all the classes."""
        rows = self.rows(task)
        targets, held_out, predicted = self.targets[rows], self.held_out[rows], scores.argmax(1)
        figures = SeenUnseenMargins.from_scores(scores, targets, self.task_of <= task).scores()

        def accuracy(among: Booleans) -> float | None:
            return 100 * per_class_accuracy(targets[among], predicted[among]) if among.any() else None

        return {
            "task": task + 1,
            "seen_classes": int((self.task_of <= task).sum()),
            **{key: percent(getattr(figures, key)) for key in ("seen", "unseen", "harmonic", "ausuc")},
            "joint": accuracy(held_out),
            "by_task": [accuracy(held_out & (self.task_of[targets] == earlier)) for earlier in range(task + 1)],
        }


def summarize_stream(tasks: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Equations 14 to 18, and forgetting. The last task has no unseen classes, so no U, H or AUSUC."""
    means = over_runs(tasks, TASK_FIGURES)
    summary = {name: means[key] for name, key in zip(FIGURES, TASK_FIGURES, strict=False)}
    return summary | {"forgetting": forgetting([task["by_task"] for task in tasks]), "tasks": list(tasks)}


def over_streams(runs: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Means over seeds, for the whole stream and for each task."""
    tasks = [
        {"task": alike[0]["task"], "seen_classes": alike[0]["seen_classes"], **over_runs(alike, TASK_FIGURES)}
        for alike in zip(*(run["tasks"] for run in runs), strict=True)
    ]
    last = len(tasks)
    averaged = f"mSA and mJA over tasks 1 to {last}; mUA, mH and mAUC over tasks 1 to {last - 1}"
    return {**over_runs(runs, FIGURES), "averaged_over": averaged, "tasks": tasks, "runs": list(runs)}


def bench_continual(
    data: Benchmark,
    method: str | Method = "gaussian",
    tasks: int = 20,
    order: Literal["index", "random"] = "index",
    seeds: int | Sequence[int] = 1,
    device: str = "auto",
) -> dict[str, Any]:
    """Learn a data set's classes task by task, scoring after each.

    A method that keeps no training state is fitted anew on all the data so far after each task.

    Args:
        data: From :func:`~fieldguide.data.xlsa17.read_benchmark`.
        method: A method's name or settings object.
        tasks: How many.
        order: Of the classes: ``"index"`` or ``"random"``.
        seeds: A count, or the seeds.
        device: Where networks and encoders run.

    Returns:
        Means over seeds in percent, each task under ``tasks`` and each run under ``runs``.
    """
    method, runs = make_method(method), []
    least = max(method.min_seen_classes(), 1)
    import_ahead(method)
    with progress_bar(tasks * len(seeds_of(seeds)), "Learning", "tasks") as bar:
        for seed in seeds_of(seeds):
            task_of = split_into_tasks(len(data.names), tasks, order, seed)
            if (task_of == 0).sum() < least:
                most = len(task_of) // least
                raise InputError(f"The first task needs {least} classes. Use at most {most} tasks.")
            held_out = np.random.default_rng(seed).permutation(len(data.targets)) < HELD_OUT_SHARE * len(data.targets)
            test = StreamTest(data.targets, held_out, task_of)
            classifier = Classifier(data.classes, method, device=device, random_state=seed, class_prior="equal")
            fitting, whole, scored = Stopwatch(), Stopwatch(), []
            with whole.running():
                for task in range(tasks):
                    continues = task == 0 or classifier.model_.can_continue()
                    wanted = task_of == task if continues else task_of <= task
                    samples = data.samples(np.flatnonzero(wanted[data.targets] & ~held_out))
                    with fitting.running():
                        (classifier.partial_fit if continues else classifier.fit)(*samples)
                    scored.append(test.score(task, data.scores(classifier.predictor_, test.rows(task))))
                    bar.update()
            timing = {"fit_seconds": fitting.seconds, "seconds": whole.seconds}
            runs.append(
                summarize_stream(scored) | timing | {"seed": seed, "settings": classifier.predictor_.about.settings}
            )
    return {"method": method.name, "protocol": f"{PROTOCOL}; classes in {order} order", **over_streams(runs)}
