"""The classifier that gives each input any number of labels."""

from dataclasses import replace
from typing import Any, Self

import numpy as np

from fieldguide import metrics
from fieldguide.base.arrays import Floats, Integers
from fieldguide.base.errors import InputError, listing
from fieldguide.classifier.base import BaseClassifier
from fieldguide.data.class_arguments import as_class_table, classes_of_labels
from fieldguide.data.classes import ClassTable
from fieldguide.data.dataset import Dataset, as_dataset
from fieldguide.data.label_sets import PRESENT, LabelSets, label_sets, labelled_sets, true_marks
from fieldguide.data.names import sort_order
from fieldguide.data.review_tables import with_photos_found_again
from fieldguide.data.skipping import report_skipped, require_mostly_readable
from fieldguide.inspection.audit import Audit
from fieldguide.inspection.explaining import explanations
from fieldguide.inspection.multi_label_audit import audit_label_sets
from fieldguide.inspection.multi_label_explanation import MultiLabelExplanation
from fieldguide.model import starting
from fieldguide.model.class_edits import ClassEdit
from fieldguide.model.registry import ClassRegistry
from fieldguide.model.updating import Changes
from fieldguide.multilabel import updating as updates
from fieldguide.multilabel.predictions import MultiLabelPredictions
from fieldguide.multilabel.predictor import F1Estimate, MultiLabelPredictor
from fieldguide.multilabel.refresh import refreshed, with_check_measured
from fieldguide.multilabel.state import MultiLabelModel
from fieldguide.prediction.input_format import InputFormat


class MultiLabelCore(BaseClassifier[MultiLabelModel]):
    """:class:`~fieldguide.MultiLabelClassifier` without scikit-learn."""

    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        """Learn from scratch, starting again from ``classes``. Classes that ``y`` never gives are unseen.

        Only a check sample stays, and its rows are not learned.

        Args:
            X: The samples. With an encoder that also reads the descriptions, there may be none.
            y: Their labels. A repeated sample counts once, with the labels of all its rows.
            groups: ``(samples,)``. Samples of one group stay on one side of every internal split.

        Returns:
            This classifier.
        """
        model, changes = self._first_model(X, y, groups, None)
        starting.warn_of_unpredictable_classes(model.predictor.classes[model.predictor.by_features.ceilings == 0])
        self.model_, self.changes_ = model, changes
        return self

    def adapt(self, X: Any) -> Self:
        """Learn from a pool of unlabelled inputs what the names score on them, and so where to cut.

        The model keeps up to 1,024 of them, with their words.

        Args:
            X: Inputs like those to come, which replace any earlier pool. ``None`` undoes the adaptation exactly.

        Returns:
            This classifier.
        """
        data = None if X is None else as_dataset(X, strings_are=self.predictor_.inputs.kind)
        model = self._model if data is None else self._model_for(data)
        return self._updated(updates.with_pool(model, data, self.device), count=0)

    def predict(self, X: Any) -> Integers:
        """Decide every class.

        Args:
            X: The samples.

        Returns:
            ``(samples, classes)`` of 0 and 1, whose columns follow ``classes_``.
        """
        return self.predictor_.predict(X, self.device)

    def predict_proba(self, X: Any) -> Floats:
        """Give every class's own probability. They need not add up to 1.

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
            ``(samples, classes)``: each probability less its class's cut. A class is given where that is positive.
        """
        return self.predictor_.decision_function(X, self.device)

    def classify(self, X: Any, *, min_confidence: float = 0.0, precision: float | None = None) -> MultiLabelPredictions:
        """List each sample's labels, likeliest first. Warns of samples that cannot be read.

        Args:
            X: The samples.
            min_confidence: Leave out a label that is less likely than this, even if it is above its cut.
            precision: Label only so many that, with 90% confidence, this share of the lists is right, on inputs like
                those of the check sample. The others are ``"unsure"``.

        Returns:
            A list of labels for every sample. It is empty where no class fits.
        """
        return self.predictor_.classify(X, min_confidence=min_confidence, precision=precision, device=self.device)

    def audit(self, X: Any, y: Any = None, groups: Any = None) -> Audit:
        """Find samples that likely lack a label or have a wrong one. Each is judged without itself.

        Args:
            X: The samples.
            y: Their labels.
            groups: ``(samples,)``. Samples of one group do not vouch for each other.

        Returns:
            The suspect rows, most suspect first, with the list of labels to give instead and the chance of a mistake.
        """
        data = with_photos_found_again(as_dataset(X, y, groups, self.predictor_.inputs.kind))
        sets = label_sets(data.labels, len(data.inputs), self.model_.registry.table.labels, data.place)
        inputs = self.predictor_.inputs.features_of(data.inputs, self.device)
        report_skipped(data, inputs)
        return audit_label_sets(self.model_, replace(data, inputs=inputs), sets)

    def explain(
        self, X: Any, top: int = 3, predictor: MultiLabelPredictor | None = None
    ) -> list[MultiLabelExplanation]:
        """Say what speaks for each of a sample's labels or, if it has none, for the class that came nearest.

        Args:
            X: The samples.
            top: How many words to name for a label.
            predictor: A narrowing of ``predictor_``, such as ``predictor_.only(labels)``, to explain instead.

        Returns:
            One explanation for each sample.
        """
        data = as_dataset(X, strings_are=self.predictor_.inputs.kind)
        inputs = self.predictor_.inputs.encoded(data, self.device)
        return explanations(self.model_, predictor or self.predictor_, data.inputs, inputs, self.device, top)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Measure micro F1. :func:`fieldguide.evaluate` gives more figures.

        Args:
            X: The samples.
            y: Their true labels.
            sample_weight: ``(samples,)`` weights.

        Returns:
            Twice the labels that are right, over the sum of those given and those that are true.
        """
        data = as_dataset(X, y, strings_are=self.predictor_.inputs.kind)
        return metrics.micro_f1(true_marks(data, self.predictor_.labels), self.predict(data), sample_weight)

    @property
    def predictor_(self) -> MultiLabelPredictor:
        """The NumPy-only part that predicts."""
        return self._model.predictor

    @property
    def estimate_(self) -> F1Estimate | None:
        """Micro F1 on held-out training data, or ``None`` where the labels are too few or were suggested."""
        return self.predictor_.estimate

    def _model_after(self, edit: ClassEdit) -> MultiLabelModel:
        return updates.edited(self.model_, edit)

    def _learned(self, X: Any, y: Any, groups: Any) -> tuple[MultiLabelModel, Changes]:
        data, sets = self._labelled(X, y, groups)
        return updates.learn(self._model_for(data), data, sets, self.device)

    def _forgotten(self, data: Dataset, labels: LabelSets | None) -> tuple[MultiLabelModel, Changes]:
        return updates.forget(self.model_, data, labels, self.device)

    def _with_truth(self, X: Any, y: Any) -> tuple[Dataset, Integers]:
        data, sets = self._labelled(X, y, None)
        return data, updates.marks_for(self.model_.registry, data, sets)[1]

    def _measured(self, model: MultiLabelModel) -> MultiLabelModel:
        return with_check_measured(model)

    def _started_again(self, registry: ClassRegistry, inputs: InputFormat) -> MultiLabelModel:
        return refreshed(updates.start(registry, inputs, self.predictor_.about.seed, self.device))

    def _labelled(self, X: Any, y: Any, groups: Any) -> tuple[Dataset, LabelSets]:
        data = with_photos_found_again(as_dataset(X, y, groups, self.predictor_.inputs.kind))
        return labelled_sets(data, self.model_.registry.table.labels)

    def _first_model(self, X: Any, y: Any, groups: Any, more_labels: Any) -> tuple[MultiLabelModel, Changes]:
        if self.method != "gaussian" or not (isinstance(self.class_prior, str) and self.class_prior == "auto"):
            raise InputError("A multi-label model has one method, and learns how common each class is. Set neither.")
        seed, data = self._seed(), with_photos_found_again(self._first_samples(X, y, groups))
        table = None if self.classes is None else self._given_classes(data, are_integers=False)
        data, sets = labelled_sets(data, None if table is None else table.labels)
        require_mostly_readable(data, data.inputs)
        table = self._class_table(table, data, sets, more_labels)
        seen_rows = np.flatnonzero((sets.stated(table.labels, data.place) == PRESENT).any(0))
        data, registry, input_format = self._prepared(data, table, seen_rows)
        model = self._with_earlier_check(updates.start(registry, input_format, seed, self.device))
        return updates.learn(model, data, sets, self.device)

    def _class_table(self, given: ClassTable | None, data: Dataset, sets: LabelSets, more_labels: Any) -> ClassTable:
        if given is None:
            if sets.labels is None:
                return as_class_table(dict.fromkeys(range(sets.marks.shape[1]) if more_labels is None else more_labels))
            if not (labels := [*sets.labels, *([] if more_labels is None else more_labels)]):
                raise InputError(f"{data.inputs.prefix}No sample has a label. Give some, or name the classes.")
            return classes_of_labels(labels, data.inputs)
        if sets.labels is None and (np.diff(sort_order(given.labels)) < 0).any():
            raise InputError(
                f"Do the columns of y follow the classes as given ({listing(given.labels, 3)}), or sorted, as classes_ "
                "has them? Sort the classes, or give y as lists of labels, or name its columns: as a DataFrame, or in "
                "the array `classes` of an .npz file."
            )
        if sets.labels and all(isinstance(label, int) for label in sets.labels):
            return self._given_classes(data, are_integers=True)
        return given
