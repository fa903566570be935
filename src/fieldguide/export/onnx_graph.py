"""A predictor's steps as ONNX nodes."""

from typing import Any

import numpy as np
from onnx import TensorProto, helper

from fieldguide import __version__
from fieldguide.base.arrays import Floats
from fieldguide.data.encoder_spec import EncoderSpec
from fieldguide.encoders.runtime.nodes import Nodes, empty_model
from fieldguide.encoders.text.passages import passage_cutter
from fieldguide.export.onnx_texts import (
    SECOND_AXIS,
    Passages,
    distinct_words,
    put_passages_before_encoder,
    text_features,
    word_scores,
)
from fieldguide.head import NEVER, Head
from fieldguide.novelty.detector import Detector
from fieldguide.novelty.of_marks import StrangerScorer
from fieldguide.prediction.gate import Gate
from fieldguide.prediction.predictions import MAX_NOVELTY
from fieldguide.prediction.predictor import Predictor
from fieldguide.statistics.transform import FeatureTransform


class Graph(Nodes):
    """Appends nodes to a model whose last value is ``features``, or to an empty one whose input that is."""

    def __init__(self, encoder: Any, feature_size: int) -> None:
        if encoder is None:
            # Doubles, since raw measurements may need more digits than float32 has until they are shifted.
            features = helper.make_tensor_value_info("features", TensorProto.DOUBLE, ["samples", feature_size])
            encoder = empty_model([features])
        del encoder.graph.output[:]
        encoder.producer_name, encoder.producer_version = "fieldguide", __version__
        super().__init__(encoder, "fieldguide")

    def declare(self, output: str, element_type: int, *columns: int) -> None:
        """Make a value an output, with a row for each sample."""
        self.model.graph.output.append(helper.make_tensor_value_info(output, element_type, ["samples", *columns]))

    def declare_status(self, **flags: str) -> None:
        """Add the output ``status``: the name of the last of these flags that is true of a sample, or ``"ok"``."""
        index: Any = np.array(0)
        for position, flag in enumerate(flags.values(), start=1):
            index = self.node("Where", flag, np.array(position), index)
        self.node("Gather", np.array(["ok", *flags], object), index, output="status")
        self.declare("status", TensorProto.STRING)


def transformed_features(
    graph: Graph, spec: EncoderSpec | None, transform: FeatureTransform, focus: Floats | None = None
) -> tuple[str, Passages | None]:
    """The rows that a head scores, and the passages of the texts if the encoder gives their words."""
    rows, passages = "features", None
    if spec is not None and spec.word_layer is not None:
        passages = put_passages_before_encoder(graph, passage_cutter(spec))
        rows = text_features(graph, passages, focus)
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
    return rows, passages


def add_predictor(graph: Graph, predictor: Predictor, max_novelty: float, threshold: float | None) -> dict[str, Any]:
    """The head and the novelty as nodes, and their outputs. Returns the metadata of this kind of model."""
    transform, head = predictor.ready()
    rows, passages = transformed_features(graph, predictor.inputs.encoder, transform, predictor.focus)
    scores = graph.node("Gemm", rows, head.weight, head.bias)
    if predictor.active_gate is not None:
        scores = _gated(graph, predictor.active_gate, scores, rows)
    if (adaptation := predictor.adaptation) is not None:
        scores = graph.node("Gemm", rows, adaptation.head.weight, scores, beta=adaptation.weight)
        scores = graph.node("Add", scores, adaptation.head.bias)
    scores = graph.node("Add", scores, predictor.prior_logits)
    if predictor.words is not None and passages is not None:
        of_words = word_scores(graph, distinct_words(graph, passages), predictor.words)
        of_words = graph.node("Mul", of_words, np.array(predictor.word_weight, np.float32))
        scores = graph.node("Mul", scores, np.array(predictor.words.average_weight, np.float32))
        scores = graph.node("Sum", scores, of_words, predictor.rest_of_prior.astype(np.float32))
    graph.node("Softmax", scores, output="probabilities", axis=1)
    labels = predictor.classes if predictor.classes.dtype.kind == "i" else predictor.classes.astype(str).astype(object)
    graph.node("Gather", labels, graph.node("ArgMax", scores, axis=1, keepdims=0), output="label")

    novelty = _novelty(graph, predictor.familiarity.detectors if predictor.familiarity else [], rows)
    confidence = graph.node("ReduceMax", "probabilities", SECOND_AXIS, keepdims=0)
    if predictor.strangers is not None:
        confidence, novelty = _allowing_for_strangers(graph, predictor.strangers, rows, confidence, novelty)
    graph.node("Identity", confidence, output="confidence")
    graph.node("Identity", novelty, output="novelty")

    graph.declare("label", TensorProto.INT64 if labels.dtype.kind == "i" else TensorProto.STRING)
    graph.declare("probabilities", TensorProto.FLOAT, len(labels))
    graph.declare("novelty", TensorProto.FLOAT)
    graph.declare_status(
        unsure=graph.node("Less", confidence, np.array(threshold or 0, np.float32)),
        unfamiliar=graph.node("Greater", novelty, np.array(max_novelty, np.float32)),
    )
    if predictor.strangers is not None or threshold is not None:  # otherwise it is just the best probability
        graph.declare("confidence", TensorProto.FLOAT)
    return {"multi_label": False}


def _allowing_for_strangers(
    graph: Graph, scorer: StrangerScorer, rows: str, confidence: str, novelty: str
) -> tuple[str, str]:
    """The confidence and novelty of :meth:`~fieldguide.prediction.predictor.Predictor.predictions`."""
    node, rows = graph.node, graph.unit(rows)
    regression, (columns, axes, _) = scorer.regression, scorer.regression.products.shape

    def applied(head: Head) -> str:
        return node("Gemm", rows, head.weight.astype(np.float32), head.bias.astype(np.float32))

    coordinates = graph.unit(applied(regression.axes))
    halves = node("MatMul", coordinates, regression.products.reshape(-1, axes).T)
    halves = node("Reshape", halves, np.array([0, columns, axes]))
    products = node("Squeeze", node("MatMul", halves, node("Unsqueeze", coordinates, np.array([2]))), np.array([2]))
    scores = node("Add", applied(regression.linear), products)
    of_marks, of_classes = (node("Gather", scores, part, axis=1) for part in np.split(np.arange(columns), [1]))
    cues = [node("ReduceMax", each, SECOND_AXIS) for each in (of_marks, of_classes, applied(scorer.means))]
    logits = node("Add", node("MatMul", node("Concat", *cues, axis=1), scorer.weights[:-1]), scorer.weights[-1:])
    chances = node("Sigmoid", logits)
    confidence = node("Mul", confidence, node("Sub", np.array(1, np.float32), chances))
    rise = node("Mul", chances, np.array(1 - MAX_NOVELTY, np.float32))
    as_marked = node("Max", novelty, node("Add", rise, np.array(MAX_NOVELTY, np.float32)))
    return confidence, node("Where", node("Greater", chances, confidence), as_marked, novelty)


def _gated(graph: Graph, gate: Gate, scores: str, rows: str) -> str:
    """The scores after :meth:`~fieldguide.prediction.gate.Gate.apply`."""

    def best(of: str) -> str:
        return graph.node("ReduceMax", of, np.array([1]))

    well_known = [best(graph.node("Add", scores, np.where(gate.gated, NEVER, 0).astype(np.float32)))]
    if len(gate.dropped.bias):
        well_known.append(best(graph.node("Gemm", rows, gate.dropped.weight, gate.dropped.bias)))
    reference = best(graph.node("Gemm", rows, gate.reference.weight, gate.reference.bias))
    shift = graph.node("Sub", graph.node("Max", *well_known), reference)
    return graph.node("Add", scores, graph.node("Mul", shift, gate.gated.astype(np.float32)))


def _novelty(graph: Graph, detectors: list[Detector], rows: str) -> str:
    """What :class:`~fieldguide.novelty.detector.Familiarity` gives."""
    if not detectors:
        return graph.node("Mul", graph.node("ReduceMax", rows, np.array([1]), keepdims=0), np.array(0, np.float32))

    def squared_lengths(of: str) -> str:
        return graph.node("ReduceSumSquare", of, np.array([1]))

    logits = []
    for detector in detectors:
        centred = graph.node("Sub", rows, detector.origin)
        nearest = graph.node("Gemm", centred, detector.anchors.weight, detector.anchors.bias)
        squares = graph.node("Sub", squared_lengths(centred), graph.node("ReduceMax", nearest, np.array([1])))
        if detector.projection.size:
            squares = graph.node("Sub", squares, squared_lengths(graph.node("MatMul", centred, detector.projection)))
        distances, knots = graph.node("Sqrt", graph.node("Relu", squares)), detector.distances.astype(np.float32)
        # Linear interpolation, as a sum of one ramp for each stretch between two knots.
        ramps = graph.node("Div", graph.node("Sub", distances, knots[:-1]), np.diff(knots))
        ramps = graph.node("Clip", ramps, np.array(0, np.float32), np.array(1, np.float32))
        rise = graph.node("MatMul", ramps, np.diff(detector.logits).astype(np.float32))
        logits.append(graph.node("Add", rise, np.array(detector.logits[0], np.float32)))
    return graph.node("Sigmoid", graph.node("Min", *logits))
