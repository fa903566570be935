"""Files that release 0.1.0 wrote. Never regenerate them: they stand for the models that users hold."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from worlds import METHODS

import fieldguide
from fieldguide import InputError
from fieldguide.methods.networks.strategies import STRATEGIES

FIXTURES = Path(__file__).parent / "fixtures" / "format-1"
STATES = FIXTURES / "states"
PREDICTING = ["photos", "shared-space", "names-only", "groups", "removed", "outnumbered", "measurements", *STRATEGIES]
WAITING = ["waiting-gaussian", "waiting-eszsl", "waiting-carnet"]


@pytest.fixture(autouse=True)
def tiny_hub(monkeypatch):
    monkeypatch.setattr("huggingface_hub.snapshot_download", lambda name, **_: STATES / name)


def inputs(rows):
    if rows.ndim == 4:
        return [Image.fromarray(row) for row in rows]
    return rows.tolist() if rows.ndim == 1 else rows


def saved_again(classifier, tmp_path):
    classifier.save(tmp_path / "again.fg")
    return fieldguide.load(tmp_path / "again.fg")


@pytest.mark.parametrize("name", PREDICTING)
def test_it_predicts_the_same_before_and_after_saving_again(name, tmp_path):
    path, data = STATES / f"{name}.fg", np.load(STATES / f"{name}.npz")
    # These figures were made by an encoder in bf16.
    tolerance = 0.05 if name in ("photos", "shared-space", "names-only") else 1e-4
    for predictor in (fieldguide.Predictor.load(path), saved_again(fieldguide.load(path), tmp_path).predictor_):
        columns = [predictor.labels.index(label) for label in data["classes"]]
        assert len(columns) == len(predictor.labels)
        probabilities = predictor.predict_proba(inputs(data["new"]))[:, columns]
        assert probabilities == pytest.approx(data["probabilities"], abs=tolerance)


@pytest.mark.parametrize("name", PREDICTING + WAITING)
def test_it_knows_its_rows_and_learns_further(name, tmp_path):
    classifier, data = fieldguide.load(STATES / f"{name}.fg"), np.load(STATES / f"{name}.npz")
    new, new_labels = inputs(data["new"]), data["new_labels"]
    classifier = saved_again(classifier, tmp_path).partial_fit(new, new_labels)
    assert classifier.changes_.new == len(new)
    assert set(new_labels) <= set(classifier.seen_classes_)
    assert classifier.score(new, new_labels) > 0.3  # the weakest strategies get half; chance is a twelfth
    classifier = saved_again(classifier, tmp_path)
    for part in ("known", "new"):
        assert classifier.partial_fit(inputs(data[part]), data[f"{part}_labels"]).changes_.known == len(data[part])


@pytest.mark.parametrize("name", WAITING)
def test_waiting_samples_still_wait(name):
    with pytest.raises(InputError, match="too few classes"):
        fieldguide.load(STATES / f"{name}.fg").predict(np.zeros((1, 10)))


def test_a_removed_class_returns_with_its_examples():
    classifier, data = fieldguide.load(STATES / "removed.fg"), np.load(STATES / "removed.npz")
    classifier.add_classes({"class 2": None})
    rows = data["known_labels"] == "class 2"
    assert classifier.score(data["known"][rows], data["known_labels"][rows]) > 0.9


@pytest.mark.parametrize("name", ["groups", "measurements"])
def test_learned_rows_can_be_forgotten(name):
    classifier, data = fieldguide.load(STATES / f"{name}.fg"), np.load(STATES / f"{name}.npz")
    rows = data["known_labels"] == "class 0"
    assert "class 0" not in classifier.forget(data["known"][rows], data["known_labels"][rows]).seen_classes_
    assert classifier.score(data["known"][~rows], data["known_labels"][~rows]) > 0.8


@pytest.mark.parametrize("method", METHODS)
def test_each_method_predicts_the_same_takes_a_class_and_learns_further(method):
    classifier, data = fieldguide.load(FIXTURES / f"{method}.fg"), np.load(FIXTURES / "data.npz")
    columns = np.argsort(classifier.model_.registry.table.labels)  # format 1 had them in the order given
    assert classifier.predict_proba(data["new"]) == pytest.approx(data[method][:, columns], abs=1e-4)
    classifier.add_classes({"copy": {"size": 2.5, "striped": "yes", "colour": "red"}})
    added = classifier.decision_function(data["new"])[:, classifier.classes_.tolist().index("copy")]
    if method in ("gaussian", "eszsl"):  # it was solved again, on other folds
        assert np.corrcoef(added, data[f"{method} copy"])[0, 1] > 0.8
    else:
        assert added == pytest.approx(data[f"{method} copy"], abs=1e-3)
    classifier.remove_classes(["copy"]).partial_fit(
        np.vstack([data["known"], data["new"]]), [*data["known_labels"], *data["new_labels"]]
    )
    assert (classifier.changes_.known, classifier.changes_.new) == (len(data["known"]), len(data["new"]))
    assert classifier.score(data["new"], data["new_labels"]) > 0.6


@pytest.mark.parametrize("name", ["measurements", "groups", "balanced-replay", "sequential", "shared-space"])
def test_it_gains_novelty_at_its_first_update(name):
    classifier, data = fieldguide.load(STATES / f"{name}.fg"), np.load(STATES / f"{name}.npz")
    assert not classifier.novelty(inputs(data["new"])).any()
    classifier.remove_classes(classifier.classes_[-1])
    assert 0 < np.median(classifier.novelty(inputs(data["new"]))) < 0.9
