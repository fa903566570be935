"""Read what size and normalization an image encoder takes. The whole photo is scaled to that size."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from fieldguide.base.devices import loading_lock
from fieldguide.data.encoder_spec import ImagePreprocessing
from fieldguide.encoders.cache import remembered
from fieldguide.encoders.files import read_json

# By `model_type`: the image processors that only resize, crop and normalize.
PLAIN_PROCESSORS = {"dinov2": "BitImageProcessor", "siglip": "SiglipImageProcessor"}


def image_preprocessing(folder: Path, revision: str) -> ImagePreprocessing:
    """From the encoder's files where they say it all, and otherwise from its library."""

    def from_library() -> dict[str, Any]:
        with loading_lock():
            from fieldguide.encoders.pytorch.image_preprocessing import library_settings

            return asdict(_preprocessing(config, *library_settings(folder)))

    config = read_json(folder / "config.json")
    if stated := _stated_settings(config, read_json(folder / "preprocessor_config.json", required=False)):
        return _preprocessing(config, *stated)
    # Importing the library takes seconds, which a run on cached features should not.
    return ImagePreprocessing(**remembered(["image preprocessing", revision], from_library))


def _stated_settings(config: dict[str, Any], settings: dict[str, Any]) -> tuple[Any, ...] | None:
    if (processor := PLAIN_PROCESSORS.get(config.get("model_type", ""))) is None:
        return None
    plain = {"image_processor_type": processor, "do_normalize": True, "do_rescale": True, "rescale_factor": 1 / 255}
    size = settings.get("crop_size" if settings.get("do_center_crop") else "size")
    stated = [settings.get(key) for key in ("resample", "image_mean", "image_std")]
    if plain | settings != settings | plain or None in stated or not isinstance(size, dict) or "height" not in size:
        return None
    return (size["height"], size["width"]), *stated


def _preprocessing(config: dict[str, Any], size: Any, resample: Any, mean: Any, std: Any) -> ImagePreprocessing:
    side = config.get("vision_config", {}).get("image_size")  # such a tower takes no other
    # Rounded, so that the identity is the same on every machine.
    mean, std = ([float(f"{value:.4g}") + 0.0 for value in np.broadcast_to(values, 3)] for values in (mean, std))
    return ImagePreprocessing([side or each for each in size], None, int(resample), stretch=True, mean=mean, std=std)
