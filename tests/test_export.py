import copy
import json
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from test_words import COLOURS, FOOTER, sentences
from tokenizers import Tokenizer
from worlds import METHODS, World, read_rows, write_sentences, write_squares

import fieldguide
from fieldguide import InputError, MultiLabelClassifier, ZeroShotClassifier, export_onnx
from fieldguide.base.arrays import unit_rows
from fieldguide.data.encoder_spec import EncoderSpec
from fieldguide.data.inputs import Inputs
from fieldguide.encoders import encode
from fieldguide.encoders.image.resizing import prepared
from fieldguide.multilabel.scorer import LENGTH


def run(path, **inputs):
    return onnxruntime.InferenceSession(path).run(["label", "probabilities"], inputs)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("change", [lambda X: X, np.exp, lambda X: (X + 1e3) * 1.5 ** np.arange(48)])
def test_a_feature_model_predicts_the_same(world, method, change, tmp_path):
    X, X_test = change(world.X.astype(float)), change(world.X_test.astype(float))
    classifier = ZeroShotClassifier(world.classes, METHODS[method]).fit(X, world.y)
    export_onnx(classifier, tmp_path / "m.onnx")
    labels, probabilities = run(tmp_path / "m.onnx", features=X_test)
    assert labels.tolist() == classifier.predict(X_test).tolist()
    assert probabilities == pytest.approx(classifier.predict_proba(X_test), abs=1e-4)
    assert (tmp_path / "m.onnx").stat().st_size < world.X.nbytes / 3  # no room for the samples


@pytest.mark.parametrize("method", ["gaussian", "eszsl"])
@pytest.mark.parametrize("max_novelty", [0.5, 0.99])
def test_the_adaptation_and_the_novelty_are_exported(world, method, max_novelty, tmp_path):
    classifier = world.fit(method).adapt(world.X_test)
    X = np.vstack([world.X_test, np.random.default_rng(0).normal(size=(5, 48))])
    export_onnx(classifier, tmp_path / "m.onnx", max_novelty)
    labels, probabilities, novelty, status = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(
        None, {"features": X}
    )
    expected = classifier.classify(X, max_novelty=max_novelty)
    assert (labels.tolist(), status.tolist()) == (expected.guess.tolist(), expected.status.tolist())
    assert set(status) == {"ok", "unfamiliar"}
    assert novelty == pytest.approx(expected.novelty, abs=1e-3)
    assert probabilities == pytest.approx(classifier.predict_proba(X), abs=1e-4)


def exported(classifier, path, X, **options):
    """The outputs by name, and the metadata."""
    export_onnx(classifier, path, **options)
    session = onnxruntime.InferenceSession(path)
    outputs = zip(session.get_outputs(), session.run(None, {"features": X.astype(float)}), strict=True)
    metadata = session.get_modelmeta().custom_metadata_map
    return {output.name: values for output, values in outputs}, {key: json.loads(metadata[key]) for key in metadata}


@pytest.mark.parametrize("max_novelty", [0.99, 1])
def test_the_marks_and_a_precision_are_exported(checked, max_novelty, tmp_path):
    classifier, options = checked.classifier, {"precision": 0.9, "max_novelty": max_novelty}
    outputs, metadata = exported(classifier, tmp_path / "m.onnx", checked.X, **options)
    expected = classifier.classify(checked.X, **options)
    assert outputs["status"].tolist() == expected.status.tolist()
    assert set(outputs["status"]) == {"ok", "unsure"} | ({"unfamiliar"} if max_novelty < 1 else set())
    assert outputs["confidence"] == pytest.approx(expected.confidence, abs=1e-4)
    assert outputs["novelty"] == pytest.approx(expected.novelty, abs=1e-3)
    assert outputs["probabilities"] == pytest.approx(classifier.predict_proba(checked.X), abs=1e-4)
    assert (metadata["precision"], metadata["threshold"]) == (0.9, expected.min_confidence)


@pytest.mark.filterwarnings("ignore:The check sample does not show")
@pytest.mark.parametrize(("precision", "gives_labels"), [(0.8, True), (0.98, False)])
def test_a_multi_label_export_leaves_out_the_unsure_lists(checked, precision, gives_labels, tmp_path):
    outputs, _ = exported(checked.tagger, tmp_path / "m.onnx", checked.X, precision=precision)
    expected = checked.tagger.classify(checked.X, precision=precision)
    assert [set(checked.tagger.classes_[row == 1]) for row in outputs["decisions"]] == list(map(set, expected))
    assert outputs["status"].tolist() == expected.status.tolist()
    assert (set(outputs["status"]), any(expected)) == ({"ok", "unsure"}, gives_labels)


@pytest.mark.parametrize("kind", ["classifier", "tagger"])
def test_an_export_holds_nothing_of_the_check_sample_but_needs_one_for_a_precision(checked, kind, tmp_path):
    model = getattr(checked, kind)
    without = copy.copy(model).check(None)
    export_onnx(model, tmp_path / "a.onnx"), export_onnx(without, tmp_path / "b.onnx")
    assert (tmp_path / "a.onnx").read_bytes() == (tmp_path / "b.onnx").read_bytes()
    with pytest.raises(InputError, match="needs a check sample"):
        export_onnx(without, tmp_path / "c.onnx", precision=0.9)


def test_fewer_than_three_different_marks_are_not_exported(world, tmp_path):
    classifier, X = world.fit(), world.X_test[world.y_test == "class 29"]
    for marks in (X[:1], X[1:2], X[1:2] + 1e-3):
        with pytest.raises(InputError, match=r"three: '\(none\)'\."):
            export_onnx(classifier.partial_fit(marks, ["(none)"]), tmp_path / "m.onnx")
    export_onnx(classifier.partial_fit(X[2:3], ["(none)"]), tmp_path / "m.onnx")


def test_the_class_means_that_are_exported_give_no_lone_example_away(world):
    X, y = world.draw([29], 1)
    classifier = world.fit().partial_fit(X, y)
    detector = classifier.predictor_.familiarity.of_seen
    means = detector.anchors.weight.T / 2 + detector.origin
    assert np.abs(means - classifier.predictor_.transform(X)).max(1).min() > 0.01


def test_single_examples_can_be_rebuilt_so_they_are_exported_only_if_asked(cli):
    X = unit_rows(np.random.default_rng(0).normal(size=(20, 64)))
    ZeroShotClassifier().fit(X, range(20)).save("m.fg")
    assert "fewer than three: 0, 1, 2," in cli.refuses("export", "m.fg", "-o", "m.onnx")
    assert not Path("m.onnx").exists()
    cli("export", "m.fg", "-o", "m.onnx", "--allow-samples")
    arrays = map(onnx.numpy_helper.to_array, onnx.load("m.onnx").graph.initializer)
    head = next(array for array in arrays if array.shape == (64, 20))
    assert (unit_rows(head.T) * X).sum(1).min() > 0.9


def test_near_copies_count_once_and_removed_classes_count_too(world, tmp_path):
    X, y = world.draw([27, 28, 29], [3, 2, 1])
    lone = X[y == "class 29"]
    classifier = world.fit().partial_fit(np.vstack([X, lone + 1e-3, lone - 1e-3]), [*y, "class 29", "class 29"])
    with pytest.raises(InputError, match=r"three: 'class 28', 'class 29'\."):
        export_onnx(classifier.remove_classes("class 28"), tmp_path / "m.onnx")


def test_a_class_that_adapted_to_a_lone_input_is_named(tmp_path):
    world = World(noise=0.3)
    classifier = world.fit().adapt(world.draw(range(30), [10] * 29 + [1])[0])
    with pytest.raises(InputError, match=r"three: 'class 29'\."):
        export_onnx(classifier, tmp_path / "m.onnx")


def test_a_model_that_cannot_measure_novelty_exports_zeros(world, tmp_path):
    export_onnx(ZeroShotClassifier().fit(world.X[:2], ["a", "b"]), tmp_path / "m.onnx", allow_samples=True)
    inputs = {"features": 99.0 * np.ones((3, 48))}
    novelty, status = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(["novelty", "status"], inputs)
    assert (novelty.tolist(), status.tolist()) == ([0] * 3, ["ok"] * 3)


@pytest.mark.parametrize("family", ["pixels", "timm", "vision", "siglip"])
def test_an_image_model_carries_its_encoder(cli, encoder, family):
    write_squares(copies=3)
    cli(
        "train",
        "train",
        "--classes",
        "squares.csv",
        "--encoder",
        family if family == "pixels" else encoder(family),
        "-o",
        "m.fg",
    )
    cli("export", "m.fg", "-o", "m.onnx")
    metadata = onnxruntime.InferenceSession("m.onnx").get_modelmeta().custom_metadata_map
    paths, predictor = sorted(Path("test").rglob("0.png")), fieldguide.Predictor.load("m.fg")
    images = np.stack(
        [prepared(path, EncoderSpec.from_record(json.loads(metadata["encoder"])).images) for path in paths]
    )
    expected = predictor.predict_proba(encode(predictor.inputs.encoder, Inputs("images", paths)))
    assert run("m.onnx", images=images)[1] == pytest.approx(expected, abs=5e-3)
    assert json.loads(metadata["classes"]) == predictor.labels
    assert str(Path(fieldguide.__file__).parent).encode() not in Path("m.onnx").read_bytes()


def test_a_text_model_has_its_tokenizer_beside_it(cli, encoder):
    write_sentences()
    cli("train", "texts.csv", "--classes", "intents.csv", "--encoder", encoder("sentence"), "-o", "m.fg")
    assert cli.json("export", "m.fg", "-o", "m.onnx")["files"] == ["m.onnx", "m.tokenizer.json"]
    texts, predictor = (
        ["fix", "sell car " + "help " * 40, *(row[0] for row in read_rows("later.csv")[1:])],
        fieldguide.Predictor.load("m.fg"),
    )
    encodings = Tokenizer.from_file("m.tokenizer.json").encode_batch(texts)
    _, probabilities = run(
        "m.onnx", input_ids=[e.ids for e in encodings], attention_mask=[e.attention_mask for e in encodings]
    )
    expected = predictor.predict_proba(encode(predictor.inputs.encoder, Inputs("texts", texts)))
    assert probabilities == pytest.approx(expected, abs=1e-3)


def assert_tags_the_same(tagger, X, tolerance, **inputs):
    session, expected = onnxruntime.InferenceSession("m.onnx"), tagger.predict_proba(X)
    metadata = {key: json.loads(value) for key, value in session.get_modelmeta().custom_metadata_map.items()}
    decisions, probabilities = session.run(["decisions", "probabilities"], inputs)
    assert probabilities == pytest.approx(expected, abs=tolerance)
    is_clear = np.abs(tagger.decision_function(X)) > tolerance
    assert np.array_equal(decisions[is_clear], tagger.predict(X)[is_clear])
    assert np.array_equal(decisions, probabilities > np.float32(metadata["cuts"]))
    assert (metadata["classes"], metadata["multi_label"]) == (tagger.classes_.tolist(), True)
    return decisions


def test_a_multi_label_model_of_features_decides_the_same(cli, world):
    (tagger := world.tagger()).save("m.fg")
    with pytest.raises(InputError, match="no novelty"):
        export_onnx("m.fg", "m.onnx", 0.5)
    for _ in range(2):  # an export may replace an export
        cli("export", "m.fg", "-o", "m.onnx")
    assert assert_tags_the_same(tagger, world.X_test, 1e-4, features=world.X_test.astype(float)).any()


@pytest.mark.parametrize("count", [0, 60])
def test_a_multi_label_model_of_texts_reads_their_words(cli, encoder, count):
    texts, y = sentences(count, 0, COLOURS[:3])
    labels = [[colour, *{"car"} & set(text.split())] for text, colour in zip(texts, y.tolist(), strict=True)]
    tagger = MultiLabelClassifier([*COLOURS, "car"], encoder=encoder("sentence"), inputs="texts").fit(texts, labels)
    tagger.predictor_.with_words.weights[LENGTH] = -0.5  # these texts are too alike in length to teach it
    export_onnx(tagger, "m.onnx")
    test = [*sentences(8, 1)[0], f"{FOOTER}\nred car\n{FOOTER}", "help " * 40 + "blue", "\u200b"]
    tokens = Tokenizer.from_file("m.tokenizer.json").encode_batch(test)
    inputs = {"input_ids": [each.ids for each in tokens], "attention_mask": [each.attention_mask for each in tokens]}
    assert assert_tags_the_same(tagger, test, 2e-3, **inputs).any()


def test_a_multi_label_model_of_photos_carries_its_encoder(cli, encoder):
    write_squares(copies=1)
    paths = sorted(Path("test").rglob("0.png"))
    tagger = MultiLabelClassifier(encoder=encoder("siglip")).fit(paths, [path.parent.name.split() for path in paths])
    export_onnx(tagger, "m.onnx", allow_samples=True)
    images = np.stack([prepared(path, tagger.predictor_.inputs.encoder.images) for path in paths])
    assert_tags_the_same(tagger, paths, 5e-3, images=images)


def test_a_class_that_few_samples_have_or_lack_gives_them_away(cli):
    X = unit_rows(np.random.default_rng(0).normal(size=(40, 64)))
    X[4:7] = X[3] + 1e-3 * X[4:7]
    rows = {"all but one": range(1, 40), "copies": range(3, 7), "half": range(20), "one": [7], "three": [8, 9, 10]}
    tagger = MultiLabelClassifier().fit(X, [[name for name in rows if row in rows[name]] for row in range(40)])
    columns = unit_rows(tagger.predictor_.heads.features.weight.T)
    features = tagger.predictor_.transform(X)
    assert ((features @ columns[0]).argmin(), (features @ columns[3]).argmax()) == (0, 7)
    with pytest.raises(InputError, match=r"three: 'all but one', 'copies', 'one'\. .* without it"):
        export_onnx(tagger, "m.onnx")
    export_onnx(tagger.remove_classes(["all but one", "copies", "one"]), "m.onnx")


def test_names_that_adapted_to_a_lone_input_are_refused(cli, encoder):
    tagger = MultiLabelClassifier(COLOURS, encoder=encoder("sentence"), inputs="texts").fit([], [])
    with pytest.raises(InputError, match="three: 'blue', 'green'"):
        export_onnx(tagger.adapt(["my red car"]), "m.onnx")
