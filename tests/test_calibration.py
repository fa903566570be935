"""Calibration and the prior, on scores whose right answers are known."""

import numpy as np
import pytest

from fieldguide.base.arrays import softmax
from fieldguide.validation.calibration import Calibration, ValidationScores, calibrate

SEENNESS = np.repeat([1.0, 0.0], 5)


def held_out(scores, targets, seenness):
    return ValidationScores(scores, targets, seenness, features=None, classes=None)


def true_log_odds(seed=0, samples=20_000):
    """Scores that are calibrated by construction: each target is drawn from their softmax."""
    rng = np.random.default_rng(seed)
    scores = 3 * rng.normal(size=(samples, len(SEENNESS)))
    targets = (softmax(scores).cumsum(1) < rng.random((samples, 1))).sum(1)
    return scores.astype(np.float32), targets


@pytest.mark.parametrize(("offset", "temperature"), [(0, 1), (4, 1), (-30, 20), (0.05, 0.02)])
def test_a_planted_offset_and_temperature_are_found(offset, temperature):
    scores, targets = true_log_odds()
    calibration = calibrate([held_out(scores * temperature + offset * SEENNESS, targets, SEENNESS)])
    assert calibration.temperature == pytest.approx(temperature, rel=0.05)
    assert calibration.offset == pytest.approx(offset, abs=0.15 * temperature)


def test_the_offset_applies_in_proportion_to_seenness():
    scores, targets = true_log_odds()
    calibration = calibrate([held_out(scores + 6 * SEENNESS / 2, targets, SEENNESS / 2)])
    assert calibration.offset == pytest.approx(6, abs=0.3)
    assert calibration.prior_offsets(np.array([0, 0.5])) == pytest.approx([0, -3], abs=0.3)


def test_a_flawless_validation_does_not_give_certainty():
    targets = np.arange(20) % 10
    scores = np.eye(10, dtype=np.float32)[targets]
    calibration = calibrate([held_out(scores, targets, SEENNESS)])
    assert 0.9 < softmax(scores / calibration.temperature).max() < 0.99


def test_without_held_out_scores_nothing_changes():
    assert calibrate([]) == Calibration(offset=0, temperature=1)


def test_the_unseen_share_follows_bayes_rule_and_replaces_an_earlier_one(world):
    predictor = world.fit().predictor_
    expected = predictor.predict_proba(world.X_test) * np.where(predictor.seen, 0.9, 0.1)
    expected /= expected.sum(1, keepdims=True)
    for shifted in (predictor.with_unseen_share(0.1), predictor.with_unseen_share(0.8).with_unseen_share(0.1)):
        assert shifted.predict_proba(world.X_test) == pytest.approx(expected, abs=1e-5)
    restored = predictor.with_unseen_share(0).with_unseen_share(0.5)
    assert np.array_equal(restored.predict_proba(world.X_test), predictor.predict_proba(world.X_test))
