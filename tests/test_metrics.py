import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fieldguide import metrics


@st.composite
def problems(draw):
    """Small whole scores, so that ties are common. Seen classes come first, so argmax gives them the ties."""
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    seen, unseen, samples = draw(st.integers(1, 4)), draw(st.integers(1, 4)), draw(st.integers(0, 25))
    targets = np.append([0, seen], rng.integers(seen + unseen, size=samples))
    return rng.integers(6, size=(len(targets), seen + unseen)).astype(float), targets, np.arange(seen + unseen) < seen


def slow_accuracy(predicted, targets, classes):
    return np.mean([np.mean(predicted[targets == c] == c) for c in classes if (targets == c).any()])


def slow_point(scores, targets, seen, offset):
    predicted = (scores - offset * seen).argmax(1)
    return [slow_accuracy(predicted, targets, np.flatnonzero(side)) for side in (seen, ~seen)]


@given(problems())
def test_every_figure_matches_brute_force(problem):
    scores, targets, seen = problem
    s, u = slow_point(*problem, 0)
    curve = np.array([slow_point(*problem, offset) for offset in np.arange(-6.5, 7)])
    result = metrics.zero_shot_scores(*problem)
    assert (result.seen, result.unseen) == pytest.approx((s, u))
    assert result.zsl == pytest.approx(slow_point(*problem, 100)[1])
    assert result.harmonic == pytest.approx(2 * s * u / (s + u) if s + u else 0)
    assert metrics.ausuc(*problem) == pytest.approx(np.trapezoid(curve[:, 0], curve[:, 1]))
    best = max(2 * s * u / (s + u) if s + u else 0 for s, u in curve)
    assert metrics.SeenUnseenMargins.from_scores(*problem).best_harmonic() == pytest.approx(best)
    assert metrics.per_class_accuracy(targets, scores.argmax(1)) == pytest.approx(
        slow_accuracy(scores.argmax(1), targets, range(len(seen)))
    )


def test_undefined_figures_are_none():
    assert metrics.zero_shot_scores([[1, 0]], [0], [True, False]) == metrics.ZeroShotScores(None, 1, None, None, None)
    assert metrics.zero_shot_scores([[1, 0]], [0], [False, False]) == metrics.ZeroShotScores(1, None, 1, None, None)


def test_calibration_error_weighs_bins_by_their_samples():
    error = metrics.expected_calibration_error([0.9, 0.9, 0.9, 0.2], [True, True, False, False])
    assert error == pytest.approx(0.75 * (0.9 - 2 / 3) + 0.25 * 0.2)
