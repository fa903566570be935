"""Trace an encoder's PyTorch network into an ONNX graph, whose outputs are ``features`` and perhaps ``words``."""

import io
import logging
import warnings
from contextlib import redirect_stdout
from typing import Any

import torch

from fieldguide.base.errors import InputError, require_extra
from fieldguide.data.encoder_spec import EncoderSpec, Kind
from fieldguide.encoders.pytorch.image_networks import ImageNetwork
from fieldguide.encoders.pytorch.loading import quiet_transformers
from fieldguide.encoders.pytorch.text_networks import TextNetwork
from fieldguide.encoders.runtime.nodes import OPSET


def traced(spec: EncoderSpec, kind: Kind, for_int8: bool) -> Any:
    """The network in float32. It takes ``images``, or ``input_ids`` and ``attention_mask``."""
    require_extra("onnxscript", "torch")
    free = torch.export.Dim.DYNAMIC
    network: torch.nn.Module
    if spec.texts and kind == "texts":
        network, is_padded = TextNetwork(spec), spec.texts.pad_fully
        ids = torch.ones(2, spec.texts.max_tokens if is_padded else 7, dtype=torch.int64)
        examples = {"input_ids": ids, "attention_mask": ids.clone()}
        shape = {0: free} if is_padded else {0: free, 1: free}
    else:
        assert spec.images is not None
        network, size = ImageNetwork(spec), spec.images.size
        examples, shape = {"images": torch.zeros(2, *size, 3, dtype=torch.uint8)}, {0: free}
    if for_int8:
        # Plain attention leaves out the passes that guard against a row with every token masked, which cannot occur.
        with quiet_transformers():
            network.backbone.set_attn_implementation("eager")

    outputs = ["features"] if spec.word_layer is None else ["features", "words"]
    disabled = logging.root.manager.disable
    logging.disable(max(disabled, logging.WARNING))  # the exporter reports its own internals
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stdout(io.StringIO()):
            program = torch.onnx.export(
                network.eval(), tuple(examples.values()), input_names=list(examples), output_names=outputs,
                dynamic_shapes=[shape] * len(examples), opset_version=OPSET, dynamo=True, verbose=False,
            )  # fmt: skip
    except torch.onnx.OnnxExporterError as error:
        fix = "Train on features, and export that model."
        if for_int8:
            fix = "Set FIELDGUIDE_INT8=0 to run it in PyTorch instead."
        raise InputError(f"PyTorch cannot convert the encoder {spec.id} to ONNX. {fix}") from error
    finally:
        logging.disable(disabled)
    assert program is not None
    model = program.model_proto
    graph = model.graph
    for part in (graph, *graph.node, *graph.value_info, *graph.input, *graph.output, *graph.initializer):
        del part.metadata_props[:]  # stack traces, with this machine's paths
    return model
