"""A multi-label predictor's steps as ONNX nodes."""

from typing import Any

import numpy as np
from onnx import TensorProto

from fieldguide.export.onnx_graph import Graph, transformed_features
from fieldguide.export.onnx_texts import SECOND_AXIS, Passages, distinct_words, word_head_scores
from fieldguide.multilabel.predictor import LEAST_PROBABILITY, MultiLabelPredictor
from fieldguide.multilabel.scorer import FEATURES, LENGTH, NAME, RIVALS, USUAL_WORDS, WORDS, Heads


def add_multi_label_predictor(graph: Graph, predictor: MultiLabelPredictor, threshold: float | None) -> dict[str, Any]:
    """The outputs ``decisions``, ``probabilities`` and, with a threshold, ``status``. Returns this kind's metadata."""
    rows, passages = transformed_features(graph, predictor.inputs.encoder, predictor.transform)
    node, weighting = graph.node, predictor.by_features
    if passages is not None and predictor.with_words is not None:
        weighting = predictor.with_words
    # A row for each sample, even if no head gives a term.
    logits = node("Expand", weighting.bias, node("Shape", node("ReduceMax", rows, SECOND_AXIS)))
    for term, values in _terms(graph, predictor.heads, rows, passages).items():
        logits = node("Add", logits, node("Mul", values, weighting.weights[term]))
    probabilities = node("Mul", node("Sigmoid", logits), weighting.ceilings)
    probabilities = node("Gather", probabilities, predictor.columns.astype(np.int64), axis=1)
    node("Max", probabilities, np.array(LEAST_PROBABILITY, np.float32), output="probabilities")
    cuts = weighting.cuts[predictor.columns]
    is_given = node("Greater", "probabilities", cuts)
    graph.declare("decisions", TensorProto.INT64, len(cuts))
    graph.declare("probabilities", TensorProto.FLOAT, len(cuts))
    if threshold is not None:
        is_given = _sure_labels(graph, is_given, threshold)
    node("Cast", is_given, to=TensorProto.INT64, output="decisions")
    return {"multi_label": True, "cuts": cuts.tolist()}


def _sure_labels(graph: Graph, is_given: str, threshold: float) -> str:
    """What :meth:`~fieldguide.multilabel.predictions.MultiLabelPredictions.with_threshold` leaves, and the status."""
    node = graph.node
    confidence = node("ReduceProd", node("Where", is_given, "probabilities", np.array(1, np.float32)), SECOND_AXIS)
    has_labels = node("ReduceMax", node("Cast", is_given, to=TensorProto.FLOAT), SECOND_AXIS)
    is_unsure = node("Less", confidence, node("Mul", has_labels, np.array(threshold, np.float32)))
    graph.declare_status(unsure=node("Squeeze", is_unsure, SECOND_AXIS))
    return node("And", is_given, node("Not", is_unsure))


def _terms(graph: Graph, heads: Heads, rows: str, passages: Passages | None) -> dict[int, str]:
    """What :meth:`~fieldguide.multilabel.scorer.Heads.terms` gives, without those that are 0."""
    node, terms = graph.node, {}
    if heads.names is not None:
        shares = node("LogSoftmax", node("Gemm", rows, heads.names.weight, heads.names.bias), axis=1)
        terms[NAME] = node("Gather", shares, np.arange(len(heads.seen)), axis=1)
    if heads.features is not None:
        terms[FEATURES] = node("Gemm", rows, heads.features.weight, heads.features.bias)
        rivals = node("Gather", terms[FEATURES], np.flatnonzero(heads.seen), axis=1)
        terms[RIVALS] = node("ReduceLogSumExp", rivals, SECOND_AXIS)
    if heads.words is not None and passages is not None:
        words = distinct_words(graph, passages)
        terms[WORDS] = word_head_scores(graph, words, heads.words)
        lengths = node("Max", node("ReduceSum", words.members, SECOND_AXIS), np.array(1, np.float32))
        terms[LENGTH] = node("Log", node("Div", lengths, np.array(USUAL_WORDS, np.float32)))
    return terms
