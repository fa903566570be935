"""Score a model on labelled samples."""

from collections import Counter
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from fieldguide.base.arrays import Booleans, Floats, Integers, are_among, softmax
from fieldguide.base.errors import InputError
from fieldguide.data.dataset import Dataset, as_dataset, label_positions_of, labelled_rows, rows_with_labels
from fieldguide.data.names import NO_CLASS, NONE, Label
from fieldguide.data.skipping import report_leaked, report_skipped
from fieldguide.evaluation.multi_label import MultiLabelEvaluation, evaluate_label_sets
from fieldguide.metrics import MEANINGS, SeenUnseenMargins, ZeroShotScores, expected_calibration_error
from fieldguide.model.registry import ClassRegistry
from fieldguide.persistence.model_file import open_classifier
from fieldguide.prediction.predictions import MAX_NOVELTY, Predictions, joined
from fieldguide.prediction.predictor import Predictor

NONE_MEANINGS = {
    "accuracy_with_none": f"all samples, with {NONE} as an answer",
    "none_caught": f"samples labelled {NONE} that are called unfamiliar",
    "class_kept": "samples of the classes that get their own, and are not called unfamiliar",
}


@dataclass(frozen=True)
class Evaluation(ZeroShotScores):
    """The zero-shot figures, as fractions, and each sample's outcome.

    Samples labelled ``(none)`` count only in ``leaked``, ``strangers``, :meth:`none_figures` and :meth:`coverage`.

    Attributes:
        accuracy: The share of the samples that are right.
        calibration_error: Expected calibration error of the top probability.
        unfamiliar: The share of the samples that ``classify`` would leave unlabelled as unfamiliar.
        leaked: How many of the samples the model has learned from. Unless 0, the figures flatter it.
        predictor: The model.
        registry: Its classes' descriptors.
        rows: Each sample's row among those given. One that cannot be read or has no label is left out, with a warning.
        targets: Each sample's true column.
        predicted: Its most likely column.
        confidences: That column's probability.
        novelty: Its novelty.
        margins: What the seen-unseen curve is drawn from.
        strangers: What ``classify`` makes of the samples labelled ``(none)``, if there are any.
        stranger_rows: Their rows among those given.
        classified: In that case, what ``classify`` makes of the other samples.
    """

    accuracy: float
    calibration_error: float
    unfamiliar: float
    leaked: int
    predictor: Predictor
    registry: ClassRegistry
    rows: Integers
    targets: Integers
    predicted: Integers
    confidences: Floats
    novelty: Floats
    margins: SeenUnseenMargins
    strangers: Predictions | None
    stranger_rows: Integers
    classified: Predictions | None

    def __repr__(self) -> str:
        return (
            f"Evaluation({', '.join(f'{key}={value}' for key, value in self.figures().items())}, leaked={self.leaked})"
        )

    @property
    def correct(self) -> Booleans:
        """Whether each sample got its label."""
        return np.asarray(self.predicted == self.targets)

    def figures(self) -> dict[str, float | None]:
        """Give the headline figures.

        Returns:
            Each by name, or ``None`` where it is undefined.
        """
        return {name: getattr(self, name) for name in MEANINGS} | self.none_figures()

    def none_figures(self) -> dict[str, float]:
        """Score ``classify``, for which "unfamiliar" is the right answer where no class fits.

        Returns:
            ``accuracy_with_none``, ``none_caught`` and ``class_kept``; or nothing if no sample is labelled ``(none)``.
        """
        if self.strangers is None:
            return {}
        caught, kept = self.strangers.status == "unfamiliar", self.correct & (self.novelty <= MAX_NOVELTY)
        outcomes = (np.append(caught, kept), caught, kept)
        return {name: float(right.mean()) for name, right in zip(NONE_MEANINGS, outcomes, strict=True)}

    def summary(self) -> list[tuple[str, float, str]]:
        """Give the figures that apply to this model and these samples.

        Returns:
            The name, value and meaning of each.
        """
        figures, seen, familiarity = self.figures(), self.predictor.seen, self.predictor.familiarity
        if seen.all() or not seen.any():
            per_class = {"accuracy": self.accuracy, "class_average": self.seen if seen.all() else self.unseen}
            figures = per_class | {name: figures[name] for name in ("calibration_error", "unfamiliar")}
        if not (familiarity and familiarity.detectors):
            del figures["unfamiliar"]
        meanings = MEANINGS | {"class_average": "all classes, each counting the same"} | NONE_MEANINGS
        if self.strangers is not None:
            figures = dict[str, float | None](self.none_figures()) | figures
            meanings["accuracy"] = "samples of the classes whose best guess is right"
            meanings["unfamiliar"] = "samples of the classes that are called unfamiliar"
        return [(name, value, meanings[name]) for name, value in figures.items() if value is not None]

    def per_class(self) -> list[dict[str, Any]]:
        """Break the result down by class.

        Returns:
            For every class: ``label``, ``seen``, ``samples``, ``predicted``, ``recall`` and ``precision``.
        """
        size = len(self.predictor.labels)
        hits = self.targets[self.predicted == self.targets]
        samples, predicted, right = (
            np.bincount(part, minlength=size).tolist() for part in (self.targets, self.predicted, hits)
        )
        return [
            {
                "label": label,
                "seen": bool(self.predictor.seen[at]),
                "samples": samples[at],
                "predicted": predicted[at],
                "recall": right[at] / samples[at] if samples[at] else None,
                "precision": right[at] / predicted[at] if predicted[at] else None,
            }
            for at, label in enumerate(self.predictor.labels)
        ]

    def weakest(self) -> list[dict[str, Any]]:
        """Rank the classes that have samples and are not faultless, by the lower of their recall and precision.

        Returns:
            Their rows of :meth:`per_class`, weakest first.
        """

        def strength(row: dict[str, Any]) -> float:
            return float(min(row["recall"], row["precision"] or 0))

        return sorted((row for row in self.per_class() if row["samples"] and strength(row) < 1), key=strength)

    def mistakes(self) -> Integers:
        """Find the samples that got a wrong label.

        Returns:
            Their positions in ``rows``, ``targets`` and the other arrays, the most confident first.
        """
        wrong = np.flatnonzero(self.predicted != self.targets)
        return wrong[np.argsort(-self.confidences[wrong], kind="stable")]

    def taken_for(self) -> dict[Label, list[tuple[Label, int]]]:
        """Say what each class is mistaken for.

        Returns:
            For every class, the wrong labels that its samples got and how many did, the commonest first.
        """
        labels, wrong = self.predictor.labels, self.mistakes()
        pairs = Counter(zip(self.targets[wrong].tolist(), self.predicted[wrong].tolist(), strict=True))
        taken_for: dict[Label, list[tuple[Label, int]]] = {label: [] for label in labels}
        for (true, taken), count in pairs.most_common():
            taken_for[labels[true]].append((labels[taken], count))
        return taken_for

    def lookalikes(self) -> list[tuple[Label, Label, float, int]]:
        """Find the classes whose descriptors are too alike.

        Returns:
            For each pair: both labels, their distance relative to the typical one, and the mistakes between them.
        """
        labels, targets, predicted = self.predictor.labels, self.targets, self.predicted
        return [
            (
                labels[a],
                labels[b],
                distance,
                int((((targets == a) & (predicted == b)) | ((targets == b) & (predicted == a))).sum()),
            )
            for a, b, distance in self.registry.lookalikes()
        ]

    def coverage(self, min_confidence: float) -> tuple[float, float | None]:
        """Say what leaving doubtful samples out would do.

        If some samples are labelled ``(none)``, it follows ``classify``: an unfamiliar sample gets no label, and
        a label for one that no class fits is wrong.

        Args:
            min_confidence: The least probability that gets a label.

        Returns:
            The share of samples that reach it, and the accuracy among them, if there are any.
        """
        answered, correct = self.confidences >= min_confidence, self.correct
        if self.strangers is not None and self.classified is not None:
            answered = (
                joined([self.classified, self.strangers]).with_thresholds(min_confidence, MAX_NOVELTY).status == "ok"
            )
            correct = np.append(correct, np.zeros(len(self.strangers), bool))
        if not answered.any():
            return 0.0, None
        return float(answered.mean()), float(correct[answered].mean())


def evaluate(
    model: Any, X: Any, y: Any = None, *, unseen_share: float | None = None, device: str = "auto"
) -> Evaluation | MultiLabelEvaluation:
    """Score a model on samples of any of its classes, in bounded memory. Warns if it has learned from any of them.

    Args:
        model: A fitted classifier, a scikit-learn pipeline or search that ends in one, or the path of a model file.
        X: The samples, in any form that ``predict`` takes. A :class:`~fieldguide.data.Dataset` brings its labels.
        y: ``(samples,)`` true labels, among them ``fieldguide.NONE``; or any form that a multi-label model learns.
        unseen_share: The share of inputs expected from unseen classes, if not a half.
        device: Where an encoder runs.

    Returns:
        The figures, and each sample's outcome.
    """
    model, X = final_step(model, X)
    with open_classifier(model) as parts:
        predictor, registry = parts.predictor, parts.registry
    data = as_dataset(X, y, strings_are=predictor.inputs.kind)
    if len(data.inputs) == 0:
        raise InputError(f"{data.inputs.prefix}There are no samples to evaluate on. Give at least one.")
    if not isinstance(predictor, Predictor):
        if unseen_share is not None:
            raise InputError("A multi-label model decides each class by itself. Leave out unseen_share.")
        return evaluate_label_sets(model, data, device)
    if unseen_share is not None:
        predictor = predictor.with_unseen_share(unseen_share)
    return _evaluate_labels(predictor, registry, data, device)


def _evaluate_labels(predictor: Predictor, registry: ClassRegistry, data: Dataset, device: str) -> Evaluation:
    given_rows, data = rows_with_labels(data), labelled_rows(data)
    targets = label_positions_of(data, predictor.names)
    inputs = predictor.inputs.features_of(data.inputs, device)
    report_skipped(data, inputs)
    if inputs.unreadable:
        readable = inputs.readable_rows
        inputs, targets, given_rows = inputs[readable], targets[readable], given_rows[readable]
    keys, is_stranger = inputs.fingerprints(predictor.learned.row_hash), targets == NO_CLASS
    if is_stranger.all():
        raise InputError(
            f"{inputs.prefix}Every label is {NONE}, so turning everything away would be faultless. "
            "Add samples of the classes."
        )
    leaked = int((predictor.learned.holds(keys) | are_among(keys, predictor.marked)).sum())
    report_leaked(inputs, leaked)
    strangers, classified, stranger_rows = None, None, given_rows[is_stranger]
    if is_stranger.any():
        strangers, others = predictor.predictions(inputs[np.flatnonzero(is_stranger)]), np.flatnonzero(~is_stranger)
        inputs, targets, given_rows = inputs[others], targets[others], given_rows[others]
        classified = predictor.predictions(inputs)

    blocks, predicted, confidences = [], np.empty(len(inputs), np.int64), np.empty(len(inputs))
    for rows, scores in predictor.score_blocks(inputs):
        blocks.append(SeenUnseenMargins.from_scores(scores, targets[rows], predictor.seen))
        predicted[rows], confidences[rows] = scores.argmax(1), softmax(scores).max(1)
    margins, correct = SeenUnseenMargins.join(blocks), predicted == targets

    novelty = predictor.novelty(inputs) if classified is None else classified.novelty
    return Evaluation(
        **asdict(margins.scores()),
        accuracy=float(correct.mean()),
        calibration_error=expected_calibration_error(confidences, correct),
        unfamiliar=float(np.mean(novelty > MAX_NOVELTY)),
        novelty=novelty,
        leaked=leaked,
        predictor=predictor,
        registry=registry,
        rows=given_rows,
        targets=targets,
        predicted=predicted,
        confidences=confidences,
        margins=margins,
        strangers=strangers,
        stranger_rows=stranger_rows,
        classified=classified,
    )


def final_step(model: Any, X: Any) -> tuple[Any, Any]:
    """The classifier inside scikit-learn's searches and pipelines, and ``X`` as it reaches it."""
    if hasattr(model, "best_estimator_"):
        return final_step(model.best_estimator_, X)
    if hasattr(model, "steps"):
        return final_step(model[-1], model[:-1].transform(X) if len(model) > 1 else X)
    return model, X
