"""The review without a browser: its labels file, what the model learns, and who may ask."""

import csv
import io
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from worlds import write_rows, write_sentences, write_squares

import fieldguide
from fieldguide.base.fingerprints import of_names
from fieldguide.data import Dataset
from fieldguide.data.inputs import Inputs
from fieldguide.data.tables.text import as_cell
from fieldguide.inspection.suggestion import suggest
from fieldguide.web.review import measurement
from fieldguide.web.review.labels_file import Decision, LabelsFile
from fieldguide.web.review.pool import ReviewPool, learned_labels
from fieldguide.web.review.session import Choice, Session
from fieldguide.web.review.views import Views


@pytest.fixture
def squares(cli, encoder):
    write_squares()
    cli("train", "train", "--classes", "squares.csv", "--encoder", encoder("vision"), "-o", "m.fg")
    return cli


def opened(pool="test"):
    data = fieldguide.read_dataset(pool, labelled=False)
    features = fieldguide.Predictor.load("m.fg").inputs.encoded_as_far_as_readable(data)
    return Session(Path("m.fg"), ReviewPool(data, features), Path("labels.csv"), "cpu")


def decide(session, row, label, status="corrected"):
    return session.decide([Choice(row, session.standing(row).label, Decision(label, "", status))])


def saved():
    with open("labels.csv", encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def learned(session, *rows):
    return list(learned_labels(fieldguide.load("m.fg").model_, session.pool.keys[list(rows)].tolist()).values())


def test_undo_reaches_the_model_even_after_a_kill(squares):
    before, session = fieldguide.load("m.fg"), opened()
    decide(session, 0, "typo", "new class")
    session.undo()
    assert [row["label"] for row in saved()] == [""]
    decide(session, 0, "typo", "new class")
    session.learn()
    assert learned(session, 0) == ["typo"]
    session.undo()
    session.learn()
    after = fieldguide.load("m.fg")
    assert (saved(), after.classes_.tolist()) == ([], before.classes_.tolist())
    assert after.predict_proba(session.pool.features) == pytest.approx(before.predict_proba(session.pool.features))

    decide(session, 1, "RED_top")
    session.learn()
    assert learned(session, 1) == ["red top"]
    session.undo()
    assert (learned(opened(), 1), saved()) == ([""], [])
    with pytest.raises(fieldguide.InputError, match="nothing to undo"):
        opened().undo()


def test_what_the_page_asked_for_counts_as_no_random_sample(squares):
    session = opened()
    for row in range(15):
        decide(session, row, "red top")
    session.learn()
    assert fieldguide.load("m.fg").estimate_ is None


def test_undo_restores_a_label_from_before_the_review(squares):
    session = opened("train")
    old = session.standing(0).label
    for label, status in (("red top", "checked"), ("(none)", "none of these")):
        decide(session, 0, label, status)
        session.learn()
        assert learned(session, 0) == [label] != [old]
        session.undo()
        session.learn()
        assert learned(session, 0) == [old]


def test_none_of_these_is_learned_from_the_page_and_from_files_old_and_new(squares, encoder, monkeypatch):
    session = opened()
    with monkeypatch.context() as older:  # it wrote the status alone, and learned nothing
        older.setattr(Decision, "says_none", False)
        decide(session, 0, "", "none of these")
        session.learn()
    assert (saved()[0]["label"], learned(session, 0)) == ("", [""])
    session = opened()
    decide(session, 1, "", "none of these")
    decide(session, 2, "red top")
    assert [row["label"] for row in saved()] == ["(none)", "(none)", "red top"]
    session.learn()
    assert learned(session, 0, 1) == ["(none)", "(none)"]
    write_rows("labels.csv", [saved()[0].keys(), (saved()[0] | {"label": ""}).values()])
    assert learned(opened(), 0, 1) == ["", "(none)"]

    decide(session := opened(), 12, "grey left")
    squares("train", "labels.csv", "--classes", "squares.csv", "--encoder", encoder("vision"), "-o", "m.fg", "--force")
    assert learned(session, 1) == ["(none)"]
    assert "(none)" not in fieldguide.load("m.fg").classes_


def test_checks_are_kept_aside_whatever_becomes_of_the_file(squares):
    shutil.copy("m.fg", "first.fg")
    session = opened()
    rows = Views(session).to_check()["items"]
    assert {item["guess"] for item in rows} == {""}
    first, second, third = (item["row"] for item in rows)
    decide(session, first, "", "skipped")
    assert Views(session).to_check()["items"] == rows
    for row, label in ((first, "red top"), (second, "(none)"), (third, "red top")):
        decide(session, row, label, "check sample")
    assert decide(session, first, "red top") == 1
    session.learn()
    assert (len(fieldguide.load("m.fg").check_), learned(session, first, second, third)) == (3, ["", "", ""])
    assert np.flatnonzero(~Views(session).is_open).tolist() == sorted([first, second, third])

    session.undo()
    decide(session, third, "grey left")
    session.learn()
    assert (len(fieldguide.load("m.fg").check_), learned(session, third)) == (2, ["grey left"])
    edited = [saved()[0] | {"label": "blue top"}]
    write_rows("labels.csv", [edited[0].keys(), edited[0].values()])
    opened()
    answers = [("", "blue top"), ("", "(none)"), ("grey left", "")]
    assert [(row["label"], row["checked_as"]) for row in saved()] == answers

    shutil.copy("first.fg", "m.fg")
    assert squares.json("learn", "m.fg", "labels.csv")["new"] == 1
    assert learned(opened(), first, second) == ["", ""]
    assert len(fieldguide.load("m.fg").check_) == 2


def test_the_page_says_what_labels_have_fixed_and_downloads_what_it_promises(squares, monkeypatch):
    monkeypatch.setattr(measurement, "ENOUGH_CHECKS", 10)
    monkeypatch.setattr(measurement, "PRECISIONS", (0.5, 0.99))
    session = opened()
    truth = [Path(name).parent.name for name in session.pool.data.names]
    for row in range(0, len(truth), 2):
        decide(session, row, truth[row], "check sample")
    session.learn()
    session.measurement.thresholds[0.5] = np.nanmedian(session.snapshot.confidence[1::2])
    given = [
        list(zip(columns["labelled_by"], columns["status"], strict=True)).count(("model", "ok"))
        for columns in map(Views(session).all_labels, (None, 0.5))
    ]
    assert given[0] > given[1] == Views(session).summary()["measured"]["promises"][0]["inputs"]
    assert Views(opened("train")).summary()["measured"]["checks"] == len(truth[::2])  # none is in that pool
    with pytest.raises(fieldguide.InputError, match="Too few inputs are checked"):
        Views(session).all_labels(0.99)

    before, rows = session.measurement.check.is_correct.sum(), range(1, len(truth), 2)
    monkeypatch.setattr(measurement, "FEWEST_RECENT", len(rows))
    for row in rows:
        decide(session, row, "red top")
    trend = Views(session := opened()).summary()["measured"]["trend"]
    assert trend["fixed"] - trend["spoiled"] == session.measurement.check.is_correct.sum() - before < 0
    assert not trend["isRising"]

    with monkeypatch.context() as patch:  # other checks need no second model
        patch.delattr(measurement, "_without")
        for row in range(0, len(truth), 2):
            decide(session, row, "red top", "check sample")
        session.learn()
    assert Views(session).summary()["measured"]["trend"] == Views(opened()).summary()["measured"]["trend"] != trend


def test_the_model_behind_the_trend_is_made_again_only_now_and_then(squares, monkeypatch):
    monkeypatch.setattr(measurement, "ENOUGH_CHECKS", 2)
    monkeypatch.setattr(measurement, "FEWEST_RECENT", 4)
    session, compared = opened(), []
    for row in range(9):
        decide(session, row, "red top", "check sample" if row < 2 else "accepted")
        if row >= 5:
            session.learn()
            compared.append(len(session.measurement.recent))
    decide(session, 2, "", "undone")
    decide(session, 9, "red top")
    session.learn()
    assert [*compared, len(session.measurement.recent)] == [4, 5, 6, 4, 4]


def test_a_second_page_cannot_overwrite_a_label_that_it_has_not_seen(squares):
    session = opened()
    decide(session, 0, "red top")
    assert session.decide([Choice(row, "", Decision("grey left", "", "confirmed")) for row in (0, 1)]) == 1
    assert [row["label"] for row in saved()] == ["red top", "grey left"]


def test_edits_to_the_file_reach_the_model_and_edits_to_the_model_reach_the_file(squares, encoder):
    session = opened()
    for row in range(3):
        decide(session, row, "red top")
    session.learn()
    rows = [row | {"note": f"={at}+1"} for at, row in enumerate(saved())]
    rows[0]["label"], rows[1]["label"] = "Grey Left", ""
    rows.append({"input": "train/blue left/0.png", "label": "blue top"})
    with open("labels.csv", "w", encoding="utf-8-sig", newline="") as file:  # as a spreadsheet saves it
        writer = csv.DictWriter(file, rows[0], delimiter=";")
        writer.writeheader()
        writer.writerows(rows)
    decide(session, 3, "", "skipped")
    squares("rename", "m.fg", "red top", "crimson top")
    session = opened()
    assert learned(session, 0, 1, 2) == ["grey left", "", "crimson top"]
    assert "red top" not in fieldguide.load("m.fg").classes_
    assert [(row["label"], row["note"]) for row in saved()] == [
        *(("grey left", "'=0+1"), ("", "'=1+1"), ("crimson top", "'=2+1"), ("blue top", ""), ("", ""))
    ]

    squares("train", "train", "--classes", "squares.csv", "--encoder", encoder("vision"), "-o", "m.fg", "--force")
    assert learned(opened(), 0, 1, 2) == ["grey left", "", "crimson top"]


def test_a_decision_that_cannot_be_written_is_not_made_and_one_that_cannot_be_learned_is_kept(squares):
    session = opened()
    decide(session, 0, "red top")
    Path("labels.csv").chmod(0o444)
    with pytest.raises(fieldguide.InputError, match="read-only"):
        decide(session, 1, "red top")
    assert session.standing(1).label == ""
    Path("labels.csv").chmod(0o644)
    shutil.move("m.fg", "away.fg")
    session.catch_up()
    assert "m.fg: no such file" in Views(session).summary()["problem"]
    shutil.move("away.fg", "m.fg")
    session.catch_up()
    assert (session.problem, learned(session, 0)) == ("", ["red top"])


def test_a_refusal_names_the_input_that_the_page_decided(squares, monkeypatch):
    session = opened()
    monkeypatch.setattr(session, "_teach", lambda _, decisions: dict.fromkeys(decisions, "No."))
    decide(session, 0, "red top")
    session.learn()
    assert session.problem == f"labels.csv, the row of {saved()[0]['input']!r}: No."


def test_a_wrong_label_is_suspected_until_it_is_checked(squares):
    session = opened("train")
    decide(session, 0, "red top")
    session.learn()
    first = Views(session).suspects()["items"][0]
    assert (first["row"], first["label"], first["guess"].split()[0]) == (0, "red top", "blue")
    decide(session, 0, "red top", "checked")
    assert 0 not in [item["row"] for item in Views(opened("train")).suspects()["items"]]


def test_the_download_has_every_input_and_says_whose_label_it_is(cli, encoder):
    write_sentences()
    cli("train", "texts.csv", "--classes", "intents.csv", "--encoder", encoder("sentence"), "-o", "m.fg")
    trained_on = fieldguide.read_dataset("texts.csv")
    texts = ["find phone", "", "find phone", "red", "sell house", "fix car", trained_on.inputs.items[0]]
    write_rows("pool.csv", [("ticket id", "text"), *enumerate(texts)])
    session = opened("pool.csv")
    decide(session, 0, "lost phone", "new class")
    decide(session, 3, "", "none of these")
    decide(session, 4, "", "skipped")
    session.learn()
    columns, model = Views(session).all_labels(), fieldguide.load("m.fg").classify(texts)
    assert columns["label"] == ["lost phone", None, "lost phone", None, *model.label[4:6], trained_on.labels[0]]
    assert columns["labelled_by"] == ["person", "model", "person", "person", "model", "model", "person"]
    assert columns["status"][:4] == ["ok", "unreadable", "ok", "none of these"]
    assert (columns["input"], columns["ticket id"]) == (texts, list("0123456"))
    assert [item["row"] for item in Views(session).upcoming([])["items"]] == [5]


@given(texts=st.lists(st.text("a1=' ,;\t\"\n\r#[`é\N{NO-BREAK SPACE}", min_size=1).filter(str.strip), min_size=1))
def test_any_text_is_found_again_in_the_labels_file(tmp_path_factory, texts):
    texts = list({text.replace("\N{NO-BREAK SPACE}", " ").strip(): text for text in texts}.values())
    features = Inputs("features", np.eye(len(texts)), keys=of_names(map(as_cell, texts)))
    pool, path = ReviewPool(Dataset(Inputs("texts", texts), None, None, texts), features), tmp_path_factory.mktemp("x")
    LabelsFile(path / "labels.csv", pool).update(dict.fromkeys(pool.rows_by_key, Decision("=a, b", learned_as="=a, b")))
    read = LabelsFile(path / "labels.csv", pool).decisions
    assert {row: decision.label for row, decision in read.items()} == dict.fromkeys(range(len(texts)), "=a, b")


def test_strangers_are_offered_less_once_some_had_no_class(world):
    classifier = world.fit("gaussian")
    strangers = 30 * world.X.std() * np.random.default_rng(0).normal(size=(60, world.X.shape[1]))
    pool = Inputs("features", np.vstack([strangers, world.X_test]))
    counts = [(suggest(classifier.model_, pool, 40, answered) < 60).sum() for answered in ([], list(range(10)))]
    assert counts[0] >= 10 > 2 * counts[1]


def test_only_the_page_itself_can_ask_and_only_for_the_pool(squares, server):
    running = server("review", "m.fg", "test")
    choice = {"row": 0, "was": "", "label": "red top", "guess": "", "status": "accepted"}
    body = {"choices": [choice]}
    assert running.request("photo/small/0")[1].startswith(b"\xff\xd8")
    for status, path, content, headers in [
        (403, "/", None, {}),
        (403, "/wrong/state", None, {}),
        (403, "/%C3%A9/decide", body, {}),
        (403, "decide", body, {"origin": "http://127.0.0.1:1"}),
        (400, "state", None, {"host": "evil.example"}),
        (404, "photo/small/999", None, {}),
        (404, "photo/small/../../m.fg", None, {}),
        (404, "..%2Fapp.py", None, {}),
        (413, "decide", b"", {"content_length": "1000001"}),
        (400, "decide", {"choices": [choice | {"label": ""}]}, {}),
        (400, "decide", {"choices": [choice | {"label": "two\nlines", "status": "new class"}]}, {}),
        (400, "decide", {"choices": 1}, {}),
        (404, "decide", {"choices": [choice | {"row": -1}]}, {}),
    ]:
        assert running.request(path, content, **headers)[0] == status, path
    assert not Path("m.labels.csv").exists()
    assert "in use by another run" in squares.refuses("review", "m.fg", "test")

    assert running.request("decide", body, origin=f"http://{running.address.netloc}")[0] == 200
    assert "has learned the labels in m.labels.csv (1)" in running.stop()
    assert squares.json("learn", "m.fg", "m.labels.csv")["known"] == 1


def test_the_download_keeps_ids_and_texts_exactly_in_the_formats_that_can(cli, encoder, server):
    fieldguide.ZeroShotClassifier(["buy car", "fix phone"], encoder=encoder("sentence")).fit([]).save("m.fg")
    write_rows("pool.csv", [("id", "text"), ("-Nx3kQ9", " buy a car "), ("007", "=fix phone")])
    running = server("review", "m.fg", "pool.csv")
    readers = {"xlsx": pd.read_excel, "parquet": pd.read_parquet, "jsonl": partial(pd.read_json, lines=True)}
    for extension, read in readers.items():
        table = read(io.BytesIO(running.request(f"all-labels.{extension}")[1]))
        assert (list(table["id"]), list(table["input"])) == (["-Nx3kQ9", "007"], [" buy a car ", "=fix phone"])
    assert running.request("all-labels.exe")[0] == 404


def test_what_cannot_be_reviewed_is_refused_at_once(squares, world):
    write_rows("mine.csv", [("image", "class"), ("test/red top/0.png", "red top")])
    before = Path("mine.csv").read_bytes()
    assert "lacks the columns input and label" in squares.refuses("review", "m.fg", "test", "--labels", "mine.csv")
    assert "one of the inputs" in squares.refuses("review", "m.fg", "mine.csv", "--labels", "mine.csv")
    assert "extension .csv" in squares.refuses("review", "m.fg", "test", "--labels", "labels.xlsx")
    assert Path("mine.csv").read_bytes() == before
    squares("embed", "test", "--encoder", "pixels", "-o", "test.npz")
    assert "nothing to look at" in squares.refuses("review", "m.fg", "test.npz")
