"""The default method's parts, each on a problem whose answer is known."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from worlds import World

from fieldguide.base.arrays import softmax
from fieldguide.head import Head
from fieldguide.methods.gaussian import prior_weights, stacking
from fieldguide.prediction.gate import Gate
from fieldguide.statistics import logistic
from fieldguide.statistics.shortlists import shortlist

PLANTED = np.array([2.0, 0.5, 0.0])


def fitted(classes, wrong=0.0, least=-np.inf, planted=PLANTED, **options):
    """Three scorers, with labels drawn from the softmax of their planted sum."""
    rng = np.random.default_rng(0)
    base = rng.normal(size=(4000, classes, 3)).astype(np.float32)
    targets = (softmax(base @ planted).cumsum(1) < rng.random((4000, 1))).sum(1).clip(max=classes - 1)
    targets = np.where(rng.random(4000) < wrong, rng.integers(classes, size=4000), targets)
    prior = stacking.WeightPrior(np.array([1, 0.2, 0.1]), np.full(3, 10.0), np.full(3, least))
    terms = np.take_along_axis(base, shortlist(base @ prior.means, targets)[..., None], 1)
    return stacking.fit_weights(terms, np.ones(4000), prior, classes, **options)


@pytest.mark.parametrize("classes", [2, 10, 150])
def test_stacking_finds_planted_weights(classes):
    assert fitted(classes)[0] == pytest.approx(PLANTED, abs=0.12)


@pytest.mark.parametrize("wrong", [0, 0.25])
def test_stacking_puts_random_labels_down_to_noise(wrong):
    weights, noise = fitted(150, wrong, noisy=True)
    assert weights == pytest.approx(PLANTED, abs=0.15)
    assert noise == pytest.approx(wrong, abs=0.04)


def test_stacking_keeps_to_its_bounds():
    assert fitted(10, least=0, planted=np.array([2.0, -1, 0]))[0][1] == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize(
    ("table", "wrong"),
    [
        (
            "ZERO_SHOT",
            {"smooth between": (0.0, 0.15, 1), "smooth residual": (0.0, 0.05, 1), "smooth fine": (0.0, 0.04, 1)},
        ),
        ("SUPERVISED", {"logistic": (-2.0, 2)}),
    ],
)
def test_validation_recovers_from_bad_prior_weights(table, wrong, monkeypatch):
    world = World(seen=40, unseen=10, noise=1.5)
    expected = world.score(world.fit()).harmonic
    monkeypatch.setattr(prior_weights, table, getattr(prior_weights, table) | wrong)
    assert world.score(world.fit()).harmonic > expected - 0.04


def test_logistic_regression_matches_scikit_learns():
    world = World(seen=5, samples=30, size=12, noise=2)
    X = world.X - world.X.mean(0)
    X /= np.sqrt((X**2).sum(1).mean())
    targets = np.unique(world.y, return_inverse=True)[1]
    padded = np.column_stack([X, np.full(len(X), logistic.INTERCEPT)])
    expected = LogisticRegression(C=1 / logistic.PENALTY, fit_intercept=False, tol=1e-8, max_iter=999).fit(
        padded, targets
    )
    scorer = logistic.fit_logistic(X.copy(), targets, 5, None, 0)
    assert softmax(scorer(X)) == pytest.approx(expected.predict_proba(padded), abs=0.03)


def test_a_gated_class_gets_its_lead_over_the_reference_even_when_the_best_class_is_dropped():
    def constant(*scores):
        return Head(np.zeros((1, len(scores)), np.float32), np.float32(scores))

    head, features = constant(10, 7, 3), np.zeros((1, 1), np.float32)
    gate = Gate(np.array([False, False, True]), reference=constant(1, 2), dropped=constant())
    gate.apply(scores := head(features), features)
    assert scores.tolist() == [[10, 7, 11]]
    columns = np.array([1, 2])
    gate.for_columns(head, columns).apply(scores := head[columns](features), features)
    assert scores.tolist() == [[7, 11]]
