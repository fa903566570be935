"""Pretrained image networks, tuned for inference."""

from contextlib import suppress
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor, nn

from fieldguide.base.arrays import Array, Floats
from fieldguide.data.inputs import EncoderSpec
from fieldguide.encoders.loading import loading, placement, pooled, timm_backbone, transformers_model


class ImageNetwork(nn.Module):
    """From ``(images, height, width, 3)`` bytes to features."""

    backbone: Any
    shift: Tensor
    scale: Tensor

    def __init__(self, spec: EncoderSpec, fold: bool = True) -> None:
        super().__init__()
        self.has_two_towers = spec.family == "image-text"
        with loading(spec) as folder:
            self.backbone = timm_backbone(folder) if spec.family == "timm" else transformers_model(folder)
        if self.has_two_towers:
            del self.backbone.text_model
        if fold:
            self.backbone = _with_batch_norm_folded(self.backbone)
        self.register_buffer("shift", 255 * torch.tensor(spec.preprocessing["mean"], dtype=torch.float32))
        self.register_buffer("scale", 1 / (255 * torch.tensor(spec.preprocessing["std"], dtype=torch.float32)))

    def forward(self, images: Tensor) -> Tensor:
        # Moving the channels first without a copy gives the channels-last layout that convolutions are fastest in.
        pixels = ((images - self.shift) * self.scale).to(next(self.backbone.parameters()).dtype).permute(0, 3, 1, 2)
        return pooled(
            self.backbone.get_image_features(pixels) if self.has_two_towers else self.backbone(pixels)
        ).float()


class ImageRunner:
    """Runs an image network on NumPy batches of about ``batch_size``."""

    def __init__(self, spec: EncoderSpec, device: str, exact: bool) -> None:
        self.device, dtype = placement(device, exact)
        self.network = ImageNetwork(spec).to(self.device)
        self.network.backbone.to(dtype=dtype, memory_format=torch.channels_last)
        # On a CPU, a small batch keeps the activations in cache.
        self.batch_size = 2 * max(2, torch.get_num_threads()) if self.device.type == "cpu" else 64

    def __call__(self, images: Array) -> Floats:
        with torch.inference_mode():
            features: Floats = self.network(torch.from_numpy(images).to(self.device)).cpu().numpy()
        return features


@lru_cache(maxsize=2)
def image_network(spec: EncoderSpec, device: str, exact: bool) -> ImageRunner:
    """The encoder's runner, kept for the next call."""
    return ImageRunner(spec, device, exact)


def _with_batch_norm_folded(model: nn.Module) -> nn.Module:
    if any(type(module) is nn.BatchNorm2d for module in model.modules()):
        from torch.fx.experimental.optimization import fuse

        with suppress(Exception):  # a network that cannot be traced runs as it is
            return fuse(model)
    return model
