"""Identify images by their content, and bring them to the size that an encoder wants."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image

from fieldguide.base.arrays import Array
from fieldguide.base.errors import InputError
from fieldguide.base.fingerprints import file_digest
from fieldguide.data.encoder_spec import ImagePreprocessing
from fieldguide.encoders.image.decoding import limit_pixels, opened


def content_digest(image: Any) -> bytes:
    """The SHA-256 of a file or its bytes, or of an image in memory."""
    if isinstance(image, Path):
        return file_digest(image)
    if isinstance(image, bytes | bytearray):
        return hashlib.sha256(image).digest()
    if isinstance(image, np.ndarray):
        return hashlib.sha256(repr((image.dtype.str, image.shape)).encode() + image.tobytes()).digest()
    if not isinstance(image, Image.Image):
        raise InputError("no image is given" if image is None else f"of type {type(image).__name__}, not an image")
    limit_pixels(*image.size)
    turned = image.getexif().get(ExifTags.Base.Orientation)
    shown = (image.mode, image.size, image.getpalette(), image.info.get("transparency"), turned)
    return hashlib.sha256(repr(shown).encode() + image.tobytes()).digest()


def prepared(image: Any, preprocessing: ImagePreprocessing) -> Array:
    """``(height, width, 3)`` bytes: resized (a number is the short side), then cropped at the centre if asked."""
    resize, crop = preprocessing.resize, preprocessing.crop
    # Twice the size needed, so that the resampling filter still does the smoothing.
    rgb = opened(image, 2 * int(np.max(resize)), preprocessing.stretch)
    height, width = (resize * side // min(rgb.size) for side in rgb.size[::-1]) if isinstance(resize, int) else resize
    crop_height, crop_width = (
        min(side, most) for side, most in zip(crop or (height, width), (height, width), strict=True)
    )
    whole: Callable[[float], int] = round if preprocessing.round_crop else int
    left, top = whole((width - crop_width) / 2), whole((height - crop_height) / 2)
    # Resizing only the part that is kept also bounds the memory that a very thin image can take.
    box = (
        np.array([left, top, left + crop_width, top + crop_height])
        * np.tile(rgb.size, 2)
        / [width, height, width, height]
    )
    size = list(crop or (height, width))[::-1]
    return np.asarray(rgb.resize(size, preprocessing.resample, tuple(box)))
