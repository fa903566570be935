"""Build ONNX graphs node by node."""

from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from fieldguide.base.arrays import Array

OPSET = 20
# The oldest that holds this opset, so that older runtimes read the file.
IR_VERSION = 9
FLOAT = TensorProto.FLOAT


class Nodes:
    """Appends nodes to a model's graph, and names their outputs with a prefix."""

    def __init__(self, model: Any, prefix: str) -> None:
        self.model, self._prefix = model, prefix

    def node(self, kind: str, *inputs: str | Array, output: str | None = None, **attributes: Any) -> str:
        """Add a node, with arrays as constants, and return its output's name."""
        graph, names = self.model.graph, []
        output = output or f"{self._prefix}.{len(graph.node)}"
        for position, value in enumerate(inputs):
            names.append(value if isinstance(value, str) else f"{output}.{position}")
            if not isinstance(value, str):
                graph.initializer.append(numpy_helper.from_array(value, names[-1]))
        graph.node.append(helper.make_node(kind, names, [output], **attributes))
        return output

    def unit(self, rows: str) -> str:
        """Rows scaled to length 1; rows of zeros stay."""
        length = self.node("ReduceL2", rows, np.array([1]))
        return self.node("Div", rows, self.node("Max", length, np.array(1e-30, np.float32)))


def empty_model(inputs: list[Any]) -> Any:
    graph = helper.make_graph([], "fieldguide", inputs, [])
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=IR_VERSION)


def image_model(size: list[int]) -> Any:
    """A model with no nodes, which takes ``images`` of this height and width as bytes."""
    return empty_model([helper.make_tensor_value_info("images", TensorProto.UINT8, ["samples", *size, 3])])
