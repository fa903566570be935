import warnings
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from worlds import METHODS, LeastSquares, SharedWorld, World, write_squares

import fieldguide
from fieldguide import FieldguideWarning, InputError, ZeroShotClassifier
from fieldguide.base.arrays import unit_rows
from fieldguide.novelty.scale import quantiles_of


@pytest.fixture(scope="module")
def clear():
    """Its classes lie in 6 of 48 dimensions, and strangers anywhere."""
    world = World(seen=40, unseen=200, noise=0.4)
    world.strangers = world.X.std() * np.random.default_rng(1).normal(size=(100, 48))
    return world


def turned_away(classifier, X):
    return np.mean(classifier.novelty(X) > 0.99)


@pytest.mark.parametrize("method", [*METHODS.values(), LeastSquares()], ids=[*METHODS, "custom"])
def test_every_method_catches_strangers_and_keeps_seen_and_unseen_classes(clear, method, tmp_path):
    ZeroShotClassifier(clear.classes, method).fit(clear.X, clear.y).save(tmp_path / "m.fg")
    predictor = fieldguide.Predictor.load(tmp_path / "m.fg")
    assert turned_away(predictor, clear.strangers) > 0.85
    for classes in (range(40), range(40, 240)):
        assert turned_away(predictor, clear.draw(classes, 10)[0]) < 0.03


def test_novelty_is_the_share_of_known_inputs_that_look_less_strange(clear):
    novelty = ZeroShotClassifier().fit(clear.X, clear.y).novelty(clear.draw(range(40), 50)[0])
    assert [np.mean(novelty < share) for share in (0.1, 0.5, 0.9)] == pytest.approx([0.1, 0.5, 0.9], abs=0.06)


def test_a_class_is_familiar_once_it_is_added_and_not_once_it_is_removed(clear):
    classifier = ZeroShotClassifier(dict(list(clear.classes.items())[:40])).fit(clear.X, clear.y)
    unseen, _ = clear.draw(range(40, 240), 3)
    assert turned_away(classifier, unseen) > 0.5
    assert turned_away(classifier.add_classes(clear.classes), unseen) < 0.03
    classifier.remove_classes(clear.names[20:])
    assert turned_away(classifier, clear.draw(range(20, 40), 10)[0]) > 0.5
    assert turned_away(classifier.predictor_.only(["class 0"]), clear.draw(range(1, 20), 10)[0]) < 0.03


def test_near_copies_groups_and_a_wide_class_do_not_make_it_strict(clear):
    X, y = clear.draw(range(10), 8)
    groups, later = np.arange(80).repeat(6), clear.draw(range(10), 50)[0]
    for noise, given in ((0.01, None), (0.3, groups)):
        bursts = X.repeat(6, axis=0) + noise * clear.rng.normal(size=(480, 48))
        assert turned_away(ZeroShotClassifier().fit(bursts, y.repeat(6), given), later) < 0.04
    with_other = np.where(np.isin(clear.y, clear.names[:30]), clear.y, "other")
    assert turned_away(ZeroShotClassifier().fit(clear.X, with_other), clear.draw(range(30, 40), 30)[0]) < 0.1


@pytest.mark.parametrize(("classes", "count"), [(2, 1), (2, 3), (3, 2), (6, 1), (3, 5), (5, 10)])
def test_few_examples_turn_few_away(clear, classes, count):
    shares = [
        turned_away(ZeroShotClassifier().fit(*clear.draw(some, count)), clear.draw(some, 40)[0])
        for some in np.arange(5 * classes).reshape(5, -1)
    ]
    assert np.mean(shares) < 0.04


@pytest.mark.parametrize("common", [0, 2], ids=["plain", "narrow cone"])
@pytest.mark.parametrize("examples", [0, 1, 10])
def test_it_works_from_names_with_a_pool_or_examples(monkeypatch, common, examples):
    world = SharedWorld(monkeypatch, common)
    classifier = world.classifier(world.names[:10]).fit(*world.draw(range(7), examples))
    classifier.adapt(world.draw(range(10), 30)[0] if examples < 10 else None)
    span = np.linalg.svd(np.stack([world.texts[name] for name in world.names[:10]]))[2]
    strangers = world._as_features(
        world._directions(200)[:, 10:] @ span[10:] - 0.4 * unit_rows(world.means[:10].sum(0)[None])
    )
    assert turned_away(classifier, strangers) > 0.6
    assert turned_away(classifier, world.draw(range(10), 50)[0]) < 0.03


@pytest.mark.parametrize("pool", [0, 100])
def test_inputs_far_from_their_broad_names_are_not_turned_away(monkeypatch, pool):
    world = SharedWorld(monkeypatch)
    world.means = 0.1 * world.means + 0.4 * world._directions(30)
    classifier = world.classifier(world.names[:3]).fit([])
    if pool:
        assert classifier.adapt(world.draw(range(3), pool)[0]).predictor_.familiarity.detectors
    assert turned_away(classifier, world.draw(range(3), 300)[0]) < 0.03


def test_a_few_examples_allow_for_a_heavy_tail():
    distances = np.random.default_rng(0).lognormal(sigma=0.4, size=(400, 20))
    tops = np.array([quantiles_of(some, 20)[-1] for some in distances])
    assert np.mean(distances.ravel() > tops[:, None]) < 0.025


def test_an_input_that_was_learned_is_never_unfamiliar(clear, tmp_path):
    X, y = np.vstack([clear.X, clear.strangers[:1]]), np.append(clear.y, clear.y[0])
    ZeroShotClassifier().fit(X, y).save(tmp_path / "m.fg")
    predictor = fieldguide.Predictor.load(tmp_path / "m.fg")
    assert set(predictor.classify(X).status) == {"ok"}
    assert predictor.classify(X[-1:] + 1e-3).status.tolist() == ["unfamiliar"]


def test_classify_leaves_strangers_unlabelled_and_says_when_there_are_many(clear):
    classifier, X = clear.fit(), np.vstack([clear.X_test[:50], clear.strangers])
    with pytest.warns(FieldguideWarning, match="data has changed, or a class is missing"):
        predictions = classifier.classify(X, min_confidence=0.9)
    assert np.array_equal(predictions.status == "unfamiliar", classifier.novelty(X) > 0.99)
    assert (predictions.guess.tolist(), set(predictions.label[predictions.status != "ok"])) == (
        classifier.predict(X).tolist(),
        {None},
    )
    with warnings.catch_warnings(action="error"):
        assert set(classifier.classify(X, max_novelty=1).status) == {"ok"}
        assert classifier.classify(X[:53]).status[-1] == "unfamiliar"
    with pytest.raises(InputError, match="between 0 and 1"):
        classifier.classify(X, max_novelty=99)


def test_the_command_and_the_report_show_it(cli):
    write_squares()
    cli("train", "train", "--classes", "squares.csv", "--encoder", "pixels", "-o", "m.fg")
    for number in range(20):
        noise = np.random.default_rng(number).integers(0, 256, (8, 8, 3), np.uint8)
        Image.fromarray(noise).save(f"test/red left/noise {number}.png")
    assert cli("predict", "m.fg", "test/red left").count("(unfamiliar: ") == 20
    assert "warning: 20 of the 23 inputs (87%) are unfamiliar" in cli.err
    assert "unfamiliar" not in cli("predict", "m.fg", "test/red left", "--max-novelty", 1)
    assert cli.json("evaluate", "m.fg", "test", "--report", "r.html")["unfamiliar"] == pytest.approx(
        100 * 20 / 68, abs=3
    )
    page = Path("r.html").read_text(encoding="utf-8")
    assert ("Far more samples are unfamiliar" in page, page.count('alt="An unfamiliar sample"')) == (True, 10)
