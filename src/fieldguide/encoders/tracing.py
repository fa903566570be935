"""Trace an encoder's PyTorch network into an ONNX graph, whose output is ``features``."""

import io
import logging
import warnings
from contextlib import redirect_stdout
from typing import Any

import torch

from fieldguide.base.errors import InputError
from fieldguide.data.inputs import EncoderSpec, Kind
from fieldguide.encoders.image_networks import ImageNetwork
from fieldguide.encoders.loading import quiet_transformers
from fieldguide.encoders.onnx_nodes import OPSET
from fieldguide.encoders.runners import uses_int8
from fieldguide.encoders.text_networks import TextNetwork


def traced(spec: EncoderSpec, kind: Kind) -> Any:
    """The network in float32. It takes ``images``, or ``input_ids`` and ``attention_mask``."""
    free = torch.export.Dim.DYNAMIC
    network: torch.nn.Module
    if kind == "texts":
        network, is_padded = TextNetwork(spec), spec.preprocessing["pad_fully"]
        ids = torch.ones(2, spec.preprocessing["max_tokens"] if is_padded else 7, dtype=torch.int64)
        examples = {"input_ids": ids, "attention_mask": ids.clone()}
        shape = {0: free} if is_padded else {0: free, 1: free}
    else:
        network, size = ImageNetwork(spec), spec.preprocessing["crop"] or spec.preprocessing["resize"]
        examples, shape = {"images": torch.zeros(2, *size, 3, dtype=torch.uint8)}, {0: free}
    if uses_int8(spec, kind):
        # Plain attention leaves out the passes that guard against a row with every token masked, which cannot occur.
        with quiet_transformers():
            network.backbone.set_attn_implementation("eager")

    logging.disable(logging.WARNING)  # the exporter reports its own internals
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stdout(io.StringIO()):
            program = torch.onnx.export(
                network.eval(), tuple(examples.values()), input_names=list(examples), output_names=["features"],
                dynamic_shapes=[shape] * len(examples), opset_version=OPSET, dynamo=True, verbose=False,
            )  # fmt: skip
    except torch.onnx.OnnxExporterError as error:
        fix = "Train on features, and export that model."
        if uses_int8(spec, kind):
            fix = "Set FIELDGUIDE_INT8=0 to run it in PyTorch instead."
        raise InputError(f"PyTorch cannot convert the encoder {spec.id} to ONNX. {fix}") from error
    finally:
        logging.disable(logging.NOTSET)
    assert program is not None
    model = program.model_proto
    graph = model.graph
    for part in (graph, *graph.node, *graph.value_info, *graph.input, *graph.output, *graph.initializer):
        del part.metadata_props[:]  # stack traces, with this machine's paths
    return model
