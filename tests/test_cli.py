import shlex
from pathlib import Path

import numpy as np
import pytest
from worlds import read_rows, write_rows

import fieldguide


def test_the_demo_recognises_unseen_letters_by_commands_that_can_be_copied(cli):
    commands = [shlex.split(line)[2:] for line in cli("demo", "my demo").splitlines() if line.startswith("$ ")]
    assert [command[0] for command in commands] == ["train", "evaluate", "predict"]
    assert cli.json(*commands[1])["zsl"] > 85
    Path("mine/train").mkdir(parents=True)
    assert "would overwrite" in cli.refuses("demo", "mine")


def test_the_commands_give_what_the_library_does(trained, world):
    classifier = world.fit()
    assert trained.json("evaluate", "model.fg", "test.npz")["harmonic"] == pytest.approx(
        100 * world.score(classifier).harmonic
    )
    predictions = trained.json("predict", "model.fg", "--top-k", "2", "test.npz")["predictions"]
    assert [row["label"] for row in predictions] == classifier.predict(world.X_test).tolist()
    expected = np.sort(classifier.predict_proba(world.X_test))[:, -2]
    assert [row["top"][1]["confidence"] for row in predictions] == pytest.approx(expected, abs=1e-4)
    info = trained.json("info", "model.fg")
    assert (info["retained"], info["estimate"]["harmonic"]) == (
        {"warm-up": 480},
        pytest.approx(100 * classifier.estimate_.harmonic),
    )
    assert "not a test result" in trained("info", "model.fg")


def test_evaluating_on_training_data_is_caught(trained):
    result = trained.json("evaluate", "model.fg", "train.npz")
    assert (result["leaked"], result["harmonic"]) == (480, None)
    assert "480 of the 480 samples were in the training data" in trained.err


def test_predictions_can_be_narrowed_thresholded_and_shifted(trained, world):
    def labels(*options):
        return [row["label"] for row in trained.json("predict", "model.fg", "test.npz", *options)["predictions"]]

    assert set(labels("--only", "Class_1", "--only", "class 29")) == {"class 1", "class 29"}
    sure = fieldguide.load("model.fg").predict_proba(world.X_test).max(1) >= 0.9
    assert [label is not None for label in labels("--min-confidence", "0.9")] == sure.tolist()
    unseen = [np.isin(labels("--unseen-share", share), world.names[24:]).mean() for share in (0, 0.02, 0.5, 1)]
    assert 0 == unseen[0] < unseen[1] < unseen[2] < unseen[3] == 1
    assert labels("--unseen-share", 0.5) == labels()


def test_a_tables_other_columns_come_along_as_text(cli, world):
    header = [f"f{index}" for index in range(48)]
    write_rows("train.csv", [["label", *header], *([y, *x] for x, y in zip(world.X, world.y, strict=True))])
    world.write_sheet(
        "classes.csv", {("=evil\x1b[2J" if name == "class 29" else name): v for name, v in world.classes.items()}
    )
    write_rows(
        "new.csv",
        [["note", "label", *header[::-1]], ["@cmd", "-3", *world.means[29][::-1]], ["", "x", *world.means[2][::-1]]],
    )
    cli("train", "train.csv", "--classes", "classes.csv", "-o", "m.fg")
    assert "=evil\\x1b[2J" in cli("predict", "m.fg", "new.csv")
    cli("predict", "m.fg", "new.csv", "-o", "out.csv")
    assert [row[:2] + row[3:5] + row[6:] for row in read_rows("out.csv")] == [
        ["input", "label", "status", "guess", "reason", "note", "source_label"],
        ["0", "'=evil\x1b[2J", "ok", "'=evil\x1b[2J", "", "'@cmd", "-3"],
        ["1", "class 2", "ok", "class 2", "", "", "x"],
    ]


def test_updates_say_what_changed_and_are_protected_from_train(trained, world):
    train = ("train", "train.npz", "--classes", "classes.csv", "-o", "model.fg")
    trained(*train)
    world.write_sheet(
        "more.csv", {"okapi": np.ones(6), "class 28": -world.descriptors[28], "class 1": world.descriptors[1]}
    )
    assert "--replace" in trained.refuses("add", "model.fg", "--classes", "more.csv")
    added = trained.json("add", "model.fg", "--classes", "more.csv", "--replace")
    assert (added["added"], added["replaced"]) == (["okapi"], ["class 28"])
    assert "removed 1 ('okapi')" in trained("remove", "model.fg", "OKAPI", "-o", "less.fg")
    assert "okapi" in trained.json("info", "model.fg")["classes"]
    assert "300 new, 0 already known, 0 relabelled" in trained("learn", "model.fg", "test.npz")
    assert "300 forgotten" in trained("forget", "model.fg", "test.npz")
    assert "--force" in trained.refuses(*train)
    trained(*train, "--force")


def test_integer_labels_stay_integers(cli, world):
    np.savez("train.npz", features=world.X, labels=[int(name.split()[1]) for name in world.y])
    world.write_sheet("classes.csv", dict(enumerate(world.descriptors)))
    world.write_sheet("more.csv", {30: np.ones(6)})
    cli(
        "train",
        "train.npz",
        "--classes",
        "classes.csv",
        "-o",
        "m.fg",
        "--method",
        "carnet",
        "--set",
        "steps=2",
        "--set",
        "margin=.2",
    )
    assert cli.json("add", "m.fg", "--classes", "more.csv")["classes"] == list(range(31))
    assert cli.json("info", "m.fg")["settings"]["margin"] == 0.2


TRAIN = "train train.npz --classes classes.csv -o model.fg"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train nan.npz --classes classes.csv -o model.fg", "nan.npz, row 5 (feature 0 is nan)"),
        (
            "train typo.npz --classes classes.csv -o model.fg",
            "typo.npz, row 0: the label 'clas 3' is not among the classes. Did you mean 'class 3'?",
        ),
        ("train trian.npz --classes classes.csv -o model.fg", "Did you mean 'train.npz'?"),
        ("train train.npz --classes classes.csv -o classes.csv --force", "one of the inputs"),
        ("train train.npz --classes classes.csv -o ./train.npz --force", "one of the inputs"),
        ("learn model.fg test.npz -o test.npz --force", "one of the inputs"),
        ("train train.npz --classes classes.csv -o test.npz", "--force"),
        ("train train.npz --classes classes.csv -o nowhere/m.fg", "does not exist"),
        ("train --classes classes.csv -o model.fg", "photos or texts?"),
        ("train --inputs texts -o model.fg", "name the classes with --classes"),
        ("add model.fg --classes classes.csv --ignore-column trait9", "no column 'trait9'"),
        ("learn model.fg test.npz --ignore-column x", "no column 'x'"),
        ("forget model.fg train.npz --ignore-column x", "no column 'x'"),
        ("adapt model.fg test.npz --ignore-column x", "no column 'x'"),
        ("suggest model.fg test.npz train.npz --ignore-column x", "no column 'x'"),
        (f"{TRAIN} --ignore-column trait9", "no column 'trait9'"),
        (f"{TRAIN} --set margin=1", "gaussian has no setting 'margin'"),
        (f"{TRAIN} --method carnet --preset cubb", "Did you mean 'cub'?"),
        (f"{TRAIN} --method carnet --set steps=1.5", "whole number"),
        (f"{TRAIN} --method carnet --strategy ewc --set strategy__size=3", "no setting 'strategy__size'"),
        ("predict model.fg narrow.npz", "narrow.npz: The features have 3 columns, but the model takes 48"),
        ("predict model.fg missing.npz other.npz -o out.csv", "2 of the 2 inputs cannot be read"),
        ("predict model.fg test.npz -o model.fg", "is a model"),
        ("predict model.fg test.npz -o test.npz", "one of the inputs"),
        ("predict model.fg test.npz --min-confidence 80", "between 0 and 1"),
        ("predict model.fg test.npz --top-k 0", "at least 1"),
        ("predict model.fg --text hello", "takes features, not texts"),
        ("predict classes.csv test.npz", "classes.csv is not a fieldguide model"),
        ("predict model.fg", "Nothing to label"),
        ("remove model.fg 'class 1' nobody", "'nobody' is not among"),
        ("remove model.fg 'class 1' -o test.npz", "--force"),
        ("learn model.fg nan.npz", "over a tenth"),
        ("forget model.fg test.npz", "test.npz, row 0 was never learned"),
        ("embed train.npz -o out.npz", "features already"),
    ],
)
def test_a_mistake_exits_2_and_leaves_every_file_untouched(trained, world, command, message):
    X = world.X.copy()
    X[5::9, 0] = np.nan
    np.savez("nan.npz", features=X, labels=world.y)
    np.savez("typo.npz", features=world.X, labels=["clas 3", *world.y[1:]])
    np.savez("narrow.npz", features=X[:, 1:4])

    def files():
        return {path: path.read_bytes() for path in Path().iterdir() if path.suffix != ".lock"}

    before = files()
    assert message in trained.refuses(*shlex.split(command))
    assert files() == before
