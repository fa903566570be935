"""However a model came by its classes, samples and pool, it is the model that a fresh fit on them gives."""

import copy
import tempfile
from dataclasses import astuple
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.ensemble import BaggingClassifier, VotingClassifier
from sklearn.model_selection import cross_val_predict
from sklearn.multiclass import OneVsRestClassifier
from worlds import SharedWorld, World

import fieldguide
from fieldguide import InputError, ZeroShotClassifier
from fieldguide.methods import eszsl
from fieldguide.model import fitting, refresh

WORLD = World(seen=10, unseen=6, samples=[90, *[8] * 9], size=24, noise=1.5)  # uneven, so that the prior has a part
POOL = WORLD.draw(range(16), 6)[0]


class History:
    """Changes a classifier, and keeps its own account of what that then holds. Classes are known by number."""

    def __init__(self, method, prior):
        self.method, self.names = method, dict(enumerate(WORLD.names.tolist()))
        self.active, self.shares = set(range(12)), prior and {number: 1 + number % 2 for number in range(12)}
        self.X, self.y = WORLD.X, np.array([int(name.split()[1]) for name in WORLD.y])
        self.has_pool, self.classifier = False, None
        self.classifier = self.fresh()

    def labels(self, numbers):
        return [self.names[number] for number in numbers]

    def classes(self, numbers):
        return {self.names[number]: WORLD.descriptors[number] for number in sorted(numbers)}

    def fresh(self):
        """A removed class's examples stay in the model, so that class is fitted and removed again."""
        numbers, prior = self.active | set(self.y.tolist()), "auto"
        if self.shares:
            prior = {self.names[number]: self.shares.get(number, 1.5) for number in numbers}
        classifier = ZeroShotClassifier(self.classes(numbers), self.method, class_prior=prior)
        classifier.fit(self.X, self.labels(self.y))
        if removed := numbers - self.active:
            classifier.remove_classes(self.labels(removed))
        return classifier.adapt(POOL if self.has_pool else None)

    def add(self, number):
        if number not in self.active and number in self.names:
            self.classifier.add_classes(self.classes([number]))
            self.active.add(number)

    def remove(self, number):
        if number in self.active:
            self.classifier.remove_classes(self.names[number])
            self.active.remove(number)

    def rename(self, number):
        if number in self.active:
            self.classifier.rename_classes({self.names[number]: f"a{self.names[number]}"})
            self.names[number] = f"a{self.names[number]}"

    def merge(self, number):
        if number != 1 and {number, 1} <= self.active and not self.shares:
            self.classifier.rename_classes({self.names[number]: self.names[1]})
            self.y = np.where(self.y == number, 1, self.y)
            self.active.remove(number)
            del self.names[number]

    def learn(self, number):
        if number in self.active:
            X = WORLD.means[number] + np.random.default_rng(len(self.y) + number).normal(0, 1.5, (5, 24))
            self.classifier.partial_fit(X.astype(np.float32), self.labels([number] * 5))
            keys = np.unique(np.vstack([self.X, X], dtype=np.float32), axis=0, return_index=True)[1]
            self.X, self.y = np.vstack([self.X, X], dtype=np.float32)[keys], np.append(self.y, [number] * 5)[keys]

    def forget(self, number):
        if (gone := self.y == number).any():
            self.classifier.forget(self.X[gone], self.labels(self.y[gone]))
            self.X, self.y = self.X[~gone], self.y[~gone]

    def adapt(self, number):
        self.has_pool = not self.has_pool
        self.classifier.adapt(POOL if self.has_pool else None)

    def reload(self, number):
        with tempfile.TemporaryDirectory() as folder:
            self.classifier.save(Path(folder, "m.fg"))
            self.classifier = fieldguide.load(Path(folder, "m.fg"))


@cache
def first_history(method, has_shares):
    return History(method, has_shares)


@pytest.fixture(scope="module", autouse=True)
def fewer_ridges():
    """Enough that validation still has both to choose."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(eszsl, "FEATURE_RIDGES", (0.1, 10.0))
        patch.setattr(eszsl, "DESCRIPTOR_RIDGES", (0.01, 1.0))
        yield


def assert_same(ours, fresh, X):
    assert ours.classes_.tolist() == fresh.classes_.tolist()
    assert ours.seen_classes_.tolist() == fresh.seen_classes_.tolist()
    assert ours.predict_proba(X) == pytest.approx(fresh.predict_proba(X), abs=2e-3)
    assert ours.novelty(X) == pytest.approx(fresh.novelty(X), abs=2e-3)
    assert (ours.estimate_ and astuple(ours.estimate_)) == pytest.approx(fresh.estimate_ and astuple(fresh.estimate_))
    assert ours.predictor_.about.retained == fresh.predictor_.about.retained


OPERATIONS = st.sampled_from(["add", "remove", "rename", "merge", "learn", "forget", "adapt", "reload"])


@settings(max_examples=20)
@given(
    st.sampled_from(["gaussian", "eszsl"]),
    st.booleans(),
    st.lists(st.tuples(OPERATIONS, st.integers(0, 15)), min_size=2, max_size=6),
)
def test_any_sequence_of_operations_equals_a_fresh_fit(method, has_shares, operations):
    history = copy.deepcopy(first_history(method, has_shares))
    for name, number in operations:
        getattr(history, name)(number)
    assert_same(history.classifier, history.fresh(), WORLD.X_test)


@pytest.mark.parametrize("has_shares", [False, True])
@pytest.mark.parametrize(("name", "number"), [("add", 14), ("remove", 11), ("rename", 3), ("merge", 0), ("forget", 0)])
def test_each_operation_equals_a_fresh_fit_on_a_loaded_model(name, number, has_shares):
    history = copy.deepcopy(first_history("gaussian", has_shares))
    history.reload(0)
    getattr(history, name)(number)
    assert_same(history.classifier, history.fresh(), WORLD.X_test)


def test_removing_the_commonest_class_takes_it_out_of_the_prior():
    classifier = WORLD.fit()
    assert np.ptp(classifier.predictor_.prior.class_logits) > 1
    assert not classifier.remove_classes("class 0").predictor_.prior.class_logits.any()


def test_names_that_are_added_or_changed_give_a_fresh_fit_too(monkeypatch):
    world = SharedWorld(monkeypatch)
    (X, y), X_test = world.draw(range(8), 10), world.draw(range(12), 5)[0]
    edited = world.classifier([world.names[20], *world.names[1:10]])
    edited.fit(X, np.where(y == world.names[0], world.names[20], y)).add_classes(world.names[10:12].tolist())
    edited.rename_classes({world.names[20]: world.names[0]})
    assert_same(edited, world.classifier(world.names[:12]).fit(X, y), X_test)


def test_adding_a_class_neither_solves_nor_reads_the_examples_again(monkeypatch, tmp_path):
    WORLD.fit().save(tmp_path / "m.fg")
    monkeypatch.setattr(fitting, "_fit", None)
    monkeypatch.setattr(refresh, "retained_examples", None)
    assert "new" in fieldguide.load(tmp_path / "m.fg").add_classes({"new": np.ones(6)}).classes_


def test_another_spelling_of_a_class_merges_into_it():
    classifier = WORLD.fit().rename_classes({"class 2": "Class_3", "class 4": "CLASS 4"})
    assert classifier.class_changes_.merged == (("class 2", "class 3"),)
    assert classifier.class_changes_.renamed == (("class 4", "CLASS 4"),)


def test_a_tool_that_renumbers_the_labels_is_refused_while_classes_are_unseen():
    classifier = ZeroShotClassifier(dict(enumerate(WORLD.descriptors)))
    X, y = WORLD.draw(range(6, 16), 8)
    y = np.array([int(name.split()[1]) for name in y])
    for fit in (
        VotingClassifier([("ours", classifier)]).fit,
        BaggingClassifier(classifier).fit,
        OneVsRestClassifier(classifier).fit,
        lambda X, y: cross_val_predict(classifier, X, y, cv=2, method="predict_proba"),
    ):
        with pytest.raises(InputError, match="renumbered"):
            fit(X, y)
    assert np.mean(cross_val_predict(classifier, X, y, cv=2) == y) > 0.3
