"""The steps around a text encoder as ONNX nodes: passages before it, and their mean and their words after it."""

from dataclasses import dataclass

import numpy as np
from onnx import TensorProto, helper

from fieldguide.base.arrays import Floats
from fieldguide.data.word_rows import WORD_LENGTH
from fieldguide.encoders.runtime.nodes import FLOAT, Nodes
from fieldguide.encoders.text.passages import PassageCutter
from fieldguide.words.focus import SHARPNESS
from fieldguide.words.scorer import LARGEST_EXPONENT, WordHead, WordScorer
from fieldguide.words.tfidf import TfidfHead

INTEGER = TensorProto.INT64
ZERO, ONE, FIRST_AXIS, SECOND_AXIS = np.array(0), np.array(1), np.array([0]), np.array([1])
INPUTS = ("input_ids", "attention_mask")
# More than any vocabulary has, so that a text's number and a token's make one integer.
TOKEN_IDS = np.array(2**32)


@dataclass(frozen=True)
class Passages:
    """The names of some values in a graph.

    Attributes:
        ids: ``(passages, tokens)``, padded, as the encoder takes them.
        mask: With those.
        texts: ``(passages,)``: each one's text.
        is_content: ``(passages, tokens)``: which tokens are the text's own.
    """

    ids: str
    mask: str
    texts: str
    is_content: str


@dataclass(frozen=True)
class Words:
    """The names of the values that hold each text's distinct tokens.

    Attributes:
        vectors: ``(words, width)``.
        keys: ``(words,)``: each one's text and token id, as one integer.
        members: ``(texts, words)``: 1 where the word is the text's.
    """

    vectors: str
    keys: str
    members: str


def put_passages_before_encoder(graph: Nodes, cut: PassageCutter) -> Passages:
    """Make the graph take whole texts. The encoder's ``features`` and ``words`` are then those of their passages."""
    body = graph.model.graph
    encoder_nodes = list(body.node)
    del body.node[:], body.input[:]
    body.input.extend(helper.make_tensor_value_info(name, INTEGER, ["samples", "tokens"]) for name in INPUTS)
    passages = _passages(Nodes(graph.model, "passages"), cut)
    renamed = dict(zip(INPUTS, (passages.ids, passages.mask), strict=True))
    for node in encoder_nodes:
        node.input[:] = [renamed.get(name, name) for name in node.input]
    body.node.extend(encoder_nodes)
    return passages


def _passages(graph: Nodes, cut: PassageCutter) -> Passages:
    """What :class:`~fieldguide.encoders.text.passages.PassageCutter` gives for each text."""
    node = graph.node

    def integers(flags: str) -> str:
        return node("Cast", flags, to=INTEGER)

    def row_sums(values: str) -> str:
        return node("ReduceSum", values, SECOND_AXIS)

    def picked(values: str, flags: str) -> str:
        return node("Compress", values, node("Reshape", flags, np.array([-1])))

    def runs_of(starts: str) -> tuple[str, str]:
        """For each token, the number of its run and its place in it."""
        numbers = node("Sub", node("CumSum", integers(starts), ZERO), ONE)
        places = node("Range", ZERO, node("Size", numbers), ONE)
        return numbers, node("Sub", places, node("Gather", node("Compress", places, starts), numbers))

    # 1. Which tokens are the text's own, and in which of its sentences. A short text is one sentence.
    counted = node("Mul", node("CumSum", "attention_mask", ONE), "attention_mask")
    last = node("Sub", row_sums("attention_mask"), np.array(len(cut.after)))
    is_inside = node("And", node("Greater", counted, np.array(len(cut.before))), node("LessOrEqual", counted, last))
    is_end = node("Equal", "input_ids", np.array(cut.sentence_end))
    is_own = node("And", is_inside, node("Not", is_end))
    is_long = node("Greater", row_sums(integers(is_own)), np.array(cut.most_in_one_piece))
    sentences = node("CumSum", integers(node("And", is_end, is_long)), ONE)
    texts = node("CumSum", node("Add", node("Mul", "input_ids", ZERO), ONE), ZERO, exclusive=1)

    # 2. Lay all those tokens in a row, and start a passage with each sentence and after every `most` tokens.
    ids, sentence_numbers = (
        picked("input_ids", is_own),
        picked(node("Add", node("Mul", texts, TOKEN_IDS), sentences), is_own),
    )
    previous = node("Slice", node("Concat", np.array([-1]), sentence_numbers, axis=0), FIRST_AXIS, np.array([-1]))
    _, places = runs_of(node("Not", node("Equal", sentence_numbers, previous)))
    starts = node("Equal", node("Mod", places, np.array(cut.most)), ZERO)
    numbers, places = runs_of(starts)

    # 3. A row for each distinct passage of a text: the text's number, and then its tokens, or -1. One more row, of
    # the text -1, is the empty passage, which stands for every text that has no tokens.
    def columns(*vectors: str) -> str:
        return node("Concat", *(node("Unsqueeze", vector, SECOND_AXIS) for vector in vectors), axis=1)

    owners = node("Concat", node("Compress", picked(texts, is_own), starts), np.array([-1]), axis=0)
    width = node("Add", node("ReduceMax", node("Concat", places, FIRST_AXIS, axis=0)), np.array([1 + len(cut.after)]))
    table = node("Expand", np.array(-1), node("Concat", node("Shape", owners), width, axis=0))
    table = node("ScatterND", table, columns(numbers, places), ids)
    table = node("Unique", node("Concat", columns(owners), table, axis=1), axis=0, sorted=0)
    owners, table = (
        node("Gather", table, ZERO, axis=1),
        node("Slice", table, SECOND_AXIS, np.array([2**31]), SECOND_AXIS),
    )

    # 4. Put the tokenizer's own tokens around each.
    is_content = node("Pad", node("GreaterOrEqual", table, ZERO), np.array([0, len(cut.before), 0, 0]))
    lengths = node("Add", row_sums(integers(is_content)), np.array(len(cut.before)))
    table = node("Pad", node("Max", table, ZERO), np.array([0, len(cut.before), 0, 0]))
    places = node("Range", ZERO, node("Gather", node("Shape", table), ONE), ONE)
    for at, token in enumerate(cut.before):
        table = node("Where", node("Equal", places, np.array(at)), np.array(token), table)
    for at, token in enumerate(cut.after):
        table = node("Where", node("Equal", places, node("Add", lengths, np.array(at))), np.array(token), table)
    mask = integers(node("Less", places, node("Add", lengths, np.array(len(cut.after)))))
    return Passages(table, mask, owners, is_content)


def text_features(graph: Nodes, passages: Passages, prototypes: Floats | None) -> str:
    """The mean of each text's passages, after :func:`~fieldguide.words.focus.focused` if there are prototypes."""
    vectors, members = graph.unit("features"), _members(graph, passages.texts)
    is_empty_passage = graph.node("Cast", graph.node("Less", passages.texts, ZERO), to=FLOAT)
    members = graph.node("Add", members, graph.node("Mul", _has_none(graph, members), is_empty_passage))
    whole = graph.unit(graph.node("MatMul", members, vectors))
    if prototypes is None:
        return whole

    def nearness(rows: str) -> str:
        return graph.node("ReduceMax", graph.node("MatMul", rows, prototypes.T), SECOND_AXIS)

    def weights(rows: str) -> str:
        return graph.node("Exp", graph.node("Mul", nearness(rows), np.array(SHARPNESS, np.float32)))

    shares = graph.node("Mul", members, graph.node("Transpose", weights(vectors)))
    has_point = graph.node("Greater", graph.node("ReduceMax", shares, SECOND_AXIS), weights(whole))
    return graph.node("Where", has_point, graph.unit(graph.node("MatMul", shares, vectors)), whole)


def distinct_words(graph: Nodes, passages: Passages) -> Words:
    node, is_content = graph.node, graph.node("Reshape", passages.is_content, np.array([-1]))
    owners = node("Mul", node("Unsqueeze", passages.texts, SECOND_AXIS), TOKEN_IDS)
    keys = node("Compress", node("Add", owners, passages.ids), is_content)
    firsts = f"{node('Unique', keys, sorted=0)}.firsts"
    graph.model.graph.node[-1].output.append(firsts)
    vectors = node("Compress", node("Flatten", node("Cast", "words", to=FLOAT), axis=2), is_content, axis=0)
    keys = node("Gather", keys, firsts)
    return Words(node("Gather", vectors, firsts), keys, _members(graph, node("Div", keys, TOKEN_IDS)))


def word_head_scores(graph: Nodes, words: Words, head: WordHead) -> str:
    """What :func:`~fieldguide.words.scorer.scores_of` gives."""
    node, bounds = graph.node, (np.array(sign * LARGEST_EXPONENT, np.float32) for sign in (-1, 1))
    matches = node("Exp", node("Clip", node("MatMul", words.vectors, head.weight / np.float32(WORD_LENGTH)), *bounds))
    logs = node("Log", node("Add", node("MatMul", words.members, matches), _has_none(graph, words.members)))
    return node("Add", node("Mul", logs, np.array(head.scale, np.float32)), head.bias)


def word_scores(graph: Nodes, words: Words, scorer: WordScorer) -> str:
    """What the :class:`~fieldguide.words.scorer.WordScorer` gives."""
    node = graph.node

    def tfidf_scores(head: TfidfHead) -> str:
        rows = np.full(head.tokens.max(initial=0) + 2, len(head.tokens), np.int32)  # by id; the last for all beyond
        rows[head.tokens] = np.arange(len(head.tokens))
        ids = node("Min", node("Mod", words.keys, TOKEN_IDS), np.array(len(rows) - 1))
        terms = node("Gather", head.table, node("Gather", rows, ids))
        sums, classes = node("MatMul", words.members, terms), head.weight.shape[1]
        squares = node("Max", node("Gather", sums, np.array([classes]), axis=1), np.array(1, np.float32))
        return node("Div", node("Gather", sums, np.arange(classes), axis=1), node("Sqrt", squares))

    parts, seen = [], 0
    if scorer.learned is not None:
        scores, seen = word_head_scores(graph, words, scorer.learned), len(scorer.learned.bias)
        if scorer.tfidf is not None:
            scores = node("Add", scores, tfidf_scores(scorer.tfidf))
        parts.append(node("Sub", scores, node("ReduceMax", scores, SECOND_AXIS)))
    if scorer.named is not None:
        scores = word_head_scores(graph, words, scorer.named)
        if seen:
            of_seen, others = (np.arange(*ends) for ends in ((0, seen), (seen, len(scorer.named.bias))))
            best = node("ReduceMax", node("Gather", scores, of_seen, axis=1), SECOND_AXIS)
            scores = node("Sub", node("Gather", scores, others, axis=1), best)
        parts.append(scores)
    return node("Gather", node("Concat", *parts, axis=1), scorer.columns.astype(np.int64), axis=1)


def _members(graph: Nodes, owners: str) -> str:
    """``(texts, items)``: 1 where the item is the text's."""
    texts = graph.node("Range", ZERO, graph.node("Gather", graph.node("Shape", "input_ids"), ZERO), ONE)
    return graph.node("Cast", graph.node("Equal", graph.node("Unsqueeze", texts, SECOND_AXIS), owners), to=FLOAT)


def _has_none(graph: Nodes, members: str) -> str:
    """``(texts, 1)``: 1 for a text without any item."""
    counts = graph.node("ReduceSum", members, SECOND_AXIS)
    return graph.node("Relu", graph.node("Sub", np.array(1, np.float32), counts))
