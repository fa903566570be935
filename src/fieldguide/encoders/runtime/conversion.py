"""Convert a network to 8-bit integers, unless that would change its features too much."""

from copy import deepcopy
from typing import Any

import numpy as np
from onnx import ValueInfoProto

from fieldguide.base.arrays import Floats, unit_rows
from fieldguide.base.threads import usable_cores
from fieldguide.encoders.protocol import Feed
from fieldguide.encoders.runtime.quantization import quantize, weights_by_input
from fieldguide.encoders.runtime.sessions import new_session

# Of the variance between the features of some fixed inputs. The defaults have up to 0.005; 0.03 costs half a point.
MOST_ERROR = 0.012
TOKENS_A_PROBE = 100


def in_integers(model: Any, probes: list[Feed], rotated_channels: int) -> Any:
    """An ONNX model with the same inputs and outputs."""
    expected, samples = _surveyed(model, probes)
    quantize(quantized := deepcopy(model), samples, rotated_channels)
    session = new_session(quantized.SerializeToString(), usable_cores())
    features = unit_rows(np.concatenate([session.run(None, probe)[0] for probe in probes]))
    error = ((features - expected) ** 2).mean(0).sum() / expected.var(0).sum()
    return quantized if error <= MOST_ERROR else model


def _surveyed(model: Any, probes: list[Feed]) -> tuple[Floats, dict[str, Floats]]:
    """The probes' unit features, and some tokens of every value that is to be quantized."""
    names = list(weights_by_input(model))
    model.graph.output.extend(ValueInfoProto(name=name) for name in names)
    session = new_session(model.SerializeToString(), usable_cores())
    del model.graph.output[-len(names) :]

    def thinned(values: Floats) -> Floats:
        tokens = values.reshape(-1, values.shape[-1])
        return tokens[:: 1 + len(tokens) // TOKENS_A_PROBE].copy()

    features, *samples = map(
        np.concatenate, zip(*(list(map(thinned, session.run(["features", *names], p))) for p in probes), strict=True)
    )
    return unit_rows(features), dict(zip(names, samples, strict=True))
