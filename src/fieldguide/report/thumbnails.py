"""Small copies of photos that any browser can show."""

import io
from typing import Any

from fieldguide.encoders.image.decoding import opened


def thumbnail(image: Any, pixels: int) -> bytes:
    """An upright JPEG of at most so many pixels each way."""
    small, buffer = opened(image, pixels), io.BytesIO()
    small.thumbnail((pixels, pixels))
    small.info.clear()  # no comment, camera or location data goes with it
    small.save(buffer, "JPEG", quality=85)
    return buffer.getvalue()
