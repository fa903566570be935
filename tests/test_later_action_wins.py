"""The page, the labels file and the commands all change labels. For each input, the last of them counts."""

import csv
import os
import shutil
import time
from pathlib import Path

import numpy as np
import pytest
from test_review import decide, learned, opened, saved, squares  # noqa: F401 (a fixture)
from worlds import write_rows

import fieldguide
from fieldguide import ZeroShotClassifier
from fieldguide.web.review.labels_file import Decision
from fieldguide.web.review.session import Choice
from fieldguide.web.review.views import Views

pytestmark = pytest.mark.filterwarnings("ignore::fieldguide.FieldguideWarning")

CLASSES = ["buy car", "fix phone", "sell house"]
TEXTS = [f"{verb} {thing} £{n}" for verb in ("buy", "fix", "sell") for n, thing in enumerate(("car", "phone", "house"))]


@pytest.fixture
def texts(cli, encoder):
    Path("classes.txt").write_text("\n".join(CLASSES))
    ZeroShotClassifier(CLASSES, encoder=encoder("sentence")).fit([]).save("m.fg")
    write_rows("pool.csv", [["text"], *zip(TEXTS)])
    write_rows("other.csv", [["text"], ["help now"], ["find my red car"]])
    return cli


def save_sheet(rows, encoding="utf-8-sig"):
    """As a spreadsheet does. A file's time is coarser than the clock, so it is set."""
    with open("labels.csv", "w", encoding=encoding, errors="replace", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    os.utime("labels.csv", ns=(time.time_ns(),) * 2)


def edited(rows, text, label):
    return [row | {"label": label} if row["input"] == text else row for row in rows]


def labelled(*labels):
    session = opened("pool.csv")
    for row, label in enumerate(labels):
        decide(session, row, label, "corrected" if label else "skipped")
    session.learn()
    return session


def classes():
    return fieldguide.load("m.fg").classes_.tolist()


class Story:
    """Acts at random, and keeps the labels that the last actions imply."""

    def __init__(self, seed):
        self.rng, self.session, self.classes = np.random.default_rng(seed), opened("pool.csv"), list(CLASSES)
        self.labels, self.skipped, self.copy, self.names = dict.fromkeys(TEXTS, ""), set(), None, iter(range(99))

    def pick(self, options):
        return options[self.rng.integers(len(options))]

    def set(self, text, label, is_skipped=False):
        self.labels[text] = label
        self.skipped = self.skipped | {text} if is_skipped else self.skipped - {text}

    def page(self):
        row, label = self.rng.integers(len(TEXTS)), self.pick([*self.classes, ""])
        self.session.refresh()
        assert decide(self.session, row, label, "corrected" if label else "skipped") == 0
        self.set(TEXTS[row], label, not label)

    def slip(self):
        row = self.rng.integers(len(TEXTS))
        self.session.refresh()
        decide(self.session, row, "a slip", "new class")
        self.pick([self.session.learn, self.session.refresh])()
        self.session.undo()
        self.session.learn()

    def round(self):
        self.session.learn()

    def restart(self):
        self.session = opened("pool.csv")

    def edit(self):
        if Path("labels.csv").exists() and (rows := saved()):
            row = self.pick(rows)
            label = self.pick([name for name in [*self.classes, ""] if name not in (row["label"], row["learned_as"])])
            save_sheet(edited(rows, row["input"], label))
            self.set(row["input"], label)

    def lose_file(self):
        self.session.learn()
        older, self.copy = self.copy, Path("labels.csv").exists() and saved()
        if older and self.rng.random() < 0.7:
            save_sheet(older)
        else:
            Path("labels.csv").unlink(missing_ok=True)
        self.pick([self.restart, self.round])()

    def learn(self):
        text, label = self.pick(TEXTS), self.pick(self.classes)
        with fieldguide.updating("m.fg") as classifier:
            classifier.partial_fit([text], [label])
        self.set(text, label)

    def forget(self):
        index = fieldguide.load("m.fg").model_.index
        if held := [text for text, key in zip(TEXTS, self.session.pool.keys, strict=True) if key in index.keys]:
            with fieldguide.updating("m.fg") as classifier:
                classifier.forget([text := self.pick(held)])
            self.set(text, "")

    def rename(self):
        old = self.pick(self.classes)
        new = self.pick([f"find {next(self.names)} red", *(self.classes if len(self.classes) > 2 else [])])
        with fieldguide.updating("m.fg") as classifier:
            classifier.rename_classes({old: new})
        self.classes = list(dict.fromkeys(new if name == old else name for name in self.classes))
        self.labels = {text: new if label == old else label for text, label in self.labels.items()}

    def remove(self):
        self.round()
        gone, added = self.pick(self.classes), f"help {next(self.names)} blue"
        with fieldguide.updating("m.fg") as classifier:
            classifier.add_classes([added]).remove_classes(gone)
        self.classes = [added if name == gone else name for name in self.classes]
        self.labels = {text: "" if label == gone else label for text, label in self.labels.items()}


@pytest.mark.parametrize("seed", range(4))
def test_any_story_ends_with_the_last_action_on_each_input(texts, seed):
    story = Story(seed)
    actions = (
        ["page"] * 4 + ["edit"] * 2 + ["slip", "round", "restart", "lose_file", "learn", "forget", "rename", "remove"]
    )
    told, is_edit_unread = [], False
    for action in story.rng.choice(actions, 30):
        if action == "edit" and is_edit_unread:  # a file has one time, which would count for the earlier edit too
            story.round()
        is_edit_unread = action == "edit" or (is_edit_unread and action in ("learn", "forget", "rename"))
        told.append(getattr(story, action)() or action)
    story.restart()
    assert learned(story.session, *range(len(TEXTS))) == list(story.labels.values()), told
    assert (classes(), story.session.problem) == (sorted(story.classes), ""), told
    rows = saved() if Path("labels.csv").exists() else []
    assert {row["input"] for row in rows if row["status"] == "skipped"} == story.skipped, told
    assert all(row["label"] == story.labels[row["input"]] for row in rows), told


def test_a_page_that_still_shows_an_old_class_cannot_bring_it_back(texts):
    session = labelled("buy car", "fix phone")
    decide(session, 0, "sell house")
    texts("rename", "m.fg", "buy car", "find car")
    texts("remove", "m.fg", "fix phone")
    assert [decide(session, row, label) for row, label in ((2, "buy car"), (3, "fix phone"))] == [0, 1]
    assert [row[0] for row in Views(session).summary()["classes"]] == ["find car", "sell house"]
    session.undo(), session.undo()
    decide(session, 4, "buy car")
    assert learned(opened("pool.csv"), 0, 1, 2, 4) == ["find car", "", "", "find car"]
    assert classes() == ["find car", "sell house"]


def test_skipping_what_a_command_has_just_taught_does_not_remove_it(texts):
    session = opened("pool.csv")
    write_rows("new.csv", [("text", "label"), (TEXTS[0], "buy car")])
    texts("learn", "m.fg", "new.csv")
    assert session.decide([Choice(0, "", Decision("", "", "skipped"))]) == 1
    assert learned(opened("pool.csv"), 0) == ["buy car"]


def test_a_typo_makes_no_class_and_is_named_until_it_is_mended(texts):
    session = labelled("buy car", "buy car")
    save_sheet(edited(saved(), TEXTS[1], "fix phoen"))
    decide(session, 2, "sell house")
    for each in (session, opened("pool.csv")):
        assert "'fix phoen' is not among the classes" in Views(each).summary()["problem"]
    assert "fix phoen" in texts.refuses("train", "labels.csv", "--classes", "classes.txt", "-o", "new.fg")
    save_sheet(edited(saved(), TEXTS[1], "fix phone"))
    assert (Views(session).summary()["problem"], learned(session, 1), classes()) == ("", ["fix phone"], CLASSES)


@pytest.mark.parametrize("restarts", [False, True])
def test_an_edit_that_is_saved_again_does_not_undo_a_later_decision(texts, restarts):
    session = labelled("buy car")
    save_sheet(sheet := edited(saved(), TEXTS[0], "fix phone"))
    session.refresh()
    decide(session, 0, "sell house")
    if restarts:
        session.learn()
    save_sheet(sheet)
    (opened("pool.csv") if restarts else session).catch_up()
    assert learned(session, 0) == [saved()[0]["label"]] == ["sell house"]


def test_rows_outside_the_pool_reach_the_model_too(texts, encoder):
    session = labelled("buy car", "buy car")
    decide(session, 2, "sell house")
    save_sheet(edited(edited(saved(), TEXTS[0], "fix phone"), TEXTS[1], ""))
    assert opened("other.csv").problem == ""
    assert learned(session, 0, 1, 2) == ["fix phone", "", "sell house"]


def test_a_spreadsheet_cannot_make_a_second_sample_of_a_text(texts):
    session = labelled("buy car")
    assert Path("labels.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    save_sheet(edited(saved(), TEXTS[0], "fix phone"), "ascii")
    session.refresh()
    assert [(row["input"], row["label"]) for row in saved()] == [(TEXTS[0], "fix phone")]
    assert texts.json("info", "m.fg")["samples"] == 1


def test_a_text_is_one_sample_whatever_its_outer_and_no_break_spaces(texts, monkeypatch):
    classifier, odd = fieldguide.load("m.fg"), " buy\N{NO-BREAK SPACE}car\n"
    assert classifier.partial_fit([odd, "buy car"], ["buy car"] * 2).changes_.new == 1
    with monkeypatch.context() as patch:  # as earlier releases did
        patch.setattr("fieldguide.encoders.text.encoder.as_cell", str)
        classifier.partial_fit(["fix phone "], ["fix phone"])
    assert classifier.partial_fit(["fix phone "], ["fix phone"]).changes_.known == 1


def test_train_reads_the_file_with_its_new_and_renamed_classes(texts, encoder):
    session = labelled("buy car", "fix phone", "sell house")
    decide(session, 3, "red car", "new class")
    texts("rename", "m.fg", "buy car", "find car")
    texts("rename", "m.fg", "sell house", "fix phone")
    session.catch_up()
    texts("train", "labels.csv", "--classes", "classes.txt", "--encoder", encoder("sentence"), "-o", "new.fg")
    old, new = map(fieldguide.load, ("m.fg", "new.fg"))
    assert new.classes_.tolist() == ["find car", "fix phone", "red car"]
    assert new.predict_proba(TEXTS) == pytest.approx(old.predict_proba(TEXTS), abs=0.02)

    shutil.move("new.fg", "m.fg")
    Path("gone.txt").write_text(TEXTS[0], encoding="utf-8")
    texts("forget", "m.fg", "gone.txt")
    assert learned(opened("pool.csv"), 0, 1) == ["", "fix phone"]


def test_photos_are_found_again_in_a_renamed_folder(squares):  # noqa: F811
    session = opened()
    decide(session, 0, "", "skipped")
    for row in range(1, 30):
        decide(session, row, session.pool.data.names[row].parent.name)
    shutil.move("test", "holiday")
    assert (
        squares.json("train", "labels.csv", "--classes", "squares.csv", "--encoder", "pixels", "-o", "n.fg")["samples"]
        == 29
    )
    assert [item["row"] for item in Views(opened("holiday")).set_aside()["items"]] == [0]
    assert all(row["input"].startswith("holiday/") for row in saved())
