"""What every encoder offers, and what runs its network."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

from fieldguide.base.arrays import Array, Floats
from fieldguide.data.encoder_spec import EncoderSpec, Kind

NO_DIGEST = bytes(32)
# A network's inputs by name.
Feed: TypeAlias = dict[str, Array]
# Gives those of some rows that can be read, and the network's inputs for them.
Prepare: TypeAlias = Callable[[list[int]], tuple[list[int], Feed]]


@dataclass(frozen=True)
class Encoded:
    """What one pass of a network gave for some ``rows``: their ``(rows, feature_size)`` features.

    If the encoder has a word layer, each row also has its ``words``, and its ``passages`` if there are several.
    """

    rows: list[int]
    features: Floats
    words: Sequence[Array] | Array | None = None
    passages: Sequence[Floats] | None = None


class Encoder(Protocol):
    """Turns one kind of input into features. Its methods enter what they cannot read in ``unreadable``, by row."""

    spec: EncoderSpec
    reads: Kind

    def identity(self, device: str) -> list[Any]:
        """All that decides which features an input gets there, as JSON values."""

    def digests(self, items: list[Any], unreadable: dict[int, str]) -> list[bytes]:
        """What each input is known by: the SHA-256 of its content."""

    def check(self, items: list[Any], rows: list[int], unreadable: dict[int, str]) -> None:
        """Find the inputs that turn out unreadable only when they are encoded, without running the network."""

    def encode(self, items: list[Any], rows: list[int], unreadable: dict[int, str], device: str) -> Iterator[Encoded]:
        """The features of these rows, in any order. None depends on the other inputs."""

    def graph(self) -> Any:
        """The ONNX model that gives the same ``features`` from prepared inputs."""


class Runner(Protocol):
    """Runs a network on batches of about ``batch_size`` images, or tokens."""

    batch_size: int

    def run(self, prepare: Prepare, batches: list[list[int]]) -> Iterator[Encoded]:
        """Batch by batch, but for batches with no readable row."""
