"""Export a model as one ONNX file: encoder, transform, calibrated head and class names. It holds no samples."""

import io
import json
import logging
import warnings
from contextlib import redirect_stdout
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from fieldguide import __version__
from fieldguide.base import limits
from fieldguide.base.arrays import Array
from fieldguide.base.errors import InputError, require_extra
from fieldguide.base.files import PathLike, check_writable, replacing
from fieldguide.data.inputs import EncoderSpec
from fieldguide.head import NEVER
from fieldguide.methods.gate import Gate
from fieldguide.model.predictor import Predictor
from fieldguide.persistence.model_file import open_classifier

OPSET = 18
# The oldest that holds this opset, so that older runtimes read the file.
IR_VERSION = 8


def export_onnx(model: Any, path: PathLike) -> list[Path]:
    """Write a model for ONNX Runtime. docs/deploy.md gives its inputs and outputs.

    Args:
        model: A fitted classifier, or the path of a model file.
        path: The ONNX file to write. For texts the tokenizer goes beside it, as ``NAME.tokenizer.json``.

    Returns:
        The files written.
    """
    onnx = require_extra("onnx", "onnx")
    check_writable(path)
    with open_classifier(model) as parts:
        predictor = parts.predictor()
    predictor.ready()
    spec, written, tokenizer = predictor.inputs.encoder, [Path(path)], None
    if spec is None:
        encoder = None
    elif spec.family == "pixels":
        encoder = _pixels(spec)
    else:
        encoder, tokenizer = _network(spec, predictor.inputs.kind == "texts")

    graph = _Graph(encoder, predictor.inputs.feature_size)
    _add_head(graph, predictor)
    exported = graph.finished(len(predictor.labels), all(isinstance(label, int) for label in predictor.labels))
    metadata = {
        "classes": predictor.labels,
        "takes": predictor.inputs.kind,
        "feature_names": predictor.inputs.feature_names,
        "encoder": spec and asdict(spec) | {"id": Path(spec.id).name if Path(spec.id).is_absolute() else spec.id},
    }
    onnx.helper.set_model_props(exported, {key: json.dumps(value) for key, value in metadata.items()})
    size = sum(len(tensor.raw_data) for tensor in exported.graph.initializer)
    limits.require_at_most(2**31 - 2**24, size, "One ONNX file would take {} bytes", "Use a smaller encoder.")
    with replacing(path) as scratch:
        scratch.write_bytes(exported.SerializeToString())
        if tokenizer is not None:
            written.append(tokenizer_path(path))
            with replacing(written[-1]) as beside:
                beside.write_text(tokenizer, encoding="utf-8")
    return written


def tokenizer_path(path: PathLike) -> Path:
    """Where an exported text model's tokenizer goes."""
    return Path(path).with_suffix(".tokenizer.json")


class _Graph:
    """Appends nodes to a model whose last value is ``features``, or to an empty one whose input that is."""

    def __init__(self, encoder: Any, feature_size: int) -> None:
        from onnx import TensorProto, helper

        if encoder is None:
            # Doubles, since raw measurements may need more digits than float32 has until they are shifted.
            features = helper.make_tensor_value_info("features", TensorProto.DOUBLE, ["samples", feature_size])
            encoder = _empty_model([features])
        del encoder.graph.output[:]
        self.model = encoder

    def node(self, kind: str, *inputs: str | Array, output: str | None = None, **attributes: Any) -> str:
        """Add a node, with arrays as constants, and return its output's name."""
        from onnx import helper, numpy_helper

        graph, names = self.model.graph, []
        output = output or f"fieldguide.{len(graph.node)}"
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

    def finished(self, classes: int, integer_labels: bool) -> Any:
        """The model, with its outputs declared."""
        from onnx import TensorProto, helper

        label_type = TensorProto.INT64 if integer_labels else TensorProto.STRING
        self.model.graph.output.append(helper.make_tensor_value_info("label", label_type, ["samples"]))
        self.model.graph.output.append(
            helper.make_tensor_value_info("probabilities", TensorProto.FLOAT, ["samples", classes])
        )
        self.model.producer_name, self.model.producer_version = "fieldguide", __version__
        return self.model


def _empty_model(inputs: list[Any]) -> Any:
    from onnx import helper

    graph = helper.make_graph([], "fieldguide", inputs, [])
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=IR_VERSION)


def _add_head(graph: _Graph, predictor: Predictor) -> None:
    """The steps of :class:`~fieldguide.methods.transform.FeatureTransform` and of the head, as nodes."""
    from onnx import TensorProto

    transform, head = predictor.ready()
    rows = "features"
    if transform.shift is not None and transform.scale is not None:
        rows = graph.node("Cast", rows, to=TensorProto.DOUBLE)
        rows = graph.node("Mul", graph.node("Sub", rows, transform.shift), transform.scale)
    rows = graph.node("Cast", rows, to=TensorProto.FLOAT)
    if transform.limit is not None:
        rows = graph.node("Clip", rows, *(np.array(sign * transform.limit, np.float32) for sign in (-1, 1)))
    if transform.arcsinh:
        rows = graph.node("Asinh", rows)
    if transform.squares:
        rows = graph.node("Concat", rows, graph.node("Mul", rows, rows), axis=1)
    if transform.root:
        rows = graph.node("Mul", graph.node("Sign", rows), graph.node("Sqrt", graph.node("Abs", rows)))
    if transform.unit:
        rows = graph.unit(rows)
    if transform.centre is not None:
        rows = graph.unit(graph.node("Sub", rows, transform.centre))
    scores = graph.node("Gemm", rows, head.weight, head.bias)
    if predictor.active_gate is not None:
        scores = _gated(graph, predictor.active_gate, scores, rows)
    scores = graph.node("Add", scores, predictor.prior_logits)
    graph.node("Softmax", scores, output="probabilities", axis=1)
    labels = predictor.classes if predictor.classes.dtype.kind == "i" else predictor.classes.astype(str).astype(object)
    graph.node("Gather", labels, graph.node("ArgMax", scores, axis=1, keepdims=0), output="label")


def _gated(graph: _Graph, gate: Gate, scores: str, rows: str) -> str:
    """The scores after :meth:`~fieldguide.methods.gate.Gate.apply`."""

    def best(of: str) -> str:
        return graph.node("ReduceMax", of, np.array([1]))

    well_known = [best(graph.node("Add", scores, np.where(gate.gated, NEVER, 0).astype(np.float32)))]
    if len(gate.dropped.bias):
        well_known.append(best(graph.node("Gemm", rows, gate.dropped.weight, gate.dropped.bias)))
    reference = best(graph.node("Gemm", rows, gate.reference.weight, gate.reference.bias))
    shift = graph.node("Sub", graph.node("Max", *well_known), reference)
    return graph.node("Add", scores, graph.node("Mul", shift, gate.gated.astype(np.float32)))


def _pixels(spec: EncoderSpec) -> Any:
    from onnx import TensorProto, helper

    images = helper.make_tensor_value_info("images", TensorProto.UINT8, ["samples", *spec.preprocessing["resize"], 3])
    graph = _Graph(_empty_model([images]), 0)
    values = graph.node("Flatten", graph.node("Cast", "images", to=TensorProto.FLOAT))
    graph.node("Div", values, np.array(255, np.float32), output="features")
    return graph.model


def _network(spec: EncoderSpec, reads_texts: bool) -> tuple[Any, str | None]:
    """The encoder in float32, and for texts its tokenizer, set to pad a batch."""
    require_extra("onnxscript", "onnx")
    import torch

    from fieldguide.encoders.image_networks import ImageNetwork
    from fieldguide.encoders.text_networks import TextNetwork

    free, tokenizer = torch.export.Dim.DYNAMIC, None
    network: torch.nn.Module
    if reads_texts:
        network = text_network = TextNetwork(spec)
        fixed = spec.preprocessing["pad_fully"]
        ids = torch.ones(2, spec.preprocessing["max_tokens"] if fixed else 7, dtype=torch.int64)
        examples = {"input_ids": ids, "attention_mask": ids.clone()}
        shape = {0: free} if fixed else {0: free, 1: free}
        if not fixed:
            text_network.tokenizer.enable_padding(
                pad_id=getattr(text_network.backbone.config, "pad_token_id", None) or 0
            )
        tokenizer = text_network.tokenizer.to_str()
    else:
        network = ImageNetwork(spec)
        size = spec.preprocessing["crop"] or spec.preprocessing["resize"]
        examples, shape = {"images": torch.zeros(2, *size, 3, dtype=torch.uint8)}, {0: free}

    logging.disable(logging.WARNING)  # the exporter reports its own internals
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stdout(io.StringIO()):
            program = torch.onnx.export(
                network.eval(), tuple(examples.values()), input_names=list(examples), output_names=["features"],
                dynamic_shapes=[shape] * len(examples), opset_version=OPSET, dynamo=True, verbose=False,
            )  # fmt: skip
    except torch.onnx.OnnxExporterError as error:
        raise InputError(
            f"PyTorch cannot export the encoder {spec.id}. Train on features, and export that model."
        ) from error
    finally:
        logging.disable(logging.NOTSET)
    assert program is not None
    exported = program.model_proto
    for part in (
        exported.graph,
        *exported.graph.node,
        *exported.graph.value_info,
        *exported.graph.input,
        *exported.graph.initializer,
    ):
        del part.metadata_props[:]  # stack traces, with this machine's paths
    return exported, tokenizer
