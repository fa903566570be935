"""Inputs that fit no class, the check sample, and a promised precision."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom, binomtest
from test_multi_label import as_lists, scenes
from test_multi_label import new as new_tagger

import fieldguide
from fieldguide import NONE, FieldguideWarning, InputError, Predictor, ZeroShotClassifier
from fieldguide.base.numerics import binomial_cdf
from fieldguide.model import strangers
from fieldguide.novelty.of_marks import from_marks
from fieldguide.prediction.check import NO_THRESHOLD, Check

LABELS = np.array(["ant", "bee", "cat", "dog", NONE], object)


def traffic(count, seed=0, kinds=5, noise=0.6):
    """The strangers lie between two classes, where no distance shows them."""
    rng, means = np.random.default_rng(seed), np.random.default_rng(99).normal(size=(5, 30))
    means[4] = 0.7 * means[0] + 0.3 * means[1] + 0.4 * means[4]
    targets = rng.integers(kinds, size=count)
    spread = np.where(targets == 4, 0.8, 1)[:, None] * noise
    return (means[targets] + spread * rng.normal(size=(count, 30))).astype(np.float32), LABELS[targets]


def trained(count=200, noise=0.6):
    return ZeroShotClassifier().fit(*traffic(count, kinds=4, noise=noise))


def unfamiliar(model, X):
    return model.classify(X).status == "unfamiliar"


def test_inputs_like_the_marked_ones_become_unfamiliar_and_no_guess_changes():
    model, (X, y), (test, truth) = trained(), traffic(150, 1), traffic(1000, 2)
    before, probabilities = model.novelty(test), model.predict_proba(test)
    model.partial_fit(X[y == NONE], y[y == NONE])
    assert model.classes_.tolist() == LABELS[:4].tolist()
    assert np.array_equal(model.predict_proba(test), probabilities)
    after = model.classify(test)
    assert np.mean(before[truth == NONE] > 0.99) < 0.5
    assert np.mean(after.status[truth == NONE] == "unfamiliar") > 0.85
    assert np.mean(after.status[truth != NONE] == "unfamiliar") < 0.04
    assert after.confidence[truth == NONE].mean() < 0.3 < 0.9 < after.confidence[truth != NONE].mean()
    assert np.array_equal(model.novelty(test), after.novelty)
    assert (model.classify(test, max_novelty=1).status == "ok").all()
    assert np.mean(truth[model.suggest(test, 20)] == NONE) < 0.2


def test_a_few_wrong_marks_turn_away_only_themselves():
    model, (X, _) = trained(), traffic(1000, 1, kinds=4)
    before = unfamiliar(model, X)
    after = unfamiliar(model.partial_fit(X[:3], [NONE] * 3), X)
    assert after[:3].all()
    assert after[3:].sum() <= before.sum() + 3


def test_strangers_are_not_taken_for_more_common_than_among_the_inputs_that_were_suggested():
    (X, y), (test, truth) = traffic(200, noise=1.5), traffic(2000, 1, noise=1.5)
    written, asked = trained(12), trained(12)
    asked.suggest(X, 200)
    chances = [
        1 - model.partial_fit(X, y).classify(test).confidence / model.predict_proba(test).max(1)
        for model in (asked, written)
    ]
    assert chances[0].mean() == pytest.approx(np.mean(truth == NONE), abs=0.06)
    assert chances[1].mean() > chances[0].mean() + 0.04


def test_marks_are_learned_in_any_order_relabelled_forgotten_and_saved(tmp_path, monkeypatch):
    monkeypatch.setattr(strangers, "MOST_RETAINED", 20)
    (X, y), (test, _) = traffic(150), traffic(300, 1)
    expected = ZeroShotClassifier().fit(X, y).classify(test).confidence
    wrong = np.append(np.flatnonzero(y == NONE)[:1], np.flatnonzero(y == "cat")[:1])
    model = ZeroShotClassifier().fit(X[75:], y[75:]).partial_fit(X[wrong], ["cat", "(None)"])
    model.save(tmp_path / "m.fg")
    model = fieldguide.load(tmp_path / "m.fg").partial_fit(X[:80], y[:80])
    assert (model.changes_.new, model.changes_.relabelled, model.changes_.known) == (73, 2, 5)
    assert model.classify(test).confidence == pytest.approx(expected, abs=0.02)
    model.forget(X[y == NONE], y[y == NONE])
    assert np.array_equal(model.classify(test).confidence, model.predict_proba(test).max(1))


def test_a_check_sample_is_measured_after_every_change_and_never_learned(tmp_path):
    model, (X, y) = trained(30, noise=2), traffic(400, 1, noise=2)
    probabilities, rows = model.predict_proba(X), model.suggest(X, 100, random=True)
    assert model.check_ is None
    assert np.array_equal(model.check(X[rows], y[rows]).predict_proba(X), probabilities)

    def accuracy(truth):
        return np.mean([label or NONE for label in model.classify(X[rows]).label] == truth)

    first = model.check_.accuracy
    assert first == accuracy(y[rows])
    assert not set(rows) & {*model.suggest(X, 400, random=True), *model.suggest(X, 50)}
    model.save(tmp_path / "m.fg")
    model = fieldguide.load(tmp_path / "m.fg").partial_fit(X, y)
    assert (model.changes_.checked, model.changes_.new) == (100, 300)
    assert first < model.check_.accuracy == accuracy(y[rows])
    model.rename_classes({"ant": "bee"}).remove_classes("dog")
    assert model.check_.accuracy == accuracy(np.select([y == "ant", y == "dog"], ["bee", NONE], y)[rows])
    assert len(model.forget(X[rows[:10]]).check_) == 90
    with pytest.warns(FieldguideWarning, match="Left out 300 inputs that the model has learned"):
        assert len(model.check(X, np.where(y == "ant", "bee", y)).check_) == 100
    assert model.check(None).check_ is None


def test_training_anew_keeps_the_check_sample_aside():
    X, y = traffic(300, 1)
    model = trained().check(X[:100], y[:100])
    model.fit(X, np.where(np.arange(300) >= 290, "an earlier class", y))
    assert (model.changes_.checked, model.changes_.new) == (100, 200)
    assert model.check_.accuracy == np.mean([label or NONE for label in model.classify(X[:100]).label] == y[:100]) > 0.8
    with pytest.warns(FieldguideWarning, match="no check sample"):
        assert model.fit(X[y != "cat"], y[y != "cat"]).check_ is None

    X, Y = scenes(300)
    tagger = new_tagger().fit(X[:100], Y[:100]).check(X[200:], Y[200:])
    with pytest.warns(FieldguideWarning, match="Never predicted"):
        tagger.set_params(classes=dict.fromkeys(["an earlier class", *tagger.classes_])).fit(X, as_lists(Y))
    assert tagger.changes_.checked == 100
    assert tagger.check_.accuracy == (tagger.predict(X[200:])[:, 1:] == Y[200:]).all(1).mean() > 0.5


def test_strangers_on_both_sides_of_the_classes_are_learned():
    """No direction tells them from the known inputs, and they lie no farther out."""
    rng = np.random.default_rng(0)
    X, classes = rng.normal(size=(900, 12)).astype(np.float32), np.arange(900) % 3
    X[:, :3] += 4 * np.eye(3)[classes]
    X[:, 3:5] = 0.3 * X[:, 3:5] + rng.choice([-2, 2], (900, 2))
    y = np.where(X[:, 3] * X[:, 4] > 0, NONE, LABELS[classes])
    model = ZeroShotClassifier().fit(X[:400], y[:400])
    assert np.mean(unfamiliar(model, X[400:]) == (y[400:] == NONE)) > 0.95


@given(st.integers(1, 500), st.integers(1, 30), st.integers(8, 40), st.integers(0, 3), st.sampled_from([0, 1e-4, 1]))
def test_the_chance_of_a_stranger_is_a_probability_whatever_was_marked(size, marks, examples, names, spread):
    rng = np.random.default_rng(size)
    rows = (rng.normal(size=size) + spread * rng.normal(size=(marks + examples + names, size))).astype(np.float32)
    marked, known, named = np.split(rows, [marks, marks + examples])
    scorer = from_marks(marked, known, rng.integers(5, size=examples), named, marks / examples, 1)
    chances = scorer(np.vstack([rows, 0 * rows[:1]]))
    assert ((chances >= 0) & (chances <= 1)).all()
    assert scorer.regression.axes.weight.shape[1] <= (marks + examples) / 4


def test_a_sheet_of_numbers_gives_integers_even_if_the_first_label_is_none(tmp_path):
    (X, y), sheet = traffic(100), tmp_path / "classes.csv"
    sheet.write_text("class,size\n" + "".join(f"{number},{number + 0.5}\n" for number in range(4)))
    numbers = [NONE, *(NONE if label == NONE else LABELS.tolist().index(label) for label in y[1:])]
    assert ZeroShotClassifier(sheet).fit(X, numbers).classes_.tolist() == [0, 1, 2, 3]


def test_a_precision_is_kept_or_refused(tmp_path):
    model, (X, y), (test, truth) = trained(noise=2), traffic(500, 1, 4, 2), traffic(3000, 2, 4, 2)
    with pytest.raises(InputError, match="needs a check sample"):
        model.classify(test, precision=0.95)
    with pytest.raises(InputError, match=r"of 30 is too small .* at least 15 more rows"):
        model.check(X[:30], y[:30]).classify(test, precision=0.95, max_novelty=1)
    with pytest.raises(InputError, match=r"Write 95% as 0\.95"):
        model.classify(test, precision=95)
    model.check(X, y).save(tmp_path / "m.fg")
    predictions = Predictor.load(tmp_path / "m.fg").classify(test, precision=0.95)
    is_given = predictions.status == "ok"
    assert np.mean(predictions.guess == truth) < 0.93 < 0.95 < np.mean((predictions.label == truth)[is_given])
    assert 0.1 < np.mean(predictions.status == "unsure") < 0.7
    with pytest.raises(InputError, match="with all its classes"):
        model.predictor_.only(["ant", "bee"]).classify(test, precision=0.95)
    with pytest.warns(FieldguideWarning, match="so no input is labelled"):
        assert "ok" not in model.check(X, np.roll(y, 1)).classify(test, precision=0.95).status


def test_a_multi_label_precision_is_of_whole_lists():
    (X, Y), (test, truth) = scenes(700, noise=2), scenes(3000, 1, noise=2)
    model = new_tagger().fit(X[:200], Y[:200]).check(X[200:], Y[200:])
    assert model.partial_fit(X, Y).changes_.checked == 500
    assert model.check_.accuracy == (model.predict(X[200:]) == Y[200:]).all(1).mean()

    def share_right(lists):
        return np.mean([set(own) <= set(true) for own, true in zip(lists, as_lists(truth), strict=True) if own])

    promised = model.classify(test, precision=0.9)
    assert share_right(model.classify(test)) < 0.9 < share_right(promised)
    assert 0 < np.mean(promised.status == "unsure") < 0.8
    assert model.add_classes({"snow": None}).rename_classes({"beach": "sea"}).check_.accuracy > 0.5


@pytest.mark.parametrize("boldness", [0, 0.15])
def test_the_promise_is_missed_at_most_one_time_in_ten(boldness):
    """The chance of being right is uniform from 0.6 to 1, so the true precision is 0.9 from 0.8 upwards."""
    rng, thresholds = np.random.default_rng(0), []
    for _ in range(300):
        chances = rng.uniform(0.6, 1, 400)
        is_right, claimed = rng.random(400) < chances, chances + boldness * (1 - chances) / 0.4
        threshold = Check(is_right, is_right, claimed, np.zeros(400)).threshold(0.9)
        thresholds.append(1.0 if threshold == NO_THRESHOLD else chances[claimed >= threshold].min())
    assert 0.01 < np.mean(np.array(thresholds) < 0.8) <= 0.1
    assert np.median(thresholds) < 0.96


def test_one_confident_mistake_does_not_end_the_promise():
    is_right, confidence = np.arange(200) % 50 != 0, np.linspace(1, 0.9, 200)
    check = Check(is_right, is_right, confidence, np.zeros(200))
    assert check.threshold(0.9) == 0.9
    assert replace(check, novelty=np.arange(200) / 99.5).threshold(0.9) > 0.94


@given(st.integers(1, 3000), st.floats(0, 1), st.floats(0.001, 0.999))
def test_binomial_figures_are_scipys(trials, share, chance):
    right = np.arange(trials) < (count := int(share * trials))
    assert binomial_cdf(count, trials, chance) == pytest.approx(binom.cdf(count, trials, chance), abs=1e-8)
    interval = Check(right, right, right, right).interval
    assert interval == pytest.approx(tuple(binomtest(count, trials).proportion_ci()), abs=1e-3)
