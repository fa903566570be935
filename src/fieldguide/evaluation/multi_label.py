"""Score a multi-label model on labelled samples."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fieldguide import metrics
from fieldguide.base.arrays import Booleans, Floats, Integers
from fieldguide.data.dataset import Dataset, kept_rows
from fieldguide.data.inputs import Inputs
from fieldguide.data.label_sets import ABSENT, PRESENT, UNKNOWN, label_sets, labelled_sets
from fieldguide.data.skipping import report_leaked, report_skipped
from fieldguide.multilabel.predictor import MultiLabelPredictor
from fieldguide.multilabel.state import MultiLabelModel

MEANINGS = {
    "micro_f1": "harmonic mean of precision and recall, each label counting the same",
    "macro_f1": "F1 of the average class",
    "precision": "labels given that are right",
    "recall": "true labels that are given",
    "mean_average_precision": "how well the average class ranks the samples, wherever it is cut",
    "seen_f1": "micro F1 of the classes that have examples",
    "unseen_f1": "micro F1 of those that have none",
    "calibration_error": "gap between the probability and the precision of the labels given",
}


@dataclass(frozen=True)
class MultiLabelEvaluation:
    """The figures, as fractions or ``None`` where undefined, and each sample's outcome. What is unknown does not count.

    Attributes:
        micro_f1: Over all labels.
        macro_f1: The mean over the classes that are true of some sample.
        precision: The share of the labels given that are right.
        recall: The share of the true labels that are given.
        mean_average_precision: Over the same classes as ``macro_f1``.
        seen_f1: Micro F1 of the classes that have examples.
        unseen_f1: Micro F1 of the others.
        leaked: How many of the samples the model has learned from. Unless 0, the figures flatter it.
        predictor: The model. Columns follow its ``labels``.
        rows: Each sample's row among those given. An input that repeats counts once, with the labels of all its rows.
        truth: ``(samples, classes)`` of 1, 0, and -1 for unknown.
        probabilities: ``(samples, classes)``.
        given: ``(samples, classes)``: the model's decisions.
    """

    micro_f1: float | None
    macro_f1: float | None
    precision: float | None
    recall: float | None
    mean_average_precision: float | None
    seen_f1: float | None
    unseen_f1: float | None
    leaked: int
    predictor: MultiLabelPredictor
    rows: Integers
    truth: Integers
    probabilities: Floats
    given: Booleans

    def __repr__(self) -> str:
        figures = self.figures() | {"leaked": self.leaked}
        return f"MultiLabelEvaluation({', '.join(f'{key}={value}' for key, value in figures.items())})"

    @cached_property
    def confidences(self) -> Floats:
        """The probability of each label that was given and can be judged."""
        return np.asarray(self.probabilities[self.given & (self.truth != UNKNOWN)])

    @cached_property
    def correct(self) -> Booleans:
        """Whether each of those is right."""
        return np.asarray(self.truth[self.given & (self.truth != UNKNOWN)] == PRESENT)

    @property
    def calibration_error(self) -> float | None:
        """Expected calibration error of those labels."""
        return metrics.expected_calibration_error(self.confidences, self.correct) if len(self.correct) else None

    def figures(self) -> dict[str, float | None]:
        """The headline figures by name."""
        return {name: getattr(self, name) for name in MEANINGS}

    def summary(self) -> list[tuple[str, float, str]]:
        """The name, value and meaning of each figure that applies."""
        left_out = () if self.predictor.seen.any() and not self.predictor.seen.all() else ("seen_f1", "unseen_f1")
        figures = self.figures().items()
        return [(name, value, MEANINGS[name]) for name, value in figures if value is not None and name not in left_out]

    def per_class(self) -> list[dict[str, Any]]:
        """For every class: how many ``samples`` have it, for how many it is ``predicted``, and its own figures."""
        columns = (
            self.predictor.labels,
            self.predictor.seen.tolist(),
            self.truth.T,
            self.given.T,
            self.probabilities.T,
        )
        return [
            {"label": label, "seen": seen, **_scores(truth, given)}
            | {"average_precision": metrics.average_precision(truth, probabilities)}
            for label, seen, truth, given, probabilities in zip(*columns, strict=True)
        ]

    def mistakes(self, missed: bool = False) -> Integers:
        """The position and column of each label wrongly given, or else ``missed``, the most confident first."""
        wrong = (self.truth == PRESENT) & ~self.given if missed else (self.truth == ABSENT) & self.given
        probabilities = self.probabilities[wrong]
        return np.argwhere(wrong)[np.argsort(probabilities if missed else -probabilities, kind="stable")]

    def coverage(self, min_confidence: float) -> tuple[float | None, float | None]:
        """Recall and precision if labels that are less likely than this are left out."""
        scores = _scores(self.truth, self.given & (self.probabilities >= min_confidence))
        return scores["recall"], scores["precision"]


def _scores(truth: Integers, given: Booleans) -> dict[str, Any]:
    is_true, is_given = truth == PRESENT, given & (truth != UNKNOWN)
    true, predicted, right = (int(np.count_nonzero(each)) for each in (is_true, is_given, is_true & is_given))
    return {
        "samples": true,
        "predicted": predicted,
        "f1": 2 * right / (true + predicted) if true else None,
        "recall": right / true if true else None,
        "precision": right / predicted if predicted else None,
    }


def multi_label_model(model: Any) -> MultiLabelModel:
    """Of a fitted multi-label classifier, or in its file."""
    from fieldguide.persistence.whole_model import load_model  # an ordinary model is evaluated without its methods

    whole = model.model_ if hasattr(model, "model_") else load_model(model)
    assert isinstance(whole, MultiLabelModel)
    return whole


def evaluate_label_sets(classifier: Any, given_data: Dataset, device: str) -> MultiLabelEvaluation:
    """Do the work of :func:`fieldguide.evaluate`."""
    model = multi_label_model(classifier)
    predictor = model.predictor
    data, sets = labelled_sets(given_data, predictor.labels)
    given_rows: Integers = np.arange(len(given_data.inputs))
    if len(data.inputs) < len(given_rows):
        is_labelled = label_sets(given_data.labels, len(given_rows), predictor.labels, given_data.place).is_labelled
        given_rows = kept_rows(given_data, is_labelled)
    marks = sets.complete(predictor.labels, data.place)
    inputs = predictor.inputs.features_of(data.inputs, device)
    report_skipped(data, inputs)
    rows, truth = _merged(inputs, marks, data.is_labels_file)
    inputs = inputs if len(rows) == len(inputs) else inputs[rows]
    leaked = int((model.samples.find(inputs.fingerprints()) >= 0).sum())
    report_leaked(inputs, leaked)

    probabilities, given = np.empty(truth.shape, np.float32), np.empty(truth.shape, bool)
    for block, own, cuts in predictor.probability_blocks(inputs):
        probabilities[block], given[block] = own, own > cuts
    overall, seen, unseen = (_scores(truth[:, s], given[:, s]) for s in (slice(None), predictor.seen, ~predictor.seen))
    return MultiLabelEvaluation(
        micro_f1=overall["f1"],
        macro_f1=metrics.macro_f1(truth, given),
        precision=overall["precision"],
        recall=overall["recall"],
        mean_average_precision=metrics.mean_average_precision(truth, probabilities),
        seen_f1=seen["f1"],
        unseen_f1=unseen["f1"],
        leaked=leaked,
        predictor=predictor,
        rows=given_rows[rows],
        truth=truth,
        probabilities=probabilities,
        given=given,
    )


def _merged(inputs: Inputs, marks: Integers, last_wins: bool) -> tuple[Integers, Integers]:
    """The first row of each readable input, and its marks as they would be learned: a table may have a row a label."""
    keys, firsts = inputs.fingerprints().tolist(), dict[int, int]()
    for row in inputs.readable_rows.tolist():
        if (first := firsts.setdefault(keys[row], row)) != row:
            marks[first] = marks[row] if last_wins else np.maximum(marks[first], marks[row])
    rows = np.array(list(firsts.values()), np.int64)
    return rows, marks[rows]
