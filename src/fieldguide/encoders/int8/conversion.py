"""Convert an encoder's network to 8-bit integers, unless that would change its features too much."""

from typing import Any

import numpy as np
from onnx import ValueInfoProto
from sklearn.datasets import load_sample_images

from fieldguide.base.arrays import Array, Floats, unit_rows
from fieldguide.base.threads import usable_cores
from fieldguide.data.inputs import EncoderSpec, Kind
from fieldguide.encoders.descriptions import PROBES
from fieldguide.encoders.images import prepared
from fieldguide.encoders.int8.quantization import quantize, weights_by_input
from fieldguide.encoders.int8.sessions import new_session
from fieldguide.encoders.tokenizing import new_tokenizer
from fieldguide.encoders.tracing import traced

# Of the variance between the features of some fixed inputs. The defaults have up to 0.005; 0.03 costs half a point.
MOST_ERROR = 0.012
TOKENS_A_PROBE = 100


def converted(spec: EncoderSpec, kind: Kind) -> bytes:
    """An ONNX graph with the inputs and the output of :func:`~fieldguide.encoders.tracing.traced`."""
    model, probes = traced(spec, kind), _probes(spec, kind)
    in_floats: bytes = model.SerializeToString()
    expected, samples = _surveyed(model, probes)
    quantize(model, samples, spec.preprocessing.get("rotated_channels", 1))
    in_integers: bytes = model.SerializeToString()
    session = new_session(in_integers, usable_cores())
    features = unit_rows(np.concatenate([session.run(None, probe)[0] for probe in probes]))
    error = ((features - expected) ** 2).mean(0).sum() / expected.var(0).sum()
    return in_integers if error <= MOST_ERROR else in_floats


def _probes(spec: EncoderSpec, kind: Kind) -> list[dict[str, Array]]:
    if kind == "texts":
        encodings = new_tokenizer(spec).encode_batch([*PROBES, *PROBES.values()])
        ids = [np.array([tokens.ids], np.int64) for tokens in encodings]
        return [{"input_ids": row, "attention_mask": np.ones_like(row)} for row in ids]
    photos = load_sample_images().images  # two that come with scikit-learn; made-up patterns overstate the error
    pieces = [*photos, *(third for photo in photos for third in np.array_split(photo, 3, axis=1))]
    return [{"images": prepared(piece, spec.preprocessing)[None]} for piece in pieces]


def _surveyed(model: Any, probes: list[dict[str, Array]]) -> tuple[Floats, dict[str, Floats]]:
    """The probes' unit features, and some tokens of every value that is to be quantized."""
    names = list(weights_by_input(model))
    model.graph.output.extend(ValueInfoProto(name=name) for name in names)
    session = new_session(model.SerializeToString(), usable_cores())
    del model.graph.output[1:]

    def thinned(values: Floats) -> Floats:
        tokens = values.reshape(-1, values.shape[-1])
        return tokens[:: 1 + len(tokens) // TOKENS_A_PROBE].copy()

    features, *samples = map(
        np.concatenate, zip(*(list(map(thinned, session.run(None, p))) for p in probes), strict=True)
    )
    return unit_rows(features), dict(zip(names, samples, strict=True))
