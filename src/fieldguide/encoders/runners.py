"""Choose what runs an encoder's network: ONNX Runtime in 8-bit integers, or PyTorch."""

import os
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Protocol, TypeAlias

from fieldguide.base.arrays import Array, Floats
from fieldguide.base.devices import is_cpu, loading_lock
from fieldguide.data.inputs import EncoderSpec, Kind

# Gives those of some rows that can be read, and the network's inputs for them by name.
Prepare: TypeAlias = Callable[[list[int]], tuple[list[int], dict[str, Array]]]


class Runner(Protocol):
    """Runs a network on batches of about ``batch_size`` images, or tokens."""

    batch_size: int

    def features(self, prepare: Prepare, batches: list[list[int]]) -> Iterator[tuple[list[int], Floats]]:
        """The rows and their features, batch by batch, but for batches with no readable row."""


def int8_is_on() -> bool:
    """False if ``$FIELDGUIDE_INT8`` is 0."""
    return os.environ.get("FIELDGUIDE_INT8") != "0"


def uses_int8(spec: EncoderSpec, kind: Kind) -> bool:
    """Whether, on a CPU, the network for this kind of input multiplies in 8-bit integers."""
    return spec.preprocessing.get("int8") == kind and int8_is_on()


def runner_for(spec: EncoderSpec, kind: Kind, device: str, exact: bool) -> Runner:
    """The encoder's runner, kept for the next call. With ``exact``, an input's batch has no effect on its features."""
    with loading_lock():
        if uses_int8(spec, kind) and is_cpu(device):
            return _int8_runner(spec, kind)
        return _torch_runner(spec, kind, device, exact)


@lru_cache(maxsize=2)
def _int8_runner(spec: EncoderSpec, kind: Kind) -> Runner:
    from fieldguide.encoders.int8.runner import Int8Runner

    return Int8Runner(spec, kind)


@lru_cache(maxsize=4)
def _torch_runner(spec: EncoderSpec, kind: Kind, device: str, exact: bool) -> Runner:
    from fieldguide.encoders.torch_runner import TorchRunner

    return TorchRunner(spec, kind, device, exact)
