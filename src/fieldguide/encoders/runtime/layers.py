"""A transformer's layers as ONNX nodes, with weights from a model's safetensors files."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import safe_open

from fieldguide.base.arrays import Floats
from fieldguide.encoders.runtime.nodes import Nodes

# By a configuration's `hidden_act`: how ONNX's GELU approximates.
GELUS = {"gelu": "none", "gelu_pytorch_tanh": "tanh"}


class Weights:
    """A model's tensors in float32, each read when it is asked for."""

    def __init__(self, folder: Path) -> None:
        files = [safe_open(path, "numpy") for path in sorted(folder.glob("model*.safetensors"))]
        self._files = {name: file for file in files for name in file.keys()}  # noqa: SIM118 (it is no dictionary)

    def __contains__(self, name: str) -> bool:
        return name in self._files

    def count(self) -> int:
        return sum(math.prod(file.get_slice(name).get_shape()) for name, file in self._files.items())

    def __getitem__(self, name: str) -> Floats:
        if name not in self:
            raise ValueError(f"its weights lack {name}")
        return np.asarray(self._files[name].get_tensor(name), np.float32)

    def layer(self, name: str) -> tuple[Floats, Floats]:
        """A layer's weight and bias. A linear one's weight is ``(outputs, inputs)``."""
        return self[f"{name}.weight"], self[f"{name}.bias"]


class Layers(Nodes):
    """Between layers, a batch is one ``(tokens, channels)`` matrix, which is what ONNX Runtime is fastest on."""

    def __init__(self, model: Any, weights: Weights, config: dict[str, Any]) -> None:
        super().__init__(model, "encoder")
        self.weights, self.config, self.width = weights, config, config["hidden_size"]

    def reshaped(self, values: str, *shape: int | str) -> str:
        """A size may be a node's output."""
        sizes = [size if isinstance(size, str) else np.array([size]) for size in shape]
        if any(isinstance(size, str) for size in shape):
            return self.node("Reshape", values, self.node("Concat", *sizes, axis=0))
        return self.node("Reshape", values, np.array(shape))

    def token(self, tokens: str, length: int | str, position: int) -> str:
        """The token at this position in each sequence."""
        return self.node("Gather", self.reshaped(tokens, -1, length, self.width), np.array(position), axis=1)

    def linear(self, tokens: str, weight: Floats, bias: Floats | None = None) -> str:
        product = self.node("MatMul", tokens, weight.T)
        return product if bias is None else self.node("Add", product, bias)

    def norm(self, tokens: str, name: str) -> str:
        epsilon = self.config["layer_norm_eps"]
        return self.node("LayerNormalization", tokens, *self.weights.layer(name), epsilon=epsilon)

    def perceptron(self, tokens: str, first: tuple[Floats, Floats], second: tuple[Floats, Floats]) -> str:
        hidden = self.node("Gelu", self.linear(tokens, *first), approximate=GELUS[self.config["hidden_act"]])
        return self.linear(hidden, *second)

    def attention(
        self,
        tokens: str,
        length: int | str,
        projections: Sequence[tuple[Floats, Floats]],
        mask: str | None = None,
        asking: str | None = None,
    ) -> str:
        """Multi-head attention within sequences of this length.

        Args:
            tokens: What is attended to.
            length: Of each sequence.
            projections: The weights and biases of the queries, the keys, the values and the output.
            mask: Added to the ``(sequences, heads, queries, keys)`` scores.
            asking: One token for each sequence, to make the queries of instead.
        """
        (query, query_bias), (key, _), (value, value_bias), (output, output_bias) = projections
        heads = self.config["num_attention_heads"]
        scale = np.float32((self.width // heads) ** -0.5)

        def by_head(projected: str, count: int | str, order: list[int]) -> str:
            return self.node("Transpose", self.reshaped(projected, -1, count, heads, self.width // heads), perm=order)

        # Two passes are spared. The scale goes into the queries' weights. The keys' bias adds the same to all of
        # a query's scores, so it drops out.
        queries = self.linear(asking or tokens, scale * query, scale * query_bias)
        queries = by_head(queries, 1 if asking else length, [0, 2, 1, 3])
        scores = self.node("MatMul", queries, by_head(self.linear(tokens, key), length, [0, 2, 3, 1]))
        shares = self.node("Softmax", self.node("Add", scores, mask) if mask else scores)
        means = self.node("MatMul", shares, by_head(self.linear(tokens, value, value_bias), length, [0, 2, 1, 3]))
        joined = self.reshaped(self.node("Transpose", means, perm=[0, 2, 1, 3]), -1, self.width)
        return self.linear(joined, output, output_bias)
