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

from fieldguide.base import limits
from fieldguide.base.errors import InputError, require_extra
from fieldguide.base.files import PathLike, check_writable, replacing
from fieldguide.data.inputs import EncoderSpec
from fieldguide.deploy.onnx_graph import OPSET, Graph, add_predictor, empty_model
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
    onnx = require_extra("onnx", "onnx")
    check_writable(path)
    check_thresholds(max_novelty=max_novelty)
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

    graph = Graph(encoder, predictor.inputs.feature_size)
    add_predictor(graph, predictor, max_novelty)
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


def _pixels(spec: EncoderSpec) -> Any:
    from onnx import TensorProto, helper

    images = helper.make_tensor_value_info("images", TensorProto.UINT8, ["samples", *spec.preprocessing["resize"], 3])
    graph = Graph(empty_model([images]), 0)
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
