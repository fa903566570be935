"""What the two classifiers share: their arguments, the edits of their classes, and how a first model is prepared."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any, Generic, Self, TypeVar

import numpy as np

from fieldguide import encoders
from fieldguide.base.arrays import Array, Integers, are_among
from fieldguide.base.devices import check_device_name
from fieldguide.base.errors import InputError, warn
from fieldguide.base.files import PathLike
from fieldguide.data.class_arguments import as_class_table
from fieldguide.data.classes import ClassTable
from fieldguide.data.dataset import Dataset, as_dataset
from fieldguide.data.encoder_spec import Kind
from fieldguide.data.inputs import Inputs
from fieldguide.data.names import NO_CLASS, Label, as_label, is_none
from fieldguide.data.review_tables import has_reviewed_labels, with_reviewed_classes
from fieldguide.data.skipping import report_skipped, report_unreadable, require_mostly_readable
from fieldguide.inspection.suggestion import random_rows, suggest
from fieldguide.methods import Method
from fieldguide.model import starting
from fieldguide.model.check_sample import extended, keys_of
from fieldguide.model.class_edits import ClassChanges, ClassEdit, ClassEditor
from fieldguide.model.describing import require_readable_descriptions
from fieldguide.model.registry import ClassRegistry
from fieldguide.model.state import Model
from fieldguide.model.updating import Changes, was_suggested
from fieldguide.multilabel.state import MultiLabelModel
from fieldguide.persistence.whole_model import save_model
from fieldguide.prediction.check import Check
from fieldguide.prediction.input_format import InputFormat

INPUT_KINDS: dict[str | None, Kind | None] = {None: None, "photos": "images", "images": "images", "texts": "texts"}
AnyModel = TypeVar("AnyModel", Model, MultiLabelModel)


class BaseClassifier(Generic[AnyModel]):
    """It checks the arguments, and leaves the work to the modules below."""

    model_: AnyModel
    changes_: Changes
    class_changes_: ClassChanges

    def __init__(
        self,
        classes: Any = None,
        method: str | Method = "gaussian",
        encoder: PathLike | None = None,
        text_encoder: PathLike | None = None,
        device: str = "auto",
        random_state: int | None = 0,
        class_prior: Any = "auto",
        inputs: str | None = None,
    ) -> None:
        self.classes = classes
        self.method = method
        self.encoder = encoder
        self.text_encoder = text_encoder
        self.device = device
        self.random_state = random_state
        self.class_prior = class_prior
        self.inputs = inputs

    def partial_fit(self, X: Any, y: Any = None, groups: Any = None, *, classes: Any = None) -> Self:
        """Learn more samples, of any of the classes. It works as the first call too.

        Args:
            X: The samples. Those learned before count once, and take their new labels.
            y: Their labels, as for :meth:`fit`.
            groups: ``(samples,)``, as for :meth:`fit`.
            classes: Labels that may turn up, as scikit-learn's tools pass them. Each must be one of the classes.

        Returns:
            This classifier.
        """
        if not hasattr(self, "model_"):
            model, changes = self._first_model(X, y, groups, classes)
            self._require_known(classes, model)
            self.model_, self.changes_ = model, changes
            return self
        self._require_known(classes, self.model_)
        model, self.changes_ = self._learned(X, y, groups)
        return self._updated(model)

    def forget(self, X: Any, y: Any = None) -> Self:
        """Take inputs out again: from the samples, from the pool with their near copies, and from the feature cache.

        The networks cannot forget a sample, and refuse.

        Args:
            X: Inputs that the model has learned, or that are in its pool or its check sample.
            y: If given, the labels that they must have been learned under.

        Returns:
            This classifier.
        """
        data, labels = as_dataset(X, y, strings_are=self._model.predictor.inputs.kind), None
        if data.labels is not None:
            data, labels = self._labelled(data, None, None)
        model, self.changes_ = self._forgotten(data, labels)
        return self._updated(model)

    def add_classes(self, classes: Any, replace: bool = False) -> Self:
        """Add classes by their descriptors. They need no examples.

        Args:
            classes: In any form that the constructor takes, described in the same way as the others.
            replace: Allow a known class's descriptor to change.

        Returns:
            This classifier.
        """
        table = as_class_table(classes, like=self._model.registry.table)
        if _is_sheet(classes) and self.classes_.dtype.kind == "i":
            table = table.with_integer_labels()
        return self._edited(self._editor().add(table, replace))

    def remove_classes(self, labels: Iterable[Label] | Label) -> Self:
        """Stop predicting some classes. What their examples showed about the others stays.

        Args:
            labels: One label or several.

        Returns:
            This classifier.
        """
        if isinstance(labels, str | int | np.integer):
            labels = [labels]
        return self._edited(self._editor().remove(labels))

    def rename_classes(self, new_labels: Mapping[Label, Label]) -> Self:
        """Give classes other labels, keeping their examples. Where the encoder reads the names, it reads the new ones.

        Args:
            new_labels: From old label to new. A class that gets another's label is merged into that one.

        Returns:
            This classifier.
        """
        return self._edited(self._editor().rename(new_labels))

    def suggest(self, X: Any, n: int, *, random: bool = False) -> Integers:
        """Choose the inputs whose labels would teach most. They cover the pool, its rare classes and its strangers.

        Args:
            X: A pool of inputs. Those that are unreadable, learned already or copies are passed over.
            n: How many to choose. They are no random sample, so a model that learns them gives no ``estimate_``.
            random: Draw a uniform sample of the rows that are not learned or checked instead, as :meth:`check` needs.

        Returns:
            At most ``n`` row numbers, best first.
        """
        data = as_dataset(X, strings_are=self._model.predictor.inputs.kind)
        if random:
            return random_rows(self._model, data, n, self.device)
        inputs = self._model.predictor.inputs.encoded_as_far_as_readable(data, self.device)
        report_unreadable(data, inputs, "They were skipped.")
        rows = suggest(self._model, inputs, n)
        self.model_ = self.model_.with_chosen(inputs[rows].fingerprints(self.model_.row_hash))
        return rows

    def check(self, X: Any, y: Any = None) -> Self:
        """Add to the check sample: real inputs, drawn at random, that the model measures itself on and never learns.

        Args:
            X: The inputs. Any that it has learned are left out, with a warning. ``None`` drops the check sample.
            y: Their labels.

        Returns:
            This classifier.
        """
        model, sample, keys = self._model, None, keys_of(self._model.check)
        if X is not None:
            data, truth = self._with_truth(X, y)
            if was_suggested(data) or has_reviewed_labels(data):
                raise InputError(
                    f"{data.inputs.prefix}These are inputs that the model chose, which are no random sample. "
                    "Give them to `learn`, and draw a check sample with `suggest --random`."
                )
            inputs = model.predictor.inputs.encoded_as_far_as_readable(data, self.device)
            report_skipped(data, inputs)
            inputs, rows = replace(inputs, keys=inputs.fingerprints(model.row_hash)), inputs.readable_rows
            is_learned = are_among(inputs.fingerprints()[rows], model.learned_keys)
            if is_learned.all():
                raise InputError(f"{inputs.prefix}A check needs inputs that the model has not learned. There are none.")
            if is_learned.any():
                warn(f"{inputs.prefix}Left out {is_learned.sum():,} inputs that the model has learned.", stacklevel=2)
            sample = extended(model.check, inputs[rows[~is_learned]], truth[rows[~is_learned]])
            keys = inputs.fingerprints()[rows[~is_learned]]
        return self._updated(self._measured(replace(model.with_command(keys), check=sample)), count=0)

    def save(self, path: PathLike) -> None:
        """Write the model file, atomically. :func:`fieldguide.load` reads it.

        Args:
            path: The file to write or replace.
        """
        save_model(self._model, path)

    @property
    def check_(self) -> Check | None:
        """The ``accuracy`` on the check sample and its ``interval``, as of the last change; ``None`` without one."""
        return self._model.predictor.check

    @property
    def classes_(self) -> Array:
        """``(classes,)`` labels, sorted."""
        return self._model.predictor.classes

    @property
    def seen_classes_(self) -> Array:
        """The labels that have examples, sorted."""
        return self.classes_[self._model.predictor.seen]

    @property
    def n_features_in_(self) -> int:
        """Columns of the features."""
        return self._model.predictor.inputs.feature_size

    @property
    def feature_names_in_(self) -> Array:
        """``(features,)`` headers. As in scikit-learn, only a model that was trained on named columns has them."""
        if (names := self._model.predictor.inputs.feature_names) is None:
            raise AttributeError("This classifier was not trained on named columns.")
        return np.array(names, object)

    @property
    def _model(self) -> AnyModel:
        if "model_" not in vars(self):
            from sklearn.exceptions import NotFittedError

            raise NotFittedError("This classifier has learned nothing yet. Call fit first.")
        return self.model_

    def _updated(self, model: AnyModel, count: int = 1) -> Self:
        if model is not self.model_:
            about = replace(model.predictor.about, updates=model.predictor.about.updates + count)
            self.model_ = replace(model, predictor=replace(model.predictor, about=about))
        return self

    def _editor(self) -> ClassEditor:
        model = self._model
        return ClassEditor(model.registry, model.predictor.inputs.encoder, np.flatnonzero(model.is_seen()), self.device)

    def _edited(self, edit: ClassEdit) -> Self:
        model = self.model_ if edit.registry is self.model_.registry else self._model_after(edit)
        self.class_changes_ = edit.changes
        return self._updated(model)

    def _model_after(self, edit: ClassEdit) -> AnyModel:
        raise NotImplementedError

    def _first_model(self, X: Any, y: Any, groups: Any, more_labels: Any) -> tuple[AnyModel, Changes]:
        raise NotImplementedError

    def _learned(self, X: Any, y: Any, groups: Any) -> tuple[AnyModel, Changes]:
        raise NotImplementedError

    def _labelled(self, X: Any, y: Any, groups: Any) -> tuple[Dataset, Any]:
        raise NotImplementedError

    def _forgotten(self, data: Dataset, labels: Any) -> tuple[AnyModel, Changes]:
        raise NotImplementedError

    def _with_truth(self, X: Any, y: Any) -> tuple[Dataset, Integers]:
        """The inputs that have a label, and their truth as a check sample holds it."""
        raise NotImplementedError

    def _measured(self, model: AnyModel) -> AnyModel:
        raise NotImplementedError

    def _with_earlier_check(self, model: AnyModel) -> AnyModel:
        """A model that has learned nothing yet, with the check sample of the one that it replaces."""
        old = vars(self).get("model_")
        if old is None or old.check is None:
            return model
        new_rows = {label: row for row, label in enumerate(model.registry.table.labels)}
        same_inputs = (old.predictor.inputs, old.row_hash) == (model.predictor.inputs, model.row_hash)
        if not same_inputs or not set(old.predictor.labels) <= set(new_rows):
            warn("The new model has no check sample: it takes other inputs, or lacks a class of the old one.", 4)
            return model
        rows = np.array([new_rows.get(label, NO_CLASS) for label in old.registry.table.labels])
        return replace(model, check=old.check.moved(rows, len(new_rows)))

    def _model_for(self, data: Dataset) -> AnyModel:
        """The model that is to take these inputs in. Its first ones settle its encoder and which columns it reads."""
        model = self._model
        if len(model.learned_keys) or model.pool or model.check:
            return model
        if self.encoder is None and self.text_encoder is None:
            again = starting.for_language_of(data.inputs, model.registry, model.predictor.inputs, self.device)
            model = model if again is None else self._started_again(*again)
        inputs = replace(model.predictor.inputs, text_columns=data.text_columns)
        return replace(model, predictor=replace(model.predictor, inputs=inputs))

    def _started_again(self, registry: ClassRegistry, inputs: InputFormat) -> AnyModel:
        raise NotImplementedError

    def _require_known(self, labels: Any, model: AnyModel) -> None:
        for label in [] if labels is None else labels:
            if not is_none(label):
                model.predictor.names.require(as_label(label), "the classes")

    def _seed(self) -> int:
        if self.random_state is None:
            return int(np.random.default_rng().integers(2**31))
        if not isinstance(self.random_state, Integral) or not 0 <= int(self.random_state) < 2**62:
            raise InputError(f"The seed must be a whole number of at least 0, not {self.random_state!r}.")
        return int(self.random_state)

    def _first_samples(self, X: Any, y: Any, groups: Any) -> Dataset:
        check_device_name(self.device)
        if self.inputs not in list(INPUT_KINDS):
            raise InputError(f"The inputs must be 'photos' or 'texts', not {self.inputs!r}.")
        kind = INPUT_KINDS[self.inputs]
        data = as_dataset(X, y, groups, kind)
        return replace(data, inputs=Inputs(kind, [])) if kind and len(data.inputs) == 0 else data

    def _given_classes(self, data: Dataset, are_integers: bool) -> ClassTable:
        """Labelled in the way that the samples are."""
        table = with_reviewed_classes(as_class_table(self.classes, data_header=data.header), data)
        return table.with_integer_labels() if are_integers and _is_sheet(self.classes) else table

    def _prepared(
        self, data: Dataset, table: ClassTable, seen_rows: Integers
    ) -> tuple[Dataset, ClassRegistry, InputFormat]:
        """The first samples encoded, the classes embedded, and the format of the inputs."""
        encoder, kind = encoders.for_inputs(data.inputs, self.encoder, self.device, table.descriptions)
        registry = starting.register(table, encoder, self.text_encoder, self.device)
        require_readable_descriptions(table, np.setdiff1d(np.arange(len(table)), seen_rows), registry.text_encoder)
        inputs = data.inputs
        if encoder is not None and not inputs.are_encoded:
            inputs = encoders.encode(encoder, inputs, self.device)
            require_mostly_readable(data, inputs)
        input_format = replace(starting.input_format(registry, inputs, kind, encoder), text_columns=data.text_columns)
        return replace(data, inputs=inputs), registry, input_format


def _is_sheet(classes: Any) -> bool:
    """A sheet holds text, so its labels do not say whether they are integers."""
    return isinstance(classes, str | os.PathLike | ClassTable)
