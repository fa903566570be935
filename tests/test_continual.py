import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from worlds import METHODS, SMALL, World

import fieldguide
from fieldguide import CARNet, ClassNormalization, FieldguideWarning, InputError, ZeroShotClassifier
from fieldguide.methods.networks.strategies import AGEM, MAS, STRATEGIES, BalancedReplay, OnlineEWC, Replay
from fieldguide.model.updating import Changes
from fieldguide.statistics import sufficient_statistics


def assert_same_model(left, right, world):
    assert left.predict_proba(world.X_test) == pytest.approx(right.predict_proba(world.X_test), abs=5e-3)


@pytest.fixture(params=[300, 10_000], ids=["beyond the reservoir", "within it"])
def reservoir(request, monkeypatch):
    monkeypatch.setattr(sufficient_statistics, "RESERVOIR_SAMPLES", request.param)


@settings(max_examples=5)
@given(st.integers(0, 1000), st.integers(2, 6), st.booleans(), st.booleans(), st.sampled_from(["gaussian", "eszsl"]))
def test_learning_in_pieces_equals_learning_at_once(world, reservoir, seed, pieces, by_class, grouped, method):
    rng = np.random.default_rng(seed)
    order = np.argsort(world.y) if by_class else rng.permutation(len(world.y))
    groups = np.arange(len(order)) // 4 if grouped else None
    streamed = ZeroShotClassifier(world.classes, method)
    for rows in np.split(order, np.sort([1, *rng.integers(1, len(order), pieces)])):
        streamed.partial_fit(world.X[rows], world.y[rows], groups[rows] if grouped else None)
    assert_same_model(streamed, ZeroShotClassifier(world.classes, method).fit(world.X, world.y, groups), world)


@pytest.mark.filterwarnings("ignore:.*always naming one class")  # of the first two
def test_raw_columns_learned_class_by_class_equal_one_fit():
    world = World(samples=150, size=10, noise=0.4)
    world.X, world.X_test = (X * 10.0 ** np.arange(10) for X in (world.X, world.X_test))
    streamed = ZeroShotClassifier(world.classes)
    for name in world.names[:24]:
        streamed.partial_fit(world.X[world.y == name], world.y[world.y == name])
    assert_same_model(streamed, world.fit(), world)


@pytest.mark.parametrize("grouped", [False, True])
def test_forgetting_equals_never_having_learned(world, grouped):
    X, y = world.draw([0, 1, 27], 10)
    classifier = world.fit().partial_fit(X, y, np.arange(30) // 2 if grouped else None)
    assert "class 27" in classifier.seen_classes_
    assert classifier.forget(X, y).changes_ == Changes(forgotten=30)
    assert "class 27" not in classifier.seen_classes_
    assert_same_model(classifier, world.fit(), world)
    assert np.array_equal(classifier.model_.warm_up, world.X)


def test_beyond_the_reservoir_forgetting_leaves_exact_statistics_and_no_stored_sample(world, monkeypatch):
    monkeypatch.setattr(sufficient_statistics, "RESERVOIR_SAMPLES", 300)
    X, y = world.draw([0, 1, 27], 10)
    classifier, never = world.fit().partial_fit(X, y).forget(X, y), world.fit()
    state, expected = classifier.model_.training_state, never.model_.training_state
    assert state.counts().tolist() == [*expected.counts(), 0]
    assert state.ungrouped.means[:24] == pytest.approx(expected.ungrouped.means, abs=1e-5)
    assert np.triu(state.ungrouped.scatter) == pytest.approx(np.triu(expected.ungrouped.scatter), abs=1e-4)
    assert set(state.reservoir.keys) < set(expected.reservoir.keys)
    assert np.mean(classifier.predict(world.X_test) == never.predict(world.X_test)) > 0.95


def test_forget_refuses_what_it_cannot_do(world):
    classifier = world.fit()
    with pytest.raises(InputError, match="Sample 1 was never learned"):
        classifier.forget([world.X[0], world.X_test[0]], [world.y[0], world.y_test[0]])
    with pytest.raises(InputError, match=f"learned as '{world.y[0]}'"):
        classifier.forget(world.X[:1], ["class 29"])
    assert classifier.predictor_.about.samples == len(world.y)
    with pytest.raises(InputError, match="cannot forget"):
        world.fit("classnorm").forget(world.X[:1], world.y[:1])


def test_a_cumulative_export_counts_nothing_twice_and_moves_relabelled_rows(world):
    y = world.y.copy()
    y[:5] = "class 25"
    classifier = ZeroShotClassifier(world.classes).fit(world.X[:400], world.y[:400])
    assert classifier.partial_fit(world.X.astype(float), y).changes_ == Changes(new=80, known=395, relabelled=5)
    assert classifier.partial_fit(world.X, y).changes_ == Changes(known=480)
    with pytest.warns(FieldguideWarning, match="5 of the samples appear again"):
        at_once = ZeroShotClassifier(world.classes).fit(np.vstack([world.X, world.X]), [*world.y, *y])
    assert at_once.changes_ == Changes(new=480, known=480)
    assert_same_model(classifier, at_once, world)


@pytest.mark.parametrize("method", METHODS)
def test_a_tiny_first_batch_waits_across_save_and_load(world, method, tmp_path):
    first = np.flatnonzero(world.y == "class 0")[:2]
    ZeroShotClassifier(world.classes, METHODS[method]).partial_fit(world.X[first], world.y[first]).save(
        tmp_path / "m.fg"
    )
    classifier = fieldguide.load(tmp_path / "m.fg")
    with pytest.raises(InputError, match="too few classes"):
        classifier.predict(world.X_test)
    classifier.add_classes({"late": np.ones(6)}).partial_fit(np.delete(world.X, first, 0), np.delete(world.y, first))
    assert classifier.predictor_.about.samples == len(world.y)
    assert world.score(classifier).harmonic > 0.65


def stream(world, method, path=None):
    classifier = ZeroShotClassifier(world.classes, method)
    for names in np.split(world.names[:24], 3):
        rows = np.isin(world.y, names)
        classifier.partial_fit(world.X[rows], world.y[rows])
        if path:
            classifier.save(path)
            classifier = fieldguide.load(path)
    return classifier


def first_task_accuracy(world, strategy):
    classifier = stream(world, ClassNormalization(strategy=strategy, calibrate=False, **SMALL))
    rows = np.isin(world.y_test, world.names[:8])
    return classifier.score(world.X_test[rows], world.y_test[rows])


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_saving_between_tasks_changes_nothing(world, strategy, tmp_path):
    method = CARNet(strategy=strategy, gate_size=8, **SMALL | {"steps": 10, "update_steps": 5})
    direct, stored = stream(world, method), stream(world, method, tmp_path / "m.fg")
    assert np.array_equal(direct.decision_function(world.X_test), stored.decision_function(world.X_test))
    assert stored.estimate_.held_out_classes == 5


@pytest.mark.parametrize("strategy", [BalancedReplay(100), Replay(100), AGEM(100), OnlineEWC(), MAS(), "joint"])
def test_each_strategy_forgets_less_than_sequential_training(strategy):
    world = World(noise=1.5)
    assert first_task_accuracy(world, strategy) > first_task_accuracy(world, "sequential") + 0.05


@pytest.mark.filterwarnings("ignore:.*always naming one class")
def test_the_balanced_reservoir_is_balanced_and_the_plain_one_is_not(world):
    X, y = world.draw(range(4), [600, 30, 30, 30])
    counts = []
    for strategy in (BalancedReplay(80), Replay(80)):
        classifier = ZeroShotClassifier(world.classes, ClassNormalization(strategy=strategy, **SMALL)).fit(
            X[:300], y[:300]
        )
        counts.append(np.bincount(classifier.partial_fit(X, y).model_.training_state.reservoir.targets).tolist())
    assert counts[0] == [20] * 4
    assert counts[1][0] > 55


def test_a_relabelled_row_leaves_a_networks_memory_under_its_old_class(world):
    classifier = world.fit("classnorm").partial_fit(world.X[:3], ["class 29"] * 3)
    kept = classifier.model_.training_state.reservoir
    assert (len(kept), (kept.targets == 24).sum()) == (len(world.y), 3)


def test_beyond_the_reservoir_the_file_grows_by_at_most_16_bytes_a_sample(world, tmp_path, monkeypatch):
    monkeypatch.setattr(sufficient_statistics, "RESERVOIR_SAMPLES", 2048)
    classifier, sizes = world.fit(), []
    for _ in range(2):
        classifier.partial_fit(*world.draw(range(24), 200)).save(tmp_path / "m.fg")
        sizes.append((tmp_path / "m.fg").stat().st_size)
    assert sizes[1] - sizes[0] <= 16 * 24 * 200


def test_simultaneous_updates_all_count(trained, world):
    for index in range(3):
        X, y = world.draw([24 + index], 5)
        np.savez(f"{index}.npz", features=X, labels=y)
    commands = [[sys.executable, "-m", "fieldguide", "learn", "model.fg", f"{index}.npz"] for index in range(3)]
    assert [process.wait() for process in [subprocess.Popen(command) for command in commands]] == [0] * 3
    assert trained.json("info", "model.fg")["samples"] == len(world.y) + 15


def test_a_kill_while_writing_leaves_the_old_model_and_no_lock(trained, world):
    die = "import os, sys; from fieldguide.cli import main; os.fsync = lambda _: os._exit(9); main(sys.argv[1:])"
    assert subprocess.run([sys.executable, "-c", die, "learn", "model.fg", "test.npz"], check=False).returncode == 9
    assert trained.json("info", "model.fg")["samples"] == len(world.y)
    assert trained.json("learn", "model.fg", "test.npz")["new"] == len(world.y_test)
