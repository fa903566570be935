"""Turn images and texts into features. Nothing heavy is imported until something is missing from the cache."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from fieldguide.base.errors import InputError, warn
from fieldguide.base.files import PathLike
from fieldguide.data.dataset import as_dataset
from fieldguide.data.encoder_spec import EncoderSpec, Kind
from fieldguide.data.inputs import Inputs
from fieldguide.data.skipping import report_unreadable
from fieldguide.encoders.identity import identify as identify
from fieldguide.encoders.pipeline import encode as encode
from fieldguide.encoders.text.language import other_language
from fieldguide.encoders.text.readability import MULTILINGUAL_ENCODER, needs_other_script

DEFAULT_ENCODERS = {
    "images": "facebook/dinov2-small",
    "texts": "sentence-transformers/all-MiniLM-L6-v2",
    # For images whose classes are described in words: its text tower knows what the words look like.
    "images and words": "google/siglip-base-patch16-224",
    "other scripts": MULTILINGUAL_ENCODER,
}
# With more than this share of texts in other scripts than Latin, the default is the multilingual encoder.
OTHER_SCRIPT_SHARE = 0.02


def embed(X: Any, encoder: PathLike | None = None, device: str = "auto") -> Inputs:
    """Encode images or texts, through the cache.

    Args:
        X: A list of images (paths, bytes, arrays or PIL images) or texts, or a data set of them.
        encoder: ``"pixels"``, a hub id or a folder. By default, one suited to the inputs.
        device: Where networks and encoders run.

    Returns:
        Encoded inputs, whose ``items`` is the ``(samples, feature_size)`` matrix. Pass the result itself as ``X``
        and the classifier also knows which encoder made it. An input that cannot be read gets a warning, a row of
        NaN and an entry in ``unreadable``.
    """
    data = as_dataset(X)
    spec, _ = for_inputs(require_unencoded(data.inputs), encoder, device)
    assert spec is not None
    encoded = encode(spec, data.inputs, device)
    report_unreadable(data, encoded)
    return encoded


def require_unencoded(inputs: Inputs) -> Inputs:
    if inputs.are_encoded:
        raise InputError(f"{inputs.prefix}These are features already. Give images or texts.")
    return inputs


def for_inputs(
    inputs: Inputs, name: PathLike | None, device: str, descriptions: Sequence[Sequence[str]] = ()
) -> tuple[EncoderSpec | None, Kind]:
    """The encoder behind a model of these inputs and class descriptions, and the kind of input that it takes."""
    if inputs.made_by is not None:
        if name is not None and identify(name).revision != inputs.made_by[0].revision:
            raise InputError(
                f"{inputs.prefix}These features were made by {inputs.made_by[0].id}, not {name}. Leave the encoder out."
            )
        return inputs.made_by
    if inputs.are_encoded:
        spec = None if name is None else identify(name, device)
        return spec, "features" if spec is None else "images" if spec.reads("images") else "texts"
    default = partial(_default, inputs, [text for texts in descriptions for text in texts])  # it surveys the texts
    spec = identify(default() if name is None else name, device)
    if not spec.reads(inputs.kind):
        raise InputError(
            f"{inputs.prefix}The encoder {spec.id} cannot read {inputs.kind}. Use one that can, such as {default()}."
        )
    return spec, inputs.kind


def for_descriptions(
    encoder: EncoderSpec | None, name: PathLike | None, device: str, descriptions: Sequence[Sequence[str]]
) -> EncoderSpec:
    """The encoder for class descriptions: the one named, else the inputs' if it reads text, else a default."""
    if name is None and encoder is not None and encoder.reads("texts"):
        return encoder
    default = _default(Inputs("texts", []), [text for texts in descriptions for text in texts])
    spec = identify(default if name is None else name, device)
    if not spec.reads("texts"):
        raise InputError(f"The text encoder {spec.id} cannot read texts. Use one that can, such as {default}.")
    # Features from an earlier `embed` may have been prepared in another way, which the descriptions must share.
    return encoder if encoder is not None and encoder.revision == spec.revision else spec


def _default(inputs: Inputs, descriptions: list[str]) -> str:
    def has_other_scripts(texts: Sequence[Any]) -> bool:
        return sum(map(needs_other_script, texts)) > OTHER_SCRIPT_SHARE * len(texts)

    if inputs.kind == "images":
        return DEFAULT_ENCODERS[
            "images and words" if descriptions and not has_other_scripts(descriptions) else "images"
        ]
    surveyed = inputs.items[:: 1 + len(inputs) // 10_000]
    is_foreign = has_other_scripts(surveyed) or has_other_scripts(descriptions) or other_language(surveyed)
    return DEFAULT_ENCODERS["other scripts" if is_foreign else "texts"]


def warn_of_language(spec: EncoderSpec, inputs: Inputs) -> None:
    """Say so if the English default is given texts in another language."""
    if spec.id == str(DEFAULT_ENCODERS["texts"]) and (language := other_language(inputs.items)):
        warn(
            f"{inputs.prefix}These texts look like the language {language!r}, but the model's encoder reads only "
            f"English, so it will do poorly. Train again on such texts, or with --encoder {MULTILINGUAL_ENCODER}.",
            stacklevel=4,
        )
