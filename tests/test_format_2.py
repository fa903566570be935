"""Files that release 0.2.0 wrote. Never regenerate them: they stand for the models that users hold."""

from pathlib import Path

import numpy as np
import pytest
from test_format_1 import saved_again, tiny_hub  # noqa: F401 (a fixture)

import fieldguide
from fieldguide import InputError
from fieldguide.methods.networks.strategies import STRATEGIES
from fieldguide.persistence.model_file import open_model

FIXTURES = Path(__file__).parent / "fixtures" / "format-2"
ENCODED = ["photos", "names-only", "descriptions", "int8"]
STATES = [
    "gaussian",
    "eszsl",
    "classnorm",
    "adapted",
    "prior",
    "groups",
    "edited",
    "measurements",
    *STRATEGIES,
    *ENCODED,
]


def opened(name):
    return fieldguide.load(FIXTURES / f"{name}.fg"), np.load(FIXTURES / f"{name}.npz")


@pytest.mark.parametrize("name", [*STATES, "custom"])
def test_it_answers_the_same_before_and_after_saving_again(name, tmp_path):
    classifier, data = opened(name)
    tolerance = 0.05 if name in ENCODED else 1e-4  # an encoder's rounding depends on the processor
    for predictor in (fieldguide.Predictor.load(FIXTURES / f"{name}.fg"), saved_again(classifier, tmp_path).predictor_):
        assert predictor.labels == data["classes"].tolist()
        assert predictor.predict_proba(data["new"]) == pytest.approx(data["probabilities"], abs=tolerance)
        assert predictor.novelty(data["new"]) == pytest.approx(data["novelty"], abs=3 * tolerance)


@pytest.mark.parametrize("name", [*STATES, "waiting"])
def test_it_knows_its_rows_and_learns_further(name, tmp_path):
    classifier, data = opened(name)
    classifier = saved_again(classifier, tmp_path).partial_fit(data["new"], data["new_labels"])
    assert classifier.changes_.new == len(data["new"])
    assert classifier.score(data["new"], data["new_labels"]) > 0.3  # chance is a twelfth
    assert classifier.partial_fit(data["known"], data["known_labels"]).changes_.known == len(data["known"])


def test_the_pool_the_prior_and_removed_classes_are_kept():
    (adapted, data), (prior, _), (edited, _) = map(opened, ("adapted", "prior", "edited"))
    assert adapted.partial_fit(data["new"][:1], data["new_labels"][:1]).predictor_.adaptation is not None
    assert prior.class_prior["class 0"] == pytest.approx(0.3)
    assert {"class 2", "renamed"} <= set(edited.add_classes({"class 2": None}).seen_classes_)


def test_a_model_of_custom_code_only_predicts():
    classifier, data = opened("custom")
    with pytest.raises(InputError, match="custom code"):
        classifier.partial_fit(data["new"], data["new_labels"])


def key_paths(value, path=""):
    if isinstance(value, dict) and not path.endswith("/preprocessing"):  # whose settings are all optional
        return {path}.union(*(key_paths(item, f"{path}/{key}") for key, item in value.items()))
    return {path}.union(*(key_paths(item, path) for item in value)) if isinstance(value, list) else {path}


@pytest.mark.parametrize("name", STATES)
def test_the_promised_sections_are_written_with_the_same_keys(name, tmp_path):
    """If this fails, the format has changed: raise its version, and add a migration."""
    opened(name)[0].save(tmp_path / "again.fg")
    with open_model(FIXTURES / f"{name}.fg") as frozen, open_model(tmp_path / "again.fg") as written:
        for section in ("predictor", "classes", "sample_index", "training"):
            assert key_paths(written.section(section)) == key_paths(frozen.section(section))
