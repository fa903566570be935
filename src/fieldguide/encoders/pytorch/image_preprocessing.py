"""Ask an image encoder's own library what size and normalization it takes."""

from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from fieldguide.encoders.files import read_json
from fieldguide.encoders.pytorch.loading import quiet_transformers, timm_model


def library_settings(folder: Path) -> tuple[Any, ...]:
    """The height and width, Pillow's filter, the mean and the standard deviation."""
    return _of_timm(folder) if "pretrained_cfg" in read_json(folder / "config.json") else _of_transformers(folder)


def _of_timm(folder: Path) -> tuple[Any, ...]:
    model = timm_model(folder)
    from timm.data.config import resolve_model_data_config
    from timm.data.transforms import str_to_pil_interp

    config = resolve_model_data_config(model)
    channels, *size = config["input_size"]
    if channels != 3:
        raise ValueError(f"it takes {channels} channels, not red, green and blue")
    return size, str_to_pil_interp(config["interpolation"]), config["mean"], config["std"]


def _of_transformers(folder: Path) -> tuple[Any, ...]:
    """From what the image processor makes of plain colours, whichever rules and defaults lead there."""
    from transformers import AutoImageProcessor

    with quiet_transformers():
        processor = AutoImageProcessor.from_pretrained(folder, trust_remote_code=False, local_files_only=True)

    probes = [Image.new("RGB", (301, 257), colour) for colour in [(0, 0, 0), (255, 255, 255), (51, 102, 204)]]
    pixels = np.asarray(processor(probes, return_tensors="pt")["pixel_values"], np.float64)
    height, width = pixels.shape[2:]
    black, white, mixed = pixels[:, :, height // 2, width // 2]
    std = 1 / (white - black)
    mean = -black * std
    if not np.allclose(mixed, (np.array([0.2, 0.4, 0.8]) - mean) / std, rtol=1e-3, atol=1e-3):
        raise ValueError("its image processor does more than resize and normalize")
    return (height, width), processor.resample, mean, std
