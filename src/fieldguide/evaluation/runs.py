"""What the benchmarks share: a timed classifier, and means over seeds."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import Any

from fieldguide.base.errors import InputError, require_extra
from fieldguide.methods import ClassNormalization, Method


@dataclass
class Stopwatch:
    """Adds up the time spent inside ``with stopwatch.running():``."""

    seconds: float = 0.0

    @contextmanager
    def running(self) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self.seconds += time.perf_counter() - started


def seeds_of(seeds: int | Sequence[int]) -> Sequence[int]:
    """A count means the seeds from 0."""
    seeds = range(seeds) if isinstance(seeds, int) else seeds
    if not seeds:
        raise InputError("A benchmark needs at least one seed.")
    return seeds


def import_ahead(method: Method) -> None:
    """Import what the method would import on its first fit, since timings leave imports out."""
    if isinstance(method, ClassNormalization):
        require_extra("fieldguide.methods.networks.training", "torch")


def over_runs(runs: Sequence[dict[str, Any]], keys: Sequence[str]) -> dict[str, Any]:
    """The mean of each key, and under ``deviation`` its standard deviation. ``None`` where undefined."""
    columns = {key: [run[key] for run in runs if run[key] is not None] for key in keys}
    means = {key: fmean(values) if values else None for key, values in columns.items()}
    return means | {"deviation": {key: stdev(values) if len(values) > 1 else None for key, values in columns.items()}}
