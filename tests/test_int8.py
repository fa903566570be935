"""Encoders that are converted to 8-bit integers, and run in ONNX Runtime."""

import json
import os
import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from hypothesis import given
from hypothesis import strategies as st
from onnx import TensorProto, helper
from test_running import python
from tokenizers import Tokenizer
from worlds import COLOURS, PLACES, read_rows, square, write_sentences

import fieldguide
from fieldguide import FieldguideWarning, ZeroShotClassifier, embed
from fieldguide.base.arrays import unit_rows
from fieldguide.data.inputs import Inputs
from fieldguide.encoders import encode, identify
from fieldguide.encoders.runtime import conversion, store
from fieldguide.encoders.runtime.nodes import Nodes, empty_model
from fieldguide.encoders.runtime.quantization import quantize, quantized_columns
from fieldguide.encoders.runtime.sessions import new_session
from fieldguide.encoders.text.encoder import TextEncoder

TEXTS = ["buy a car", "fix my phone", "help", "sell the house", "please find my car now", "help " * 40]
PHOTOS = [square(colour, place, np.random.default_rng(0)) for colour in COLOURS for place in PLACES]


def quantized_product(tokens, weights, rotated_channels):
    """A function from tokens to their product with the weights."""
    model = empty_model([helper.make_tensor_value_info("x", TensorProto.FLOAT, [None, len(weights)])])
    Nodes(model, "test").node("MatMul", "x", weights, output="y")
    model.graph.output.add(name="y")
    quantize(model, {"x": tokens}, rotated_channels)
    operators, is_rotated = [node.op_type for node in model.graph.node], rotated_channels > 1 and len(weights) % 2 == 0
    assert (operators.count("MatMulInteger"), operators.count("MatMul")) == (1, is_rotated)  # only that stays in floats
    session = new_session(model.SerializeToString(), 1)
    return lambda rows: session.run(None, {"x": rows})[0]


@given(st.integers(0, 2**32), st.integers(1, 40), st.booleans(), st.sampled_from([1, 16]))
def test_a_quantized_product_is_close_and_each_token_stands_alone(seed, channels, is_one_sided, rotated_channels):
    rng = np.random.default_rng(seed)
    weights = rng.normal(size=(channels, 30)).astype(np.float32)
    tokens = (rng.normal(size=(50, channels)) * 10.0 ** rng.integers(-3, 4, (50, 1))).astype(np.float32)
    tokens = np.abs(tokens) if is_one_sided else tokens
    tokens[0] = 0
    product = quantized_product(tokens, weights, rotated_channels)
    bound = 0.02 * np.linalg.norm(tokens, axis=1) * np.linalg.norm(weights)
    assert (np.linalg.norm(product(tokens) - tokens @ weights, axis=1) <= bound).all()
    assert np.array_equal(product(tokens[7:8]), product(tokens)[7:8])


def test_rotating_lessens_the_error_where_a_few_values_are_large():
    tokens, weights = np.random.default_rng(0).standard_t(3, (2, 256, 256)).astype(np.float32)
    plain, rotated = (quantized_product(tokens, weights, block)(tokens) - tokens @ weights for block in (1, 16))
    assert rotated.var() < 0.5 * plain.var()


def test_photos_are_rotated_only_if_the_encoders_identity_says_so(encoder):
    spec = identify(encoder("wide vision"))
    unrotated = replace(spec, rotated_channels=1)
    features = [encode(each, Inputs("images", PHOTOS), "cpu").items for each in (spec, unrotated)]
    assert 1e-4 < np.abs(unit_rows(features[0]) - unit_rows(features[1])).max() < 0.03


@given(st.integers(0, 2**32), st.integers(2, 9))
def test_no_sum_of_two_products_can_overflow_16_bits(seed, rows):
    integers, _ = quantized_columns(np.random.default_rng(seed).normal(3, 1, (rows, 20)).astype(np.float32))
    assert 255 * np.abs(integers[:-1:2].astype(int) + integers[1::2]).max() < 2**15


@pytest.mark.parametrize(
    ("name", "items"), [("wide sentence", TEXTS), ("wide vision", PHOTOS)], ids=["texts", "photos"]
)
def test_features_are_close_to_pytorchs_and_do_not_depend_on_the_batch(encoder, name, items, monkeypatch):
    monkeypatch.setenv("FIELDGUIDE_CACHE_MB", "0")
    together = embed(items, encoder(name))
    alone = np.vstack([embed([item], encoder(name)).items for item in items])
    assert alone == pytest.approx(together.items, abs=1e-6)
    monkeypatch.setenv("FIELDGUIDE_INT8", "0")
    spec, kind = identify(encoder(name)), together.made_by[1]
    assert (together.made_by[0].int8, spec.int8) == (kind, None)
    in_floats = encode(spec, Inputs(kind, items))
    errors = np.linalg.norm(unit_rows(in_floats.items) - unit_rows(together.items), axis=1)
    assert 1e-4 < errors.min() <= errors.max() < 0.03


def test_an_unreadable_photo_keeps_its_row(encoder):
    with pytest.warns(FieldguideWarning, match="1 of the 3"):
        features = embed([PHOTOS[0], b"broken", PHOTOS[1]], encoder("wide vision")).items
    assert np.isnan(features).any(1).tolist() == [False, True, False]


def test_a_model_that_was_trained_in_floats_keeps_its_features(encoder, monkeypatch):
    spec = identify(encoder("wide sentence"))
    earlier = replace(spec, int8=None)
    features = encode(earlier, Inputs("texts", TEXTS))
    in_integers = encode(spec, Inputs("texts", TEXTS))
    monkeypatch.setenv("FIELDGUIDE_INT8", "0")
    assert np.array_equal(encode(spec, Inputs("texts", TEXTS)).items, features.items)
    assert not np.array_equal(in_integers.items, features.items)
    monkeypatch.delenv("FIELDGUIDE_INT8")
    classifier = ZeroShotClassifier(TEXTS, text_encoder=spec.id).fit(features, TEXTS)
    assert classifier.model_.registry.shared_space


@pytest.mark.skipif(os.name != "posix", reason="needs fork")
def test_predicting_needs_no_pytorch_leaves_telemetry_off_and_survives_a_fork(cli, encoder, monkeypatch):
    ZeroShotClassifier(["buy car", "fix phone"], encoder=encoder("wide sentence")).fit([]).save("m.fg")
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")
    done = python("""
import multiprocessing, os, sys
import fieldguide

sys.modules["torch"] = sys.modules["transformers"] = sys.modules["onnx"] = None
model = fieldguide.Predictor.load("m.fg")
assert model.predict(["fix my phone"], device="cpu").tolist() == ["fix phone"]
assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
worker = multiprocessing.get_context("fork").Process(target=model.predict, args=(["help " * 12], "cpu"), daemon=True)
worker.start()
worker.join(30)
assert worker.exitcode == 0
""")
    assert done.returncode == 0, done.stderr


def test_onnx_runtime_fuses_the_scaling_into_every_integer_product(encoder, monkeypatch, tmp_path):
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath = str(tmp_path / "optimized.onnx")
    graph = TextEncoder(identify(encoder("wide sentence"))).graph()
    monkeypatch.setattr(onnxruntime, "SessionOptions", lambda: options)
    new_session(graph.SerializeToString(), 1)
    operators = [node.op_type for node in onnx.load(tmp_path / "optimized.onnx").graph.node]
    assert (operators.count("MatMulIntegerToFloat"), operators.count("MatMulInteger")) == (6, 0)


def test_the_export_holds_the_same_network(cli, encoder):
    write_sentences()
    cli("train", "texts.csv", "--classes", "intents.csv", "--encoder", encoder("wide sentence"), "-o", "m.fg")
    cli("export", "m.fg", "-o", "m.onnx")
    texts = [row[0] for row in read_rows("later.csv")[1:]]
    encodings, session = (
        Tokenizer.from_file("m.tokenizer.json").encode_batch(texts),
        onnxruntime.InferenceSession("m.onnx"),
    )
    tokens = {"input_ids": [e.ids for e in encodings], "attention_mask": [e.attention_mask for e in encodings]}
    expected = fieldguide.Predictor.load("m.fg").predict_proba(texts, device="cpu")
    assert session.run(["probabilities"], tokens)[0] == pytest.approx(expected, abs=1e-2)
    assert b"MatMulInteger" in Path("m.onnx").read_bytes()
    assert json.loads(session.get_modelmeta().custom_metadata_map["encoder"])["preprocessing"]["int8"] == "texts"


def test_a_network_that_would_lose_too_much_stays_in_floats(encoder, monkeypatch, tmp_path):
    monkeypatch.setattr(conversion, "MOST_ERROR", 1e-9)
    monkeypatch.setattr(store, "store_folder", lambda: tmp_path)
    assert b"MatMulInteger" not in TextEncoder(identify(encoder("wide sentence"))).graph().SerializeToString()


def test_it_is_converted_once_again_if_damaged_and_each_time_if_it_cannot_be_kept(monkeypatch, tmp_path):
    conversions = []
    monkeypatch.setattr(store, "store_folder", lambda: tmp_path / "store")
    stored = partial(store.stored_graph, ["an encoder"], lambda: conversions.append(1) or b"a graph")
    path = stored()
    assert (stored(), len(conversions)) == (path, 1)
    path.write_bytes(b"a grape")
    assert (stored().read_bytes(), len(conversions)) == (b"a graph", 2)

    shutil.rmtree(tmp_path / "store")
    (tmp_path / "store").touch()
    with pytest.warns(FieldguideWarning, match="HF_ASSETS_CACHE"):
        assert stored() == b"a graph"
