"""The commands, the figures and the report, for a multi-label model."""

from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.metrics import average_precision_score, f1_score, precision_score, recall_score
from worlds import read_rows, write_rows

import fieldguide
from fieldguide import MultiLabelClassifier, MultiLabelPredictions, metrics

CLASSES = ["<b>buy", "car", "fix; mend", "house"]
WORDS = dict(zip(["buy", "car", "fix", "house"], CLASSES, strict=True))
SUBSETS = [own for size in (0, 1, 2) for own in combinations(WORDS, size)]


def texts(*starts):
    return [[" ".join([start, *own]), ";".join(map(WORDS.get, own)) or "(none)"] for start in starts for own in SUBSETS]


@pytest.fixture
def tagger(cli, encoder):
    write_rows("classes.csv", [["class"], *([label] for label in CLASSES)])
    write_rows("train.csv", [["text", "labels"], *texts("please", "i want", "help", "now", "i want to", "my")])
    write_rows("test.csv", [["text", "labels"], *texts("please help")])
    options = ["--classes", "classes.csv", "--encoder", encoder("sentence"), "--unlabelled", "test.csv"]
    assert "micro F1" in cli("train", "train.csv", "--multi-label", *options, "-o", "m.fg")
    return cli


def test_predictions_are_lists_and_can_be_learned_from_every_format(tagger):
    rows = tagger.json("predict", "m.fg", "--text", "please buy car", "--text", "please", "--text", " ")["predictions"]
    assert list(rows[0]) == ["input", "labels", "probabilities", "status", "reason"]
    assert [sorted(row["labels"]) for row in rows] == [CLASSES[:2], [], []]
    assert rows[2]["status"] == "unreadable"
    assert tagger.err.count("cannot be read") == 1
    line = tagger("predict", "m.fg", "--text", "please buy car", "--only", "car", "--explain")
    assert "  car 0." in line
    assert "above" in line
    assert "<b>" not in line
    assert tagger("predict", "m.fg", "--text", "buy car", "--min-confidence", 1) == "buy car  (none)\n"
    for name in ("out.csv", "out.csv", "out.jsonl", "out.parquet", "out.xlsx"):
        tagger("predict", "m.fg", "test.csv", "-o", name)
        assert tagger.json("evaluate", "m.fg", name)["micro_f1"] == 100
    assert read_rows("out.csv")[1] == ["please help", "(none)", "", "ok", "", "(none)"]
    assert pd.read_parquet("out.parquet")["labels"][2].tolist() == ["car"]
    assert tagger.json("learn", "m.fg", "out.csv")["new"] == len(SUBSETS)


def test_suggestions_and_suspects_come_back_as_labels(tagger):
    tagger("suggest", "m.fg", "test.csv", "-n", 3, "-o", "ask.csv")
    header, *rows = read_rows("ask.csv")
    assert header == ["input", "labels", "guess", "confidence", "status"]
    write_rows("ask.csv", [header, *([text, guess, guess, *rest] for text, _, guess, *rest in rows)])
    assert tagger.json("learn", "m.fg", "ask.csv")["new"] == 3
    assert fieldguide.load("m.fg").predictor_.about.chosen == 3

    write_rows("wrong.csv", [["text", "labels"], ["now buy car", "house;car;<b>buy"]])
    tagger("learn", "m.fg", "wrong.csv")
    tagger("audit", "m.fg", "wrong.csv", "-o", "check.csv")
    header, row = read_rows("check.csv")
    assert (header[1], row[1:3]) == ("labels", ["<b>buy;car;house", "<b>buy;car"])
    write_rows("check.csv", [header, [row[0], row[2], *row[2:]]])
    assert tagger.json("learn", "m.fg", "check.csv")["relabelled"] == 1


def test_updates_info_and_refusals(tagger):
    Path("more.txt").write_text("phone\n")
    tagger("add", "m.fg", "--classes", "more.txt")
    write_rows("phone.csv", [["text", "phone"], ["my phone", 1], ["my car", 0]])
    tagger("learn", "m.fg", "phone.csv")
    tagger("rename", "m.fg", "car", "red car")
    tagger("remove", "m.fg", "house")
    info = tagger.json("info", "m.fg")
    assert info["multi_label"]
    counts = [(row["label"], row["examples"], row["known"]) for row in info["per_class"]]
    assert counts[2:] == [("phone", 1, 2), ("red car", 24, 66)]
    assert "the features and labels of all 67 samples" in tagger("info", "m.fg")
    assert tagger.json("forget", "m.fg", "phone.csv")["forgotten"] == 2
    assert tagger.json("adapt", "m.fg", "--reset")["pool"] is None

    train = ["train", "train.csv", "--multi-label", "-o", "m.fg"]
    assert "has been updated" in tagger.refuses(*train)
    for option in (["--method", "eszsl"], ["--class-prior", "equal"]):
        assert f"{option[0]} does not apply" in tagger.refuses(*train, "--force", *option)
    for option in ("--top-k", "--max-novelty", "--unseen-share"):
        assert f"{option} does not apply" in tagger.refuses("predict", "m.fg", "test.csv", option, 1)


def test_the_report_shows_both_kinds_of_mistake_as_text(tagger):
    write_rows("wrong.csv", [["text", "labels"], *texts("please help"), ["now buy", "house"]])
    assert "weakest" not in tagger("evaluate", "m.fg", "wrong.csv", "--report", "r.html")
    assert "1 of the 12 samples were in the training data" in tagger.err
    page = Path("r.html").read_text()
    assert "<bdi>&lt;b&gt;buy</bdi> was wrongly given" in page
    assert "<bdi>house</bdi> was missed" in page
    tagger("evaluate", "m.fg", "wrong.csv", "--report", "r.html", "--no-examples")
    assert "now buy" not in Path("r.html").read_text()


def test_the_figures_are_scikit_learns_over_what_is_known():
    rng = np.random.default_rng(0)
    Y = (rng.random((300, 4)) < 0.3).astype(float)
    X = Y @ rng.normal(size=(4, 6)) + rng.normal(size=(300, 6))
    model = MultiLabelClassifier(dict.fromkeys("abcd")).fit(X[:150], Y[:150])
    X, Y = X[150:], Y[150:]
    result, given = fieldguide.evaluate(model, X, Y), model.predict(X)
    expected = {
        "micro_f1": f1_score(Y, given, average="micro"),
        "macro_f1": f1_score(Y, given, average="macro"),
        "precision": precision_score(Y, given, average="micro"),
        "recall": recall_score(Y, given, average="micro"),
        "mean_average_precision": average_precision_score(Y, model.predict_proba(X)),
        "unseen_f1": None,
    }
    assert {key: result.figures()[key] for key in expected} == pytest.approx(expected)
    tied = X[:, 0].round()
    assert metrics.average_precision(Y[:, 0], tied) == pytest.approx(average_precision_score(Y[:, 0], tied))

    rows, columns = np.nonzero(Y)  # one row for each label
    by_rows = fieldguide.evaluate(model, X[rows], [model.classes_[at] for at in columns])
    assert by_rows.micro_f1 == pytest.approx(f1_score(Y[Y.any(1)], given[Y.any(1)], average="micro"))

    Y[:50, 0], Y[0] = np.nan, np.nan
    with pytest.warns(match="Skipped 1 without"):
        result = fieldguide.evaluate(model, X, Y)
    assert result.rows[0] == 1
    assert result.per_class()[0]["f1"] == pytest.approx(f1_score(Y[50:, 0], given[50:, 0]))


def test_a_photo_is_sorted_into_the_folder_of_each_label_and_learned_from_them(cli):
    photos = [Path(f"{colour}.png") for colour in ("red", "blue", "green")]
    for photo in photos:
        Image.new("RGB", (16, 16), photo.stem).save(photo)
    predictions = MultiLabelPredictions([["a", "b"], ["b"], []], [[1, 1], [1], []], {})
    assert fieldguide.sort_into("sorted", photos, predictions) == 4
    assert Path("sorted/(none)/green.png").exists()
    cli("train", "sorted", "--multi-label", "--encoder", "pixels", "-o", "m.fg")
    assert [(row["examples"], row["known"]) for row in cli.json("info", "m.fg")["per_class"]] == [(1, 3), (2, 3)]
    cli("predict", "m.fg", *photos, "--sort-into", "again")
    assert {path.name for path in Path("again").glob("*/*")} == set(map(str, photos))
