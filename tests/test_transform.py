"""The feature transform is chosen by validation, and no single row decides it."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import onnxruntime
import pytest
from worlds import World

import fieldguide
from fieldguide import ZeroShotClassifier


def kind(X, y):
    transform = ZeroShotClassifier().fit(X, y).predictor_.transform
    return replace(transform, shift=None, scale=None)


def spreads():
    attributes = np.array([[int(k in pair) for k in range(5)] for pair in combinations(range(5), 2)])
    y = np.repeat(np.arange(10), 150)
    X = np.random.default_rng(0).normal(size=(1500, 30)) * (1 + 3 * np.repeat(attributes[y], 6, axis=1))
    return attributes, X, y


def counts():
    world = World(seen=12, size=300, samples=40, noise=4)
    rates = np.exp(0.15 * world.X + 2 * world.rng.normal(size=300) + world.rng.normal(size=(len(world.X), 1)))
    return world.rng.poisson(rates).astype(float), world.y


def lengths():
    """It looks like an embedding, but the classes differ only in what unit length would drop."""
    rng = np.random.default_rng(0)
    y = np.arange(600) % 4
    return (1 + y[:, None]) * (rng.normal(size=40) + 0.2 * rng.normal(size=(600, 40))), y


def embedding():
    world = World(seen=8, noise=3)
    return world.X * world.rng.uniform(0.2, 5, (len(world.X), 1)), world.y


def measurements():
    world = World(seen=8, size=12)
    return (world.X + 10) * 3.0 ** np.arange(12), world.y


DATA = {
    "embedding": (embedding, lambda t: t.unit and not t.root),
    "counts": (counts, lambda t: t.unit and t.root),
    "frequencies": (lambda: (counts()[0] / 7, counts()[1]), lambda t: t.unit and t.root),
    "measurements": (measurements, lambda t: t.limit is not None),
    "lengths": (lengths, lambda t: not t.unit),
    "spreads": (lambda: spreads()[1:], lambda t: t.squares),
}


@pytest.mark.parametrize("name", DATA)
def test_each_kind_of_data_gets_its_transform_whatever_one_row_holds(name):
    draw, suits = DATA[name]
    X, y = draw()
    clean = kind(X, y)
    assert suits(clean)
    for sentinel in (-999, 1e9):
        assert kind(np.vstack([X, np.full(X.shape[1], sentinel)]), [*y, y[0]]) == clean


def test_unseen_classes_that_differ_in_spread_are_told_apart_saved_and_exported(tmp_path):
    attributes, X, y = spreads()
    unseen = np.isin(y, [0, 7, 9])
    ZeroShotClassifier(dict(enumerate(attributes))).fit(X[~unseen], y[~unseen]).save(tmp_path / "m.fg")
    classifier = fieldguide.load(tmp_path / "m.fg").remove_classes(1)
    assert np.mean(classifier.predictor_.only([0, 7, 9]).predict(X[unseen]) == y[unseen]) > 0.85
    fieldguide.export_onnx(classifier, tmp_path / "m.onnx")
    (exported,) = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(["probabilities"], {"features": X})
    assert exported == pytest.approx(classifier.predict_proba(X), abs=1e-4)


@pytest.mark.parametrize("sentinel", [-999, 99999, 1e15])
@pytest.mark.parametrize("cells", [np.s_[0], np.s_[0, 3], np.s_[:60:5, 3]], ids=["a row", "a cell", "a dozen cells"])
def test_a_sentinel_costs_little(sentinel, cells):
    world = World(seen=9, unseen=3, size=12, samples=60, noise=0.5)
    X, test = world.X.astype(float), world.draw(range(12), 100)
    X[cells] = sentinel
    assert ZeroShotClassifier(world.classes).fit(X, world.y).score(*test) > world.fit().score(*test) - 0.025


@pytest.mark.parametrize("reservoir", [300, 10_000])
def test_forgetting_a_sentinel_restores_the_model(reservoir, monkeypatch):
    monkeypatch.setattr("fieldguide.statistics.sufficient_statistics.RESERVOIR_SAMPLES", reservoir)
    world = World(seen=9, unseen=3, size=12, samples=60)
    classifier, bad = world.fit(), np.append(99999, world.X[0, 1:])[None]
    before = classifier.predict_proba(world.X_test)
    after = classifier.partial_fit(bad, world.y[:1]).forget(bad, world.y[:1]).predict_proba(world.X_test)
    assert np.abs(after - before).mean() < 2e-3
