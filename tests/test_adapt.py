import copy
from pathlib import Path

import numpy as np
import pytest
from worlds import METHODS, LeastSquares, SharedWorld, World, write_sentences

import fieldguide
from fieldguide import FieldguideWarning, InputError, ZeroShotClassifier
from fieldguide.model import adapting


@pytest.fixture
def shared(monkeypatch):
    return SharedWorld(monkeypatch)


def gain(classifier, pool, X, y):
    before = classifier.score(X, y)
    return classifier.adapt(pool).score(X, y) - before


def test_names_alone_gain_on_new_inputs_and_confidence_follows(shared):
    classifier, (X, y) = shared.classifier().fit([]), shared.draw(range(30), 40)
    before = classifier.classify(X)
    assert gain(classifier, shared.draw(range(30), 40)[0], X, y) > 0.08
    predictions = classifier.classify(X)
    assert before.confidence.mean() - 0.01 < predictions.confidence.mean() < np.mean(predictions.guess == y) + 0.05
    assert (classifier.predictor_.about.samples, len(classifier.seen_classes_)) == (0, 0)
    assert classifier.predict(X[:1]) == predictions.guess[0]


@pytest.mark.parametrize(
    "counts", [120 // np.arange(1, 31), [60] * 6 + [0] * 24, [1] * 30], ids=["skewed", "fifth", "tiny"]
)
def test_an_uneven_or_tiny_pool_does_no_harm(shared, counts):
    pool, _ = shared.draw(range(30), counts)
    assert gain(shared.classifier().fit([]), pool, *shared.draw(range(30), 5 * np.array(counts))) > -0.01
    assert gain(shared.classifier().fit([]), pool, *shared.draw(range(30), 40)) > -0.04


@pytest.mark.parametrize("most_novelty", [adapting.MOST_NOVELTY, 1], ids=["noticed", "unnoticed"])
def test_strangers_in_the_pool_do_no_harm(shared, most_novelty, monkeypatch):
    monkeypatch.setattr(adapting, "MOST_NOVELTY", most_novelty)
    pool, _ = shared.draw(range(30), 30)
    strangers = -pool.mean(0) / np.linalg.norm(pool.mean(0)) + 0.05 * shared.rng.normal(size=(400, 65))
    assert gain(shared.classifier().fit([]), np.vstack([pool, strangers]), *shared.draw(range(30), 40)) > 0


def test_a_pool_is_cleared_of_strangers_before_there_are_labels(shared):
    known, _ = shared.draw(range(30), 30)
    strangers = shared._as_features(shared._directions(450) - 9 * known.mean(0)[:64])
    classifier = shared.classifier().fit([]).adapt(np.vstack([known, strangers]))
    kept = [len(adapting._without_strangers(X, classifier.model_)) for X in (np.vstack([known, strangers]), known)]
    assert 880 < kept[0] < 1100
    assert kept[1] > 800


@pytest.mark.parametrize("method", [*METHODS.values(), LeastSquares()], ids=[*METHODS, "custom"])
def test_every_method_gains_and_a_reset_is_exact_after_saving(method, tmp_path):
    world = World(noise=1.5, attributes=12)
    X, y = world.draw(range(30), 30)
    classifier = ZeroShotClassifier(world.classes, method).fit(world.X, world.y)
    before = classifier.decision_function(X)
    assert gain(classifier, world.draw(range(30), 30)[0], X, y) > 0.005
    classifier.save(tmp_path / "m.fg")
    loaded = fieldguide.load(tmp_path / "m.fg")
    assert np.array_equal(loaded.decision_function(X), classifier.decision_function(X))
    assert np.array_equal(loaded.adapt(None).decision_function(X), before)
    assert "pool" not in loaded.predictor_.about.retained


@pytest.mark.parametrize(
    "change",
    [
        lambda classifier, world: classifier.partial_fit(world.X_test[:40], world.y_test[:40]),
        lambda classifier, world: classifier.forget(world.X[:40], world.y[:40]),
        lambda classifier, world: classifier.add_classes({"a new one": np.ones(6)}),
        lambda classifier, world: classifier.remove_classes("class 3"),
        lambda classifier, world: classifier.rename_classes({"class 3": "zebra", "class 4": "class 5"}),
    ],
)
def test_adapting_before_a_change_equals_adapting_after_it(world, change):
    plain = world.fit()
    before = change(copy.copy(plain).adapt(world.X).adapt(world.X_test), world)
    after = change(plain, world).adapt(world.X_test)
    assert before.predictor_.adaptation is not None
    assert before.predict_proba(world.X_test) == pytest.approx(after.predict_proba(world.X_test), abs=1e-4)


def test_narrowing_and_the_unseen_share_still_follow_bayes_rule(world):
    predictor = world.fit().adapt(world.X_test).predictor_
    scores, X = predictor.decision_function(world.X_test), world.X_test
    narrowed = predictor.only(predictor.labels[:3]).decision_function(X)
    assert np.diff(narrowed) == pytest.approx(np.diff(scores[:, :3]), abs=1e-3)
    shift = (predictor.with_unseen_share(0.1).decision_function(X) - scores)[0]
    assert shift[predictor.seen][0] - shift[~predictor.seen][0] == pytest.approx(np.log(9), abs=1e-3)


def test_the_pool_is_capped_skips_bad_rows_and_loses_what_is_forgotten(world, monkeypatch):
    classifier, X = world.fit(), np.vstack([world.X[:5], world.X_test, world.X_test, np.full((1, 48), np.nan)])
    with pytest.warns(FieldguideWarning, match="1 of the 606 inputs cannot be read"):
        assert classifier.adapt(X).predictor_.about.retained["pool"] == 305
    assert classifier.forget(world.X[:3], world.y[:3]).predictor_.about.retained["pool"] == 302
    monkeypatch.setattr(adapting, "POOL_SAMPLES", 50)
    assert classifier.adapt(world.X_test).predictor_.about.retained["pool"] == 50
    with pytest.raises(InputError, match="no inputs"):
        classifier.adapt([])


def test_a_class_that_is_never_predicted_stays_so(world):
    with pytest.warns(FieldguideWarning, match="Never predicted"):
        classifier = ZeroShotClassifier(world.classes | {"blank": None}).fit(world.X, world.y)
    assert classifier.adapt(world.X_test).predict_proba(world.X_test)[:, 0].max() == 0


def test_the_commands(trained, world):
    before = trained.json("evaluate", "model.fg", "test.npz")
    np.save("more.npy", world.X_test[:100] + 0.5)
    assert "Adapted to 400 unlabelled inputs" in trained("adapt", "model.fg", "test.npz", "more.npy")
    assert "400 real samples (pool)" in trained("info", "model.fg")
    trained("train", "train.npz", "--classes", "classes.csv", "--unlabelled", "test.npz", "more.npy", "-o", "once.fg")
    assert trained.json("info", "once.fg")["updates"] == 0
    adapted = trained.json("evaluate", "model.fg", "test.npz")
    assert before != adapted == trained.json("evaluate", "once.fg", "test.npz")
    trained("adapt", "model.fg", "--reset")
    assert trained.json("evaluate", "model.fg", "test.npz") == before
    assert "Nothing changed" in trained("adapt", "model.fg", "--reset")
    assert "--reset" in trained.refuses("adapt", "model.fg")
    assert "one of the inputs" in trained.refuses("adapt", "model.fg", "more.npy", "-o", "more.npy", "--force")


def test_the_command_says_when_it_held_back(cli):
    world = World(seen=4, unseen=0, noise=8, samples=200)
    world.X_test, world.y_test = world.draw(range(4), 100)
    world.write()
    cli("train", "train.npz", "--classes", "classes.csv", "-o", "m.fg")
    before = fieldguide.load("m.fg").predict(world.X_test)
    assert "Held back" in cli("adapt", "m.fg", "test.npz")
    assert "Adapted" not in cli.out
    assert fieldguide.load("m.fg").predict(world.X_test).tolist() == before.tolist()


def test_a_pool_shows_what_the_inputs_are(cli, encoder, monkeypatch):
    monkeypatch.setitem(fieldguide.encoders.DEFAULT_ENCODERS, "texts", encoder("sentence"))
    write_sentences()
    result = cli.json("train", "--classes", "intents.csv", "--unlabelled", "texts.csv", "-o", "m.fg")
    assert (result["samples"], result["pool"]) == (0, len(set(Path("texts.csv").read_text().splitlines())) - 1)


def test_the_benchmark_labels_its_transductive_row(cli, world):
    folder = world.write_xlsa17("data")
    result = cli.json("bench", "zsl", folder, "--transductive")
    assert result["harmonic"] == cli.json("bench", "zsl", folder)["harmonic"] != result["transductive"]["harmonic"]
    assert "transductive: adapted to the test inputs" in cli("bench", "zsl", folder, "--transductive")
