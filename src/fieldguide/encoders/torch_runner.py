"""Run an encoder's network in PyTorch, while other threads prepare the next batches."""

from collections.abc import Iterator

import torch

from fieldguide.base.arrays import Floats
from fieldguide.base.devices import has_fast_bfloat16, resolve_device
from fieldguide.base.threads import map_ahead
from fieldguide.data.inputs import EncoderSpec, Kind
from fieldguide.encoders.image_networks import ImageNetwork
from fieldguide.encoders.runners import Prepare
from fieldguide.encoders.text_networks import TextNetwork


class TorchRunner:
    """In bf16 if the hardware has it, unless ``exact``."""

    def __init__(self, spec: EncoderSpec, kind: Kind, device: str, exact: bool) -> None:
        self.device = resolve_device(device)
        dtype = torch.bfloat16 if not exact and has_fast_bfloat16(self.device) else torch.float32
        self.network = (TextNetwork(spec) if kind == "texts" else ImageNetwork(spec)).to(self.device)
        self.network.backbone.to(dtype=dtype, memory_format=torch.channels_last)
        # On a CPU, a small batch keeps the activations in cache.
        threads, on_cpu = torch.get_num_threads(), self.device.type == "cpu"
        if kind == "texts":
            self.batch_size = 768 * threads if on_cpu else 32768
        else:
            self.batch_size = 2 * max(2, threads) if on_cpu else 64

    def features(self, prepare: Prepare, batches: list[list[int]]) -> Iterator[tuple[list[int], Floats]]:
        for rows, arrays in map_ahead(prepare, batches):
            if rows:
                tensors = {name: torch.from_numpy(array).to(self.device) for name, array in arrays.items()}
                with torch.inference_mode():
                    features = self.network(**tensors)
                yield rows, features.cpu().numpy()
