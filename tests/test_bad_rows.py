"""One bad row never stops a batch."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from worlds import write_rows, write_squares

import fieldguide
from fieldguide import FieldguideWarning, InputError, ZeroShotClassifier


@pytest.fixture
def squares(cli):
    write_squares()
    cli("train", "train", "--classes", "squares.csv", "--encoder", "pixels", "-o", "m.fg")
    return cli


@pytest.fixture
def texts(cli, encoder):
    classifier = ZeroShotClassifier(["buy car", "fix phone"], encoder=encoder("sentence")).fit([])
    classifier.save("m.fg")
    return classifier


def test_every_photo_gets_a_row_and_the_unreadable_a_reason(squares):
    Path("broken.png").write_bytes(Path("test/red left/0.png").read_bytes()[:200])
    Path("copy.png").write_bytes(Path("broken.png").read_bytes())
    Path("empty.jpg").touch()
    paths = ["broken.png", "test/red left/0.png", "copy.png", "empty.jpg", "missing.png"]
    squares("predict", "m.fg", *paths, "--explain", "--top-k", 2, "-o", "out.csv")
    assert "4 of the 5 inputs cannot be read: broken.png (image file is truncated" in squares.err
    table = pd.read_csv("out.csv").astype(object).fillna("")
    assert list(table.columns[:7]) == ["input", "label", "confidence", "status", "guess", "novelty", "reason"]
    assert (table.input.tolist(), table.label.tolist()) == (paths, ["", "red left", "", "", ""])
    assert table.status.tolist() == ["unreadable", "ok", "unreadable", "unreadable", "unreadable"]
    assert (table.reason[3], table.explanation.astype(bool).tolist()) == (
        "the file is empty",
        [False, True] + [False] * 3,
    )
    assert squares.json("predict", "m.fg", *paths)["predictions"][0]["confidence"] is None
    assert "(unreadable)  the file is empty" in squares("predict", "m.fg", *paths)
    assert "empty.jpg (the file is empty)" in squares.refuses("predict", "m.fg", "broken.png", "empty.jpg")


def test_an_unsure_row_keeps_its_guess(trained, world):
    rows = trained.json("predict", "model.fg", "test.npz", "--min-confidence", 0.9)["predictions"]
    assert [row["guess"] for row in rows] == fieldguide.load("model.fg").predict(world.X_test).tolist()
    assert {(row["status"], row["label"] is None) for row in rows} == {("ok", False), ("unsure", True)}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.csv", "id,text\n1,buy a car\n2,\n3,fix my phone\n"),
        ("t.csv", 'text\nbuy a car\n""\nfix my phone\n'),
        ("t.csv", "text\nbuy a car\n\nfix my phone\n\n"),
        ("t.csv", "id,text\n1,buy a car\n2,a stray, comma\n3,fix my phone\n"),
        ("t.csv", f"text\nbuy a car\n{'long ' * 30_000}\nfix my phone\n"),
        ("t.txt", "buy a car\n \nfix my phone"),
        ("t.jsonl", '{"text": "buy a car"}\n{"text": "cut\n{"text": "fix my phone"}\n'),
    ],
    ids=range(7),
)
def test_a_bad_text_keeps_its_row(cli, texts, name, content):
    Path(name).write_text(content)
    rows = cli.json("predict", "m.fg", name)["predictions"]
    assert [row["guess"] for row in rows] == ["buy car", None, "fix phone"]
    assert f"{name}, row {2 if name[2] in 'tj' else 3} (" in cli.err


def test_classify_takes_anything_where_predict_refuses(texts):
    given = pd.Series([None, "fix my phone", np.nan, 7, ""])
    table = texts.classify(given).to_pandas()
    assert (table.status == "unreadable").tolist() == [True, False, True, True, True]
    assert (table.guess[1], table.reason[3]) == ("fix phone", "of type int, not a text")
    assert texts.classify([None]).status.tolist() == ["unreadable"]
    with pytest.raises(InputError, match="4 of the 5 inputs cannot be read: Sample 0"):
        texts.predict(given)


@pytest.fixture(scope="module")
def fitted(world):
    return world.fit()


@given(st.dictionaries(st.integers(0, 19), st.sampled_from([np.nan, np.inf, -np.inf, 1e30, 1e300])))
def test_bad_feature_rows_change_no_other_row(world, fitted, spoiled):
    X = world.X_test[:20].astype(float)
    expected = fitted.classify(X)
    X[list(spoiled), 3] = list(spoiled.values())
    predictions, good = fitted.classify(X), [row for row in range(20) if row not in spoiled]
    assert set(predictions.unreadable) == set(spoiled)
    assert predictions.guess[good].tolist() == expected.guess[good].tolist()
    assert predictions.confidence[good] == pytest.approx(expected.confidence[good], abs=1e-5)


def test_training_skips_bad_rows_as_if_they_were_not_there(cli, world):
    world.write()
    header = ["label", *(f"f{at}" for at in range(48))]
    rows = [[y, *x] for x, y in zip(world.X, world.y, strict=True)]
    bad = [["", *world.X_test[0]], ["class 1", "broken", *world.X[0, 1:]], ["class 1", "", *world.X[0, 1:]], ["x"] * 60]
    write_rows("clean.csv", [header, *rows])
    write_rows("dirty.csv", [header, *bad, *rows])
    cli("train", "clean.csv", "--classes", "classes.csv", "-o", "clean.fg")
    result = cli.json("train", "dirty.csv", "--classes", "classes.csv", "-o", "dirty.fg")
    assert (result["unlabelled"], result["unreadable"], result["repeats"]) == (1, 3, 0)
    assert "dirty.csv, row 3 (column 'f0': 'broken' is not a number" in cli.err
    assert "Skipped 1 without a label: dirty.csv, row 2." in cli.err
    clean, dirty = (fieldguide.load(f"{name}.fg").predict_proba(world.X_test) for name in ("clean", "dirty"))
    assert dirty == pytest.approx(clean, abs=1e-4)
    assert "480 already known, 0 relabelled, 3 unreadable, 1 unlabelled" in cli("learn", "clean.fg", "dirty.csv")
    assert cli.json("evaluate", "clean.fg", "dirty.csv")["samples"] == 480


def test_a_tenth_of_the_photos_may_be_unreadable_but_no_more(squares):
    paths = sorted(Path("train").rglob("*.png"))
    for path in paths[::11]:
        path.write_text("broken")
    train = ("train", "train", "--classes", "squares.csv", "--encoder", "pixels", "-o", "new.fg")
    assert squares.json(*train)["samples"] == 101
    assert f"11 of the 112 inputs cannot be read: {paths[0]} (not an image)" in squares.err
    squares("embed", "train", "--encoder", "pixels", "-o", "train.npz")
    assert squares.json("learn", "new.fg", "train.npz")["unreadable"] == 11
    paths[1].write_text("broken")
    assert "over a tenth" in squares.refuses(*train)
    assert "over a tenth" in squares.refuses("learn", "m.fg", "train")


def test_blank_labels_are_skipped_in_python_too(world):
    y = [None, "", np.nan, *world.y[3:]]
    with pytest.warns(FieldguideWarning, match="Skipped 3 without a label: Sample 0; Sample 1; Sample 2"):
        classifier = ZeroShotClassifier(world.classes).fit(world.X, y)
    assert (classifier.changes_.new, classifier.changes_.unlabelled) == (477, 3)
    with pytest.warns(FieldguideWarning):
        assert fieldguide.evaluate(classifier, world.X_test, [None, *world.y_test[1:]]).rows[0] == 1


@pytest.mark.parametrize(
    "several", [["class 1", "class 2"], {"class 1", "class 2"}, "class 1; class 2", "class 1|class 2"]
)
def test_several_labels_get_a_clear_refusal(world, several):
    with pytest.raises(InputError, match=r"Sample 1: .* are several labels for one input"):
        ZeroShotClassifier(world.classes).fit(world.X[:3], [["class 1"], several, "class 2"])


def test_several_labels_in_a_matrix_or_a_file_do_too(world, tmp_path):
    with pytest.raises(InputError, match="several labels"):
        ZeroShotClassifier().fit(world.X[:3], np.ones((3, 2)))
    records = [{"text": "one", "label": ["a"]}, {"text": "two", "label": ["a", "b"]}]
    (tmp_path / "d.jsonl").write_text("\n".join(map(json.dumps, records)))
    with pytest.raises(InputError, match="row 2: 'a', 'b' are several labels"):
        ZeroShotClassifier().fit(fieldguide.read_dataset(tmp_path / "d.jsonl"))
