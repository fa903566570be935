"""An encoder's identity: everything that decides which features it makes. Models and ``embed`` files record it."""

from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any, Literal, TypeAlias

Kind: TypeAlias = Literal["features", "images", "texts"]
Family: TypeAlias = Literal["pixels", "timm", "vision", "image-text", "sentence"]


@dataclass(frozen=True)
class ImagePreprocessing:
    """How an image is brought to an encoder's size and scale. The defaults are what a model of format 1 means.

    Attributes:
        resize: The height and the width, or the short side.
        crop: The height and the width to keep around the centre, if not all.
        resample: Pillow's filter.
        stretch: Whether a deep image that uses little of its range is scaled from its own.
        round_crop: Whether the crop's corner is rounded, and not rounded down.
        mean: Of each colour, from 0 to 1. The network takes it off.
        std: What the network then divides by.
    """

    resize: int | list[int]
    crop: list[int] | None
    resample: int
    stretch: bool = False
    round_crop: bool = False
    mean: list[float] | None = None
    std: list[float] | None = None

    @property
    def size(self) -> list[int]:
        """The height and the width of a prepared image."""
        size = self.crop or self.resize
        assert isinstance(size, list)
        return size


@dataclass(frozen=True)
class TextPreprocessing:
    """How a text is cut into tokens, and how their outputs are pooled. The defaults are what format 1 means.

    Attributes:
        max_tokens: The most that the network reads at once.
        truncate: Whether a longer text is cut there. If not, its windows are averaged.
        pad_token: What every text is padded with, if ``pad_fully``.
        pad_fully: Whether the network always takes ``max_tokens``.
        lower_case: Whether letters are lowered first.
        strip_punctuation: Whether punctuation is removed first.
        prompt: What goes before every text.
        pooling: ``"mean"``, ``"max"``, ``"cls"`` or ``"lasttoken"``. A text tower has its own.
        dense: sentence-transformers' ``Dense`` modules, which follow the pooling.
        dimensions: How many of the features are kept, if not all.
        name_template: The caption that a class's name is put into, at ``{}``.
        word_layer: The layer whose tokens are a text's words. With one, a text is read to its end, passage by
            passage, with HTML as its visible text and emoji as their names.
    """

    max_tokens: int
    truncate: bool = False
    pad_token: str | None = None
    pad_fully: bool = False
    lower_case: bool = False
    strip_punctuation: bool = False
    prompt: str = ""
    pooling: str | None = None
    dense: list[dict[str, Any]] = field(default_factory=list)
    dimensions: int | None = None
    name_template: str | None = None
    word_layer: int | None = None


@dataclass(frozen=True)
class EncoderSpec:
    """An encoder's identity.

    Attributes:
        id: ``"pixels"``, a hub id or a folder.
        revision: The hub's commit, or a digest of the folder's files.
        family: Which code runs it.
        images: How it prepares images, if it reads them.
        texts: How it prepares texts, if it reads them.
        int8: The kind of input whose network multiplies in 8-bit integers. Everything else is in float32.
        rotated_channels: How many channels are rotated together before they are rounded to integers.
    """

    id: str
    revision: str
    family: Family
    images: ImagePreprocessing | None = field(default=None, hash=False)
    texts: TextPreprocessing | None = field(default=None, hash=False)
    int8: Kind | None = None
    rotated_channels: int = 1

    def reads(self, kind: str) -> bool:
        return {"images": self.images, "texts": self.texts}.get(kind) is not None

    @property
    def word_layer(self) -> int | None:
        return self.texts.word_layer if self.texts else None

    def same_as(self, other: "EncoderSpec") -> bool:
        """Whether both make features of one space. They may differ in rounding, in words, and in a folder's place."""
        texts = other.texts and replace(other.texts, word_layer=self.word_layer)
        return self == replace(other, id=self.id, texts=texts, int8=self.int8, rotated_channels=self.rotated_channels)

    def record(self) -> dict[str, Any]:
        """As files hold it, with all the settings side by side."""
        settings: dict[str, Any] = {"int8": self.int8, "rotated_channels": self.rotated_channels}
        for preprocessing in filter(None, [self.images, self.texts]):
            settings |= asdict(preprocessing)
        if self.word_layer is None:  # so that such an encoder still finds what it has cached
            settings.pop("word_layer", None)
        return {"id": self.id, "revision": self.revision, "family": self.family, "preprocessing": settings}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "EncoderSpec":
        """The reverse of :meth:`record`. A setting that is left out has its default."""
        settings = record["preprocessing"]

        def settings_of(owner: Any) -> dict[str, Any]:
            return {each.name: settings[each.name] for each in fields(owner) if each.name in settings}

        images = ImagePreprocessing(**settings_of(ImagePreprocessing)) if "resize" in settings else None
        texts = TextPreprocessing(**settings_of(TextPreprocessing)) if "max_tokens" in settings else None
        return cls(record["id"], record["revision"], record["family"], images, texts, **settings_of(cls))
