from pathlib import Path

import numpy as np
import pytest
from worlds import World

import fieldguide
from fieldguide import InputError, ZeroShotClassifier


def log_prior(world, X, y, prior):
    """What the prior adds to each class's score."""
    equal, other = (ZeroShotClassifier(world.classes, class_prior=p).fit(X, y).predictor_ for p in ("equal", prior))
    return (other.decision_function(X[:1]) - equal.decision_function(X[:1]))[0]


@pytest.fixture
def four():
    return World(seen=4, unseen=0, noise=3)


def test_auto_follows_plainly_uneven_counts_and_gains_by_it(four):
    counts = np.array([900, 40, 40, 20])
    X, y = four.draw(range(4), counts)
    evened = np.log((counts + 10) / (counts.mean() + 10)) + np.array([-0.5, 0.5, 0.5, 0.5])
    assert log_prior(four, X, y, "auto") == pytest.approx(evened, abs=1e-4)
    test = four.draw(range(4), counts)
    auto, equal = (ZeroShotClassifier(four.classes, class_prior=p).fit(X, y).score(*test) for p in ("auto", "equal"))
    assert auto > equal + 0.03


def test_auto_trusts_the_same_shares_more_as_the_labels_grow(four):
    leads = [-np.diff(log_prior(four, *four.draw(range(4), [3 * n, n, n, n]), "auto"))[0] for n in (2, 10, 50)]
    assert leads == pytest.approx(np.log([16 / 12, 40 / 20, 160 / 60]) / 2, abs=1e-4)


def test_given_shares_apply_within_and_between_the_sides():
    world = World(seen=4, unseen=2)
    shares = {"Class_0": 0.5, "class 4": 0.02, "class 5": 0.18}  # the other three divide 0.3
    expected = np.log(np.array([0.5, 0.1, 0.1, 0.1, 0.02, 0.18]) / [*[0.5 / 4] * 4, *[0.5 / 2] * 2])
    assert log_prior(world, world.X, world.y, shares) == pytest.approx(expected, abs=1e-4)


def test_a_file_of_shares_lasts_through_saving_and_updates(cli, four):
    four.write()
    Path("shares.csv").write_text("Share;notes;Class\n70 %;;class 0\n10 %;rare;class 1\n")
    cli("train", "train.npz", "--classes", "classes.csv", "--class-prior", "shares.csv", "-o", "m.fg")
    cli("learn", "m.fg", "test.npz")
    loaded = fieldguide.load("m.fg")
    assert loaded.class_prior == pytest.approx({"class 0": 0.7, "class 1": 0.1, "class 2": 0.1, "class 3": 0.1})
    assert loaded.predictor_.prior_logits == pytest.approx(np.log([2.8, 0.4, 0.4, 0.4]), abs=1e-5)


@pytest.mark.parametrize(
    ("prior", "message"),
    [
        ("uniform", "must be 'auto', 'equal'"),
        ({"clas 0": 0.5}, "Did you mean 'class 0'"),
        ({"class 0": -1}, "at least 0"),
        ({"class 0": 1.0}, "no share for 'class 1'"),
    ],
)
def test_a_bad_prior_is_named(four, prior, message):
    with pytest.raises(InputError, match=message):
        four.fit(class_prior=prior)
