import pickle
import random

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from worlds import METHODS, LeastSquares, World

import fieldguide
from fieldguide import CARNet, ClassNormalization, FieldguideWarning, InputError, ZeroShotClassifier
from fieldguide.model_selection import ZeroShotSplit, harmonic_scorer

every_method = pytest.mark.parametrize("method", METHODS)


@every_method
def test_recognises_unseen_classes_with_calibrated_probabilities(world, method):
    classifier = world.fit(method)
    result, probabilities = world.score(classifier), classifier.predict_proba(world.X_test)
    assert result.zsl > 0.85
    assert result.harmonic > max(0.7, result.margins.best_harmonic() - 0.1)
    assert result.calibration_error < 0.12
    assert classifier.estimate_.harmonic == pytest.approx(result.harmonic, abs=0.2)
    assert probabilities.sum(1) == pytest.approx(1, abs=1e-5)
    assert (classifier.classes_[probabilities.argmax(1)] == classifier.predict(world.X_test)).all()
    assert classifier.seen_classes_.tolist() == sorted(world.names[: world.seen])


@every_method
def test_non_negative_features_work_as_well_as_signed(world, method):
    classifier = ZeroShotClassifier(world.classes, METHODS[method]).fit(np.maximum(world.X + 1, 0), world.y)
    assert fieldguide.evaluate(classifier, np.maximum(world.X_test + 1, 0), world.y_test).zsl > 0.8
    assert np.isfinite(classifier.decision_function(world.X_test)).all()  # later negative values do no harm


@every_method
def test_unseen_descriptors_change_nothing_learned(world, method):
    listed = world.fit(method)
    seen = dict(list(world.classes.items())[: world.seen])
    other = ZeroShotClassifier({"decoy": np.full(6, 1e4), **seen}, METHODS[method]).fit(world.X, world.y)
    other.remove_classes(["decoy"]).add_classes({name: world.classes[name] for name in world.names[world.seen :]})
    assert other.classes_.tolist() == listed.classes_.tolist()
    assert other.decision_function(world.X_test) == pytest.approx(listed.decision_function(world.X_test), abs=1e-4)


@every_method
def test_the_seed_decides_and_nothing_else_is_touched(world, method):
    def global_state():
        return pickle.dumps((random.getstate(), np.random.get_state(), torch.get_rng_state().tolist()))  # noqa: NPY002

    before, arguments = global_state(), pickle.dumps((world.X, world.y, world.classes, METHODS[method]))
    first, again, other = (world.fit(method, random_state=seed).decision_function(world.X_test) for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
    assert global_state() == before
    assert pickle.dumps((world.X, world.y, world.classes, METHODS[method])) == arguments


@every_method
def test_constant_columns_single_samples_and_integer_labels_just_work(world, method):
    y = np.array([int(name.split()[1]) for name in world.y])
    rows = (y > 2) | np.isin(np.arange(len(y)), np.unique(y, return_index=True)[1])
    padded = [np.column_stack([X, np.full(len(X), 7), np.zeros(len(X))]) for X in (world.X[rows], world.X_test)]
    classes = {index: [*vector, 1] for index, vector in enumerate(world.descriptors)}
    predicted = ZeroShotClassifier(classes, METHODS[method]).fit(padded[0], y[rows]).predict(padded[1])
    assert predicted.dtype.kind == "i"
    assert (world.names[predicted] == world.y_test).mean() > 0.6


@every_method
def test_three_classes_of_one_sample_are_enough(world, method):
    classifier = ZeroShotClassifier(world.classes, METHODS[method]).fit(world.means[:3], world.names[:3])
    assert np.isfinite(classifier.predict_proba(world.X_test)).all()


@every_method
def test_replacing_a_descriptor_must_be_asked_for(world, method):
    classifier = world.fit(method)
    before = classifier.decision_function(world.X_test)
    classifier.add_classes(world.classes)
    with pytest.raises(InputError, match=r"'class 29'.*replace"):
        classifier.add_classes({"new": np.ones(6), "class 29": world.descriptors[0] + 0.1})
    assert np.array_equal(classifier.decision_function(world.X_test), before)
    after = classifier.add_classes({"class 28": -world.descriptors[28]}, replace=True).decision_function(world.X_test)
    assert classifier.classes_[(after != before).any(0)].tolist() == ["class 28"]
    assert classifier.class_changes_.replaced == ("class 28",)


def test_a_removed_class_leaves_the_others_as_they_are_and_can_return(world):
    classifier = world.fit()
    before = classifier.decision_function(world.X_test)
    assert classifier.remove_classes("Class_0").decision_function(world.X_test) == pytest.approx(
        before[:, 1:], abs=1e-5
    )
    classifier.add_classes({"class 0": world.descriptors[0]})
    assert classifier.seen_classes_[0] == "class 0"
    assert classifier.decision_function(world.X_test) == pytest.approx(before, abs=1e-3)


def test_every_form_of_argument_gives_the_same_model(world, tmp_path):
    expected = world.fit().decision_function(world.X_test)
    world.write_sheet(tmp_path / "classes.csv", world.classes)
    frame = pd.DataFrame(world.descriptors, world.names)
    records = {name: dict(zip("abcdef", vector, strict=True)) for name, vector in world.classes.items()}
    for classes, X, y in [
        (frame, torch.tensor(world.X), list(world.y)),
        (tmp_path / "classes.csv", pd.DataFrame(world.X), pd.Series(world.y)),
        (records, world.X.tolist(), np.char.upper(world.y)),
    ]:
        assert ZeroShotClassifier(classes).fit(X, y).decision_function(world.X_test) == pytest.approx(
            expected, abs=1e-4
        )


def test_named_feature_columns_are_matched_by_header(world):
    train, test = (pd.DataFrame(X).add_prefix("f") for X in (world.X, world.X_test))
    classifier = ZeroShotClassifier(world.classes).fit(train, world.y)
    assert (classifier.predict(test.iloc[:, ::-1]) == classifier.predict(world.X_test)).all()
    with pytest.raises(InputError, match="'f3'"):
        classifier.predict(test.drop(columns="f3"))


def with_cell(X, value):
    X = X.astype(float)
    X[17, 3] = value
    return X


@every_method
@pytest.mark.parametrize("value", [np.nan, np.inf, 1e300])
def test_unusable_features_are_located(world, method, value):
    with pytest.raises(InputError, match="row 17, column 3"):
        ZeroShotClassifier(world.classes, METHODS[method]).fit(with_cell(world.X, value), world.y)


def test_bad_input_gets_a_clear_error_and_changes_nothing(world):
    classifier, X, y = world.fit(), world.X, world.y
    model, few = classifier.model_, y == world.names[0]
    for call, message in [
        (lambda: classifier.predict(with_cell(X, np.nan)), "row 17, column 3"),
        (lambda: classifier.predict(X[:, 1:]), "47 columns, but the model takes 48"),
        (lambda: classifier.predict(X[0]), r"X\[None\]"),
        (lambda: classifier.predict(["a text"]), "takes features, not texts"),
        (lambda: classifier.fit(X, y[1:]), "480 samples but labels"),
        (lambda: classifier.fit(X, ["clas 3", *y[1:]]), "Sample 0.*Did you mean 'class 3'"),
        (lambda: classifier.fit(X[few], y[few]), "Too few seen classes"),
        (lambda: classifier.fit(X, y, groups=[1]), "groups"),
        (lambda: classifier.fit(np.ones((3, 9000)), y[:3]), "limit is 8,192"),
        (lambda: classifier.partial_fit(with_cell(world.X_test, np.inf), world.y_test), "row 17"),
        (lambda: classifier.add_classes({"zero": np.zeros(6)}), "'zero' is all zero"),
        (lambda: classifier.add_classes({"short": [1, 2]}), "'short' has 2 values"),
        (lambda: classifier.add_classes({"nan": [np.nan] * 6}), "'nan' holds NaN"),
        (lambda: classifier.add_classes({"text": "a sentence"}), "not described like"),
        (lambda: classifier.remove_classes(world.names), "every class"),
        (lambda: ZeroShotClassifier(pd.DataFrame(np.ones((2, 2)), ["a", "a"])).fit(X, y), "duplicate class names: 'a'"),
        (lambda: world.fit("gausian"), "Did you mean 'gaussian'"),
        (lambda: world.fit(device="tpu"), "Unknown device"),
        (lambda: world.fit("classnorm", device="cuda:99"), "not available"),
        (lambda: world.fit(CARNet(margin="wide")), "margin must be a number"),
    ]:
        with pytest.raises(InputError, match=message):
            call()
        assert classifier.model_ is model
    with pytest.raises(NotFittedError):
        ZeroShotClassifier(world.classes).predict(X)


def test_identical_descriptors_are_named(world):
    with pytest.warns(FieldguideWarning, match="'class 3', 'twin'"):
        ZeroShotClassifier(world.classes | {"twin": world.descriptors[3]}).fit(world.X, world.y)
    with pytest.warns(FieldguideWarning, match="'class 3', 'twin'"):
        world.fit().add_classes({"twin": world.descriptors[3]})


@pytest.mark.parametrize("method", ["classnorm", "carnet"])
def test_groups_keep_near_copies_out_of_the_estimate(method):
    world = World(samples=12, noise=2.5, size=200)
    X, y, groups = np.repeat(world.X, 4, 0), np.repeat(world.y, 4), np.repeat(np.arange(len(world.y)), 4)
    X += 0.01 * world.rng.normal(size=X.shape)
    loose, grouped = (ZeroShotClassifier(world.classes, METHODS[method]).fit(X, y, g) for g in (None, groups))
    assert grouped.estimate_.seen < loose.estimate_.seen - 0.03


def test_seen_classes_get_a_bonus_only_when_outnumbered(world):
    classifier = world.fit()
    before = classifier.decision_function(world.X_test)
    extra = {f"extra {index}": vector for index, vector in enumerate(world.rng.normal(size=(42, 6)))}
    classifier.add_classes(dict(list(extra.items())[:18]))
    assert classifier.decision_function(world.X_test)[:, :30] == pytest.approx(before, abs=1e-4)
    gain = classifier.add_classes(extra).decision_function(world.X_test)[:, :30] - before
    assert gain == pytest.approx(np.tile(np.log(2) * classifier.predictor_.seen[:30], (len(gain), 1)), abs=1e-4)


@every_method
def test_it_clones_and_pickles(world, method):
    classifier = world.fit(method)
    expected = classifier.decision_function(world.X_test)
    for copy in (pickle.loads(pickle.dumps(classifier)), clone(classifier).fit(world.X, world.y)):
        assert np.array_equal(copy.decision_function(world.X_test), expected)


def test_a_grid_search_in_a_pipeline_finds_the_working_setting(world):
    pipeline = make_pipeline(StandardScaler(), ZeroShotClassifier(world.classes, "carnet"))
    grid = {"steps": [1, 60], "hidden_size": [64], "learning_rate": [5e-3], "margin": np.array([0.2])}
    grid = {f"zeroshotclassifier__method__{key}": values for key, values in grid.items()}
    search = GridSearchCV(
        pipeline, grid, cv=ZeroShotSplit(2, class_share=0.2), scoring=harmonic_scorer, error_score="raise"
    )
    assert search.fit(world.X, world.y).best_params_["zeroshotclassifier__method__steps"] == 60
    assert search.best_estimator_.score(world.X_test, world.y_test) > 0.5


def test_the_splitter_holds_out_classes_samples_and_whole_groups(world):
    groups = np.arange(len(world.y)) // 3
    for train, validation in ZeroShotSplit(class_share=0.25).split(world.X, world.y, groups):
        assert len(set(world.y[train])) == 18
        assert set(world.y[validation]) & set(world.y[train])
        assert set(world.y[validation]) - set(world.y[train])
        assert not set(groups[train]) & set(groups[validation])


@pytest.mark.parametrize(
    "method",
    [
        LeastSquares(),
        ClassNormalization(embedder=torch.nn.Linear, learning_rate=0.05),
        CARNet(embedder=torch.nn.Linear(6, 48), learning_rate=0.05, blocks=0),
    ],
)
def test_own_code_is_calibrated_and_its_file_predicts(world, method, tmp_path):
    classifier = world.fit(method)
    assert world.score(classifier).harmonic > 0.7
    classifier.save(tmp_path / "own.fg")
    loaded = fieldguide.load(tmp_path / "own.fg")
    assert np.array_equal(loaded.decision_function(world.X_test), classifier.decision_function(world.X_test))
    with pytest.raises(InputError, match="custom code"):
        loaded.add_classes({"new": np.ones(6)})
