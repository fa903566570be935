"""Pretrained image networks, tuned for inference."""

from contextlib import suppress
from typing import Any

import torch
from torch import Tensor, nn

from fieldguide.data.encoder_spec import EncoderSpec
from fieldguide.encoders.pytorch.loading import loading, pooled, timm_backbone, transformers_model


class ImageNetwork(nn.Module):
    """From ``(images, height, width, 3)`` bytes to features."""

    backbone: Any
    shift: Tensor
    scale: Tensor

    def __init__(self, spec: EncoderSpec, for_inference: bool = True) -> None:
        super().__init__()
        self.has_two_towers = spec.family == "image-text"
        with loading(spec) as folder:
            self.backbone = timm_backbone(folder) if spec.family == "timm" else transformers_model(folder)
        if self.has_two_towers:
            del self.backbone.text_model
        if for_inference:
            self.backbone = _with_batch_norm_folded(self.backbone)
        assert spec.images is not None
        mean, std = (torch.tensor(values).float().view(-1, 1, 1) for values in (spec.images.mean, spec.images.std))
        self.register_buffer("shift", 255 * mean)
        self.register_buffer("scale", 1 / (255 * std))

    def forward(self, images: Tensor) -> Tensor:
        # Moving the channels first without a copy gives the channels-last layout that convolutions are fastest in.
        pixels = (images.permute(0, 3, 1, 2) - self.shift) * self.scale
        outputs = self.backbone.get_image_features(pixels) if self.has_two_towers else self.backbone(pixels)
        return pooled(outputs).float()  # also when training under autocast


def _with_batch_norm_folded(model: nn.Module) -> nn.Module:
    if any(type(module) is nn.BatchNorm2d for module in model.modules()):
        from torch.fx.experimental.optimization import fuse

        with suppress(Exception):  # a network that cannot be traced runs as it is
            return fuse(model)
    return model
