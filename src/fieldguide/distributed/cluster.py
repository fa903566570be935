"""A connection to Ray, reduced to an ordered map that survives the loss of workers."""

import logging
import os
import secrets
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any, TypeVar
from unittest.mock import patch

from fieldguide.base.errors import InputError, require_extra
from fieldguide.encoders.cache import cache_limit, no_cache

RETRIES = 5
# One for all the private instances of a process, since Ray remembers the first that it reads.
_TOKEN = secrets.token_hex(32)

T = TypeVar("T")


@dataclass(frozen=True)
class Cluster:
    """A running Ray instance.

    Attributes:
        ray: The module.
    """

    ray: Any

    @property
    def workers(self) -> int:
        """How many tasks can run at once."""
        return max(1, int(self.ray.cluster_resources().get("CPU", 1)))

    def resolved(self, device: str) -> str:
        """Say where the workers would run an encoder.

        Args:
            device: A device's name.

        Returns:
            That name, but for ``"auto"``, which follows the cluster and not this machine.
        """
        if device != "auto":
            return device
        return "cuda" if self.ray.cluster_resources().get("GPU") else "cpu"

    def map(self, function: Callable[..., T], jobs: Iterable[tuple[Any, ...]], wants_gpu: bool = False) -> Iterator[T]:
        """Run jobs, a bounded number at a time. A job whose worker dies runs again elsewhere.

        Args:
            function: What a worker calls.
            jobs: The arguments of each call.
            wants_gpu: Give each job a GPU, if the cluster has any.

        Returns:
            The results, in order.
        """
        resources = self.ray.cluster_resources()
        gpus = int(resources.get("GPU", 0)) if wants_gpu else 0
        cpus = 1
        if gpus:  # a task with a GPU gets that GPU's share of the cores, to decode with
            nodes = [node["Resources"] for node in self.ray.nodes() if node["Resources"].get("GPU")]
            cpus = max(1, min(int(node.get("CPU", 1) / node["GPU"]) for node in nodes))
        # Workers live on, keeping their encoder.
        task = self.ray.remote(num_cpus=cpus, num_gpus=min(gpus, 1), max_retries=RETRIES, max_calls=0)(_call)
        shared, pending = self.ray.put(function), deque[Any]()
        uses_cache = cache_limit() > 0
        for job in jobs:
            pending.append(task.remote(shared, uses_cache, *job))
            if len(pending) >= 2 * (gpus or self.workers):
                yield self._result(pending.popleft())
        while pending:
            yield self._result(pending.popleft())

    def _result(self, reference: Any) -> Any:
        try:
            return self.ray.get(reference)
        except self.ray.exceptions.RayTaskError as error:
            if isinstance(error.cause, InputError | OSError):
                raise error.cause from None
            raise


def _call(function: Callable[..., T], uses_cache: bool, *arguments: Any) -> T:
    with nullcontext() if uses_cache else no_cache():
        return function(*arguments)


@contextmanager
def connect(address: str | None = None, workers: int | None = None) -> Iterator[Cluster]:
    """Connect to Ray. A connection that the program has made already is used as it is.

    Args:
        address: ``HOST:PORT`` of a cluster. Without it, a private one runs on this machine.
        workers: How many a private one has. By default, one for each core.

    Returns:
        A context manager that gives the cluster.
    """
    environment = {"RAY_USAGE_STATS_ENABLED": "0"}
    if address is None:
        # By default Ray listens on every interface, asks no credentials, and finds its address by a route to 8.8.8.8.
        environment |= {
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": _TOKEN,
        }
    ray = sys.modules.get("ray")
    if ray is not None and ray.is_initialized():
        yield Cluster(ray)
        return
    with patch.dict(os.environ, environment):
        ray = require_extra("ray", "ray")
        quiet = {"logging_level": logging.ERROR, "log_to_driver": False}
        if address is None:
            # Ray's API server asks cloud metadata addresses where it runs, even with the dashboard and usage
            # reports off, and no setting stops that. Tasks do not need the server, so it is not started.
            with (
                patch("ray._private.node.Node.start_api_server"),
                patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
            ):
                ray.init("local", num_cpus=workers, include_dashboard=False, _node_ip_address="127.0.0.1", **quiet)
        else:
            try:
                ray.init(address, **quiet)
            except (ConnectionError, ValueError) as error:
                raise InputError(
                    f"There is no Ray cluster at {address!r}. Give HOST:PORT, or no address for a local one."
                ) from error
        try:
            yield Cluster(ray)
        finally:
            ray.shutdown()
