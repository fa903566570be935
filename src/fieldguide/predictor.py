"""Apply a stored head. On features this needs NumPy alone, so it starts in a tenth of a second."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from fieldguide.arrays import Array, Booleans, Floats, Integers, row_blocks, softmax
from fieldguide.data.inputs import EncoderSpec, Inputs, Kind, as_inputs
from fieldguide.data.names import Label, Names, label_array
from fieldguide.errors import InputError, listing, naming
from fieldguide.files import PathLike
from fieldguide.head import NEVER, Estimate, Head
from fieldguide.storage import open_model
from fieldguide.transform import FeatureTransform

# Beyond this, H on held-out classes gains nothing more: unseen classes then mostly compete with each other.
LARGEST_SEEN_BONUS = 1.25


@dataclass(frozen=True)
class InputFormat:
    """What a model takes, so that features are never made differently for prediction than for training.

    Attributes:
        kind: What it was trained on. A matrix of ready features is accepted in any case.
        feature_size: Columns of the features.
        feature_names: Their headers, if it was trained on a table of numbers.
        encoder: What makes the features, unless they came ready.
    """

    kind: Kind
    feature_size: int
    feature_names: list[str] | None = None
    encoder: EncoderSpec | None = None

    def encoded(self, given: Any, device: str = "auto") -> Inputs:
        """The inputs as features in this format."""
        inputs = as_inputs(given, self.kind)
        if inputs.kind != "features":
            if self.encoder is None or inputs.kind != self.kind:
                raise InputError(
                    f"{inputs.prefix}The model takes {self.kind}, not {inputs.kind}. Give it what it was trained on."
                )
            from fieldguide.encoders import encode

            return encode(self.encoder, inputs, device)
        if (
            inputs.made_by
            and self.encoder
            and not (inputs.made_by[0].same_as(self.encoder) and inputs.made_by[1] == self.kind)
        ):
            theirs, ours = inputs.made_by[0], self.encoder
            raise InputError(
                f"{inputs.prefix}These features are of {inputs.made_by[1]} by {theirs.id} "
                f"({theirs.revision[:8]}), but the model's "
                f"are of {self.kind} by {ours.id} ({ours.revision[:8]}). Give the {self.kind} themselves."
            )
        if self.feature_names and inputs.feature_names and inputs.feature_names != self.feature_names:
            names = Names(inputs.feature_names)
            columns = [names.require(name, "the columns of the features") for name in self.feature_names]
            return replace(inputs, items=inputs.items[:, columns], feature_names=self.feature_names)
        if len(inputs) == 0:
            return replace(inputs, items=np.zeros((0, self.feature_size), np.float32))
        if inputs.items.shape[1] != self.feature_size:
            raise InputError(
                f"{inputs.prefix}The features have {inputs.items.shape[1]} columns, "
                f"but the model takes {self.feature_size}. "
                "Make them in the same way as for training."
            )
        return inputs


@dataclass(frozen=True)
class About:
    """How a model came to be.

    Attributes:
        method: The method's name.
        settings: Its settings in force.
        seed: The seed.
        samples: Distinct samples learned.
        updates: Changes since it was trained.
        retained: How many real samples' features the file holds, by purpose.
        estimate: Its expected accuracy, where that could be estimated.
    """

    method: str
    settings: dict[str, Any]
    seed: int
    samples: int = 0
    updates: int = 0
    retained: dict[str, int] = field(default_factory=dict)
    estimate: Estimate | None = None


@dataclass(frozen=True)
class Predictor:
    """The part of a model that predicts.

    Attributes:
        labels: The classes, in the order of the score columns.
        seen: Which of them have examples.
        inputs: What it takes.
        transform: Applied to the features. ``None`` until enough samples have arrived to choose it.
        head: Calibrated: the softmax of its scores is the probabilities. ``None`` until enough classes have examples.
        about: How it came to be.
        balances: Whether seen classes get a bonus when unseen ones outnumber them. It is added to ``head`` on use.
    """

    labels: list[Label]
    seen: Booleans
    inputs: InputFormat
    transform: FeatureTransform | None
    head: Head | None
    about: About
    balances: bool = False

    def __post_init__(self) -> None:
        shape = (self.inputs.feature_size, len(self.labels))
        if self.seen.shape != shape[1:] or (self.head is not None and self.head.weight.shape != shape):
            raise ValueError("The head does not fit the classes and the feature size.")

    @classmethod
    def load(cls, path: PathLike) -> "Predictor":
        """Read only what predicts from a model file."""
        with open_model(path) as file:
            return file.read("predict", cls)

    @cached_property
    def classes(self) -> Array:
        """The labels as an array."""
        return label_array(self.labels)

    @cached_property
    def names(self) -> Names:
        """Finds a class's column."""
        return Names(self.labels)

    def ready(self) -> tuple[FeatureTransform, Head]:
        """The transform and the head, which a model that has seen too little lacks."""
        if self.transform is None or self.head is None:
            raise InputError(
                "The model has examples of too few classes to predict "
                f"({listing(self.classes[self.seen].tolist()) or 'none'}). "
                "It has kept them; let it learn from at least 3 described classes."
            )
        return self.transform, self._balanced_head

    @cached_property
    def _balanced_head(self) -> Head:
        """Each side has half of the prior, so the more unseen classes there are, the less likely each is.

        Calibration holds out a minority of the classes, and is close enough until the unseen ones are the majority.
        """
        assert self.head is not None
        seen = int(self.seen.sum())
        if not (self.balances and 0 < seen < len(self.seen) - seen):
            return self.head
        bonus = min(math.log((len(self.seen) - seen) / seen), LARGEST_SEEN_BONUS)
        return Head(self.head.weight, self.head.bias + np.float32(bonus) * self.seen)

    def only(self, labels: Sequence[Label]) -> "Predictor":
        """A predictor that chooses among these classes alone."""
        columns = np.unique([self.names.require(label, "the model's classes") for label in labels])
        return replace(self, head=self.ready()[1], balances=False).keeping(columns)

    def keeping(self, columns: Integers) -> "Predictor":
        """A predictor with these columns."""
        head = None if self.head is None else self.head[columns]
        return replace(
            self, labels=[self.labels[column] for column in columns.tolist()], seen=self.seen[columns], head=head
        )

    def with_unseen_share(self, share: float) -> "Predictor":
        """A predictor for inputs of which this share belongs to unseen classes. Calibration assumes a half."""
        if not 0 <= share <= 1:
            raise InputError(f"The unseen share must lie between 0 and 1, not {share}. Write 5% as 0.05.")
        _, head = self.ready()
        if self.seen.all() or not self.seen.any():
            return self
        with np.errstate(divide="ignore"):
            priors = np.log(2 * np.where(self.seen, 1 - share, share)).clip(min=NEVER)
        return replace(self, head=Head(head.weight, head.bias + priors.astype(np.float32)), balances=False)

    def score_blocks(self, inputs: Inputs, out: Floats | None = None) -> Iterator[tuple[slice, Floats]]:
        """Scores of encoded inputs, a bounded number of rows at a time; written into ``out`` if it is given."""
        transform, head = self.ready()
        for rows in row_blocks(len(inputs), max(head.weight.shape)):
            with naming(inputs.source):
                transformed = transform(inputs.items[rows], range(rows.start, rows.stop))
            yield rows, head(transformed, None if out is None else out[rows])

    def decision_function(self, X: Any, device: str = "auto") -> Floats:
        """Calibrated ``(samples, classes)`` scores."""
        inputs = self.inputs.encoded(X, device)
        scores = np.empty((len(inputs), len(self.labels)), np.float32)
        for _ in self.score_blocks(inputs, out=scores):
            pass
        return scores

    def predict_proba(self, X: Any, device: str = "auto") -> Floats:
        """``(samples, classes)`` probabilities."""
        scores = self.decision_function(X, device)
        for rows in row_blocks(*scores.shape):
            softmax(scores[rows], out=scores[rows])
        return scores

    def predict(self, X: Any, device: str = "auto") -> Array:
        """Each sample's most likely label."""
        inputs = self.inputs.encoded(X, device)
        columns = np.empty(len(inputs), np.intp)
        for rows, block in self.score_blocks(inputs):
            block.argmax(1, out=columns[rows])
        return self.classes[columns]

    def top_k(self, X: Any, k: int = 1, device: str = "auto") -> tuple[Array, Floats]:
        """The ``(samples, k)`` most likely labels, best first, and their probabilities."""
        if k < 1:
            raise InputError(f"The number of labels to give must be at least 1, not {k}.")
        inputs = self.inputs.encoded(X, device)
        k = min(k, len(self.labels))
        columns, probabilities = np.empty((len(inputs), k), np.intp), np.empty((len(inputs), k), np.float32)
        for rows, block in self.score_blocks(inputs):
            best = block.argmax(1)[:, None] if k == 1 else np.sort(np.argpartition(block, -k)[:, -k:])
            columns[rows] = np.take_along_axis(best, np.argsort(-np.take_along_axis(block, best, 1), kind="stable"), 1)
            probabilities[rows] = np.take_along_axis(softmax(block), columns[rows], 1)
        return self.classes[columns], probabilities
