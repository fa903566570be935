"""Decode images as phones, cameras, instruments and the web make them."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import numpy as np
from PIL import ExifTags, Image, ImageFile
from pillow_heif import register_heif_opener

from fieldguide.base import limits
from fieldguide.base.arrays import Array
from fieldguide.base.devices import loading_lock
from fieldguide.base.errors import InputError
from fieldguide.data.inputs import IMAGE_CHANNELS

# Pillow's other formats include some that start outside programs.
FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "PPM", "AVIF", "HEIF")
# What undoes each EXIF orientation.
UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
JPEG_START, JPEG_END = b"\xff\xd8", b"\xff\xd9"
# A deep image that would keep fewer greys than this is stretched, ignoring this share of hot and dead pixels.
FEWEST_GREYS = 64
OUTLYING_SHARE = 0.001

register_heif_opener(thumbnails=False)
Image.init()


def opened(image: Any, at_least: int, stretch: bool = True) -> Image.Image:
    """An upright RGB image, from a path, bytes, an array or a PIL image.

    A large JPEG is decoded at a fraction of its size, ``at_least`` pixels each way. ``stretch`` is as for
    :func:`_eight_bit`.
    """
    if isinstance(image, np.ndarray):
        image = _of_array(image, stretch)
    elif not isinstance(image, Image.Image):
        with image.open("rb") if isinstance(image, Path) else io.BytesIO(image) as file:
            image = _decoded(file, at_least)
    rgb = _as_rgb(image, stretch)
    turn = UPRIGHT.get(orientation(image))
    return rgb if turn is None else rgb.transpose(turn)


def orientation(image: Image.Image) -> int:
    """The EXIF orientation. A mistake in it, or in another tag, is no reason to refuse a photo."""
    with suppress(Exception):
        return int(image.getexif()[ExifTags.Base.Orientation])
    return 1


def limit_pixels(width: int, height: int, limit: int | None = None) -> None:
    limits.require_at_most(limit or limits.IMAGE_PIXELS, width * height, "it has {} pixels", "Shrink it")


def _decoded(file: IO[bytes], at_least: int) -> Image.Image:
    try:
        return _loaded(file, at_least)
    except OSError:
        file.seek(0)
        if file.read(2) != JPEG_START:
            raise
        content = JPEG_START + file.read()
    # Only the end marker is missing if more bytes before it change nothing. Otherwise part of the picture is.
    content = content.removesuffix(JPEG_END[:1])
    plain, padded = (_loaded(io.BytesIO(content + more + JPEG_END), at_least) for more in (b"", bytes(range(255))))
    if plain.tobytes() != padded.tobytes():
        raise InputError("the file is cut short")
    return plain


def _loaded(file: IO[bytes], at_least: int) -> Image.Image:
    image = _identified(file)
    limit_pixels(*image.size, limits.JPEG_PIXELS)
    image.draft(None, (at_least, at_least))
    limit_pixels(*image.size)
    image.load()
    return image


def _identified(file: IO[bytes]) -> ImageFile.ImageFile:
    """As ``Image.open``, without its limit on pixels."""
    start = file.read(16)
    for factory, accepts in (Image.OPEN[name] for name in FORMATS if name in Image.OPEN):
        if accepts is not None and accepts(start) is True:
            file.seek(0)
            with suppress(SyntaxError), _pillows_limit_raised():  # AVIF and HEIF files may start alike
                return factory(file, "")
    raise InputError("not an image" if start else "the file is empty")


@contextmanager
def _pillows_limit_raised() -> Iterator[None]:
    """It holds for the whole process, so it is raised only while a header is read."""
    with loading_lock("pillow"):
        usual = Image.MAX_IMAGE_PIXELS
        Image.MAX_IMAGE_PIXELS = usual and max(usual, limits.JPEG_PIXELS)
        try:
            yield
        finally:
            Image.MAX_IMAGE_PIXELS = usual


def _of_array(values: Array, stretch: bool) -> Image.Image:
    if values.ndim == 3 and values.shape[2] not in IMAGE_CHANNELS:
        values = values.transpose(1, 2, 0)  # as PyTorch has them
    if values.dtype.kind not in "buif" or values.shape[2:] not in ((), (1,), (3,), (4,)) or values.ndim < 2:
        raise InputError(f"{values.dtype} of shape {values.shape} is not an image")
    values = values[..., 0] if values.shape[2:] == (1,) else values
    return Image.fromarray(values if values.dtype == np.uint8 else _eight_bit(values, stretch))


def _as_rgb(image: Image.Image, stretch: bool) -> Image.Image:
    if image.width == 0 or image.height == 0:
        raise InputError("the image has no pixels")
    if image.mode.startswith(("I", "F")):  # Pillow would clip these at 255
        image = Image.fromarray(_eight_bit(np.asarray(image), stretch))
    if image.has_transparency_data:  # as a browser shows it
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


def _eight_bit(deep: Array, stretch: bool) -> Array:
    """Scaled from the full range of its type; or from its own, if ``stretch`` and that would lose most of it."""
    values = np.nan_to_num(deep.astype(np.float32), posinf=0, neginf=0)
    tops = (65535,) if deep.dtype.kind == "u" and deep.dtype.itemsize == 2 else (1, 255, 65535)
    black, white = 0, next((top for top in tops if values.max() <= top), values.max())
    if stretch:
        low, high = np.quantile(values, [OUTLYING_SHARE, 1 - OUTLYING_SHARE])
        low, high = (low, high) if low < high else (values.min(), values.max())
        is_narrow = (high - low) * 256 < FEWEST_GREYS * white
        if low < high and (is_narrow or low < 0):
            black, white = low, high
    return np.asarray(((values - black) * (255 / (white - black))).round().clip(0, 255), np.uint8)
