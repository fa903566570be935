"""Our few numerical routines against SciPy's."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, special, stats

from fieldguide.base.arrays import are_among, class_sums
from fieldguide.base.numerics import bounded_minimum, chi_squared_quantile, rising_root, t_quantile
from fieldguide.methods.gaussian.prototypes import LOCAL, SMOOTH
from fieldguide.methods.gaussian.regression import SAMPLING_NOISE, DescriptorSpace, Process
from fieldguide.statistics.linalg import invert_positive, solve_positive, whitening

SEEDS = st.integers(0, 2**32)
KEYS = st.lists(st.integers(2**64 - 9, 2**64 - 1) | st.integers(0, 9))


@given(KEYS, KEYS)
def test_fingerprints_are_found_among_others(wanted, known):
    found = are_among(np.array(wanted, np.uint64), np.array(known, np.uint64))
    assert found.tolist() == [key in known for key in wanted]


@given(st.floats(-5, 15), st.floats(0.1, 5), st.floats(0.01, 0.99))
def test_a_root_is_found_or_the_nearer_bound(centre, steepness, level):
    found = rising_root(lambda x: special.expit(steepness * (x - centre)) - level, -3, 12, 1e-6)
    assert found == pytest.approx(np.clip(centre + special.logit(level) / steepness, -3, 12), abs=1e-4)


@given(SEEDS, st.integers(1, 30))
def test_a_bounded_minimum(seed, size):
    rng = np.random.default_rng(seed)
    matrix, wanted = rng.normal(size=(40, size)) + rng.normal(size=(40, 1)), rng.normal(size=40)
    most = rng.choice([0, 0.05, np.inf], size)
    expected = optimize.lsq_linear(matrix, wanted, (-np.inf, most), "bvls").x
    assert bounded_minimum(matrix.T @ matrix, wanted @ matrix, most) == pytest.approx(expected, abs=1e-7)


@given(st.floats(1, 1e5), st.floats(1, 64), st.floats(1e-7, 0.01))
def test_quantiles(freedom, dimensions, probability):
    assert t_quantile(0.99, freedom) == pytest.approx(stats.t.ppf(0.99, freedom), rel=1e-3)
    assert chi_squared_quantile(probability, dimensions) == pytest.approx(
        stats.chi2.ppf(probability, dimensions), rel=1e-3
    )


@given(SEEDS, st.integers(1, 200))
def test_solving_inverting_and_whitening_read_only_the_upper_triangle(seed, size):
    samples = np.random.default_rng(seed).normal(size=(3 * size, size)).astype(np.float32)
    matrix = samples.T @ samples / len(samples) + np.eye(size, dtype=np.float32) / 10
    inverse, upper = np.linalg.inv(matrix), np.triu(matrix) + np.tril(np.full_like(matrix, np.nan), -1)
    assert np.allclose(solve_positive(upper.copy(), samples[:5]), samples[:5] @ inverse, atol=1e-4)
    assert np.allclose(invert_positive(upper), inverse, atol=1e-4)
    white = samples @ whitening(samples, 1e-7)
    assert np.allclose(white.T @ white / len(white), np.eye(size), atol=1e-3)


@given(SEEDS, st.integers(0, 60))
def test_class_sums(seed, samples):
    rng = np.random.default_rng(seed)
    rows, targets = rng.normal(size=(samples, 3)), rng.integers(0, 9, samples)
    assert class_sums(rows, targets, 10) == pytest.approx(np.eye(10)[targets].T @ rows)


@pytest.mark.parametrize(("sharpness", "noise"), [SMOOTH, LOCAL])
@pytest.mark.parametrize(("classes", "attributes"), [(3, 5), (100, 30), (1500, 2)])
def test_the_regression_in_float32_is_the_textbook_one(sharpness, noise, classes, attributes):
    rng = np.random.default_rng(0)
    descriptors, counts = rng.normal(size=(classes + 9, attributes)), rng.integers(1, 50, classes)
    means = np.sin(descriptors[:classes, :2]) + 0.1 * rng.normal(size=(classes, 2)) + 1
    distances = DescriptorSpace.around(descriptors[:classes], np.ones(attributes)).distances(descriptors)
    regression, _ = Process.of(sharpness, noise, distances[:classes], counts).regress(means[None].astype(np.float32))

    kernel = np.exp(-sharpness * distances.astype(float)) / -np.expm1(-sharpness) + 1e6  # an unknown level
    expected = kernel[classes:] @ np.linalg.solve(
        kernel[:classes] + np.diag(noise * (1 + SAMPLING_NOISE / counts)), means
    )
    assert regression.predict(distances[classes:])[0] == pytest.approx(expected, abs=5e-3)
