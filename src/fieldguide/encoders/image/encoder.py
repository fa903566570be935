"""Images to features: decode them on other threads while the network runs."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from fieldguide.base.arrays import Array
from fieldguide.base.threads import chunks, map_ahead
from fieldguide.data.encoder_spec import Kind
from fieldguide.encoders.image.decoding import opened
from fieldguide.encoders.image.resizing import content_digest, prepared
from fieldguide.encoders.protocol import NO_DIGEST, Encoded, Feed
from fieldguide.encoders.runtime.network import Network

IMAGES_AT_ONCE = 16
SMALL_FILE_BYTES = 200_000

T = TypeVar("T")


@dataclass(unsafe_hash=True)
class ImageEncoder(Network):
    """Takes paths, bytes, arrays and PIL images."""

    reads: Kind = "images"

    def digests(self, items: list[Any], unreadable: dict[int, str]) -> list[bytes]:
        def of_rows(rows: list[int]) -> list[bytes]:
            return [_attempt(content_digest, items[row], row, unreadable) or NO_DIGEST for row in rows]

        # Threads hash a camera's files faster, but only get in each other's way on thumbnails.
        rows, first = list(range(len(items))), next(iter(items), None)
        if isinstance(first, Path) and os.path.isfile(first) and os.path.getsize(first) > SMALL_FILE_BYTES:
            return [digest for part in map_ahead(of_rows, chunks(rows, IMAGES_AT_ONCE)) for digest in part]
        return of_rows(rows)

    def check(self, items: list[Any], rows: list[int], unreadable: dict[int, str]) -> None:
        for _ in map_ahead(partial(self._decoded, items, unreadable), chunks(rows, IMAGES_AT_ONCE)):
            pass

    def encode(self, items: list[Any], rows: list[int], unreadable: dict[int, str], device: str) -> Iterator[Encoded]:
        runner = self.runner(device)
        return runner.run(partial(self._decoded, items, unreadable), chunks(rows, runner.batch_size))

    def probes(self) -> list[Feed]:
        """Two photos that come with scikit-learn, which is slow to import. Made-up patterns overstate the error."""
        package = find_spec("sklearn")
        assert package is not None
        folder = Path(str(package.origin)).parent / "datasets" / "images"
        photos = [np.asarray(opened(folder / name, 1000)) for name in ("china.jpg", "flower.jpg")]
        pieces = [*photos, *(third for photo in photos for third in np.array_split(photo, 3, axis=1))]
        return [{"images": self._prepared(piece)[None]} for piece in pieces]

    def _prepared(self, image: Any) -> Array:
        assert self.spec.images is not None
        return prepared(image, self.spec.images)

    def _decoded(self, items: list[Any], unreadable: dict[int, str], rows: list[int]) -> tuple[list[int], Feed]:
        attempts = {row: _attempt(self._prepared, items[row], row, unreadable) for row in rows}
        decoded = {row: image for row, image in attempts.items() if image is not None}
        return list(decoded), {"images": np.array(list(decoded.values()))}


class PixelEncoder(ImageEncoder):
    """The features are the pixels themselves, from 0 to 1."""

    def encode(self, items: list[Any], rows: list[int], unreadable: dict[int, str], device: str) -> Iterator[Encoded]:
        for readable, feed in map_ahead(partial(self._decoded, items, unreadable), chunks(rows, IMAGES_AT_ONCE)):
            if readable:
                yield Encoded(readable, feed["images"].reshape(len(readable), -1) / np.float32(255))

    def graph(self) -> Any:
        from fieldguide.encoders.runtime.nodes import FLOAT, Nodes, image_model

        assert self.spec.images is not None
        nodes = Nodes(image_model(self.spec.images.size), "pixels")
        values = nodes.node("Flatten", nodes.node("Cast", "images", to=FLOAT))
        nodes.node("Div", values, np.array(255, np.float32), output="features")
        return nodes.model


def _attempt(read: Callable[[Any], T], image: Any, row: int, unreadable: dict[int, str]) -> T | None:
    try:
        return read(image)
    except Exception as error:  # a broken file makes the decoders raise nearly any kind
        reason = getattr(error, "strerror", None) or str(error).strip() or type(error).__name__
        unreadable.setdefault(row, reason)
        return None
