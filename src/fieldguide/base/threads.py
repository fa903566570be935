"""Spread work that releases the GIL over the cores."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from fieldguide.base.arrays import slices

Job = TypeVar("Job")
Result = TypeVar("Result")


def usable_cores() -> int:
    """The cores that this process may run on, or fewer if ``$OMP_NUM_THREADS`` says so, as it does for PyTorch."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    wanted = os.environ.get("OMP_NUM_THREADS", "")
    return min(cores, int(wanted) or cores) if wanted.isdecimal() else cores


def map_ahead(work: Callable[[Job], Result], jobs: Sequence[Job]) -> Iterator[Result]:
    """Results in order, computed on every core, a bounded number of jobs ahead."""
    if len(jobs) <= 1:
        yield from map(work, jobs)
        return
    cores = usable_cores()
    pool, pending = ThreadPoolExecutor(cores), deque[Future[Result]]()
    try:
        for job in jobs:
            pending.append(pool.submit(work, job))
            if len(pending) > 4 * cores:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def chunks(rows: list[int], size: int) -> list[list[int]]:
    """The rows, ``size`` to a job."""
    return [rows[part] for part in slices(len(rows), size)]
