"""Spread work that releases the GIL over the cores."""

import math
import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")

CONTROL_GROUPS = Path("/sys/fs/cgroup")


def usable_cores() -> int:
    """The cores that this process may run on; fewer under a container's quota, or if ``$OMP_NUM_THREADS`` says so."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    cores = min([cores, *_quotas(CONTROL_GROUPS)])
    wanted = os.environ.get("OMP_NUM_THREADS", "")
    return min(cores, int(wanted) or cores) if wanted.isdecimal() else cores


@cache
def _quotas(groups: Path) -> list[int]:
    """In whole cores, from Linux's control groups of version 2 or 1. A container sees its own group at their root."""
    quotas = []
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        with suppress(OSError, ValueError):  # without a limit, the quota is "max" or -1
            quota, period = (int(word) for name in names for word in (groups / name).read_text().split())
            quotas += [math.ceil(quota / period)] if quota > 0 else []
    return quotas


def limit_libraries_to_quota() -> None:
    """In our own program. NumPy's BLAS and PyTorch would otherwise start a thread for each of the host's cores."""
    if _quotas(CONTROL_GROUPS):
        os.environ.setdefault("OMP_NUM_THREADS", str(usable_cores()))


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


def one_blas_thread() -> AbstractContextManager[object]:
    """For many small products, spread by `map_ahead`. BLAS's own threads slow them twentyfold if a core is busy."""
    limiter: AbstractContextManager[object] = _thread_pools().limit(limits=1, user_api="blas")
    return limiter


@cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def chunks(rows: list[int], size: int) -> list[list[int]]:
    return [rows[start : start + size] for start in range(0, len(rows), size)]
