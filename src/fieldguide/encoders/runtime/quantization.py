"""Rewrite an ONNX network to multiply in 8-bit integers, using standard operators only.

Weights get a scale for each output column, and activations one for each token. A scale for a whole tensor, as stock
quantization has, loses accuracy and makes an input's features depend on the others in its batch.
"""

import math
from collections import defaultdict
from typing import Any

import numpy as np
from onnx import TensorProto, numpy_helper

from fieldguide.base.arrays import Array, Floats
from fieldguide.encoders.runtime.nodes import Nodes

# Weights are signed and activations unsigned, which is what processors multiply fastest.
LARGEST_WEIGHT, LARGEST_ACTIVATION = 127, 255
# A channel that is larger than the median one by some factor is shrunk by this power of it.
DAMPING = 0.4
TINY, ONE = np.array(1e-30, np.float32), np.array(1, np.float32)


def weights_by_input(model: Any) -> dict[str, dict[str, Floats]]:
    """For each value that is multiplied by matrices of weights, those matrices by name."""
    matrices = {tensor.name: tensor for tensor in model.graph.initializer if len(tensor.dims) == 2}
    weights = defaultdict[str, dict[str, Floats]](dict)
    for node in model.graph.node:
        if node.op_type == "MatMul" and node.input[1] in matrices:
            weights[node.input[0]][node.input[1]] = numpy_helper.to_array(matrices[node.input[1]])
    return dict(weights)


def quantize(model: Any, samples: dict[str, Floats], rotated_channels: int = 1) -> None:
    """Change those products in place. ``samples`` has some ``(tokens, channels)`` of each of their inputs.

    Inputs and weights are rotated alike, in blocks of ``rotated_channels``, a power of two. That leaves the product
    as it is, but spreads a large value over its block, so that the steps can be finer.
    """
    graph, weights = model.graph, weights_by_input(model)
    old_nodes, nodes, quantized = list(graph.node), Nodes(model, "int8"), {}
    del graph.node[:]
    for node in old_nodes:
        if node.op_type != "MatMul" or node.input[1] not in weights.get(source := node.input[0], ()):
            graph.node.append(node)
            continue
        if source not in quantized:  # queries, keys and values share their input
            balance = _balance(np.hstack(list(weights[source].values())), samples[source])
            block = math.gcd(len(balance), rotated_channels)
            zero = _zero_point(_rotated(samples[source] / balance, block))
            tokens = _rotated_tokens(nodes, nodes.node("Mul", source, 1 / balance), block)
            quantized[source] = balance, block, zero, *_quantized_tokens(nodes, tokens, zero)
        balance, block, zero, integers, token_scales = quantized[source]
        matrix = _rotated(weights[source][node.input[1]].T * balance, block).T
        integer_weights, column_scales = quantized_columns(matrix)
        product = nodes.node("Cast", nodes.node("MatMulInteger", integers, integer_weights, zero), to=TensorProto.FLOAT)
        # Written as a product of two scales, this is what ONNX Runtime fuses into the integer product.
        product = nodes.node("Mul", product, nodes.node("Mul", ONE, column_scales))
        nodes.node("Mul", product, token_scales, output=node.output[0])

    used = {name for node in graph.node for name in node.input}
    for position in reversed(range(len(graph.initializer))):
        if graph.initializer[position].name not in used:
            del graph.initializer[position]


def quantized_columns(weights: Floats) -> tuple[Array, Floats]:
    """``(inputs, outputs)`` integers, and each column's scale.

    Without VNNI, an x86 processor adds the products of two neighbouring rows in 16 bits, and clips the sum. That
    cannot happen if the two weights add up to at most 128 in size, which costs far less than giving up a bit.
    """
    pair_sums = weights[:-1:2] + weights[1::2]
    scales = np.maximum(np.abs(weights).max(0), np.abs(pair_sums).max(0, initial=1e-30)) / LARGEST_WEIGHT
    return (weights / scales).round().astype(np.int8), scales


def _balance(weights: Floats, samples: Floats) -> Floats:
    """A factor for each row of weights, by which its channel is divided, so that neither has a few huge values."""
    sizes = _root_mean_squares((weights / np.abs(weights).max(0, initial=1e-30)).T)
    balance = (sizes + 0.05 * sizes.mean() + TINY) ** -0.5
    # The product that narrows a perceptron again has other large channels for every input, which no sample foretells.
    if weights.shape[0] <= weights.shape[1]:
        channels = _root_mean_squares(samples / balance)
        balance *= np.maximum(channels / (np.median(channels) + TINY), 1) ** DAMPING
    return np.asarray(balance, np.float32)


def _root_mean_squares(rows: Floats) -> Floats:
    return np.asarray(np.sqrt((rows**2).mean(0)))


def _rotation(block: int) -> Floats:
    """Hadamard's matrix, by Sylvester's construction."""
    indices = np.arange(block)
    return np.asarray((-1.0) ** np.bitwise_count(indices[:, None] & indices) / block**0.5, np.float32)


def _rotated(rows: Floats, block: int) -> Floats:
    return (rows.reshape(-1, block) @ _rotation(block)).reshape(rows.shape)


def _rotated_tokens(nodes: Nodes, values: str, block: int) -> str:
    if block == 1:
        return values
    blocks = nodes.node("Reshape", values, np.array([-1, block]))
    return nodes.node("Reshape", nodes.node("MatMul", blocks, _rotation(block)), nodes.node("Shape", values))


def _zero_point(samples: Floats) -> Array:
    """The integer for zero that leaves the finest steps. After GELU, few levels need to lie below it."""
    below, above, zeros = -samples.min(1), samples.max(1), np.arange(8, LARGEST_ACTIVATION, 8)[:, None]
    steps = np.maximum(below / zeros, above / (LARGEST_ACTIVATION - zeros)) / (above + below + TINY)
    return np.array(zeros[(steps**2).mean(1).argmin(), 0], np.uint8)


def _quantized_tokens(nodes: Nodes, values: str, zero: Array) -> tuple[str, str]:
    """The integers, and each token's step."""
    channels = np.array([-1])
    for_lowest = nodes.node("Div", nodes.node("ReduceMin", values, channels), np.array(-int(zero), np.float32))
    room_above = np.array(LARGEST_ACTIVATION - int(zero), np.float32)
    for_highest = nodes.node("Div", nodes.node("ReduceMax", values, channels), room_above)
    steps = nodes.node("Max", for_lowest, for_highest, TINY)
    flat_steps = nodes.node("Reshape", steps, channels)
    zeros = nodes.node("Expand", zero, nodes.node("Shape", flat_steps))
    integers = nodes.node("QuantizeLinear", nodes.node("Flatten", values, axis=-1), flat_steps, zeros, axis=0)
    return nodes.node("Reshape", integers, nodes.node("Shape", values)), steps
