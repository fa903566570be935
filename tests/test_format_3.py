"""Files that release 0.3.0 wrote. Never regenerate them: they stand for the models that users hold."""

from pathlib import Path

import numpy as np
import pytest
from test_format_1 import saved_again, tiny_hub  # noqa: F401 (a fixture)
from test_format_2 import key_paths

import fieldguide
from fieldguide.persistence.model_file import open_model

FIXTURES = Path(__file__).parent / "fixtures" / "format-3"
OF_TEXTS = ["words", "names-only", "tfidf", "multi-label-words", "multi-label-names"]
STATES = ["marks", "network", "reviewed", "multi-label", *OF_TEXTS]
CHECKED = ["marks", "network", "reviewed", "multi-label", "words", "multi-label-words"]


def opened(name):
    return fieldguide.load(FIXTURES / f"{name}.fg"), np.load(FIXTURES / f"{name}.npz")


@pytest.mark.parametrize("name", STATES)
def test_it_answers_the_same_before_and_after_saving_again(name, tmp_path):
    (classifier, data), tolerance = opened(name), 0.02 if name in OF_TEXTS else 1e-4
    for model in (classifier, saved_again(classifier, tmp_path)):
        assert model.classes_.tolist() == data["classes"].tolist()
        assert model.predict_proba(data["new"]) == pytest.approx(data["probabilities"], abs=tolerance)
        if "margins" in data:
            assert model.decision_function(data["new"]) == pytest.approx(data["margins"], abs=tolerance)
        else:
            answers = model.classify(data["new"])
            assert answers.novelty == pytest.approx(data["novelty"], abs=3 * tolerance)
            assert answers.confidence == pytest.approx(data["confidence"], abs=tolerance)


@pytest.mark.parametrize("name", STATES)
def test_it_knows_its_rows_and_learns_further(name, tmp_path):
    classifier, data = opened(name)
    classifier = saved_again(classifier, tmp_path).partial_fit(data["new"], data["new_labels"])
    assert classifier.changes_.new == len(data["new"])
    assert classifier.score(data["new"], data["new_labels"]) > 0.3
    if len(data["known"]):
        assert classifier.partial_fit(data["known"], data["known_labels"]).changes_.known == len(data["known"])


@pytest.mark.parametrize("name", CHECKED)
def test_the_check_sample_keeps_its_promise_and_is_measured_again(name, tmp_path):
    classifier, data = opened(name)
    classifier = saved_again(classifier, tmp_path)
    assert (classifier.check_.accuracy, classifier.check_.threshold(0.6)) == (data["accuracy"], data["threshold"])
    assert classifier.partial_fit(data["checked"], data["checked_labels"]).changes_.checked == len(data["checked"])
    assert classifier.forget(data["checked"][:1]).check_.accuracy == pytest.approx(data["accuracy"], abs=0.15)


def test_what_only_some_models_hold_is_kept(tmp_path):
    words, tfidf, tagger, reviewed = (
        saved_again(opened(name)[0], tmp_path).model_ for name in ("words", "tfidf", "multi-label-words", "reviewed")
    )
    assert (len(words.pool), len(words.strangers), len(words.words.keys), len(tagger.pool)) == (40, 12, 36, 40)
    assert words.predictor.inputs.text_columns == ["body"]
    assert words.predictor.focus is not None
    assert tfidf.predictor.words.tfidf is not None
    assert len(reviewed.chosen) == 48
    actions = reviewed.actions
    assert (actions.since, len(actions.times), list(actions.former_labels)) == (1_000_000, 96, ["class 11"])
    assert [*actions.statuses.values(), *actions.edits.values()] == ["confirmed", "class 1"]


@pytest.mark.parametrize("name", STATES)
def test_the_promised_sections_are_written_with_the_same_keys(name, tmp_path):
    """If this fails, the format has changed: raise its version, and add a migration."""
    sections = ("predictor", "sample_index", "training")
    if name.startswith("multi-label"):
        sections = ("multi_label_predictor", "multi_label_training")
    opened(name)[0].save(tmp_path / "again.fg")
    with open_model(FIXTURES / f"{name}.fg") as frozen, open_model(tmp_path / "again.fg") as written:
        for section in ("classes", *sections):
            assert key_paths(written.section(section)) == key_paths(frozen.section(section))
