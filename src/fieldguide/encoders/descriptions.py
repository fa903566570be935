"""Embed what classes are called and how they are described."""

import numpy as np

from fieldguide.base.arrays import Floats, class_sums, unit_rows
from fieldguide.base.errors import InputError
from fieldguide.data.encoder_spec import EncoderSpec
from fieldguide.data.inputs import Inputs
from fieldguide.data.word_rows import vectors_of
from fieldguide.encoders.pipeline import encode_with
from fieldguide.encoders.text.encoder import PROBES, TextEncoder
from fieldguide.head import Head

# About the scale that image-text encoders are trained with.
IMAGE_TEXT_SCALE = 100.0
# Sentence encoders differ: some put all texts within a narrow cone. So each is shown the probes, and scaled so that
# a sentence's own topic leads the others by this many logits.
PROBE_LEAD = 6.2
SCALES = (5.0, 200.0)


def embed_descriptions(spec: EncoderSpec, descriptions: list[list[str]], device: str) -> Floats:
    """One unit vector for each class, the mean of its descriptions'; NaN for a class without any."""
    vectors = _embedded(spec, [text for texts in descriptions for text in texts], device)
    sums = np.zeros((len(descriptions), vectors.shape[1]), np.float32)
    np.add.at(sums, [row for row, texts in enumerate(descriptions) for _ in texts], vectors)
    sums[[not texts for texts in descriptions]] = np.nan
    return unit_rows(sums)


def embed_name_words(spec: EncoderSpec, names: list[str], device: str) -> Head:
    """The direction of each name's words, zero for an empty one; and a bias that takes off what a usual word scores."""
    words = _encoded(spec, [*PROBES, *filter(None, names)], device).words
    assert words is not None
    usual, own = vectors_of(words[: len(PROBES)].packed().values).mean(0), words[len(PROBES) :].packed()
    rows = np.repeat(np.flatnonzero(list(map(bool, names))), own.lengths)
    directions = unit_rows(class_sums(vectors_of(own.values), rows, len(names)))
    return Head(directions.T, (-directions @ usual).astype(np.float32))


def name_templates(spec: EncoderSpec) -> list[str]:
    """How to present a bare name. An image-text encoder does best with the mean of a caption and the name itself."""
    caption = spec.texts and spec.texts.name_template
    return [caption, "{}"] if caption else ["{}"]


def similarity_scale(spec: EncoderSpec, device: str) -> float:
    """What turns an encoder's cosines into logits. It does not depend on the classes, so none affects another."""
    if spec.family != "sentence":
        return IMAGE_TEXT_SCALE
    sentences, topics = np.split(_embedded(spec, [*PROBES, *PROBES.values()], device), 2)
    cosines = sentences @ topics.T
    lead = float(cosines.diagonal().mean() - cosines[~np.eye(len(PROBES), dtype=bool)].mean())
    return round(min(max(PROBE_LEAD / max(lead, 1e-6), SCALES[0]), SCALES[1]), 1)


def _embedded(spec: EncoderSpec, texts: list[str], device: str) -> Floats:
    return unit_rows(np.asarray(_encoded(spec, texts, device).items))


def _encoded(spec: EncoderSpec, texts: list[str], device: str) -> Inputs:
    encoded = encode_with(TextEncoder(spec, any_script=True), Inputs("texts", texts), device)
    for row, reason in encoded.unreadable.items():
        raise InputError(f"The description {texts[row][:40]!r} cannot be read ({reason}). Shorten it.")
    return encoded
