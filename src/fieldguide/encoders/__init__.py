"""Turn images and texts into features. Nothing heavy is imported until something is missing from the cache."""

from typing import Any

from fieldguide.base.errors import InputError
from fieldguide.base.files import PathLike
from fieldguide.data.dataset import as_dataset
from fieldguide.data.inputs import EncoderSpec, Inputs, Kind
from fieldguide.encoders.identity import identify
from fieldguide.encoders.pipeline import encode

__all__ = [
    "DEFAULT_ENCODERS",
    "embed",
    "encode",
    "for_descriptions",
    "for_inputs",
    "identify",
    "require_unencoded",
]

DEFAULT_ENCODERS = {"images": "facebook/dinov2-small", "texts": "sentence-transformers/all-MiniLM-L6-v2"}
# For images whose classes are described in words: its text tower knows what the words look like.
DEFAULT_IMAGE_TEXT_ENCODER = "google/siglip-base-patch16-224"


def embed(X: Any, encoder: PathLike | None = None, device: str = "auto") -> Inputs:
    """Encode images or texts, through the cache.

    Args:
        X: A list of image paths, PIL images or texts, or a data set of them.
        encoder: ``"pixels"``, a hub id or a folder. By default, one suited to the inputs.
        device: Where networks and encoders run.

    Returns:
        Encoded inputs, whose ``items`` is the ``(samples, feature_size)`` matrix. Pass the result itself as ``X``
        and the classifier also knows which encoder made it.
    """
    inputs = require_unencoded(as_dataset(X).inputs)
    spec, _ = for_inputs(inputs, encoder)
    assert spec is not None
    return encode(spec, inputs, device)


def require_unencoded(inputs: Inputs) -> Inputs:
    """The inputs, if they are images or texts."""
    if inputs.kind == "features":
        raise InputError(f"{inputs.prefix}These are features already. Give images or texts.")
    return inputs


def for_inputs(
    inputs: Inputs, name: PathLike | None, described_in_words: bool = False
) -> tuple[EncoderSpec | None, Kind]:
    """The encoder behind a model trained on these inputs, and the kind of input that the model takes."""
    if inputs.made_by is not None:
        if name is not None and not identify(name).same_as(inputs.made_by[0]):
            raise InputError(
                f"{inputs.prefix}These features were made by {inputs.made_by[0].id}, not {name}. Leave the encoder out."
            )
        return inputs.made_by
    if inputs.kind == "features":
        spec = None if name is None else identify(name)
        return spec, "features" if spec is None else "images" if spec.reads("images") else "texts"
    default = (
        DEFAULT_IMAGE_TEXT_ENCODER if inputs.kind == "images" and described_in_words else DEFAULT_ENCODERS[inputs.kind]
    )
    spec = identify(default if name is None else name)
    if not spec.reads(inputs.kind):
        raise InputError(
            f"{inputs.prefix}The encoder {spec.id} cannot read {inputs.kind}. Use one that can, such as {default}."
        )
    return spec, inputs.kind


def for_descriptions(encoder: EncoderSpec | None, name: PathLike | None) -> EncoderSpec:
    """The encoder for class descriptions: the one named, else the inputs' if it reads text, else the default."""
    if name is None and encoder is not None and encoder.reads("texts"):
        return encoder
    spec = identify(DEFAULT_ENCODERS["texts"] if name is None else name)
    if not spec.reads("texts"):
        raise InputError(
            f"The text encoder {spec.id} cannot read texts. Use one that can, such as {DEFAULT_ENCODERS['texts']}."
        )
    return spec
