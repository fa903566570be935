"""Several labels for one input: the classifier and its method."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import test_scikit_learn
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks
from test_words import COLOURS, FILLERS, with_blurred_average

import fieldguide
from fieldguide import FieldguideWarning, InputError, MultiLabelClassifier, MultiLabelPredictor, Predictor, embed
from fieldguide.base import limits
from fieldguide.base.arrays import sigmoid, unit_rows
from fieldguide.head import Head
from fieldguide.metrics import micro_f1
from fieldguide.multilabel import naming, training, updating, weighing

NAMES = ["beach", "desert", "sea", "sunset"]
CANNOT_APPLY = dict.fromkeys(
    [
        "check_classifiers_train",
        "check_classifiers_classes",
        "check_classifiers_one_label",
        "check_decision_proba_consistency",
    ],
    "It gives one label for each sample, and expects one back.",
)


def scenes(count, seed=0, shares=0.3, noise=1.0, classes=4):
    rng, vectors = np.random.default_rng(seed), np.random.default_rng(99).normal(size=(classes, 30))
    Y = (rng.random((count, classes)) < shares).astype(int)
    return (Y @ vectors + noise * rng.normal(size=(count, 30))).astype(np.float32), Y


def as_lists(Y, names=NAMES):
    return [[name for name, mark in zip(names, row, strict=False) if mark] for row in Y]


def new(names=NAMES):
    return MultiLabelClassifier(dict.fromkeys(names))


def sentences(count, seed=0):
    rng = np.random.default_rng(seed)
    Y = (rng.random((count, len(COLOURS))) < 0.3).astype(int)
    return [" ".join(rng.permutation([*rng.choice(FILLERS, 5), *own])) for own in as_lists(Y, COLOURS)], Y


@parametrize_with_checks(
    [MultiLabelClassifier()], expected_failed_checks=lambda _: CANNOT_APPLY | test_scikit_learn.CANNOT_APPLY
)
@pytest.mark.filterwarnings("ignore::fieldguide.FieldguideWarning")
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_every_form_of_the_labels_gives_one_model():
    X, Y = scenes(60)
    lists, expected = as_lists(Y), new().fit(X, Y).predict_proba(X)
    forms = [lists, pd.Series(lists), pd.DataFrame(Y, columns=NAMES)[NAMES[::-1]], Y.tolist(), Y > 0]
    forms += [[separator.join(own) or fieldguide.NONE for own in lists] for separator in (";", " | ", ", ")]
    forms += [[dict(zip(NAMES, row, strict=True)) for row in Y]]
    for y in forms:
        assert np.array_equal(new().fit(X, y).predict_proba(X), expected)
    rows, labels = zip(*((row, label) for row, own in enumerate(lists) for label in own or [[]]), strict=True)
    assert np.array_equal(new().fit(X[list(rows)], list(labels)).predict_proba(X), expected)
    assert cross_val_score(new(), X, Y, cv=2, scoring="f1_micro").min() > 0.8


def test_a_bare_matrix_is_refused_where_its_order_is_in_doubt():
    X, Y = scenes(20)
    with pytest.raises(InputError, match=r"as given .* or sorted"):
        new(NAMES[::-1]).fit(X, Y)
    with pytest.raises(InputError, match="3 columns of 0 and 1, but there are 4 classes"):
        new().fit(X, Y[:, :3])
    with pytest.raises(InputError, match=r"Sample 1: the label 'see' .*Did you mean 'sea'"):
        new().fit(X[:2], [["sea"], ["beach", "see"]])
    with pytest.raises(InputError, match="cannot be a class"):
        new([*NAMES, "(None)"]).fit(X, as_lists(Y)).rename_classes({"sea": "(None)"})


def test_it_lists_the_labels_above_their_cuts_and_may_give_none():
    (X, Y), (test, truth) = scenes(200), scenes(200, 1)
    model = new().fit(X, Y)
    listed, probabilities = model.classify(test), model.predict_proba(test)
    assert (
        [sorted(own) for own in listed] == as_lists(model.predict(test)) == as_lists(model.decision_function(test) > 0)
    )
    assert all(own == sorted(own, reverse=True) for own in listed.probabilities)
    assert np.mean([not listed[row] for row in np.flatnonzero(~truth.any(1))]) > 0.9
    assert model.score(test, truth) > 0.95
    assert sum(map(len, model.classify(test, min_confidence=0.98))) == (probabilities >= 0.98).sum()
    test[1] = np.nan
    with pytest.warns(FieldguideWarning, match="1 of the 200 inputs cannot be read"):
        assert model.classify(test).status[:3].tolist() == ["ok", "unreadable", "ok"]


def test_probabilities_and_the_estimate_are_true():
    (X, Y), (test, truth) = scenes(400, noise=2), scenes(4000, 1, noise=2)
    model = new().fit(X, Y)
    probabilities = model.predict_proba(test)
    for low, high in ((0, 0.1), (0.3, 0.7), (0.9, 1)):
        inside = (low <= probabilities) & (probabilities <= high)
        assert truth[inside].mean() == pytest.approx(probabilities[inside].mean(), abs=0.04)
    assert model.estimate_.micro_f1 == pytest.approx(model.score(test, truth), abs=2 * model.estimate_.standard_error)


def test_cuts_lie_at_half_the_f1_and_lower_for_a_class_that_would_be_silent():
    rng = np.random.default_rng(0)
    probabilities = np.column_stack([sigmoid(3 * rng.normal(size=5000)), 0.3 * rng.random(5000) ** 8])
    truth, cuts = rng.random(probabilities.shape) < probabilities, weighing.cuts_for(probabilities)
    assert cuts[0] == pytest.approx(micro_f1(truth, probabilities > cuts[0]) / 2, abs=0.01)
    assert probabilities[:, 1].max() < cuts[0]
    assert (probabilities[:, 1] > cuts[1]).sum() == pytest.approx(probabilities[:, 1].sum() / 2, abs=2)


@settings(max_examples=8)
@given(st.permutations(range(40)), st.integers(1, 39))
def test_pieces_and_forgetting_give_the_model_of_one_fit(order, cut):
    X, Y = scenes(45)
    order = np.array(order)
    model = new().partial_fit(X[order[:cut]], Y[order[:cut]]).partial_fit(X[40:], Y[40:])
    model.partial_fit(X[order[cut - 1 :]], Y[order[cut - 1 :]])
    assert (model.changes_.known, model.changes_.new) == (1, 40 - cut)
    assert np.array_equal(model.forget(X[40:]).predict_proba(X), new().fit(X[:40], Y[:40]).predict_proba(X))


def test_a_later_class_is_unknown_for_earlier_rows():
    (X, Y), (test, truth) = scenes(330), scenes(300, 1)
    old, recent = as_lists(Y[:300], NAMES[:3]), as_lists(Y[300:])
    model = new(NAMES[:3]).fit(X[:300], old).add_classes({"sunset": None}).partial_fit(X, old + recent)
    assert (model.changes_.new, model.changes_.known) == (30, 300)
    assert micro_f1(truth[:, 3:], model.predict(test)[:, 3:]) > 0.85
    assert micro_f1(truth[:, 3:], new().fit(X, old + recent).predict(test)[:, 3:]) < 0.6
    model.partial_fit(X, as_lists(Y))  # someone has now gone through the old rows
    assert np.array_equal(model.predict_proba(test), new().fit(X, Y).predict_proba(test))


def test_a_class_that_is_only_ever_confirmed_is_not_given_to_everything(monkeypatch):
    (X, Y), (test, truth) = scenes(300, shares=0.15), scenes(300, 1, shares=0.15)
    confirmed = np.flatnonzero(Y[:, 3])[:12]

    def score():
        model = new(["sunset"]).fit(X[confirmed], [{"sunset": True}] * 12).adapt(X)
        return micro_f1(truth[:, 3:], model.predict(test))

    with_presumed = score()
    monkeypatch.setattr(training.Training, "_with_presumed", lambda _, marks: marks)
    assert with_presumed > 0.7 > 0.5 > score()


def test_a_class_without_examples_is_found_by_its_attributes():
    rng = np.random.default_rng(0)
    attributes, Y = rng.normal(size=(30, 8)), (rng.random((1500, 30)) < 0.04).astype(int)
    X = Y @ attributes @ rng.normal(size=(8, 40)) + rng.normal(size=(1500, 40))
    model = MultiLabelClassifier(dict(enumerate(attributes))).fit(X[:1000], Y[:1000] * (np.arange(30) < 26))
    assert model.seen_classes_.tolist() == list(range(26))
    assert micro_f1(Y[1000:, 26:], model.predict(X[1000:])[:, 26:]) > 0.4
    with pytest.warns(FieldguideWarning, match="Never predicted: 'sunset'"):
        assert not new().fit(X, Y[:, :4] * [1, 1, 1, 0]).predict(X)[:, 3].any()


def test_names_move_towards_the_unlabelled_inputs_that_they_fit():
    rng = np.random.default_rng(0)
    means, y = unit_rows(rng.normal(size=(6, 40))), np.arange(1200) % 6
    inputs = unit_rows(means[y] + 0.25 * rng.normal(size=(1200, 40))).astype(np.float32)
    names = Head.from_prototypes(20 * unit_rows(means + 0.2 * rng.normal(size=means.shape)).astype(np.float32))

    moved = naming.moved_towards_inputs(names, inputs, np.zeros((1200, 6)))
    assert np.mean(moved(inputs).argmax(1) == y) > np.mean(names(inputs).argmax(1) == y) + 0.05


def test_merged_classes_keep_their_labels_and_removed_ones_can_come_back():
    X, Y = scenes(80)
    model = new().fit(X, Y)
    whole = model.predict_proba(X)
    with pytest.raises(InputError, match="'sea', which was removed"):
        model.remove_classes("sea").partial_fit(X[:1] + 1, [["sea"]])
    assert np.array_equal(model.add_classes({"sea": None}).predict_proba(X), whole)
    model.rename_classes({"beach": "sea", "desert": "dunes"})
    merged = np.column_stack([Y[:, 1], Y[:, 0] | Y[:, 2], Y[:, 3]])
    assert np.array_equal(model.predict_proba(X), new(["dunes", "sea", "sunset"]).fit(X, merged).predict_proba(X))


def test_audit_finds_missing_and_wrong_labels():
    X, Y = scenes(200, noise=0.7)
    noisy = Y.copy()
    noisy[np.arange(8), np.arange(8) % 4] ^= 1
    audit = new().fit(X, noisy).audit(X, noisy)
    assert sorted(audit.rows[:8]) == list(range(8))
    assert audit.suggested[:8].tolist() == as_lists(Y[audit.rows[:8]])
    assert (audit.probability > 0.5).sum() == 8


def test_suggest_passes_over_what_is_learned_and_ends_the_estimate():
    X, Y = scenes(200)
    model = new().fit(X[:60], Y[:60])
    rows = model.suggest(X, 20)
    assert rows.min() >= 60
    assert model.estimate_ is not None
    assert model.partial_fit(X[rows], Y[rows]).estimate_ is None


def test_groups_do_not_vouch_for_each_other():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(30), 6)
    X = rng.normal(size=(30, 60))[groups] + 0.1 * rng.normal(size=(180, 60))
    Y = (rng.random((30, 4)) < 0.3)[groups]
    assert new().fit(X, Y).estimate_.micro_f1 > 0.9 > 0.6 > new().fit(X, Y, groups).estimate_.micro_f1


def test_too_much_is_refused(monkeypatch):
    X, Y = scenes(20)
    monkeypatch.setattr(limits, "RETAINED_VALUES", 30 * 15)
    model = new().fit(X[:10], Y[:10])
    with pytest.raises(InputError, match="keeps the features of all its samples, which come to 600"):
        model.partial_fit(X, Y)
    assert model.predictor_.about.samples == 10


@pytest.fixture
def tagger(encoder):
    return lambda: MultiLabelClassifier(COLOURS, encoder=encoder("sentence"), inputs="texts")


def test_words_decide_where_the_average_cannot_and_are_named(tagger, encoder):
    (texts, Y), (test, truth) = sentences(80), sentences(200, 1)
    train, asked = (with_blurred_average(embed(each, encoder("sentence"))) for each in (texts, test))
    model = tagger().fit(train, Y)
    assert model.score(asked, truth) > 0.9 > 0.7 > model.score(replace(asked, words=None), truth)
    (explanation,) = model.explain(["please fix my red car blue"])
    assert {own.label: own.words[0][0] for own in explanation.labels} == {"red": "red", "blue": "blue"}


def test_a_class_without_examples_is_found_by_its_name(tagger):
    (texts, Y), (test, truth) = sentences(80), sentences(200, 1)
    model = tagger().fit(texts, Y * [1, 1, 1, 0])
    assert micro_f1(truth[:, 3:], model.predict(test)[:, 3:]) > 0.8
    assert model.predict_proba(test)[:, 3].max() < 0.9 < model.predict_proba(test)[:, 0].max()


def test_a_saved_model_goes_on_and_forgets_the_words_too(tagger, tmp_path, monkeypatch):
    monkeypatch.setattr(updating, "MOST_WORDS", 150)
    texts, Y = sentences(50)
    secret, path = "the top photo", tmp_path / "m.fg"
    tagger().fit(texts[:30], Y[:30]).adapt([*texts[40:], secret]).save(path)
    with fieldguide.updating(path) as model:
        model.partial_fit(texts[30:40], Y[30:40]).forget([secret])
    expected = tagger().fit(texts[:40], Y[:40]).adapt(texts[40:])
    assert 10 < len(expected.model_.samples.words) < 40
    assert np.array_equal(MultiLabelPredictor.load(path).predict_proba(texts), expected.predict_proba(texts))
    assert np.array_equal(fieldguide.load(path).model_.pool.words.values, expected.model_.pool.words.values)
    with pytest.raises(InputError, match="is a multi-label model"):
        Predictor.load(path)


def test_a_pool_without_words_counts_for_names_alone_and_is_otherwise_refused(encoder):
    texts, Y = sentences(60)
    model = MultiLabelClassifier(COLOURS, encoder=encoder("sentence"), inputs="texts").fit([])
    features = fieldguide.embed(texts, encoder("sentence")).items
    before = model.decision_function(features)
    assert not np.allclose(model.adapt(features).decision_function(features), before, atol=0.01)
    assert model.predict(texts).shape == Y.shape
    with pytest.raises(InputError, match="these features have none"):
        model.fit(texts, Y).adapt(features)
