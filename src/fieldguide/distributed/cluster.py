"""A connection to Ray, reduced to an ordered map that survives the loss of workers."""

import logging
import os
import secrets
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar
from unittest.mock import patch

from fieldguide.errors import InputError, require_extra

RETRIES = 5
# One for all the private instances of a process, since Ray remembers the first that it reads.
_TOKEN = secrets.token_hex(32)

T = TypeVar("T")


@dataclass(frozen=True)
class Cluster:
    """A running Ray instance. ``ray`` is the module."""

    ray: Any

    @property
    def workers(self) -> int:
        """How many tasks can run at once."""
        return max(1, int(self.ray.cluster_resources().get("CPU", 1)))

    def map(self, function: Callable[..., T], jobs: Iterable[tuple[Any, ...]], wants_gpu: bool = False) -> Iterator[T]:
        """Results in order, with a bounded number under way. A job whose worker dies runs again elsewhere."""
        resources = self.ray.cluster_resources()
        gpus = int(resources.get("GPU", 0)) * wants_gpu
        # A task with a GPU gets that GPU's share of the cores, to decode with. Workers live on, keeping their encoder.
        cpus = (
            max(
                1,
                min(
                    int(node["Resources"].get("CPU", 1) / node["Resources"]["GPU"])
                    for node in self.ray.nodes()
                    if node["Resources"].get("GPU")
                ),
            )
            if gpus
            else 1
        )
        task = self.ray.remote(num_cpus=cpus, num_gpus=min(gpus, 1), max_retries=RETRIES, max_calls=0)(_call)
        shared, pending = self.ray.put(function), deque[Any]()
        for job in jobs:
            pending.append(task.remote(shared, *job))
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


def _call(function: Callable[..., T], *arguments: Any) -> T:
    return function(*arguments)


@contextmanager
def connect(address: str | None = None, workers: int | None = None) -> Iterator[Cluster]:
    """Connect to the cluster at ``address``, or else run a private one with ``workers`` on this machine.

    A connection that the program has made already is used as it is.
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
