"""scikit-learn's contract, with classes that are not listed in sorted order."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from worlds import World

from fieldguide import CARNet, InputError, ZeroShotClassifier, evaluate
from fieldguide.methods.networks.strategies import Replay

NAMES = np.array(["zebra", "horse", "tiger", "panda", "cow", "ant", "yak", "owl"])
CANNOT_APPLY = {
    "check_n_features_in_after_fitting": "The error is raised, but in words that the command line can show too.",
    "check_estimators_empty_data_messages": "The same; and with an encoder that reads names, no samples is no error.",
    "check_dtype_object": "It asks for a TypeError, and every mistake in the input is an InputError.",
    "check_supervised_y_2d": "A column of labels is taken without a warning, as MAT files and DataFrames give them.",
}


@pytest.fixture
def animals():
    world = World(seen=8, unseen=0, noise=0.7)
    y = NAMES[[world.names.tolist().index(name) for name in world.y]]
    return ZeroShotClassifier(dict(zip(NAMES.tolist(), world.descriptors, strict=True))), world.X, y


def test_classes_stay_sorted_through_edits(animals):
    classifier, X, y = animals
    classifier.fit(X, y).add_classes({"emu": np.ones(6), 3: -np.ones(6)}).remove_classes("owl")
    assert classifier.classes_.tolist() == [3, "ant", "cow", "emu", "horse", "panda", "tiger", "yak", "zebra"]
    assert (classifier.classes_[classifier.predict_proba(X).argmax(1)] == y)[y != "owl"].mean() > 0.9


@pytest.mark.parametrize(("scoring", "least"), [("roc_auc_ovr", 0.95), ("neg_log_loss", -0.3), ("top_k_accuracy", 0.9)])
def test_probability_scorers(animals, scoring, least):
    assert cross_val_score(*animals, cv=2, scoring=scoring, error_score="raise").min() > least


def test_tools_that_pass_label_codes(animals):
    classifier, X, y = animals
    probabilities = cross_val_predict(classifier, X, y, cv=2, method="predict_proba")
    by_hand = classifier.fit(X[80:], y[80:]).predict_proba(X[:80])
    halves = [(np.arange(80, 160), np.arange(80)), (np.arange(80), np.arange(80, 160))]
    assert np.mean(np.sort(NAMES)[probabilities.argmax(1)] == y) > 0.95
    coded = cross_val_predict(classifier, X, y, cv=halves, method="predict_proba")[:80]
    assert np.mean(coded.argmax(1) == by_hand.argmax(1)) > 0.97
    members = [("ours", classifier), ("other", LogisticRegression())]
    for ensemble in (VotingClassifier(members), VotingClassifier(members, voting="soft"), StackingClassifier(members)):
        assert ensemble.fit(X[80:], y[80:]).score(X[:80], y[:80]) > 0.9


def test_a_users_own_numbers_are_not_taken_for_codes(animals):
    classifier, X, y = animals
    with pytest.raises(InputError, match="is not among the classes"):
        classifier.fit(X, np.array([NAMES.tolist().index(name) for name in y]))


def test_partial_fit_checks_the_classes_that_it_is_told_of(animals):
    classifier, X, y = animals
    assert classifier.partial_fit(X, y, classes=np.sort(NAMES)).score(X, y) > 0.95
    with pytest.raises(InputError, match="'emu' is not among"):
        classifier.partial_fit(X, y, classes=["emu"])


def test_settings_objects_are_cloned_tuned_and_printed():
    classifier = ZeroShotClassifier(method=CARNet(margin=0.2, strategy=Replay(size=7)))
    copy = clone(classifier).set_params(method__strategy__size=9, method__gamma=0.1)
    assert repr(copy.method) == "CARNet(strategy=Replay(size=9), margin=0.2, gamma=0.1)"
    assert classifier.get_params()["method__strategy__size"] == 7
    with pytest.raises(ValueError, match="no setting 'margn'"):
        copy.set_params(method__margn=1)


def test_feature_names(animals):
    classifier, X, y = animals
    assert not hasattr(classifier.fit(X, y), "feature_names_in_")
    frame = pd.DataFrame(X).add_prefix("f")
    assert classifier.fit(frame, y).feature_names_in_.tolist() == list(frame.columns)


def test_evaluate_takes_a_pipeline_or_a_search(world):
    pipeline = make_pipeline(StandardScaler(), ZeroShotClassifier(world.classes))
    search = GridSearchCV(pipeline, {"zeroshotclassifier__random_state": [0]}, cv=2)
    for model in (pipeline, search):
        result = evaluate(model.fit(100 + world.X, world.y), 100 + world.X_test, world.y_test)
        assert result.accuracy == pytest.approx(model.score(100 + world.X_test, world.y_test))
        assert result.harmonic > 0.8


def test_classify_abstains_and_keeps_the_guess(world):
    classifier = world.fit()
    probabilities = classifier.predict_proba(world.X_test).max(1)
    frame = classifier.classify(world.X_test, min_confidence=0.9).to_pandas()
    assert 0 < (probabilities < 0.9).sum() < len(frame)
    assert frame.guess.tolist() == classifier.predict(world.X_test).tolist()
    assert frame.label.isna().tolist() == (frame.status == "unsure").tolist() == (probabilities < 0.9).tolist()


@pytest.mark.filterwarnings("ignore:.*always naming one class")  # some checks draw their labels at random
@parametrize_with_checks([ZeroShotClassifier()], expected_failed_checks=lambda _: CANNOT_APPLY)
def test_estimator_checks(estimator, check):
    check(estimator)
