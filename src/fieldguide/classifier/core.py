"""The classifier that gives each input one label."""

import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np

from fieldguide.base.arrays import Array, Floats, Integers
from fieldguide.classifier.base import BaseClassifier
from fieldguide.data.class_arguments import classes_of_labels
from fieldguide.data.classes import ClassTable
from fieldguide.data.dataset import Dataset, as_dataset, label_positions_of, labelled_rows, rows_with_labels
from fieldguide.data.label_codes import are_label_codes
from fieldguide.data.names import NO_CLASS, Names, is_none, label_list
from fieldguide.data.review_tables import with_photos_found_again
from fieldguide.data.skipping import report_skipped, require_mostly_readable
from fieldguide.head import NEVER
from fieldguide.inspection.audit import Audit, audit
from fieldguide.inspection.explaining import explanations
from fieldguide.inspection.explanation import Explanation
from fieldguide.methods import make_method
from fieldguide.model import adapting, editing, forgetting, starting
from fieldguide.model import updating as updates
from fieldguide.model.class_edits import ClassEdit
from fieldguide.model.class_prior import ClassPrior
from fieldguide.model.refresh import refreshed, with_check_measured
from fieldguide.model.registry import ClassRegistry
from fieldguide.model.state import Model
from fieldguide.prediction.input_format import InputFormat
from fieldguide.prediction.predictions import MAX_NOVELTY, Predictions
from fieldguide.prediction.predictor import Predictor
from fieldguide.validation.estimate import Estimate


class Classifier(BaseClassifier[Model]):
    """:class:`~fieldguide.ZeroShotClassifier` without scikit-learn, which takes longer to import than most updates."""

    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        """Learn from scratch, starting again from ``classes``. Classes that ``y`` does not name are unseen.

        Only a check sample stays, and its rows are not learned.

        Args:
            X: The samples. With an encoder that also reads the descriptions, there may be none.
            y: ``(samples,)`` labels, with ``fieldguide.NONE`` where no class fits. A repeated sample counts once, under
                its commonest label, or on a tie the last.
            groups: ``(samples,)``. Samples of one group stay on one side of every internal split.

        Returns:
            This classifier.
        """
        model, changes = self._first_model(X, y, groups, more_labels=None, must_predict=True)
        _, head = model.predictor.ready()
        starting.warn_of_unpredictable_classes(model.predictor.classes[head.bias <= NEVER])
        self.model_, self.changes_ = model, changes
        return self

    def adapt(self, X: Any) -> Self:
        """Learn from a pool of unlabelled inputs. Its guesses never count as labels.

        The model keeps the features of up to 8,192 of them, and adapts again after every change.

        Args:
            X: Inputs like those to come, which replace any earlier pool. ``None`` undoes the adaptation exactly.

        Returns:
            This classifier.
        """
        data = None if X is None else as_dataset(X, strings_are=self.predictor_.inputs.kind)
        # Training with the pool would give the same model again, so this is not counted among the updates.
        before = self._model if data is None else self._model_for(data)
        model = adapting.with_pool(before, data, self.device)
        return self if model is before else self._updated(refreshed(before, model, self.device), count=0)

    def predict(self, X: Any) -> Array:
        """Name each sample's most likely class.

        Args:
            X: The samples.

        Returns:
            ``(samples,)`` labels.
        """
        return self.predictor_.predict(X, self.device)

    def predict_proba(self, X: Any) -> Floats:
        """Give every class's probability.

        Args:
            X: The samples.

        Returns:
            ``(samples, classes)`` probabilities, whose columns follow ``classes_``.
        """
        return self.predictor_.predict_proba(X, self.device)

    def decision_function(self, X: Any) -> Floats:
        """Score every class.

        Args:
            X: The samples.

        Returns:
            ``(samples, classes)`` scores, whose softmax is the probabilities. With two classes it is, as in
            scikit-learn, the ``(samples,)`` log odds of ``classes_[1]``.
        """
        scores = self.predictor_.decision_function(X, self.device)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def novelty(self, X: Any) -> Floats:
        """Say how strange each sample is.

        Args:
            X: The samples.

        Returns:
            ``(samples,)`` values from 0 to 1: the share of inputs of known classes, seen or unseen, that look less
            strange. They are all 0 if the model has too little to judge by.
        """
        return self.predictor_.novelty(X, self.device)

    def classify(
        self,
        X: Any,
        *,
        min_confidence: float = 0.0,
        max_novelty: float = MAX_NOVELTY,
        top_k: int = 1,
        precision: float | None = None,
    ) -> Predictions:
        """Label the samples that the model knows and is sure enough of. Warns if far too many are unfamiliar.

        Args:
            X: The samples.
            min_confidence: Below this probability a sample is ``"unsure"`` and gets no label.
            max_novelty: Above this :meth:`novelty` a sample is ``"unfamiliar"`` and gets no label. 1 turns that off.
            top_k: How many of the most likely classes to keep for each sample.
            precision: Label only so many that, with 90% confidence, this share of the labels is right, on inputs like
                those of the check sample. The others are ``"unsure"``.

        Returns:
            A label, confidence, status and guess for every sample, readable or not.
        """
        return self.predictor_.classify(
            X,
            min_confidence=min_confidence,
            max_novelty=max_novelty,
            top_k=top_k,
            precision=precision,
            device=self.device,
        )

    def audit(self, X: Any, y: Any = None, groups: Any = None) -> Audit:
        """Find likely wrong labels. Each is judged without itself, whether the model has learned it or not.

        Args:
            X: The samples.
            y: ``(samples,)`` labels.
            groups: ``(samples,)``. Samples of one group do not vouch for each other.

        Returns:
            The suspect rows, most suspect first, with the label to give instead and the probability of a mistake.
        """
        given_rows = rows_with_labels(as_dataset(X, y, groups, self.predictor_.inputs.kind))
        data, table_rows = self._labelled(X, y, groups)
        inputs = self.predictor_.inputs.features_of(data.inputs, self.device)
        report_skipped(data, inputs)
        rows = np.flatnonzero(table_rows != NO_CLASS)
        judged = replace(data, inputs=inputs)[rows]
        result = audit(self._model, judged.inputs, table_rows[rows], judged.groups)
        return replace(result, rows=given_rows[rows[result.rows]])

    def explain(self, X: Any, top: int = 3, predictor: Predictor | None = None) -> list[Explanation]:
        """Say what favours each sample's label over the runner-up.

        Args:
            X: The samples.
            top: How many words, attributes or seen classes to name.
            predictor: A narrowing of ``predictor_``, such as ``predictor_.only(labels)``, to explain instead.

        Returns:
            One explanation for each sample.
        """
        data = as_dataset(X, strings_are=self.predictor_.inputs.kind)
        inputs = self.predictor_.inputs.encoded(data, self.device)
        return explanations(self.model_, predictor or self.predictor_, data.inputs, inputs, self.device, top)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Measure plain accuracy, as in scikit-learn. :func:`fieldguide.evaluate` gives the zero-shot figures.

        Args:
            X: The samples.
            y: ``(samples,)`` true labels.
            sample_weight: ``(samples,)`` weights.

        Returns:
            The share of the samples that get the right label from :meth:`predict`, which never answers ``(none)``.
        """
        data = as_dataset(X, y, strings_are=self.predictor_.inputs.kind)
        columns = label_positions_of(data, self.predictor_.names)
        is_right = (self.predict(data) == self.classes_[columns.clip(min=0)]) & (columns >= 0)
        return float(np.average(is_right, weights=sample_weight))

    @property
    def predictor_(self) -> Predictor:
        """The NumPy-only part that predicts."""
        return self._model.predictor

    @property
    def estimate_(self) -> Estimate | None:
        """S, U and H on held-out training data, or ``None`` where the labels are too few or were suggested."""
        return self.predictor_.about.estimate

    def _model_after(self, edit: ClassEdit) -> Model:
        return editing.edited(self.model_, edit, self.device)

    def _learned(self, X: Any, y: Any, groups: Any) -> tuple[Model, updates.Changes]:
        data, table_rows = self._labelled(X, y, groups)
        return updates.learn(self._model_for(data), data, table_rows, self.device)

    def _forgotten(self, data: Dataset, labels: Integers | None) -> tuple[Model, updates.Changes]:
        return forgetting.forget(self.model_, data, labels, self.device)

    def _with_truth(self, X: Any, y: Any) -> tuple[Dataset, Integers]:
        return self._labelled(X, y, None)

    def _measured(self, model: Model) -> Model:
        return with_check_measured(model)

    def _started_again(self, registry: ClassRegistry, inputs: InputFormat) -> Model:
        return starting.started_again(self.model_, registry, inputs, self.device)

    def _labelled(self, X: Any, y: Any, groups: Any) -> tuple[Dataset, Integers]:
        """The samples that have a label, and their classes' table rows."""
        data = with_photos_found_again(labelled_rows(as_dataset(X, y, groups, self.predictor_.inputs.kind)))
        return data, label_positions_of(data, Names(self.model_.registry.table.labels))

    def _first_model(
        self, X: Any, y: Any, groups: Any, more_labels: Any, must_predict: bool = False
    ) -> tuple[Model, updates.Changes]:
        method, seed = copy.deepcopy(make_method(self.method)), self._seed()
        data = with_photos_found_again(labelled_rows(self._first_samples(X, y, groups)))
        require_mostly_readable(data, data.inputs)
        table = self._class_table(data, more_labels)
        class_prior = ClassPrior.of(self.class_prior, table.labels)
        if self.classes is not None and are_label_codes(data.labels, table.labels):
            table = table.with_label_codes()
        table_rows = label_positions_of(data, Names(table.labels))  # a wrong label does not wait for the encoder
        data, registry, input_format = self._prepared(data, table, table_rows)
        inputs = data.inputs
        if must_predict and len(inputs):
            seen_rows = np.setdiff1d(table_rows[inputs.readable_rows], NO_CLASS)
            if (len(seen_rows) or not registry.shared_space) and len(seen_rows) < method.min_seen_classes(
                registry.shared_space
            ):
                raise updates.too_few_seen_classes(method, registry, seen_rows, inputs.prefix)
        model = self._with_earlier_check(starting.start(method, registry, input_format, class_prior, seed))
        return updates.learn(model, data, table_rows, self.device)

    def _class_table(self, data: Dataset, more_labels: Any) -> ClassTable:
        """The classes, labelled in the way that the samples are."""
        if self.classes is None:
            labels = label_list(data.labels, len(data.inputs))
            labels = [label for row, label in enumerate(labels) if row not in data.inputs.unreadable]
            labels += [] if more_labels is None else list(more_labels)
            return classes_of_labels(labels, data.inputs)
        first = next((label for label in label_list(data.labels, len(data.inputs)) if not is_none(label)), "")
        return self._given_classes(data, np.asarray(first).dtype.kind in "iuf")
