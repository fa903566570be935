"""Renaming and merging classes, and sorting photos by class."""

from pathlib import Path

import numpy as np
import pytest
from worlds import METHODS, SharedWorld, write_squares

import fieldguide
from fieldguide import FieldguideWarning, InputError, Predictions, ZeroShotClassifier
from fieldguide.statistics import sufficient_statistics


def by_label(classifier, X):
    return dict(zip(classifier.classes_.tolist(), classifier.predict_proba(X).T, strict=True))


@pytest.mark.parametrize("method", METHODS)
def test_renaming_changes_nothing_but_the_labels(world, method):
    classifier, new = world.fit(method), {"class 0": "zebra", "class 1": "class 2", "class 2": "class 1", "class 29": 7}
    before = by_label(classifier, world.X_test)
    after = by_label(classifier.rename_classes(new), world.X_test)
    for label, probabilities in before.items():
        assert after[new.get(label, label)] == pytest.approx(probabilities, abs=1e-5)
    assert classifier.partial_fit(world.X, [new.get(label, label) for label in world.y]).changes_.known == len(world.y)


@pytest.mark.parametrize("stored", [2**14, 200], ids=["warm-up", "statistics"])
@pytest.mark.parametrize("into", ["class 1", "class 29"], ids=["seen", "unseen"])
def test_merging_equals_training_on_the_merged_labels(world, stored, into, monkeypatch):
    monkeypatch.setattr(sufficient_statistics, "RESERVOIR_SAMPLES", stored)
    merged, y = world.fit().rename_classes({"class 0": into}), np.where(world.y == "class 0", into, world.y)
    fresh = ZeroShotClassifier({k: v for k, v in world.classes.items() if k != "class 0"}).fit(world.X, y)
    assert merged.class_changes_.merged == (("class 0", into),)
    assert np.mean(merged.predict(world.X_test) == fresh.predict(world.X_test)) > (0.999 if stored > 200 else 0.9)
    if stored == 200:
        ours, theirs = (model.model_.training_state.total() for model in (merged, fresh))
        assert np.triu(ours.scatter) == pytest.approx(np.triu(theirs.scatter), abs=1e-3)
    assert into not in merged.forget(world.X[y == into], y[y == into]).seen_classes_


def test_a_network_merges_too_and_learns_on(world):
    classifier = world.fit("classnorm").rename_classes({"class 0": "both", "class 1": "both"})
    y = np.where(np.isin(world.y, ["class 0", "class 1"]), "both", world.y)
    assert classifier.partial_fit(world.X, y).changes_.known == len(y)
    classifier.partial_fit(*world.draw([5], 3))
    model = classifier.model_
    stored = model.target_rows[model.training_state.reservoir.targets]
    assert model.registry.labels(stored).count("both") == 40


def test_a_new_name_is_read_but_a_code_keeps_the_old_words(monkeypatch):
    world = SharedWorld(monkeypatch)
    X, _ = world.draw([0], 50)
    classifier = world.classifier(["mistyped", *world.names[1:10]]).fit([])
    assert classifier.score(X, ["mistyped"] * 50) < 0.3
    score = classifier.rename_classes({"mistyped": world.names[0]}).score(X, [world.names[0]] * 50)
    assert 0.6 < score == classifier.rename_classes({world.names[0]: "Q17"}).score(X, ["Q17"] * 50)


def test_the_label_of_a_removed_class_is_free_only_without_examples(world):
    classifier = world.fit().remove_classes(["class 0", "class 29"])
    with pytest.raises(InputError, match="'class 0' was removed"):
        classifier.rename_classes({"class 1": "class 0"})
    assert "class 29" in classifier.rename_classes({"class 1": "class 29"}).seen_classes_


def test_the_command_and_a_class_left_without_examples(trained, world):
    assert "Renamed 'class 3' to 'okapi'" in trained("rename", "model.fg", "Class_3", "okapi")
    assert "Merged 'class 4' into 'okapi'" in trained("rename", "model.fg", "class 4", "okapi")
    assert "not among" in trained.refuses("rename", "model.fg", "class 4", "other")
    with pytest.warns(FieldguideWarning, match="No example is left of 'class 5'"):
        fieldguide.load("model.fg").partial_fit(world.X[world.y == "class 5"], ["okapi"] * 20)


def files(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()
    }


def test_sorting_copies_every_photo_once_and_overwrites_nothing(cli):
    write_squares()
    cli("train", "train", "--classes", "squares.csv", "--encoder", "pixels", "-o", "m.fg")
    Path("test/broken.png").write_text("broken")
    Path("sorted/blue left").mkdir(parents=True)
    Path("sorted/blue left/0.png").write_text("mine")
    originals = files("test")
    for copied in (len(originals), 0):
        cli("predict", "m.fg", "test", "missing.png", "--sort-into", "sorted")
        assert f"Copied {copied} photos" in cli.err
    result = files("sorted")
    assert (files("test"), sorted(result.values())) == (originals, sorted([*originals.values(), b"mine"]))
    assert (result["blue left/0.png"], result["blue left/0-2.png"]) == (b"mine", originals["blue left/0.png"])
    assert result["unreadable/broken.png"] == b"broken"
    assert "inside the inputs" in cli.refuses("predict", "m.fg", "test", "--sort-into", "test/sorted")


def test_every_label_gets_a_folder_of_its_own_inside_the_target(tmp_path):
    labels = ["../up", "a/b", "a_b", "A_B", "unsure", "..", "NUL", "x" * 300, "low"]
    (photo := tmp_path / "p.png").write_text("photo")
    confidences = np.array([[0.9]] * 8 + [[0.1]])
    predictions = Predictions(np.array(labels)[:, None], confidences, np.zeros(9), {}, min_confidence=0.5)
    assert fieldguide.sort_into(tmp_path / "out", [photo] * 9, predictions) == 9
    folders = {path.parent.name.casefold() for path in (tmp_path / "out").glob("*/p.png")}
    assert (len(folders), {"unsure", "unsure-2"} <= folders) == (9, True)
