"""The generalized zero-shot benchmark: train on ``trainval``, score once on the test rows."""

import tomllib
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

from fieldguide.base.progress import progress_bar
from fieldguide.classifier.core import Classifier
from fieldguide.data.xlsa17 import Benchmark
from fieldguide.evaluation.evaluate import Evaluation, evaluate
from fieldguide.evaluation.runs import Stopwatch, import_ahead, over_runs, seeds_of
from fieldguide.methods import Method, make_method
from fieldguide.metrics import percent

__all__ = ["bench_zsl"]

FIGURES = (
    "zsl",
    "seen",
    "unseen",
    "harmonic",
    "ausuc",
    "calibration_error",
    "hindsight_harmonic",
    "estimated_harmonic",
    "fit_seconds",
)


def bench_zsl(
    data: Benchmark,
    method: str | Method = "gaussian",
    seeds: int | Sequence[int] = 1,
    device: str = "auto",
    transductive: bool = False,
) -> dict[str, Any]:
    """Train on a data set's official split, and score once on its test rows.

    Args:
        data: From :func:`~fieldguide.data.xlsa17.read_benchmark`.
        method: A method's name or settings object.
        seeds: A count, or the seeds.
        device: Where networks and encoders run.
        transductive: Also adapt each model to the test rows without their labels, and score it on them again.

    Returns:
        Means over seeds in percent, and each run under ``runs``. ``hindsight_harmonic`` is H at the best offset for
        the test rows: a check on calibration, never a result. The adapted models' figures are under ``transductive``,
        and cannot be compared with inductive ones.
    """
    method, runs, adapted_runs = make_method(method), [], []
    import_ahead(method)
    training = data.samples(data.train)
    with progress_bar(len(seeds_of(seeds)), "Training", "runs") as bar:
        for seed in seeds_of(seeds):
            classifier = Classifier(data.classes, method, device=device, random_state=seed, class_prior="equal")
            stopwatch = Stopwatch()
            with stopwatch.running():
                classifier.fit(*training)
            runs.append(_scored(classifier, data, stopwatch))
            if transductive:
                with stopwatch.running():
                    classifier.adapt(data.features[data.test])
                adapted_runs.append(_scored(classifier, data, stopwatch) | {"estimated_harmonic": None})
            del classifier  # or two models would be in memory at once
            bar.update()
    result = {"method": method.name, **over_runs(runs, FIGURES), "published": published(data), "runs": runs}
    return (
        result | {"transductive": over_runs(adapted_runs, FIGURES) | {"runs": adapted_runs}} if transductive else result
    )


def _scored(classifier: Classifier, data: Benchmark, stopwatch: Stopwatch) -> dict[str, Any]:
    result, estimate = evaluate(classifier, *data.samples(data.test)), classifier.estimate_
    assert isinstance(result, Evaluation)
    figures = result.figures() | {
        "hindsight_harmonic": None if result.harmonic is None else result.margins.best_harmonic(),
        "estimated_harmonic": estimate.harmonic if estimate else None,
    }
    about = classifier.predictor_.about
    run = {key: percent(value) for key, value in figures.items()}
    return run | {"fit_seconds": stopwatch.seconds, "seed": about.seed, "settings": about.settings}


def published(data: Benchmark) -> list[dict[str, Any]]:
    """The papers' own figures for this data set, on ResNet-101 features, whatever features it has here."""
    tables = tomllib.loads(files(__package__).joinpath("published.toml").read_text(encoding="utf-8"))
    return [
        {"data_set": name, "source": paper["source"], "note": paper["note"], **paper[name]}
        for name, shape in tables["shapes"].items()
        for paper in tables["papers"]
        if shape == [len(data.names), len(data.targets)] and name in paper
    ]
