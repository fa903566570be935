import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from worlds import World

from fieldguide import FieldguideWarning, InputError, ZeroShotClassifier, evaluate
from fieldguide.base import arrays
from fieldguide.methods.gaussian.covariances import widened
from fieldguide.methods.gaussian.regression import DescriptorSpace, Process
from fieldguide.statistics import sufficient_statistics
from fieldguide.statistics.class_statistics import ClassStatistics
from fieldguide.statistics.folds import lasting_folds
from fieldguide.statistics.samples import Samples
from fieldguide.statistics.transform import FeatureTransform
from fieldguide.validation import splits


def samples_of(X, y):
    keys = np.arange(len(y), dtype=np.uint64)
    return Samples(X, FeatureTransform(), np.arange(len(y)), y, keys, lasting_folds(keys, 0), np.zeros(len(y), bool))


def assert_describes(statistics, X, y):
    means = np.array([X[y == c].mean(0, dtype=float) if (y == c).any() else 0 * X[0] for c in range(4)])
    assert statistics.counts.tolist() == np.bincount(y, minlength=4).tolist()
    assert statistics.means == pytest.approx(means, abs=1e-4)
    assert np.triu(statistics.scatter) == pytest.approx(np.triu((X - means[y]).T @ (X - means[y])), abs=1e-3)


@given(st.integers(0, 10**6), st.integers(2, 60), st.sampled_from([0, 1e4]))
def test_statistics_stream_add_and_subtract_exactly_even_far_from_the_origin(seed, count, offset):
    rng = np.random.default_rng(seed)
    X, y = (offset + rng.normal(size=(count, 3))).astype(np.float32), rng.integers(4, size=count)
    first = rng.permutation(count) <= rng.integers(count - 1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(arrays, "BLOCK_VALUES", 15)
        whole, left, right = (ClassStatistics.of(samples_of(X, y)[rows], 4) for rows in (first | True, first, ~first))
    assert_describes(whole, X, y)
    assert_describes(left + right, X, y)
    assert_describes(whole - right, X[first], y[first])


@given(st.integers(0, 10**6))
def test_merged_shards_keep_the_same_validation_samples_as_the_whole(seed):
    rng = np.random.default_rng(seed)
    samples, shard = samples_of(rng.normal(size=(200, 2)), rng.integers(5, size=200)), rng.integers(3, size=200)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sufficient_statistics, "RESERVOIR_SAMPLES", 25)
        a, b, c = (sufficient_statistics.SufficientStatistics.of(samples[shard == index], 5, 0) for index in range(3))
        assert (c + a + b).reservoir.keys.tolist() == sufficient_statistics.SufficientStatistics.of(
            samples, 5, 0
        ).reservoir.keys.tolist()


def test_residuals_are_those_of_really_leaving_each_class_out():
    rng = np.random.default_rng(0)
    descriptors, means, counts = rng.normal(size=(8, 3)), rng.normal(size=(1, 8, 2)), rng.integers(1, 9, 8)
    distances = DescriptorSpace.around(descriptors, np.ones(3)).distances(descriptors)
    _, residuals = Process.of(1, 0.1, distances, counts).regress(means)
    for left_out in range(8):
        rest = np.arange(8) != left_out
        regression, _ = Process.of(1, 0.1, distances[rest][:, rest], counts[rest]).regress(means[:, rest])
        assert residuals[:, ~rest] == pytest.approx(
            means[:, ~rest] - regression.predict(distances[~rest][:, rest]), abs=1e-4
        )


@pytest.mark.parametrize("count", [3, 9])
def test_widening_equals_solving_with_the_wider_covariance(count):
    rng = np.random.default_rng(0)
    covariance, points, directions = (
        np.cov(rng.normal(size=(5, 20))),
        rng.normal(size=(4, 5)),
        rng.normal(size=(count, 5)),
    )
    inverse = np.linalg.inv(covariance)
    expected = points @ np.linalg.inv(covariance + 0.3 * directions.T @ directions / count)
    assert widened(points @ inverse, directions, directions @ inverse, 0.3) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("shape", "least"),
    [
        ({"seen": 5, "unseen": 2, "attributes": 2}, 0.6),
        ({"seen": 60, "samples": 1, "noise": 0.5}, 0.6),
        ({"size": 2048, "samples": 3, "noise": 4}, 0.7),
        ({"size": 3, "attributes": 3, "noise": 0.05, "seen": 12, "unseen": 3}, 0.5),
        ({"noise": 1e-4}, 0.85),
        ({"attributes": 1, "seen": 10, "unseen": 2, "noise": 0.3}, 0.4),
    ],
)
def test_it_stays_sound_at_the_edges(shape, least):
    # With so few unseen classes, one draw's H swings by tens of points. Wide features are too slow to repeat.
    draws = 1 if shape.get("size", 0) > 1000 else 5
    worlds = [World(**shape, seed=seed) for seed in range(draws)]
    assert np.mean([world.score(world.fit()).harmonic for world in worlds]) > least


def test_many_classes_are_validated_on_a_capped_subset(monkeypatch):
    monkeypatch.setattr(splits, "MOST_CLASSES", 30)
    world = World(seen=150, unseen=20, samples=6, noise=0.5, attributes=12)
    classifier = world.fit()
    assert classifier.estimate_.held_out_classes == 30
    assert world.score(classifier).harmonic > 0.9


def test_the_units_of_raw_columns_do_not_matter():
    world = World(size=52)
    scales, results = 10 ** world.rng.uniform(-4, 5, 52), []
    for units in (scales, scales[::-1]):
        classifier = ZeroShotClassifier(world.classes).fit((world.X + 300) * units, world.y)
        results.append(evaluate(classifier, (world.X_test + 300) * units, world.y_test).harmonic)
    assert results == pytest.approx([world.score(world.fit()).harmonic] * 2, abs=0.04)


def test_rare_classes_survive_a_hundredfold_imbalance():
    world = World()
    classifier = ZeroShotClassifier(world.classes, class_prior="equal").fit(*world.draw(range(24), [300, 3] * 12))
    result = world.score(classifier)
    assert np.mean([row["recall"] for row in result.per_class() if row["label"] in world.names[1:24:2]]) > 0.7
    assert result.harmonic > 0.8


def test_binary_attributes_beside_a_column_in_grams():
    world = World(seen=40, attributes=10)
    world.descriptors = (world.descriptors > 0).astype(float)
    world.means = world.descriptors @ world.rng.normal(size=(10, 48))
    train, test = world.draw(range(40), 15), world.draw(range(46), 10)
    for extra in (np.ones(46), world.rng.uniform(5, 9000, 46)):
        classes = dict(zip(world.names, np.column_stack([world.descriptors, extra]), strict=True))
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("fieldguide.model.starting.warn_of_twins", lambda *_: None)
            assert evaluate(ZeroShotClassifier(classes).fit(*train), *test).zsl > 0.9


def test_examples_gradually_correct_a_misleading_descriptor():
    world = World(noise=1.5, seed=1)
    world.means[24:] += world.rng.normal(size=(6, 48))
    X, y = world.draw(range(24, 30), 100)
    none, one, two, ten = (world.fit().partial_fit(*world.draw(range(24, 30), n)).score(X, y) for n in (0, 1, 2, 10))
    assert none < one < two < ten
    assert ten > none + 0.15


def test_a_blank_class_is_learned_from_its_examples_alone(world):
    blanked = world.classes | {"class 0": None}
    result = world.score(ZeroShotClassifier(blanked).fit(world.X, world.y))
    assert result.per_class()[0]["recall"] > 0.7
    assert result.harmonic > 0.8
    with pytest.raises(InputError, match="needs a descriptor for 'class 0'"):
        ZeroShotClassifier(blanked, "eszsl").fit(world.X, world.y)
    with pytest.warns(FieldguideWarning, match="Never predicted: 'empty'"):
        classifier = ZeroShotClassifier(world.classes | {"empty": None}).fit(world.X, world.y)
    assert classifier.predict_proba(world.X_test)[:, -1].max() == 0


def test_a_memory_mapped_file_is_read_in_bounded_memory(tmp_path, monkeypatch):
    import tracemalloc

    monkeypatch.setattr(arrays, "BLOCK_VALUES", 2**16)
    monkeypatch.setattr(sufficient_statistics, "RESERVOIR_SAMPLES", 2048)
    world = World(samples=2500, size=400, noise=3)
    np.save(tmp_path / "features.npy", world.X)
    X = np.load(tmp_path / "features.npy", mmap_mode="r")
    tracemalloc.start()
    accuracy = ZeroShotClassifier(world.classes).fit(X, world.y).score(X, world.y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert accuracy > 0.8
    assert peak < X.nbytes / 2
