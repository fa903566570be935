"""An encoder's network for one kind of input: its precision, its ONNX graph, and what runs it."""

import os
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from fieldguide.base.devices import is_cpu, loading_lock
from fieldguide.data.encoder_spec import EncoderSpec, Kind
from fieldguide.encoders.files import reading
from fieldguide.encoders.protocol import Feed, Runner
from fieldguide.encoders.runtime.onnx_runner import OnnxRunner
from fieldguide.encoders.runtime.store import stored_graph


def int8_is_on() -> bool:
    """False if ``$FIELDGUIDE_INT8`` is 0."""
    return os.environ.get("FIELDGUIDE_INT8") != "0"


def can_use_gpu(spec: EncoderSpec | None, device: str) -> bool:
    """Whether the encoder would run on a GPU, where there is one."""
    if spec is None or spec.family == "pixels" or device == "cpu":
        return False
    return device != "auto" or spec.int8 is None or not int8_is_on()


@dataclass(unsafe_hash=True)
class Network(ABC):
    """What the text and the image encoder share."""

    spec: EncoderSpec
    reads: Kind

    @abstractmethod
    def probes(self) -> list[Feed]:
        """Some fixed inputs, to set the integers' steps by and to check them on."""

    def is_int8(self, device: str) -> bool:
        """The identity decides, never the hardware. Only a person can ask for float32 instead, as by naming a GPU."""
        return self.spec.int8 == self.reads and int8_is_on() and device in ("auto", "cpu")

    def identity(self, device: str) -> list[Any]:
        in_force = replace(self.spec, id="", int8=self.reads if self.is_int8(device) else None)
        return [self.reads, in_force.record()]

    def graph(self) -> Any:
        import onnx

        if not self.is_int8("cpu"):
            return self._float_graph()
        graph = self._stored_graph(is_int8=True)
        return onnx.load_from_string(graph if isinstance(graph, bytes) else graph.read_bytes())

    def runner(self, device: str) -> Runner:
        """It is kept for the next call."""
        with loading_lock(self):
            return _runner(self, self.is_int8(device), device)

    def _is_built_in(self) -> bool:
        from fieldguide.encoders.runtime.architectures import can_build

        with reading(self.spec) as folder:
            return can_build(self.spec, folder)

    def _float_graph(self) -> Any:
        from fieldguide.encoders.runtime.architectures import built

        if self._is_built_in():
            with reading(self.spec) as folder:
                return built(self.spec, self.reads, folder)
        with loading_lock():
            from fieldguide.encoders.pytorch.tracing import traced

            return traced(self.spec, self.reads, self.is_int8("cpu"))

    def _stored_graph(self, is_int8: bool) -> Path | bytes:
        def converted() -> bytes:
            from fieldguide.encoders.runtime.conversion import in_integers

            model = self._float_graph()
            if is_int8:
                model = in_integers(model, self.probes(), self.spec.rotated_channels)
            return bytes(model.SerializeToString())

        return stored_graph([self.reads, replace(self.spec, id="").record(), is_int8], converted)


@lru_cache(maxsize=4)
def _runner(network: Network, is_int8: bool, device: str) -> Runner:
    with loading_lock():
        if is_int8 or (is_cpu(device) and network._is_built_in()):
            return OnnxRunner(partial(network._stored_graph, is_int8), network.reads)
        from fieldguide.encoders.pytorch.runner import TorchRunner

        return TorchRunner(network.spec, network.reads, device)
