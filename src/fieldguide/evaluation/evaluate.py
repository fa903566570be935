"""Score a model on labelled samples."""

import warnings
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from fieldguide.arrays import Floats, Integers, softmax
from fieldguide.catalogue import Catalogue
from fieldguide.data.datasets import Dataset
from fieldguide.data.inputs import as_inputs
from fieldguide.data.names import Label, class_rows
from fieldguide.errors import FieldguideWarning, InputError
from fieldguide.ledger import Ledger
from fieldguide.metrics import Contests, ZeroShotScores, expected_calibration_error
from fieldguide.predictor import Predictor
from fieldguide.storage import open_model


@dataclass(frozen=True)
class Evaluation(ZeroShotScores):
    """The zero-shot figures, as fractions, and each sample's outcome.

    Attributes:
        accuracy: The share of all samples that are right.
        calibration_error: Expected calibration error of the top probability.
        leaked: How many of the samples the model has learned from. Unless 0, the figures flatter it.
        predictor: The model.
        catalogue: Its classes' descriptors.
        targets: Each sample's true column.
        predicted: Its most likely column.
        confidences: That column's probability.
        contests: What the seen-unseen curve is drawn from.
    """

    accuracy: float
    calibration_error: float
    leaked: int
    predictor: Predictor
    catalogue: Catalogue
    targets: Integers
    predicted: Integers
    confidences: Floats
    contests: Contests

    def __repr__(self) -> str:
        return (
            f"Evaluation({', '.join(f'{key}={value}' for key, value in self.figures().items())}, leaked={self.leaked})"
        )

    def figures(self) -> dict[str, float | None]:
        """The headline figures by name."""
        names = ("zsl", "seen", "unseen", "harmonic", "ausuc", "accuracy", "calibration_error")
        return {name: getattr(self, name) for name in names}

    def per_class(self) -> list[dict[str, Any]]:
        """For every class: ``label``, ``seen``, ``samples``, ``predicted``, ``recall`` and ``precision``."""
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

    def lookalikes(self) -> list[tuple[Label, Label, float, int]]:
        """Pairs whose descriptors are too alike, with their relative distance and the mistakes between them."""
        labels, targets, predicted = self.predictor.labels, self.targets, self.predicted
        return [
            (
                labels[a],
                labels[b],
                distance,
                int((((targets == a) & (predicted == b)) | ((targets == b) & (predicted == a))).sum()),
            )
            for a, b, distance in self.catalogue.lookalikes()
        ]

    def coverage(self, min_confidence: float) -> tuple[float, float | None]:
        """The share of samples that reach this confidence, and the accuracy among them."""
        answered = self.confidences >= min_confidence
        return float(answered.mean()), float(
            (self.predicted == self.targets)[answered].mean()
        ) if answered.any() else None


def evaluate(
    model: Any, X: Any, y: Any = None, *, unseen_share: float | None = None, device: str = "auto"
) -> Evaluation:
    """Score a classifier or a model file on samples of any of its classes, in bounded memory.

    ``X`` may be a :class:`~fieldguide.data.Dataset`, which brings its own labels. Warns if the model has learned
    from any of the samples.
    """
    predictor, catalogue, ledger = _parts(model)
    predictor = predictor if unseen_share is None else predictor.with_unseen_share(unseen_share)
    if isinstance(X, Dataset):
        inputs, targets = X.inputs, class_rows(X.labels if y is None else y, len(X.inputs), predictor.names, X.place)
    else:
        inputs = as_inputs(X, predictor.inputs.kind)
        targets = class_rows(y, len(inputs), predictor.names)
    if len(inputs) == 0:
        raise InputError(f"{inputs.prefix}There are no samples to evaluate on. Give at least one.")
    inputs = predictor.inputs.encoded(inputs, device)

    parts, predicted, confidences = [], np.empty(len(inputs), np.int64), np.empty(len(inputs))
    for rows, scores in predictor.score_blocks(inputs):
        parts.append(Contests.from_scores(scores, targets[rows], predictor.seen))
        predicted[rows], confidences[rows] = scores.argmax(1), softmax(scores).max(1)
    contests, correct = Contests.join(parts), predicted == targets

    leaked = int((ledger.find(inputs.fingerprints()) >= 0).sum())
    if leaked:
        message = (
            f"{inputs.prefix}{leaked} of the {len(inputs)} samples were in the training data, "
            "so the figures are too good. Evaluate on others."
        )
        warnings.warn(message, FieldguideWarning, stacklevel=2)
    return Evaluation(
        **asdict(contests.scores()),
        accuracy=float(correct.mean()),
        calibration_error=expected_calibration_error(confidences, correct),
        leaked=leaked,
        predictor=predictor,
        catalogue=catalogue,
        targets=targets,
        predicted=predicted,
        confidences=confidences,
        contests=contests,
    )


def _parts(model: Any) -> tuple[Predictor, Catalogue, Ledger]:
    if hasattr(type(model), "predictor_"):
        return model.predictor_, model.model_.catalogue, model.model_.history.ledger
    with open_model(model) as file:
        return file.read("predict", Predictor), file.read("describe", Catalogue), file.read("learn", Ledger, "ledger")
