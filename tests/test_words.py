"""Scoring a text's words, and reading a long one passage by passage."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer
from worlds import write_rows

import fieldguide
from fieldguide import ZeroShotClassifier, embed
from fieldguide.base import ragged
from fieldguide.base.arrays import unit_rows
from fieldguide.base.ragged import Ragged
from fieldguide.data.dataset import as_dataset
from fieldguide.encoders.text.encoder import TextEncoder
from fieldguide.encoders.text.passages import PassageCutter
from fieldguide.model import words as retention
from fieldguide.web.review import app
from fieldguide.web.review.labels_file import Decision
from fieldguide.web.review.pool import ReviewPool
from fieldguide.web.review.session import Choice, Session
from fieldguide.web.review.views import Views
from fieldguide.words import fitting

COLOURS = ["blue", "green", "grey", "red"]
FILLERS = ["please", "i", "want", "to", "my", "the", "now", "help", "buy", "sell", "fix", "find", "car", "house"]
FOOTER = "please help. i want to. find my house. sell the car. fix my phone now. buy a photo of the top."


def sentences(count, seed=0, colours=COLOURS):
    """One word of seven decides."""
    rng = np.random.default_rng(seed)
    y = np.resize(colours, count)
    return [" ".join(rng.permutation([*rng.choice(FILLERS, 6), colour])) for colour in y], y


def with_blurred_average(encoded, amount=1):
    noise = np.random.default_rng(len(encoded)).standard_normal(encoded.items.shape, np.float32)
    return replace(encoded, items=unit_rows(encoded.items + amount * noise))


@pytest.fixture
def new(encoder):
    return lambda classes=COLOURS: ZeroShotClassifier(classes, encoder=encoder("sentence"), inputs="texts")


@pytest.fixture
def encoded(encoder):
    return lambda texts: embed(texts, encoder("sentence"))


@pytest.mark.parametrize(("count", "seen"), [(0, 4), (12, 4), (160, 4), (24, 2)])
def test_the_words_decide_where_the_average_cannot(new, encoded, count, seen):
    (texts, y), (test, truth) = sentences(count, 0, COLOURS[:seen]), sentences(200, 1)
    model = new().fit(with_blurred_average(encoded(texts)) if count else [], y)
    test = with_blurred_average(encoded(test))
    assert model.score(test, truth) > model.score(test.items, truth) + 0.25
    if count > 100:
        assert model.estimate_.seen == pytest.approx(model.score(test, truth), abs=0.08)


def test_words_that_add_nothing_are_not_scored(new, encoded):
    texts, y = sentences(400)
    given = with_blurred_average(encoded(texts), 0.15)
    assert new().fit(given, y).predictor_.words is not None
    of_other_texts = given.words[np.random.default_rng(0).permutation(len(y))]
    assert new().fit(replace(given, words=of_other_texts), y).predictor_.words is None
    assert new([f"buy the {colour} car" for colour in COLOURS]).fit([], []).predictor_.words is None


def test_plain_rows_go_by_the_average_alone(new, encoded):
    texts, y = sentences(40)
    rows = encoded(texts).items
    from_texts, from_rows = new().fit(texts, y), new().fit(texts[:8], y[:8]).partial_fit(rows[8:], y[8:])
    assert from_rows.predictor_.words is None
    assert "words" not in from_rows.predictor_.about.retained
    without = replace(from_texts.predictor_, words=None)
    assert np.array_equal(from_texts.predict_proba(rows), without.predict_proba(texts))


@pytest.mark.parametrize("most_words", [retention.MOST_WORDS, 200])
def test_pieces_equal_one_fit_even_beyond_what_is_retained(new, most_words, monkeypatch, tmp_path):
    monkeypatch.setattr(retention, "MOST_WORDS", most_words)
    (texts, y), (test, _) = sentences(80), sentences(30, 1)
    whole, model = new().fit(texts, y), new()
    for rows in np.array_split(np.argsort(y, kind="stable"), 3):
        model.partial_fit([texts[row] for row in rows], y[rows]).save(tmp_path / "m.fg")
        model = fieldguide.load(tmp_path / "m.fg")
    assert set(model.model_.words.keys) == set(whole.model_.words.keys)
    assert (len(whole.model_.words.keys) < 80) == (most_words == 200)
    assert whole.predictor_.words.learned is not None
    assert model.predict_proba(test) == pytest.approx(whole.predict_proba(test), abs=2e-3)


def test_a_forgotten_texts_words_leave_the_file(new, encoded, tmp_path):
    (texts, y), secret = sentences(24), "red phone photo"
    model, vectors = new().fit([*texts, secret], [*y, "red"]), encoded([secret]).words.values.tobytes()
    model.save(tmp_path / "m.fg")
    assert vectors in (tmp_path / "m.fg").read_bytes()
    model.forget([secret]).save(tmp_path / "m.fg")
    assert vectors not in (tmp_path / "m.fg").read_bytes()
    assert model.predict_proba(texts) == pytest.approx(new().fit(texts, y).predict_proba(texts), abs=1e-4)


def test_other_classes_and_a_pool_that_is_held_back_leave_the_scores_alone(new):
    texts, y = sentences(30, 0, COLOURS[:3])
    model = new(COLOURS[:3]).fit(texts, y)
    scores = model.decision_function(texts)
    assert model.add_classes(["red"]).decision_function(texts)[:, :3] == pytest.approx(scores, abs=1e-4)
    narrowed = model.predictor_.only(["green", "red"]).decision_function(texts)
    assert narrowed == pytest.approx(model.decision_function(texts)[:, [1, 3]], abs=1e-4)
    assert model.remove_classes(["blue", "red"]).predictor_.decision_function(texts) == pytest.approx(
        scores[:, 1:], abs=1e-4
    )


def test_a_pool_that_only_sharpens_keeps_the_words_and_the_prior_in_proportion(new, monkeypatch):
    texts, y = sentences(30, 0, ["blue"] * 7 + COLOURS[1:])
    model = new().fit(texts, y)
    scores, nothing = model.decision_function(texts), model.predictor_.head * 0
    monkeypatch.setattr("fieldguide.model.adapting.fit_adaptation", lambda *_: (2.0, nothing))
    assert model.adapt(sentences(60, 1)[0]).decision_function(texts) == pytest.approx(2 * scores, abs=1e-3)


def test_tfidf_learns_from_long_texts_what_their_vectors_do_not_show(new, encoded, monkeypatch):
    def with_tokens_alone(count, seed):
        texts, y = sentences(count, seed)
        given = with_blurred_average(encoded(texts), 10)
        rows = given.words.values.copy()
        rows[:, :-4] = np.random.default_rng(seed).permutation(rows[:, :-4])
        return replace(given, words=replace(given.words, values=rows)), y

    assert new().fit(*with_tokens_alone(200, 0)).score(*with_tokens_alone(100, 1)) < 0.5
    monkeypatch.setattr(fitting, "SHORT_TEXT", 3)
    assert new().fit(*with_tokens_alone(200, 0)).score(*with_tokens_alone(100, 1)) > 0.95


@pytest.mark.parametrize("short_text", [64, 3])
def test_every_way_in_gives_the_same_answers(cli, encoder, short_text, monkeypatch):
    monkeypatch.setattr(fitting, "SHORT_TEXT", short_text)
    texts, y = sentences(30, 0, COLOURS[:3])
    write_rows("train.csv", [["text", "label"], *zip(texts, y, strict=True)])
    test = [
        *sentences(5, 1)[0],
        f"{FOOTER}\nred car\n{FOOTER}",
        "help " * 40 + "blue",
        "green \N{AUTOMOBILE}",
        "\u200b",
    ]
    write_rows("test.csv", [["text"], *zip(test)])
    Path("classes.txt").write_text("\n".join(COLOURS))
    for name in ("train", "test"):
        cli("embed", f"{name}.csv", "--encoder", encoder("sentence"), "-o", f"{name}.npz")
    cli("train", "train.npz", "--classes", "classes.txt", "-o", "m.fg")
    model = ZeroShotClassifier(COLOURS, encoder=encoder("sentence")).fit(texts, y)
    assert None not in (model.predictor_.words.learned, model.predictor_.words.named)
    assert (model.predictor_.words.tfidf is None) == (short_text == 64)
    assert model.explain(test[:1])[0].words[0][0] == "blue"
    expected = model.predict_proba(test)
    for source in ("test.csv", "test.npz"):
        rows = cli.json("predict", "m.fg", source)["predictions"]
        assert [row["confidence"] for row in rows] == pytest.approx(expected.max(1), abs=1e-3)
    assert "the words of 30 real texts, which can be read back" in cli("info", "m.fg")

    cli("export", "m.fg", "-o", "m.onnx")
    session, tokenizer = onnxruntime.InferenceSession("m.onnx"), Tokenizer.from_file("m.tokenizer.json")
    for rows in (slice(None), slice(-1, None)):
        tokens = tokenizer.encode_batch(test[rows])
        feed = {"input_ids": [each.ids for each in tokens], "attention_mask": [each.attention_mask for each in tokens]}
        assert session.run(["probabilities"], feed)[0] == pytest.approx(expected[rows], abs=2e-3)


def test_the_word_that_decided_is_named_with_its_effect(cli, new):
    (texts, y), text = sentences(40), "please now sell the grey house now"
    model = new().fit(texts, y)
    (explanation,) = model.explain([text])
    assert (explanation.label, explanation.words[0][0]) == ("grey", "grey")
    assert 0 < explanation.words[0][1] < 2 * explanation.margin
    model.save("m.fg")
    assert "words grey (+" in cli("predict", "m.fg", "--text", text, "--explain")
    write_rows("test.csv", [["text", "label"], [text, "red"], [texts[0] + " now", y[0]]])
    cli("evaluate", "m.fg", "test.csv", "--report", "report.html")
    assert "<mark><bdi>grey</bdi></mark>" in Path("report.html").read_text()
    pool = ReviewPool(data := as_dataset([text]), model.predictor_.inputs.encoded(data))
    (item,) = Views(Session(Path("m.fg"), pool, Path("labels.csv"), "cpu")).upcoming([])["items"]
    assert item["words"][0] == "grey"


def test_a_long_text_is_explained_by_the_features_that_were_scored(new):
    model = new([f"buy the {colour} car" for colour in COLOURS]).fit([], [])
    long, short = model.explain([f"{FOOTER} buy the red car.", "buy the red car."])
    assert long.descriptor_margin / long.margin == pytest.approx(short.descriptor_margin / short.margin, abs=1e-3)


def test_explaining_encodes_and_scores_once(cli, new, monkeypatch):
    new().fit(*sentences(40)).save("m.fg")
    monkeypatch.setenv("FIELDGUIDE_CACHE_MB", "0")
    monkeypatch.delattr(fieldguide.Predictor, "decision_function")
    calls, encode = [], TextEncoder.encode
    monkeypatch.setattr(TextEncoder, "encode", lambda *arguments: calls.append(1) or encode(*arguments))
    assert "words grey (+" in cli("predict", "m.fg", "--text", "please now sell the grey house now", "--explain")
    assert len(calls) == 1


def test_a_long_text_is_the_mean_of_its_distinct_sentences(encoded):
    parts = ["please help my car now.", "fix the red phone to sell it!", "find a house"]
    text = f"{parts[0]} {parts[1]}\n{parts[0]} {parts[2]}"
    whole, alone = encoded([text]), encoded(parts)
    assert whole.passages.packed().values == pytest.approx(alone.items, abs=1e-5)
    assert whole.items == pytest.approx(unit_rows(alone.items.sum(0, keepdims=True)), abs=1e-5)
    assert not alone.passages.lengths.any()


def test_a_footer_does_not_drown_the_point(new):
    y = np.repeat(COLOURS, 3)
    model = new().fit([f"{start} {colour}" for colour in COLOURS for start in ("a", "the", "my")], y)
    test, by_average = [f"{FOOTER} the {colour}" for colour in COLOURS], replace(model.predictor_, words=None)
    own = np.arange(4), np.arange(4)
    assert by_average.predict(test).tolist() == COLOURS
    assert (
        by_average.predict_proba(test)[own].mean()
        > replace(by_average, focus=None).predict_proba(test)[own].mean() + 0.2
    )


def test_without_classes_the_labels_of_texts_are_their_names(new):
    (texts, y), (test, _) = sentences(12), sentences(8, 1)
    assert new(None).fit(texts, y).predict_proba(test) == pytest.approx(new().fit(texts, y).predict_proba(test))


def test_a_model_that_knows_long_texts_takes_them_whole(new, monkeypatch):
    monkeypatch.setattr(fitting, "SHORT_TEXT", 10)
    texts, y = sentences(12)
    long = [f"{text}\n{FOOTER}" for text in texts]
    assert new().fit(texts, y).predictor_.focus is not None
    assert new().fit(long, y).predictor_.focus is None
    assert new().fit([], []).adapt(long).predictor_.focus is None


def test_a_review_leaves_the_words_in_the_cache_until_the_model_scores_them(cli, new, monkeypatch):
    (texts, y), sessions = sentences(40), []
    model = new([f"buy the {colour} car" for colour in COLOURS]).fit([], [])
    texts, labels = [*texts, f"{FOOTER} red", texts[0], " "], [f"buy the {colour} car" for colour in y]
    model.save("m.fg")
    monkeypatch.setattr(app, "_application", lambda session, token: sessions.append(session))
    monkeypatch.setattr(app.hosting, "run", lambda *_: None)
    for _ in range(2):
        with pytest.warns(fieldguide.FieldguideWarning, match="empty"):
            fieldguide.review("m.fg", texts)
    first, cached = sessions
    assert first.pool.features.words is not None  # the cache might not have kept them
    assert cached.pool.as_scored_by(cached.snapshot.classifier.predictor_).words is None
    assert cached.snapshot.predictions.confidence[:-1] == pytest.approx(first.snapshot.predictions.confidence[:-1])
    cached.decide([Choice(row, "", Decision(label, "", "corrected")) for row, label in enumerate(labels[:12])])
    cached.learn()
    predictor = cached.snapshot.classifier.predictor_
    assert predictor.words is not None
    assert cached.snapshot.predictions.confidence[:-1] == pytest.approx(predictor.predict_proba(texts[:-1]).max(1))


def test_many_words_go_to_a_temporary_file(encoded, monkeypatch):
    texts, _ = sentences(20)
    expected = encoded(texts).words.packed().values
    monkeypatch.setattr(ragged, "MOST_BYTES_IN_MEMORY", 100)
    words = encoded(texts).words
    assert isinstance(words.values.base.base, np.memmap)
    assert np.array_equal(words.packed().values, expected)


@given(st.lists(st.integers(0, 6), max_size=40))
def test_passages_fit_the_network_and_lose_no_token(tokens):
    passages = PassageCutter(sentence_end=0, before=(8,), after=(9,), most=5)([8, *tokens, 9])
    assert max(map(len, passages)) <= 5
    assert {token for passage in passages for token in passage} == set(tokens) - {0}


@given(st.lists(st.integers(0, 4), min_size=1, max_size=12), st.integers(1, 6))
def test_blocks_hold_every_run_once(lengths, size):
    runs = Ragged.of(np.arange(sum(lengths))[:, None], np.array(lengths))[np.arange(len(lengths))[::-1]]
    found = {row: run.tolist() for rows, block in runs.blocks(size) for row, run in zip(rows, block, strict=True)}
    assert found == {row: run.tolist() for row, run in enumerate(runs) if len(run)}
