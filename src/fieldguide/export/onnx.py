"""Export a model as one ONNX file: encoder, transform, calibrated head and class names."""

import json
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from onnx import helper
from tokenizers import Regex
from tokenizers.normalizers import Replace, Sequence

from fieldguide.base import limits
from fieldguide.base.errors import InputError
from fieldguide.base.files import PathLike, replacing
from fieldguide.data.encoder_spec import EncoderSpec
from fieldguide.encoders.pipeline import encoder_for
from fieldguide.encoders.text.plain import SKIN_TONES, emoji_words
from fieldguide.encoders.text.tokenizing import new_tokenizer
from fieldguide.export.disclosure import refuse_to_give_samples_away
from fieldguide.export.onnx_graph import Graph, add_predictor
from fieldguide.export.onnx_multi_label import add_multi_label_predictor
from fieldguide.multilabel.predictor import MultiLabelPredictor
from fieldguide.persistence.model_file import AnyPredictor, open_classifier
from fieldguide.persistence.whole_model import load_model
from fieldguide.prediction.check import threshold_for
from fieldguide.prediction.predictions import MAX_NOVELTY, check_thresholds
from fieldguide.report import outputs


def export_onnx(
    model: Any,
    path: PathLike,
    max_novelty: float = MAX_NOVELTY,
    *,
    precision: float | None = None,
    allow_samples: bool = False,
) -> list[Path]:
    """Write a model for ONNX Runtime. docs/deploy.md gives its inputs and outputs.

    Args:
        model: A fitted classifier, or the path of a model file.
        path: The ONNX file to write. For texts the tokenizer goes beside it, as ``NAME.tokenizer.json``.
            They may replace only an earlier export.
        max_novelty: Above this, the output ``status`` is ``"unfamiliar"``. A multi-label model has no novelty.
        precision: As for ``classify``: the output ``status`` is ``"unsure"`` where it cannot be promised.
        allow_samples: Export even if a class or ``(none)`` rests on one or two samples, which the file would give away.

    Returns:
        The files written.
    """
    outputs.EXPORT.check(path)
    check_thresholds(max_novelty=max_novelty)
    with open_classifier(model) as parts:
        predictor = parts.predictor
    add_steps = _steps_of(predictor, max_novelty)
    threshold = None if precision is None else threshold_for(predictor.check, precision, max_novelty)
    if not allow_samples:
        refuse_to_give_samples_away(load_model(model) if isinstance(model, str | os.PathLike) else model.model_)
    spec, kind, written = predictor.inputs.encoder, predictor.inputs.kind, [Path(path)]
    if spec is not None and kind == "texts":
        written.append(Path(path).with_suffix(".tokenizer.json"))
        outputs.TOKENIZER.check(written[-1])
    graph = Graph(spec and encoder_for(spec, kind).graph(), predictor.inputs.feature_size)
    exported = graph.model
    metadata = add_steps(graph, threshold=threshold) | {
        "precision": precision,
        "threshold": threshold,
        "classes": predictor.labels,
        "takes": kind,
        "feature_names": predictor.inputs.feature_names,
        "encoder": spec and spec.record() | {"id": Path(spec.id).name if Path(spec.id).is_absolute() else spec.id},
    }
    helper.set_model_props(exported, {key: json.dumps(value) for key, value in metadata.items()})
    size = sum(len(tensor.raw_data) for tensor in exported.graph.initializer)
    limits.require_at_most(2**31 - 2**24, size, "One ONNX file would take {} bytes", "Use a smaller encoder.")
    with replacing(path) as scratch:
        scratch.write_bytes(exported.SerializeToString())
        if spec is not None and kind == "texts":
            with replacing(written[-1]) as beside:
                beside.write_text(_padding_tokenizer(spec), encoding="utf-8")
    return written


def _steps_of(predictor: AnyPredictor, max_novelty: float) -> Callable[..., dict[str, Any]]:
    """What adds this kind's nodes to a graph, and returns its own metadata. Refuses before an encoder is loaded."""
    if isinstance(predictor, MultiLabelPredictor):
        if max_novelty != MAX_NOVELTY:
            raise InputError("A model that gives several labels measures no novelty. Set no greatest novelty.")
        return partial(add_multi_label_predictor, predictor=predictor)
    predictor.ready()
    return partial(add_predictor, predictor=predictor, max_novelty=max_novelty)


def _padding_tokenizer(spec: EncoderSpec) -> str:
    """The encoder's tokenizer as JSON, set to pad a batch and to read emoji as the encoder does."""
    tokenizer = new_tokenizer(spec)
    if spec.word_layer is not None:
        steps = [Replace(symbols, f" {words} ") for symbols, words in emoji_words().items()]
        tokenizer.normalizer = Sequence([Replace(Regex(SKIN_TONES.pattern), ""), *steps, tokenizer.normalizer])
    if tokenizer.padding is None:
        tokenizer.enable_padding()  # any id will do, since the mask hides it
    return str(tokenizer.to_str())
