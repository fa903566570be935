"""Decode images as phones and the web make them, at the size that an encoder wants."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from fieldguide.base import limits
from fieldguide.base.arrays import Array
from fieldguide.base.errors import InputError

# Pillow's other formats include some that start outside programs.
FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "PPM", "AVIF", "HEIF")


def content_digest(image: Path | Image.Image) -> bytes:
    """The SHA-256 of a file, or of an image in memory."""
    if isinstance(image, Path):
        with image.open("rb") as file:
            return hashlib.file_digest(file, "sha256").digest()
    if not isinstance(image, Image.Image):
        raise InputError(f"a {type(image).__name__}, not an image or a path")
    _limit_pixels(image)
    shown = (image.mode, image.size, image.getpalette(), image.info.get("transparency"), image.getexif().get(0x0112))
    return hashlib.sha256(repr(shown).encode() + image.tobytes()).digest()


def opened(image: Path | Image.Image, at_least: int) -> Image.Image:
    """An upright RGB image. A large JPEG is decoded at a fraction of its size, ``at_least`` pixels each way."""
    if not isinstance(image, Path):
        return _as_rgb(ImageOps.exif_transpose(image))
    Image.init()
    try:
        with Image.open(image, formats=[name for name in FORMATS if name in Image.OPEN]) as file:
            _limit_pixels(file)
            file.draft(None, (at_least, at_least))
            file.load()
            ImageOps.exif_transpose(file, in_place=True)
            return _as_rgb(file)
    except UnidentifiedImageError:
        raise InputError(
            "HEIC must be converted to JPEG" if image.suffix.lower() in (".heic", ".heif") else "not an image"
        ) from None
    except Image.DecompressionBombError:
        raise InputError(f"more pixels than the limit of {limits.IMAGE_PIXELS:,}") from None


def prepared(image: Path | Image.Image, preprocessing: dict[str, Any]) -> Array:
    """``(height, width, 3)`` bytes: resized (a number is the short side), then cropped at the centre."""
    resize, crop = preprocessing["resize"], preprocessing["crop"]
    # Twice the size needed, so that the resampling filter still does the smoothing.
    rgb = opened(image, 2 * int(np.max(resize)))
    height, width = (resize * side // min(rgb.size) for side in rgb.size[::-1]) if isinstance(resize, int) else resize
    crop_height, crop_width = (
        min(side, most) for side, most in zip(crop or (height, width), (height, width), strict=True)
    )
    whole: Callable[[float], int] = round if preprocessing.get("round_crop") else int
    left, top = whole((width - crop_width) / 2), whole((height - crop_height) / 2)
    # Resizing only the part that is kept also bounds the memory that a very thin image can take.
    box = (
        np.array([left, top, left + crop_width, top + crop_height])
        * np.tile(rgb.size, 2)
        / [width, height, width, height]
    )
    size = list(crop or (height, width))[::-1]
    return np.asarray(rgb.resize(size, preprocessing["resample"], tuple(box)))


def _limit_pixels(image: Image.Image) -> None:
    limits.require_at_most(limits.IMAGE_PIXELS, image.width * image.height, "it has {} pixels", "Shrink it")


def _as_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):  # Pillow would clip these at 255
        values = np.nan_to_num(np.asarray(image, np.float32))
        white = (
            65535
            if image.mode.startswith("I;16")
            else next((top for top in (1, 255, 65535) if values.max() <= top), values.max())
        )
        image = Image.fromarray((values * (255 / white)).round().clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:  # as a browser shows it
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")
