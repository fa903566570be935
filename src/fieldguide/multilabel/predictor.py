"""Apply a stored multi-label model. On features this needs NumPy alone."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from fieldguide.base.arrays import Array, Booleans, Floats, Integers
from fieldguide.base.errors import InputError, warn
from fieldguide.base.files import PathLike
from fieldguide.data.dataset import as_dataset
from fieldguide.data.inputs import Inputs
from fieldguide.data.names import Label, Names, label_array
from fieldguide.data.skipping import unreadable_places, unreadable_sentence
from fieldguide.multilabel.predictions import MultiLabelPredictions
from fieldguide.multilabel.scorer import Heads, Weighting
from fieldguide.prediction.blocks import encoded_parts, transformed_blocks
from fieldguide.prediction.check import Check, threshold_for
from fieldguide.prediction.input_format import InputFormat
from fieldguide.prediction.predictions import check_thresholds
from fieldguide.prediction.predictor import About
from fieldguide.statistics.transform import FeatureTransform

# No probability is quite 0, so that its logarithm is finite.
LEAST_PROBABILITY = 1e-9


@dataclass(frozen=True)
class F1Estimate:
    """Micro F1 on held-out training samples, over the classes that have examples.

    Attributes:
        micro_f1: A fraction.
        standard_error: Of that.
    """

    micro_f1: float
    standard_error: float


@dataclass(frozen=True)
class MultiLabelPredictor:
    """The part of a multi-label model that predicts. ``X`` is taken as by :class:`~fieldguide.Predictor`.

    Attributes:
        labels: The classes, sorted. Columns follow this order.
        inputs: What it takes.
        transform: Applied to the features.
        heads: Give the terms of every class that the model predicts.
        by_features: Weighs them for a photo or a plain row of features.
        with_words: Weighs them for a text, if the model reads words.
        columns: For each label, its class's number in the heads and the weightings.
        about: How it came to be.
        estimate: ``None`` where the labels are too few, or were suggested.
        check: Its results on its check sample, if it has one.
    """

    labels: list[Label]
    inputs: InputFormat
    transform: FeatureTransform
    heads: Heads
    by_features: Weighting
    with_words: Weighting | None
    columns: Integers
    about: About
    estimate: F1Estimate | None = None
    check: Check | None = None

    def __post_init__(self) -> None:
        sizes = {len(weighting.cuts) for weighting in (self.by_features, self.with_words) if weighting}
        if self.columns.shape != (len(self.labels),) or sizes != {len(self.heads.seen)}:
            raise ValueError("The weights do not fit the classes.")

    @classmethod
    def load(cls, path: PathLike) -> "MultiLabelPredictor":
        """Read only what predicts from a model file.

        Args:
            path: A file written by ``fieldguide train --multi-label`` or ``save``.

        Returns:
            The predictor.
        """
        from fieldguide.persistence.model_file import load_predictor  # it builds predictors, so it imports this module

        if not isinstance(predictor := load_predictor(path), cls):
            raise InputError(f"{path} gives each input one label. Read it with Predictor.load.")
        return predictor

    @cached_property
    def classes(self) -> Array:
        """The labels as an array."""
        return label_array(self.labels)

    @cached_property
    def names(self) -> Names:
        """Finds a class's column."""
        return Names(self.labels)

    @property
    def seen(self) -> Booleans:
        """``(columns,)``: which classes have examples."""
        return self.heads.seen[self.columns]

    def only(self, labels: Sequence[Label]) -> "MultiLabelPredictor":
        """Look for some classes alone.

        Args:
            labels: The classes to allow.

        Returns:
            A predictor with only their columns, whose probabilities are what they were.
        """
        kept = np.unique([self.names.require(label, "the model's classes") for label in labels])
        return replace(self, labels=[self.labels[at] for at in kept.tolist()], columns=self.columns[kept], check=None)

    def weighting(self, inputs: Inputs) -> Weighting:
        """Choose between ``with_words`` and ``by_features``.

        Args:
            inputs: From ``predictor.inputs.encoded(X)``.

        Returns:
            The one that applies to them.
        """
        return self.by_features if self.with_words is None or inputs.words is None else self.with_words

    def probability_blocks(self, inputs: Inputs) -> Iterator[tuple[slice, Floats, Floats]]:
        """Score a bounded number of rows at a time.

        Args:
            inputs: From ``predictor.inputs.encoded(X)``.

        Returns:
            Each range of rows, its ``(rows, classes)`` probabilities, and the ``(classes,)`` cuts from which a class
            is given. The probabilities of an unreadable row mean nothing.
        """
        weighting = self.weighting(inputs)
        for rows, transformed in transformed_blocks(inputs, self.transform, len(weighting.cuts)):
            terms = self.heads.terms(transformed, None if inputs.words is None else inputs.words[rows])
            probabilities = weighting.probabilities(terms)[:, self.columns]
            yield rows, np.maximum(probabilities, LEAST_PROBABILITY), weighting.cuts[self.columns]

    def predict_proba(self, X: Any, device: str = "auto") -> Floats:
        """Give every class's own probability. They need not add up to 1.

        Args:
            X: The inputs.
            device: Where an encoder runs.

        Returns:
            ``(samples, classes)`` probabilities, whose columns follow ``labels``.
        """
        inputs = self.inputs.encoded(X, device)
        probabilities = np.empty((len(inputs), len(self.labels)), np.float32)
        for rows, block, _ in self.probability_blocks(inputs):
            probabilities[rows] = block
        return probabilities

    def decision_function(self, X: Any, device: str = "auto") -> Floats:
        """Score every class.

        Args:
            X: The inputs.
            device: Where an encoder runs.

        Returns:
            ``(samples, classes)``: each probability less its class's cut. A class is given where that is positive.
        """
        inputs = self.inputs.encoded(X, device)
        return self.predict_proba(inputs).astype(np.float64) - self.weighting(inputs).cuts[self.columns]

    def predict(self, X: Any, device: str = "auto") -> Integers:
        """Decide every class.

        Args:
            X: The inputs.
            device: Where an encoder runs.

        Returns:
            ``(samples, classes)`` of 0 and 1, whose columns follow ``labels``.
        """
        inputs = self.inputs.encoded(X, device)
        given = np.empty((len(inputs), len(self.labels)), np.int64)
        for rows, block, cuts in self.probability_blocks(inputs):
            given[rows] = block > cuts
        return given

    def classify(
        self, X: Any, *, min_confidence: float = 0.0, precision: float | None = None, device: str = "auto"
    ) -> MultiLabelPredictions:
        """List each input's labels. Warns of inputs that cannot be read.

        Args:
            X: The inputs.
            min_confidence: Leave out a label that is less likely than this, even if it is above its cut.
            precision: Label only so many that, with 90% confidence, this share of the lists is right, on inputs like
                those of the check sample. The others are ``"unsure"``.
            device: Where an encoder runs.

        Returns:
            A list of labels for every input.
        """
        check_thresholds(min_confidence)
        if min_confidence and precision is not None:
            raise InputError("A precision is promised for whole lists of labels. Give it without a least confidence.")
        threshold = threshold_for(self.check, precision)
        data = as_dataset(X, strings_are=self.inputs.kind)
        parts = encoded_parts(data.inputs, self.inputs, device)
        predictions = MultiLabelPredictions.join([self.predictions(part, min_confidence) for part in parts])
        if places := unreadable_places([data], predictions.unreadable):
            warn(f"{unreadable_sentence(places, len(predictions))} They have no labels.", stacklevel=3)
        return predictions.with_threshold(threshold)

    def predictions(self, inputs: Inputs, min_confidence: float = 0.0) -> MultiLabelPredictions:
        """Do the work of :meth:`classify`, without its warning.

        Args:
            inputs: From ``predictor.inputs.encoded_as_far_as_readable(X)``.
            min_confidence: As for :meth:`classify`.

        Returns:
            The predictions.
        """
        labels: list[list[Label]] = [[] for _ in range(len(inputs))]
        probabilities: list[list[float]] = [[] for _ in range(len(inputs))]
        for rows, block, cuts in self.probability_blocks(inputs):
            samples, columns = np.nonzero((block > cuts) & (block >= min_confidence))
            order = np.argsort(-block[samples, columns], kind="stable")
            samples, columns = samples[order], columns[order]
            given = zip(
                (rows.start + samples).tolist(), columns.tolist(), block[samples, columns].tolist(), strict=True
            )
            for row, column, probability in given:
                if row not in inputs.unreadable:
                    labels[row].append(self.labels[column])
                    probabilities[row].append(probability)
        return MultiLabelPredictions(labels, probabilities, inputs.unreadable)
