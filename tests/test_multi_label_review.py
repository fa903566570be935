"""The review of a model that gives several labels."""

import csv
import shutil
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect
from test_review import saved
from test_review_page import EVIL, browser, look, page, press, rows_of, tiles  # noqa: F401 (fixtures)
from worlds import write_rows

import fieldguide
from fieldguide.data import review_tables
from fieldguide.web.review.labels_file import Decision
from fieldguide.web.review.multi_label import snapshot
from fieldguide.web.review.multi_label.session import MultiLabelSession
from fieldguide.web.review.multi_label.views import MultiLabelViews
from fieldguide.web.review.pool import ReviewPool
from fieldguide.web.review.session import Choice

CLASSES = ["buy", "car", "house"]
TEXTS = list(map(" ".join, product(["please", "i want to"], ["buy", "sell", "fix"], ["car", "house", "my phone"])))


@pytest.fixture(autouse=True)
def model(cli, encoder, monkeypatch):
    monkeypatch.setattr(review_tables, "LONGEST_REPEATED", 8)
    write_rows("pool.csv", [("text",), *zip(TEXTS)])
    classifier = fieldguide.MultiLabelClassifier(CLASSES, encoder=encoder("sentence"), inputs="texts")
    classifier.fit([], []).adapt(TEXTS).save("m.fg")
    shutil.copy("m.fg", "first.fg")


def opened():
    data = fieldguide.read_dataset("pool.csv", labelled=False)
    features = fieldguide.load("m.fg").predictor_.inputs.encoded_as_far_as_readable(data)
    return MultiLabelSession(Path("m.fg"), ReviewPool(data, features), Path("labels.csv"), "cpu")


def decide(session, row, label, among=None, status="corrected"):
    given = session.decision_in({"label": label} | ({} if among is None else {"among": among}))
    return session.decide(
        [Choice(row, session.standing(row).label, Decision(given.label, "", status, among=given.among))]
    )


def learned(session, *rows):
    """For each row, a sign for each class in sorted order."""
    model = fieldguide.load("m.fg").model_
    marks = snapshot.marks_at(model, model.samples.find(session.pool.keys[list(rows)]))
    return ["".join("-+?"[mark] for mark in own) for own in marks]


def offered(session, label):
    return MultiLabelViews(session).of_class(label, False)["rows"]


def save(rows):
    with open("labels.csv", "w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)


def test_a_check_is_never_learned_and_no_grid_offers_it():
    session = opened()
    decide(session, 0, ["buy", "car"], CLASSES, "check sample")
    decide(session, 1, [], CLASSES, "check sample")
    for _ in ("before the model has it", "and after"):
        assert not {0, 1} & {*offered(session, "car")}
        session.learn()
    assert (learned(session, 0, 1), len(fieldguide.load("m.fg").check_)) == (["???", "???"], 2)
    assert [(row["label"], row["checked_as"]) for row in saved()] == [("", "buy;car"), ("", "(none)")]
    assert MultiLabelViews(session).all_labels()["label"][:2] == ["buy;car", "(none)"]
    session.measurement.thresholds[0.9] = 2.0
    assert set(MultiLabelViews(session).all_labels(0.9)["label"][2:]) == {None}
    session.undo()
    session.learn()
    assert 1 in offered(session, "car")
    assert MultiLabelViews(session).summary()["measured"]["checksWanted"] == 99


def test_a_grid_decides_one_class_and_undo_makes_it_unknown_again():
    session = opened()
    decide(session, 0, ["car"], ["car"])
    decide(session, 1, [])
    for _ in ("before it is learned", "and after"):
        assert (0 in offered(session, "car"), 0 in offered(session, "buy"), 1 in offered(session, "buy")) == (0, 1, 0)
        summary = MultiLabelViews(session).summary()
        assert (summary["labelled"], summary["partly"], [row[1] for row in summary["classes"]]) == (2, 1, [0, 1, 0])
        session.learn()
    assert learned(session, 0, 1) == ["?+?", "---"]
    assert MultiLabelViews(session).upcoming([0])["items"][0]["row"] == 0

    decide(session, 0, [], ["house"])
    decide(session, 0, "", status="skipped")
    session.learn()
    assert (learned(session, 0), 0 in offered(session, "buy")) == (["?+-"], False)
    for _ in range(3):
        session.undo()
    assert 0 in offered(session, "house")
    session.learn()
    assert (learned(session, 0, 1), len(saved())) == (["?+?", "???"], 1)


def test_a_later_class_is_unknown_for_earlier_inputs_however_the_file_comes_back():
    session = opened()
    decide(session, 0, ["buy", "car"])
    decide(session, 1, ["house", "red; blue"], CLASSES, "new class")
    decide(session, 2, [])
    decide(session, 3, [], ["buy"])
    with fieldguide.updating("m.fg") as classifier:  # the review was killed before it learned anything
        classifier.add_classes(["sell"])
    session, expected = opened(), ["++-??", "--++?", "----?", "-????"]
    assert learned(session, 0, 1, 2, 3) == expected
    assert {0, 1, 2, 3} <= set(offered(session, "sell"))
    by_page = fieldguide.load("m.fg").predict_proba(TEXTS)

    save(saved()[::-1])
    fieldguide.load("first.fg").add_classes(["sell"]).save("m.fg")
    assert learned(opened(), 0, 1, 2, 3) == expected
    classifier = fieldguide.load("first.fg").add_classes(["sell", "red; blue"])
    classifier.partial_fit(fieldguide.read_dataset("labels.csv"))
    assert classifier.predict_proba(TEXTS) == pytest.approx(by_page, abs=1e-4)


def test_a_class_that_was_made_by_mistake_goes_with_its_undo():
    session = opened()
    decide(session, 0, ["car", "typo"], CLASSES, "new class")
    session.learn()
    session.undo()
    session.learn()
    assert (fieldguide.load("m.fg").classes_.tolist(), saved()) == (CLASSES, [])
    assert decide(session, 0, ["typo"], ["typo"]) == decide(session, 0, [], ["typo"]) == 1


def test_the_later_of_an_edit_and_a_command_wins_and_classes_may_change():
    session = opened()
    for row in range(5):
        decide(session, row, ["buy", "car"])
    session.learn()
    rows = saved()
    rows[0]["label"], rows[1]["label"], rows[2]["label"] = "House; buy", "", "car;hose"
    save(rows)
    with fieldguide.updating("m.fg") as classifier:
        classifier.partial_fit([TEXTS[3]], [["house"]])
    session = opened()
    assert learned(session, 0, 1, 2, 3) == ["+-+", "???", "++-", "--+"]
    assert "'hose' is not among the classes" in session.problem

    decide(session, 5, ["house"], ["house", "car"])
    with fieldguide.updating("m.fg") as classifier:
        classifier.rename_classes({"house": "find", "car": "find"}).remove_classes("buy")
    assert learned(opened(), 0, 4, 5) == ["+", "+", "+"]
    assert (saved()[-1]["label"], saved()[-1]["among"]) == ("find", "find")
    data = fieldguide.read_dataset("labels.csv", labelled=False)
    table = fieldguide.load("first.fg").model_.registry.table
    assert review_tables.with_reviewed_classes(table, data).labels == ["buy", "find"]


def test_a_grid_keeps_only_the_likeliest_rows(monkeypatch):
    monkeypatch.setattr(snapshot, "LIKELIEST", 4)
    monkeypatch.setattr("fieldguide.prediction.blocks.row_blocks", lambda rows, _: [slice(0, 9), slice(9, rows)])
    session = opened()
    for row in (0, 1, 4):
        decide(session, row, TEXTS[row].split()[1:] if row < 2 else ["house"])
    session.learn()
    probabilities = fieldguide.load("m.fg").predict_proba(TEXTS)[:, 2]
    assert probabilities[offered(session, "house")] == pytest.approx(-np.sort(-np.delete(probabilities, [0, 1, 4]))[:4])


def test_the_download_fills_in_what_the_person_left_unknown():
    session = opened()
    decide(session, 0, ["buy", "car"])
    decide(session, 1, ["house"], ["house"])
    session.learn()
    columns, guesses = MultiLabelViews(session).all_labels(), fieldguide.load("m.fg").classify(TEXTS)
    assert columns["labelled_by"][:3] == ["person", "both", "model"]
    assert columns["label"][:3] == list(
        map(review_tables.set_cell, [["buy", "car"], [*guesses[1], "house"], guesses[2]])
    )


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium on the PATH")
def test_tick_add_a_class_and_confirm_a_grid(page, server):  # noqa: F811
    page.goto(server("review", "m.fg", "pool.csv").url)
    look(page)
    ticked = page.locator(".tick[aria-checked=true] .name > bdi")
    expected = {*ticked.all_text_contents()} ^ {page.locator(".tick .name > bdi").nth(1).text_content(), EVIL}
    page.keyboard.press("2")
    page.keyboard.type(f"/{EVIL}\n")
    expect(ticked).to_have_count(len(expected))
    press(page, "Enter")
    press(page, "n")
    assert [row["label"] for row in rows_of("m.labels.csv")] == [";".join(sorted(expected)), "(none)"]

    page.locator("#classes button", has_text="car").click()
    expect(page.locator(".tile").first).to_be_visible()
    shown, answers = tiles(page), page.locator(".tile:visible .caption b").all_text_contents()
    press(page, "n" if answers[0] == "Yes" else "y")
    press(page, "Enter")
    has = [(answer == "Yes") != (at == 0) for at, answer in enumerate(answers)]
    assert [(row["input"], row["label"], row["among"]) for row in rows_of("m.labels.csv")[2:]] == [
        (text, "car" if own else "(none)", "car") for text, own in zip(shown, has, strict=True)
    ]
