"""The default method with the labels that people really have: few, wrong, uneven or repeated."""

import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from worlds import LeastSquares, SharedWorld, World

from fieldguide import FieldguideWarning, InputError, ZeroShotClassifier, evaluate
from fieldguide.methods.gaussian.shared_space import trust_in_names
from fieldguide.metrics import harmonic_mean
from fieldguide.statistics.scorers import Scorer


@pytest.fixture
def shared(monkeypatch):
    return SharedWorld(monkeypatch)


@pytest.mark.parametrize("swapped", [False, True])
def test_two_classes_follow_their_examples_even_against_their_names(shared, swapped):
    (X, y), (X_test, y_test) = shared.draw([0, 1], 10), shared.draw([0, 1], 100)
    relabel = dict(zip(shared.names[:2], shared.names[1::-1] if swapped else shared.names[:2], strict=True)).get
    classifier = shared.classifier(shared.names[:2]).fit(X, list(map(relabel, y)))
    assert classifier.score(X_test, list(map(relabel, y_test))) > 0.9


def test_one_example_of_each_class_is_enough_without_any_descriptor():
    world = World(seen=8, unseen=0, samples=1, attributes=40, noise=0.7)
    assert ZeroShotClassifier().fit(world.X, world.y).score(world.X_test, world.y_test) > 0.95


@pytest.mark.parametrize("classes", [2, 3, 8])
def test_descriptors_that_mean_nothing_do_not_overrule_single_examples(classes):
    for seed in range(25):
        rng = np.random.default_rng(seed)
        X, descriptors = rng.normal(size=(classes, 32)), rng.normal(size=(classes, 5))
        assert ZeroShotClassifier(dict(enumerate(descriptors))).fit(X, range(classes)).score(X, range(classes)) == 1


def test_every_further_example_helps_and_the_first_already_beats_the_names(shared):
    X_test, y_test = shared.draw(range(30), 30)
    scores = [shared.classifier().fit(*shared.draw(range(30), n)).score(X_test, y_test) for n in (0, 1, 5, 20)]
    assert (np.diff(scores) > [0, 0.02, 0.02]).all()


@pytest.mark.parametrize(("labelled", "examples"), [(1, 5), (2, 1), (5, 2), (5, 20)])
def test_a_few_labelled_classes_do_not_absorb_their_unlabelled_lookalikes(shared, labelled, examples):
    """Classes 10 to 29 are lookalikes of 0 to 9."""
    X_test, y_test = shared.draw(range(30), 30)
    from_names = shared.classifier().fit([]).score(X_test, y_test)
    assert shared.classifier().fit(*shared.draw(range(labelled), examples)).score(X_test, y_test) > from_names - 0.04


def test_training_beats_plain_similarity_where_some_classes_stay_unseen(shared):
    X_test, y_test = shared.draw(range(30), 60)
    trained = shared.classifier().fit(*shared.draw(range(24), 20))
    from_names = shared.classifier().fit([]).predict(X_test) == y_test
    seen = np.isin(y_test, trained.seen_classes_)
    assert (
        evaluate(trained, X_test, y_test).harmonic
        > harmonic_mean(from_names[seen].mean(), from_names[~seen].mean()) + 0.03
    )


def test_attributes_take_over_from_names_that_the_encoder_does_not_know(shared):
    attributes = shared.means @ np.linalg.svd(shared.means)[2][:20].T
    shared.texts = dict(zip(shared.texts, shared.rng.normal(size=(30, 64)), strict=True))
    classes = dict(zip(shared.names, attributes, strict=True))
    classifier = shared.classifier(classes).fit(*shared.draw(range(24), 15))
    assert classifier.model_.registry.shared_space
    assert evaluate(classifier, *shared.draw(range(30), 20)).harmonic > 0.6


def test_with_many_labels_it_matches_logistic_regression_where_one_covariance_does_not_fit():
    rng = np.random.default_rng(0)
    y = np.arange(9000) % 6
    directions = rng.normal(size=(6, 2, 30))
    X = 0.3 * rng.normal(size=(6, 30))[y] + 0.4 * rng.normal(size=(9000, 30))
    X += np.einsum("sk,skd->sd", rng.exponential(size=(9000, 2)), directions[y])
    best = max(LogisticRegression(C=C).fit(X[:6000], y[:6000]).score(X[6000:], y[6000:]) for C in (0.1, 10))
    assert ZeroShotClassifier().fit(X[:6000], y[:6000]).score(X[6000:], y[6000:]) > best - 0.005


def test_a_fifth_of_wrong_labels_costs_little():
    world = World(seen=80, unseen=20, samples=30, attributes=12, noise=1.5)
    wrong = np.where(world.rng.random(len(world.y)) < 0.2, world.rng.permutation(world.y), world.y)
    clean, noisy = (world.score(ZeroShotClassifier(world.classes).fit(world.X, y)) for y in (world.y, wrong))
    assert noisy.harmonic > clean.harmonic - 0.03
    assert noisy.calibration_error < 0.06


@pytest.mark.parametrize("method", ["gaussian", "eszsl"])
@pytest.mark.parametrize("jitter", [0.01, 0.5])
def test_near_copies_count_once_without_being_grouped(method, jitter):
    world = World(samples=8, noise=2.5, size=200)
    X, y = np.repeat(world.X, 5, 0), np.repeat(world.y, 5)
    copied = ZeroShotClassifier(world.classes, method).fit(X + jitter * world.rng.normal(size=X.shape), y)
    plain = world.fit(method)
    assert copied.estimate_.seen == pytest.approx(plain.estimate_.seen, abs=0.1)
    assert plain.estimate_.seen < 0.8
    assert world.score(copied).harmonic > world.score(plain).harmonic - 0.05


@pytest.mark.parametrize("method", ["eszsl", "classnorm", "similarity"])
def test_a_method_that_cannot_use_the_labels_refuses(shared, method):
    X, y = shared.draw([0, 1], 5)
    with pytest.raises(InputError, match=r"Too few seen classes|cannot learn from examples"):
        shared.classifier(method=method).fit(X, y)
    with pytest.raises(InputError, match=r"Too few seen classes|cannot learn from examples"):
        shared.classifier(method=method).fit([]).partial_fit(X, y)


def test_similarity_is_a_method_that_needs_a_shared_space(shared, world):
    X, _ = shared.draw(range(30), 2)
    expected = (X[:, :64] @ np.stack(list(shared.texts.values())).T).argmax(1)
    assert shared.classifier(method="similarity").fit([]).predict(X).tolist() == shared.names[expected].tolist()
    with pytest.raises(InputError, match="reads both"):
        ZeroShotClassifier(world.classes, "similarity").fit(np.zeros((0, 48)), [])


def test_confidence_from_names_suits_an_encoder_that_puts_all_texts_in_a_narrow_cone(monkeypatch):
    confidences = []
    for common in (0, 2):
        shared = SharedWorld(monkeypatch, common=common)
        confidences.append(shared.classifier().fit([]).predict_proba(shared.draw(range(30), 10)[0]).max(1).mean())
    assert confidences[1] == pytest.approx(confidences[0], abs=0.05)


def test_unhelpful_descriptions_beside_good_names_give_way_to_them(shared):
    X, y = shared.draw(range(24), 10)
    test = shared.draw(range(30), 20)
    described = shared.classifier({name: f"noise {at}" for at, name in enumerate(shared.names)}).fit(X, y)
    assert described.model_.registry.table.description_share == 0
    assert described.score(*test) == pytest.approx(shared.classifier().fit(X, y).score(*test), abs=1e-3)


def test_descriptions_alone_describe_a_class_whose_name_is_a_code(shared):
    classes = {f"class {at}": name for at, name in enumerate(shared.names)}
    X, _ = shared.draw(range(30), 3)
    by_code = [classes[label] for label in shared.classifier(classes).fit([]).predict(X)]
    assert by_code == shared.classifier().fit([]).predict(X).tolist()


def test_a_useless_category_beside_good_names_changes_nothing(shared):
    X, y = shared.draw(range(24), 10)
    X_test, _ = shared.draw(range(30), 5)
    classes = {name: {"shelf": "abc"[at % 3]} for at, name in enumerate(shared.names)}
    expected = shared.classifier().fit(X, y).predict_proba(X_test)
    assert shared.classifier(classes).fit(X, y).predict_proba(X_test) == pytest.approx(expected, abs=5e-3)


def test_letter_case_of_the_names_changes_no_score(shared):
    X, y = shared.draw(range(24), 8)
    upper = shared.classifier(np.char.upper(shared.names)).fit(X, np.char.upper(y))
    assert np.array_equal(upper.decision_function(X), shared.classifier().fit(X, y).decision_function(X))


@given(st.integers(0, 10**6))
def test_any_small_problem_gives_probabilities_and_can_be_forgotten(seed):
    rng = np.random.default_rng(seed)
    seen, unseen = rng.integers(2, 8), rng.integers(3)
    counts = rng.choice([1, 1, 2, 3, 8, 60], rng.choice([1, seen])) * np.ones(seen, int)
    with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings(action="ignore", category=FieldguideWarning):
        if rng.random() < 0.5:
            shared = SharedWorld(patch)
            names, encoder = shared.names[: seen + unseen], "simulated"
            descriptors = [name if name == names[-1] or rng.random() < 0.7 else None for name in names.tolist()]
            X = shared.draw(range(seen), counts)[0]
        else:
            names, encoder, size = np.arange(seen + unseen), None, rng.choice([1, 3, 40])
            descriptors = [rng.normal(size=2) if rng.random() < 0.7 else None for _ in names]
            X = rng.normal(size=(seen, size)).repeat(counts, 0) * rng.choice([0, 1, 100])
            X = (X + rng.choice([1e-6, 1]) * rng.normal(size=X.shape)) * rng.choice([1e-6, 1, 1e6])
        y = names[:seen].repeat(counts)
        groups = rng.integers(rng.choice([1, 3, 50]), size=len(y)) if rng.random() < 0.3 else None
        classifier = ZeroShotClassifier(dict(zip(names.tolist(), descriptors, strict=True)), encoder=encoder)
        assert classifier.fit(X, y, groups).predict_proba(X).sum(1) == pytest.approx(1, abs=1e-4)
        assert classifier.forget(X, y).predictor_.about.samples == 0


def test_examples_keep_the_bias_of_the_names_where_it_is_right():
    similarity = Scorer(np.eye(2, dtype=np.float32), np.zeros(2, np.float32))
    features, targets = np.tile(np.float32([[0, 3], [0, 9]]), (10, 1)), np.tile([0, 1], 10)
    shares = [trust_in_names(similarity, Scorer(None, np.float32([b, 0])), features, targets)[1] for b in (6, -6)]
    assert shares[0] > 0.9 > 0.4 > shares[1]


def test_a_few_names_alone_are_trusted_less_than_many_or_than_names_with_examples(shared):
    X, _ = shared.draw([0, 1], 5)
    few, many = (shared.classifier(shared.names[:count]).fit([]) for count in (2, 12))
    pair = [many.predictor_.labels.index(label) for label in few.classes_]
    margins = np.diff(many.predictor_.decision_function(X)[:, pair])[:, 0]
    assert few.decision_function(X) == pytest.approx(margins * (2 / 6) / (12 / 16), abs=1e-4)


@pytest.mark.filterwarnings("ignore:.*always naming one class")
def test_a_broad_class_that_the_labels_missed_does_not_swallow_the_others(shared):
    shared.means[:3] = 0.15 * shared.means[:3]
    X_test, _ = shared.draw(range(3), 300)
    classifier = shared.classifier(shared.names[:3])
    shares = [np.mean(classifier.fit(*shared.draw([0, 1], 50)).predict(X_test) == shared.names[2]) for _ in range(4)]
    assert np.mean(shares) < 0.45


def test_uneven_labels_of_classes_that_overlap_do_not_hand_everything_to_the_rarest(shared):
    shared.means = 0.15 * shared.means
    X_test, _ = shared.draw(range(3), [130, 100, 35])
    for _ in range(12):
        with warnings.catch_warnings(action="ignore", category=FieldguideWarning):
            guesses = shared.classifier(shared.names[:3]).fit(*shared.draw(range(3), [49, 38, 13])).predict(X_test)
        assert np.mean(guesses == shared.names[2]) < 0.4


@pytest.mark.parametrize("method", ["gaussian", LeastSquares()], ids=["gaussian", "custom"])
def test_no_seed_is_far_off_with_a_dozen_seen_classes(method):
    world = World(seen=12, unseen=4, noise=0.7)
    harmonics = [world.score(world.fit(method, random_state=seed)).harmonic for seed in range(32)]
    assert min(harmonics) > np.median(harmonics) - 0.15
