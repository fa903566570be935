"""Export a model as one ONNX file: encoder, transform, calibrated head and class names. It holds no samples."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper

from fieldguide.base import limits
from fieldguide.base.files import PathLike, check_writable, replacing
from fieldguide.data.inputs import EncoderSpec, Kind
from fieldguide.deploy.onnx_graph import Graph, add_predictor
from fieldguide.encoders.int8.store import stored_graph
from fieldguide.encoders.onnx_nodes import Nodes, empty_model
from fieldguide.encoders.runners import uses_int8
from fieldguide.model.predictions import MAX_NOVELTY, check_thresholds
from fieldguide.persistence.model_file import open_classifier


def export_onnx(model: Any, path: PathLike, max_novelty: float = MAX_NOVELTY) -> list[Path]:
    """Write a model for ONNX Runtime. docs/deploy.md gives its inputs and outputs.

    Args:
        model: A fitted classifier, or the path of a model file.
        path: The ONNX file to write. For texts the tokenizer goes beside it, as ``NAME.tokenizer.json``.
        max_novelty: Above this, the output ``status`` is ``"unfamiliar"``.

    Returns:
        The files written.
    """
    check_writable(path)
    check_thresholds(max_novelty=max_novelty)
    with open_classifier(model) as parts:
        predictor = parts.predictor()
    predictor.ready()
    spec, kind, written = predictor.inputs.encoder, predictor.inputs.kind, [Path(path)]
    graph = Graph(spec and _encoder_graph(spec, kind), predictor.inputs.feature_size)
    add_predictor(graph, predictor, max_novelty)
    exported = graph.finished(len(predictor.labels), all(isinstance(label, int) for label in predictor.labels))
    metadata = {
        "classes": predictor.labels,
        "takes": kind,
        "feature_names": predictor.inputs.feature_names,
        "encoder": spec and asdict(spec) | {"id": Path(spec.id).name if Path(spec.id).is_absolute() else spec.id},
    }
    helper.set_model_props(exported, {key: json.dumps(value) for key, value in metadata.items()})
    size = sum(len(tensor.raw_data) for tensor in exported.graph.initializer)
    limits.require_at_most(2**31 - 2**24, size, "One ONNX file would take {} bytes", "Use a smaller encoder.")
    with replacing(path) as scratch:
        scratch.write_bytes(exported.SerializeToString())
        if spec is not None and kind == "texts":
            written.append(tokenizer_path(path))
            with replacing(written[-1]) as beside:
                beside.write_text(_padding_tokenizer(spec), encoding="utf-8")
    return written


def tokenizer_path(path: PathLike) -> Path:
    """Where an exported text model's tokenizer goes."""
    return Path(path).with_suffix(".tokenizer.json")


def _encoder_graph(spec: EncoderSpec, kind: Kind) -> Any:
    """The network that ``predict`` runs on a CPU."""
    if spec.family == "pixels":
        shape = ["samples", *spec.preprocessing["resize"], 3]
        nodes = Nodes(empty_model([helper.make_tensor_value_info("images", TensorProto.UINT8, shape)]), "pixels")
        values = nodes.node("Flatten", nodes.node("Cast", "images", to=TensorProto.FLOAT))
        nodes.node("Div", values, np.array(255, np.float32), output="features")
        return nodes.model
    if uses_int8(spec, kind):
        graph = stored_graph(spec, kind)
        return onnx.load_from_string(graph if isinstance(graph, bytes) else graph.read_bytes())
    from fieldguide.encoders.tracing import traced

    return traced(spec, kind)


def _padding_tokenizer(spec: EncoderSpec) -> str:
    """The encoder's tokenizer as JSON, set to pad a batch."""
    from fieldguide.encoders.tokenizing import new_tokenizer

    tokenizer = new_tokenizer(spec)
    if not spec.preprocessing["pad_fully"]:
        tokenizer.enable_padding()  # any id will do, since the mask hides it
    return str(tokenizer.to_str())
