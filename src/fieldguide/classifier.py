"""The scikit-learn estimator: it checks its arguments, and leaves the work to the modules below."""

import dataclasses
import os
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.exceptions import NotFittedError

from fieldguide import editing, encoders, learning
from fieldguide.arrays import Array, Floats, Integers
from fieldguide.data.classes import ClassTable
from fieldguide.data.datasets import Dataset
from fieldguide.data.descriptions import as_class_table
from fieldguide.data.inputs import EncoderSpec, Inputs, Kind, as_inputs
from fieldguide.data.names import Label, Names, class_rows, has_words
from fieldguide.devices import check_device_name
from fieldguide.errors import FieldguideWarning, InputError, listing
from fieldguide.explanation import Explanation, explain
from fieldguide.files import PathLike, existing, locked
from fieldguide.head import NEVER, Estimate
from fieldguide.learning import LEAST_CLASSES, Changes
from fieldguide.methods import Method, make_method
from fieldguide.methods.closed_form import ClosedFormMethod
from fieldguide.model import Model
from fieldguide.predictor import InputFormat, Predictor


class ZeroShotClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Learns from the classes that have examples, and recognises the others from their descriptors.

    Args:
        classes: A mapping from label to a vector, a text, a list of texts, a dictionary of attributes or ``None``;
            a DataFrame indexed by label; a list of names; or the path of a class sheet.
        method: ``"gaussian"``, ``"classnorm"``, ``"carnet"``, ``"eszsl"``, or a settings object
            such as ``CARNet(margin=0.4)``.
        encoder: ``"pixels"``, a hub id or a folder. ``None`` takes features as given, and images or texts through
            the default encoder. Given with a matrix, it says which encoder made the matrix.
        text_encoder: Embeds descriptions. By default ``encoder`` if that reads text, else the default text encoder.
        device: Where networks and encoders run: ``"auto"``, ``"cpu"``, ``"cuda"``, ``"cuda:N"`` or ``"mps"``.
        random_state: The seed. The same seed gives the same model on one machine.

    Wherever ``X`` is taken, it is a ``(samples, features)`` array, tensor or DataFrame, or a list of image paths,
    PIL images or texts. A :class:`~fieldguide.data.Dataset` may stand for ``X``, ``y`` and ``groups`` together.

    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> descriptors, mixing = rng.normal(size=(20, 4)), rng.normal(size=(4, 30))
    >>> y = np.arange(400) % 20
    >>> X = descriptors[y] @ mixing + rng.normal(size=(400, 30))
    >>> clf = ZeroShotClassifier(dict(enumerate(descriptors))).fit(X[y < 18], y[y < 18])
    >>> clf.predict(descriptors[18:] @ mixing)  # two classes that had no examples
    array([18, 19])
    """

    model_: Model
    changes_: Changes

    def __init__(
        self,
        classes: Any,
        method: str | Method = "gaussian",
        encoder: PathLike | None = None,
        text_encoder: PathLike | None = None,
        device: str = "auto",
        random_state: int | None = 0,
    ) -> None:
        self.classes = classes
        self.method = method
        self.encoder = encoder
        self.text_encoder = text_encoder
        self.device = device
        self.random_state = random_state

    def set_params(self, **params: Any) -> Self:
        """As in scikit-learn; ``method__margin`` also works when the method is given by name."""
        if any(key.startswith("method__") for key in params):
            params["method"] = make_method(params.get("method", self.method))
        super().set_params(**params)
        return self

    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        """Learn from scratch, starting again from ``classes``. Classes that ``y`` does not name are unseen.

        ``groups`` keeps related samples on one side of every internal split. A repeated sample counts once,
        under its last label. With an encoder that also reads the descriptions, ``X`` and ``y`` may be empty.
        """
        model, changes = self._first_lesson(_Given(X, y, groups, None), must_predict=True)
        self.model_, self.changes_ = model, changes
        return self

    def partial_fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        """Learn more samples, of any of the classes. ``changes_`` counts the new, known and relabelled ones.

        It works as the first call too; samples of fewer than three classes are kept until there are enough.
        """
        if not hasattr(self, "model_"):
            self.model_, self.changes_ = self._first_lesson(_Given(X, y, groups, None), must_predict=False)
            return self
        given = _Given(X, y, groups, self.predictor_.inputs.kind)
        rows, inputs = self._encoded(given)
        model, self.changes_ = learning.learn(self.model_, inputs, rows, given.groups, self.device)
        return self._updated(model)

    def forget(self, X: Any, y: Any = None) -> Self:
        """Take learned samples out again, exactly. The networks cannot, and refuse."""
        method = self._model.own_method()
        if not isinstance(method, ClosedFormMethod):
            raise InputError(
                f"The method {method.name} cannot forget exactly. Train again without those samples, or use gaussian."
            )
        given = _Given(X, y, None, self.predictor_.inputs.kind)
        rows, inputs = self._encoded(given)
        model, self.changes_ = learning.forget(self.model_, inputs, rows, given.place)
        return self._updated(model)

    def add_classes(self, classes: Any, replace: bool = False) -> Self:
        """Add classes by their descriptors, without retraining. Changing a known descriptor needs ``replace``."""
        table = as_class_table(classes, like=self._model.catalogue.classes)
        if all(isinstance(label, int) for label in self.predictor_.labels) and isinstance(
            classes, str | os.PathLike | ClassTable
        ):
            table = table.with_integer_labels()
        return self._updated(editing.add_classes(self.model_, table, replace, self.device))

    def remove_classes(self, labels: Iterable[Label] | Label) -> Self:
        """Stop predicting these classes. What they taught about the others stays."""
        return self._updated(
            editing.remove_classes(self._model, [labels] if isinstance(labels, str | int | np.integer) else labels)
        )

    def predict(self, X: Any) -> Array:
        """Each sample's most likely label."""
        return self.predictor_.predict(X, self.device)

    def predict_proba(self, X: Any) -> Floats:
        """``(samples, classes)`` probabilities; columns follow ``classes_``."""
        return self.predictor_.predict_proba(X, self.device)

    def decision_function(self, X: Any) -> Floats:
        """``(samples, classes)`` calibrated scores, whose softmax is the probabilities; columns follow ``classes_``."""
        return self.predictor_.decision_function(X, self.device)

    def explain(self, X: Any, top: int = 3, predictor: Predictor | None = None) -> list[Explanation]:
        """For each sample, what favours its label over the runner-up: the ``top`` attributes, or seen classes.

        ``predictor`` may be a narrowing of ``predictor_``, such as ``predictor_.only(labels)``.
        """
        return explain(self._model, predictor or self.predictor_, self.predictor_.inputs.encoded(X, self.device), top)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Plain accuracy, as in scikit-learn. :func:`fieldguide.evaluate` gives the zero-shot figures."""
        predicted = self.predict(X)
        truth = self.classes_[class_rows(y, len(predicted), self.predictor_.names)]
        return float(np.average(predicted == truth, weights=sample_weight))

    def save(self, path: PathLike) -> None:
        """Write the model file, atomically. :func:`fieldguide.load` reads it."""
        self._model.save(path)

    @property
    def predictor_(self) -> Predictor:
        """The NumPy-only part that predicts."""
        return self._model.predictor

    @property
    def classes_(self) -> Array:
        """The labels, in the order given, with added classes last."""
        return self.predictor_.classes

    @property
    def seen_classes_(self) -> Array:
        """The labels that have examples."""
        return self.classes_[self.predictor_.seen]

    @property
    def estimate_(self) -> Estimate | None:
        """S, U and H on held-out training classes, or ``None`` where nothing could be held out."""
        return self.predictor_.about.estimate

    @property
    def n_features_in_(self) -> int:
        """Columns of the features."""
        return self.predictor_.inputs.feature_size

    @property
    def _model(self) -> Model:
        if "model_" not in vars(self):
            raise NotFittedError("This ZeroShotClassifier has learned nothing yet. Call fit first.")
        return self.model_

    def _updated(self, model: Model) -> Self:
        if model is not self.model_:
            about = dataclasses.replace(model.predictor.about, updates=model.predictor.about.updates + 1)
            self.model_ = dataclasses.replace(model, predictor=dataclasses.replace(model.predictor, about=about))
        return self

    def _encoded(self, given: "_Given") -> tuple[Integers, Inputs]:
        """Labels come first, so that a mistake in them does not wait for the encoder."""
        rows = given.class_rows(self.model_.catalogue.classes)
        return rows, self.predictor_.inputs.encoded(given.inputs, self.device)

    def _first_lesson(self, given: "_Given", must_predict: bool) -> tuple[Model, Changes]:
        method, seed = clone(make_method(self.method)), _seed(self.random_state)
        check_device_name(self.device)
        classes = as_class_table(self.classes)
        if (
            isinstance(self.classes, str | os.PathLike | ClassTable)
            and np.asarray(given.labels[:1] if isinstance(given.labels, list) else given.labels).dtype.kind in "iuf"
        ):
            classes = classes.with_integer_labels()
        rows = given.class_rows(classes)
        encoder, kind = encoders.for_inputs(given.inputs, self.encoder, any(classes.descriptions))
        text_encoder: EncoderSpec | None = None
        if encoder and encoder.family == "image-text" and not self.text_encoder and all(map(has_words, classes.labels)):
            classes = classes.also_by_name()  # attributes alone would often do worse than its own zero-shot classifier
        if any(classes.descriptions):
            text_encoder = encoders.for_descriptions(encoder, self.text_encoder)
        if must_predict:
            _require_enough(
                classes, rows, given.inputs.prefix, bool(encoder and text_encoder and encoder.same_as(text_encoder))
            )

        inputs = given.inputs
        if encoder is not None and inputs.kind != "features":
            inputs = encoders.encode(encoder, inputs, self.device)
        format_ = InputFormat(kind, inputs.items.shape[1], inputs.feature_names, encoder)
        model = editing.start(method, classes, format_, text_encoder, seed, self.device)
        inputs = model.predictor.inputs.encoded(inputs)
        model, changes = learning.learn(model, inputs, rows, given.groups, self.device)
        if must_predict:
            _, head = model.predictor.ready()
            if (never := head.bias <= NEVER).any():
                labels = listing(model.predictor.classes[never].tolist())
                warnings.warn(
                    f"Neither a descriptor nor an example, so never predicted: {labels}.",
                    FieldguideWarning,
                    stacklevel=3,
                )
        return model, changes


class _Given:
    """The samples of one call, however they were passed."""

    def __init__(self, X: Any, y: Any, groups: Any, strings_are: Kind | None) -> None:
        self.place: Callable[[int], str] = "Sample {}".format
        if isinstance(X, Dataset):
            y, groups = X.labels if y is None else y, X.groups if groups is None else groups
            X, self.place = X.inputs, X.place
        self.inputs, self.groups = as_inputs(X, strings_are), groups
        self.labels = [] if y is None and len(self.inputs) == 0 else y
        if groups is not None and np.shape(groups) != (len(self.inputs),):
            raise InputError(
                f"There are {len(self.inputs)} samples but groups of shape {np.shape(groups)}. Give one for each."
            )

    def class_rows(self, classes: ClassTable) -> Integers:
        return class_rows(self.labels, len(self.inputs), Names(classes.labels), self.place)


def load(path: PathLike, device: str = "auto") -> ZeroShotClassifier:
    """Read a model file. The classifier can predict, take new classes and learn further."""
    model = Model.load(path)
    catalogue, inputs = model.catalogue, model.predictor.inputs
    classifier = ZeroShotClassifier(
        catalogue.classes[catalogue.listed],
        model.method or model.predictor.about.method,
        inputs.encoder.id if inputs.encoder else None,
        catalogue.text_encoder.id if catalogue.text_encoder else None,
        device,
        model.predictor.about.seed,
    )
    classifier.model_ = dataclasses.replace(model, method=model.method and clone(model.method))  # safe from set_params
    return classifier


@contextmanager
def updating(path: PathLike, output: PathLike | None = None, device: str = "auto") -> Iterator[ZeroShotClassifier]:
    """Load a model, and save it on leaving the block unless that failed. Other updates of the file wait their turn.

    With ``output``, the result goes there and ``path`` is left as it is.
    """
    with locked(output or existing(path)):
        classifier = load(path, device)
        before = classifier.model_
        yield classifier
        if output is not None or classifier.model_ is not before:
            classifier.save(output or path)


def _seed(random_state: Any) -> int:
    if random_state is None:
        return int(np.random.default_rng().integers(2**31))
    if not isinstance(random_state, Integral) or not 0 <= int(random_state) < 2**62:
        raise InputError(f"The seed must be a whole number of at least 0, not {random_state!r}.")
    return int(random_state)


def _require_enough(classes: ClassTable, rows: Integers, prefix: str, shared_space: bool) -> None:
    seen = np.unique(rows)
    teachers = [classes.labels[row] for row in seen[classes.described(seen)]]
    if len(teachers) >= LEAST_CLASSES or (shared_space and len(rows) == 0):
        return
    problem = f"{prefix}Too few seen classes to learn from: {len(teachers)} have both examples and a descriptor"
    problem += f" ({listing(teachers)})" * bool(teachers)
    if not shared_space:
        raise InputError(f"{problem}. Give examples of at least {LEAST_CLASSES}.")
    warnings.warn(
        f"{problem}. Until there are {LEAST_CLASSES}, the model predicts by plain similarity.",
        FieldguideWarning,
        stacklevel=4,
    )
