"""The check sample, a promised precision and `(none)`, through the commands, the readers and the evaluation."""

from pathlib import Path

import numpy as np
import pytest
from worlds import World, read_rows, write_rows, write_squares

import fieldguide
from fieldguide import NONE, ZeroShotClassifier
from fieldguide.data.sample_tables import Columns
from fieldguide.model_selection import ZeroShotSplit, harmonic_scorer


@pytest.fixture
def small():
    return World(seen=6, unseen=2, size=16, noise=0.7)


def traffic(world, each=25, strangers=40):
    X, y = world.draw(range(6), each)
    odd = world.rng.normal(1.5, 1, (strangers, X.shape[1])).astype(np.float32)
    return np.vstack([X, odd]), np.append(y, [NONE] * strangers)


def save(path, X, y):
    np.savez(path, features=X, labels=y)


@pytest.fixture
def model(cli, small):
    save("train.npz", *traffic(small))
    save("real.npz", *traffic(small))
    assert "40 inputs marked (none)" in cli("train", "train.npz", "-o", "m.fg")
    return cli


def test_a_random_draw_shows_no_guess_and_is_kept_aside(model):
    drawn = model.json("suggest", "m.fg", "real.npz", "--random", "-n", 100, "-o", "drawn.csv")["suggestions"]
    assert "`fieldguide check`" in model.err
    assert "class " not in Path("drawn.csv").read_text() + str(drawn)
    header, *rows = read_rows("drawn.csv")
    labels = np.load("real.npz")["labels"]
    write_rows("drawn.csv", [header, *([row[0], labels[int(row[0])], *row[2:]] for row in rows)])
    model("learn", "m.fg", "drawn.csv", "-o", "learned.fg")
    assert fieldguide.load("learned.fg").predictor_.about.chosen == 0

    said, check = model("check", "m.fg", "drawn.csv"), fieldguide.load("m.fg").check_
    assert f"{check.accuracy:.1%} (95% interval: {check.interval[0]:.1%}" in said
    assert f"0.99  not known until at least {check.rows_lacking(0.99)} more rows" in said
    said = model("learn", "m.fg", "real.npz")
    assert "90 new, 0 already known, 0 relabelled, 100 kept aside" in said
    assert "Estimate" not in said
    assert "check sample of 100 rows" in model("rename", "m.fg", "class 0", "zero")
    for retained in ("100 rows of the check sample", "inputs marked (none), and a fingerprint", "--precision 0.90"):
        assert retained in model("info", "m.fg")
    assert "Dropped the check sample of 100 rows" in model("check", "m.fg", "--reset")
    assert model.json("info", "m.fg")["check"] is None
    assert "Nothing changed" in model("check", "m.fg", "--reset")


def test_a_check_sample_is_neither_biased_nor_lost_silently(model):
    assert "--reset" in model.refuses("check", "m.fg")
    model("suggest", "m.fg", "real.npz", "-n", 5, "-o", "asked.csv")
    header, *rows = read_rows("asked.csv")
    write_rows("asked.csv", [header, *([row[0], "class 0", *row[2:]] for row in rows)])
    assert "no random sample" in model.refuses("check", "m.fg", "asked.csv")
    model("check", "m.fg", "real.npz")
    X, y = np.load("train.npz").values()
    save("other.npz", X[:, 1:], y)
    assert "check sample of 190 rows, which would be lost" in model.refuses("train", "other.npz", "-o", "m.fg")
    assert "On the check sample of 190 rows" in model("train", "train.npz", "-o", "m.fg")
    assert model.json("train", "other.npz", "-o", "m.fg", "--force")["check"] is None


def test_a_precision_labels_the_share_that_check_said(model):
    predict = ("predict", "m.fg", "real.npz", "--precision")
    assert "m.fg: A precision needs a check sample" in model.refuses(*predict, 0.9)
    X, y = np.load("real.npz").values()
    y[np.argsort(fieldguide.load("m.fg").classify(X).confidence)[:80]] = NONE  # so that some must be left out
    save("real.npz", X, y)
    unread = model.json("check", "m.fg", "real.npz")["check"]["unread"]
    statuses = [row["status"] for row in model.json(*predict, 0.9)["predictions"]]
    assert "unsure" in statuses
    assert 0 < unread[0]["share"] == pytest.approx(100 * statuses.count("ok") / 190)
    assert f"Labelled {statuses.count('ok')} of 190" in model.err
    assert "at least 90% of those labels are right" in model.err
    assert f"{unread[2]['rows_lacking']} more rows" in model.refuses(*predict, 0.99)
    assert "without --only" in model.refuses(*predict, 0.9, "--only", "class 0")


@pytest.mark.parametrize(("command", "function"), [(["serve"], "serve"), (["export", "-o", "m.onnx"], "export_onnx")])
def test_serve_and_export_pass_the_precision_on(cli, monkeypatch, command, function):
    calls = []
    monkeypatch.setitem(vars(fieldguide), function, lambda *_, **options: calls.append(options) or [])
    cli(*command, "m.fg", "--precision", 0.9)
    assert calls[0]["precision"] == 0.9


def test_an_unsure_list_of_labels_is_not_read_back_as_none(cli, small):
    for name in ("train.npz", "real.npz"):
        save(name, *traffic(small, each=60))
    cli("train", "train.npz", "--multi-label", "-o", "m.fg")
    assert "whole list of labels" in cli("check", "m.fg", "real.npz")
    predict = ("predict", "m.fg", "real.npz", "--precision", 0.98)
    unsure = [line.endswith("(unsure)") for line in cli(*predict).splitlines()]
    assert any(unsure)
    assert f"{sum(unsure)} unsure" in cli.err
    for name in ("out.csv", "out.jsonl", "out.parquet"):
        cli(*predict, "-o", name)
        assert len(fieldguide.read_dataset(name, Columns(input="status")).unlabelled) == sum(unsure)


def test_evaluate_scores_none_apart(model):
    X, y = np.load("real.npz").values()
    clf, known = fieldguide.load("m.fg"), y != NONE
    is_right = np.array([label or NONE for label in clf.classify(X).label]) == y
    figures = model.json("evaluate", "m.fg", "real.npz", "--report", "r.html")
    expected = {"accuracy_with_none": is_right, "none_caught": is_right[~known], "class_kept": is_right[known]}
    for name, right in expected.items():
        assert figures[name] == pytest.approx(100 * right.mean())
        assert f"<strong>{right.mean():.1%}" in Path("r.html").read_text()
    assert (
        fieldguide.evaluate(clf, X[known], y[known]).figures().items()
        < fieldguide.evaluate(clf, X, y).figures().items()
    )
    assert "40 labelled (none)" in model("evaluate", "m.fg", "real.npz")
    assert model.json("evaluate", "m.fg", "train.npz")["leaked"] == 190
    with pytest.raises(fieldguide.InputError, match="Add samples of the classes"):
        fieldguide.evaluate(clf, X[~known], y[~known])


def test_a_search_takes_none_for_no_class(small):
    X, y = traffic(small)
    assert all(NONE in y[train] for train, _ in ZeroShotSplit(30).split(X, y))
    clf = small.fit()
    with_none = np.vstack([small.X_test, X[y == NONE]]), np.append(small.y_test, y[y == NONE])
    assert harmonic_scorer(clf, *with_none) == harmonic_scorer(clf, small.X_test, small.y_test)


def test_none_is_read_from_any_data(cli, small):
    X, y = traffic(small)
    numbers = [NONE if label == NONE else int(label[-1]) for label in y]
    assert ZeroShotClassifier().fit(X, numbers).classes_.tolist() == list(range(6))
    save("bytes.npz", X, y.astype(bytes))
    assert cli.json("train", "bytes.npz", "-o", "m.fg")["marked_none"] == 40

    write_rows("odd.csv", [["text", "site", "verdict"], *([f"what is {n} squared", "web", "(None)"] for n in range(9))])
    assert set(fieldguide.read_dataset("odd.csv", Columns(classes=["lost card"])).labels) == {"(None)"}

    write_squares(copies=2)
    min(Path("train").iterdir()).rename("train/(none)")
    result = cli.json("train", "train", "--encoder", "pixels", "-o", "photos.fg")
    assert result["marked_none"] == 2
    assert NONE not in result["classes"]
    assert NONE not in ZeroShotClassifier(dict.fromkeys([*small.names[:6], NONE])).fit(X, y).classes_
