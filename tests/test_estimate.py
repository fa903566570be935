import numpy as np
import pytest
from worlds import METHODS, World, read_rows, write_rows

import fieldguide
from fieldguide import FieldguideWarning, ZeroShotClassifier


@pytest.mark.parametrize(("unseen", "tolerance"), [(30, 0.1), (150, 0.15)])
def test_it_follows_the_test_with_all_the_classes_competing(unseen, tolerance):
    world = World(seen=30, unseen=unseen, samples=30, noise=1.5)
    classifier = world.fit()
    result, estimate = world.score(classifier), classifier.estimate_
    assert (estimate.seen, estimate.unseen) == pytest.approx((result.seen, result.unseen), abs=tolerance)


def test_it_does_not_flatter_weak_descriptors():
    errors = []
    for seed in range(4):
        world = World(seen=30, unseen=15, samples=20, noise=0.5, seed=seed)
        wide = np.hstack([world.descriptors, 0.8 * world.rng.normal(size=(45, 100))])
        classifier = ZeroShotClassifier(dict(zip(world.names.tolist(), wide, strict=True))).fit(world.X, world.y)
        errors.append(classifier.estimate_.unseen - world.score(classifier).unseen)
    assert abs(np.mean(errors)) < 0.1


@pytest.mark.parametrize("method", METHODS)
def test_there_is_an_unseen_figure_only_while_there_are_unseen_classes(method, tmp_path):
    world = World(unseen=0)
    world.fit(method).save(tmp_path / "m.fg")
    classifier = fieldguide.load(tmp_path / "m.fg")
    alone = classifier.estimate_
    assert (alone.unseen, alone.harmonic, alone.harmonic_standard_error) == (None, None, None)
    rivals = {f"rival {at}": 1.01 * descriptor for at, descriptor in enumerate(world.descriptors[:12])}
    assert classifier.add_classes(rivals).estimate_.unseen is not None
    assert classifier.estimate_.seen < alone.seen - 0.02
    assert classifier.remove_classes(list(rivals)).estimate_.unseen is None


def test_a_flawless_validation_claims_no_perfection():
    estimate = World(seen=4, unseen=0, noise=0.3).fit().estimate_
    assert estimate.seen == pytest.approx(82 / 84)
    assert 0.01 < estimate.seen_standard_error < 0.05


@pytest.mark.parametrize(("classes", "samples"), [(24, 2), (3, 6)])
def test_too_few_labels_give_no_figure(cli, classes, samples):
    World(seen=classes, samples=samples).write()
    assert "Too few labels to estimate" in cli("train", "train.npz", "--classes", "classes.csv", "-o", "m.fg")
    assert cli.json("info", "m.fg")["estimate"] is None


def test_it_allows_for_the_class_prior():
    world = World(seen=2, unseen=0, noise=6)
    X, y = world.draw([0, 1], [3000, 150])
    X_test, y_test = world.draw([0, 1], 2000)
    for prior in ("auto", "equal"):
        classifier = ZeroShotClassifier(class_prior=prior).fit(X, y)
        assert classifier.estimate_.seen == pytest.approx(classifier.score(X_test, y_test), abs=0.05)
    assert np.isfinite(classifier.estimate_.seen_standard_error)


def test_suggested_samples_give_no_figure_until_random_ones_outnumber_them(world, tmp_path):
    classifier = ZeroShotClassifier(world.classes).fit(world.X[:200], world.y[:200])
    rows = 200 + classifier.suggest(world.X[200:], 30)
    assert classifier.estimate_ is not None
    classifier.save(tmp_path / "m.fg")
    classifier = fieldguide.load(tmp_path / "m.fg").partial_fit(world.X[rows], world.y[rows])
    assert classifier.estimate_ is None
    assert classifier.forget(world.X[rows], world.y[rows]).estimate_ is not None
    assert classifier.partial_fit(world.X, world.y).estimate_ is not None


def test_a_table_from_suggest_is_no_random_sample_either(trained, world):
    trained("suggest", "model.fg", "test.npz", "-n", 80, "-o", "ask.csv")
    header, *rows = read_rows("ask.csv")
    write_rows("ask.csv", [header, *([row[0], world.y_test[int(row[0])], *row[2:]] for row in rows)])
    assert "No estimate: suggested inputs are no random sample" in trained("learn", "model.fg", "ask.csv")


def test_a_model_that_knows_nothing_says_so(world):
    with pytest.warns(FieldguideWarning, match="no better than always naming one class"):
        ZeroShotClassifier().fit(world.X, np.arange(len(world.X)) % 3)
