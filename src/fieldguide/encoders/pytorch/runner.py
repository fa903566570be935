"""Run an encoder's network in PyTorch, while other threads prepare the next batches."""

from collections.abc import Iterator

import torch

from fieldguide.base.devices import resolve_device
from fieldguide.base.threads import map_ahead
from fieldguide.data.encoder_spec import EncoderSpec, Kind
from fieldguide.encoders.protocol import Encoded, Prepare
from fieldguide.encoders.pytorch.image_networks import ImageNetwork
from fieldguide.encoders.pytorch.text_networks import TextNetwork


class TorchRunner:
    """Always in float32: in bf16, an input's features would depend on the hardware and on its batch."""

    def __init__(self, spec: EncoderSpec, kind: Kind, device: str) -> None:
        self.device = resolve_device(device)
        self.network = (TextNetwork(spec) if kind == "texts" else ImageNetwork(spec)).to(self.device)
        self.network.backbone.to(memory_format=torch.channels_last)
        # On a CPU, a small batch keeps the activations in cache.
        threads, on_cpu = torch.get_num_threads(), self.device.type == "cpu"
        if kind == "texts":
            self.batch_size = 768 * threads if on_cpu else 32768
        else:
            self.batch_size = 2 * max(2, threads) if on_cpu else 64

    def run(self, prepare: Prepare, batches: list[list[int]]) -> Iterator[Encoded]:
        for rows, arrays in map_ahead(prepare, batches):
            if rows:
                tensors = {name: torch.from_numpy(array).to(self.device) for name, array in arrays.items()}
                with torch.inference_mode():
                    outputs = self.network(**tensors)
                outputs = outputs if isinstance(outputs, tuple) else (outputs,)
                yield Encoded(rows, *(output.cpu().numpy() for output in outputs))
