"""Apply a stored head. On features this needs NumPy alone, so it starts in a tenth of a second."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from fieldguide.base.arrays import Array, Booleans, Floats, Integers, are_among, row_blocks, softmax
from fieldguide.base.errors import InputError, listing
from fieldguide.base.files import PathLike
from fieldguide.base.fingerprints import Keys
from fieldguide.data.dataset import as_dataset
from fieldguide.data.inputs import Inputs
from fieldguide.data.names import Label, Names, label_array
from fieldguide.head import Head
from fieldguide.novelty.detector import Familiarity
from fieldguide.novelty.of_marks import StrangerScorer
from fieldguide.prediction.adaptation import Adaptation
from fieldguide.prediction.blocks import encoded_parts, transformed_blocks
from fieldguide.prediction.check import Check, threshold_for
from fieldguide.prediction.gate import Gate
from fieldguide.prediction.input_format import InputFormat
from fieldguide.prediction.predictions import MAX_NOVELTY, Predictions, check_thresholds, joined, warn_of_strangers
from fieldguide.prediction.prior import Prior
from fieldguide.prediction.sample_index import SampleIndex
from fieldguide.statistics.transform import FeatureTransform
from fieldguide.validation.estimate import Estimate
from fieldguide.words.scorer import WordScorer

USUAL_NOVELTY = 0.5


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
        retained_statistics: What else it holds of the data, in words.
        estimate: Its expected accuracy, where that could be estimated.
        chosen: How many of the samples it asked for itself.
    """

    method: str
    settings: dict[str, Any]
    seed: int
    samples: int = 0
    updates: int = 0
    retained: dict[str, int] = field(default_factory=dict)
    retained_statistics: list[str] = field(default_factory=list)
    estimate: Estimate | None = None
    chosen: int = 0


@dataclass(frozen=True)
class Predictor:
    """The part of a model that predicts.

    Wherever ``X`` is taken, it is a ``(samples, features)`` array, tensor or DataFrame, a list of texts or of
    images (paths, bytes, arrays or PIL images), or a :class:`~fieldguide.data.Dataset`.

    Attributes:
        labels: The classes, sorted. Score columns follow this order.
        seen: ``(columns,)``: which of them have examples.
        inputs: What it takes.
        transform: Applied to the features. ``None`` until a sample has arrived.
        head: At its calibrated temperature, without the prior. ``None`` until enough classes have examples.
        prior: Added to the head's scores. The softmax of the sum is the probabilities.
        about: How it came to be.
        gate: Applied between the head and the prior, for a method that has one.
        adaptation: Applied after the gate, if the model has adapted to a pool.
        familiarity: Gives each input its novelty. A model of format 1 has none until its first update.
        learned: The samples that it has learned. None of them is stranger than the usual known input.
        words: Adds to a text's scores after the adaptation, if its words count.
        focus: ``(classes, feature_size)`` prototypes, by which it finds the point of a long text, if it does.
        strangers: Gives the chance that no class fits, if the model has learned inputs labelled ``(none)``.
        marked: The fingerprints of those inputs.
        check: Its results on its check sample, if it has one.
    """

    labels: list[Label]
    seen: Booleans
    inputs: InputFormat
    transform: FeatureTransform | None
    head: Head | None
    prior: Prior
    about: About
    gate: Gate | None = None
    adaptation: Adaptation | None = None
    familiarity: Familiarity | None = None
    learned: SampleIndex = field(default_factory=SampleIndex.empty)
    words: WordScorer | None = None
    focus: Floats | None = None
    strangers: StrangerScorer | None = None
    marked: Keys = field(default_factory=lambda: np.zeros(0, np.uint64))
    check: Check | None = None

    def __post_init__(self) -> None:
        columns = (len(self.labels),)
        if self.seen.shape != columns or self.prior.offsets.shape != columns:
            raise ValueError("The prior does not fit the classes.")
        if self.head is not None and self.head.weight.shape != (self.transformed_size, *columns):
            raise ValueError("The head does not fit the classes and the feature size.")
        if self.gate is not None and self.gate.gated.shape != columns:
            raise ValueError("The gate does not fit the classes.")
        if self.adaptation is not None and self.adaptation.head.weight.shape != (self.transformed_size, *columns):
            raise ValueError("The adaptation does not fit the classes and the feature size.")
        if self.words is not None and self.words.columns.shape != columns:
            raise ValueError("The word scorer does not fit the classes.")

    @classmethod
    def load(cls, path: PathLike) -> "Predictor":
        """Read only what predicts from a model file.

        Args:
            path: A file written by ``fieldguide train`` or ``save``.

        Returns:
            The predictor.
        """
        from fieldguide.persistence.model_file import load_predictor  # it builds predictors, so it imports this module

        if not isinstance(predictor := load_predictor(path), cls):
            raise InputError(f"{path} is a multi-label model. Read it with MultiLabelPredictor.load.")
        return predictor

    @property
    def transformed_size(self) -> int:
        """Columns of the features as the head takes them."""
        size = self.inputs.feature_size
        return size if self.transform is None else self.transform.output_size(size)

    @cached_property
    def active_gate(self) -> Gate | None:
        """The gate, unless it has nothing to act on."""
        return self.gate if self.gate is not None and self.gate.gated.any() else None

    @cached_property
    def prior_logits(self) -> Floats:
        """``(columns,)``: what the prior adds to the scores."""
        return self.prior.logits(self.seen)

    @property
    def word_weight(self) -> float:
        """Of the words' scores. A pool sharpens them with the model's other scores, but cannot stand in for them."""
        return 1.0 if self.adaptation is None else max(self.adaptation.weight, 1.0)

    @cached_property
    def rest_of_prior(self) -> Floats:
        """``(columns,)``: what is lost of the prior when the average's scores are weighed against the words'."""
        prior = self.prior_logits + (0 if self.adaptation is None else self.adaptation.from_prior)
        return (1 - (self.words.average_weight if self.words else 1)) * prior

    @cached_property
    def classes(self) -> Array:
        """The labels as an array."""
        return label_array(self.labels)

    @cached_property
    def _shared_labels(self) -> Array:
        """In an array of strings, every row would hold a copy as long as the longest."""
        return self.classes.astype(object) if self.classes.dtype.kind == "U" else self.classes

    @cached_property
    def names(self) -> Names:
        """Finds a class's column."""
        return Names(self.labels)

    def ready(self) -> tuple[FeatureTransform, Head]:
        """Check that the model has learned enough to predict.

        Returns:
            The transform and the head.
        """
        if self.transform is None or self.head is None:
            raise InputError(
                "The model has examples of too few classes to predict "
                f"({listing(self.classes[self.seen].tolist()) or 'none'}). "
                "It has kept them; let it learn from more classes."
            )
        return self.transform, self.head

    @cached_property
    def _head_with_prior(self) -> Head:
        """All of the scoring in one head, where there is no gate."""
        assert self.head is not None
        if self.adaptation is None:
            return Head(self.head.weight, self.head.bias + self.prior_logits)
        own, more = self.head * self.adaptation.weight, self.adaptation.head
        return Head(own.weight + more.weight, own.bias + more.bias + self.prior_logits)

    def only(self, labels: Sequence[Label]) -> "Predictor":
        """Choose among some classes alone.

        Args:
            labels: The classes to allow.

        Returns:
            A predictor with only their columns, whose scores differ from one another as they did.
        """
        columns = np.unique([self.names.require(label, "the model's classes") for label in labels])
        return replace(self, prior=self.prior.with_fixed_bonus(self.seen), check=None)[columns]

    def __getitem__(self, columns: Integers) -> "Predictor":
        labels = [self.labels[column] for column in columns.tolist()]
        head = None if self.head is None else self.head[columns]
        gate = None if self.gate is None or self.head is None else self.gate.for_columns(self.head, columns)
        adaptation = self.adaptation and self.adaptation[columns]
        seen, prior, words = self.seen[columns], self.prior[columns], self.words and self.words[columns]
        return replace(
            self, labels=labels, seen=seen, head=head, prior=prior, gate=gate, adaptation=adaptation, words=words
        )

    def with_unseen_share(self, share: float) -> "Predictor":
        """Say how many of the inputs belong to unseen classes. It replaces any share given before.

        Args:
            share: From 0 to 1. Calibration assumes a half.

        Returns:
            A predictor whose probabilities are reweighted by Bayes' rule.
        """
        if not 0 <= share <= 1:
            raise InputError(f"The unseen share must lie between 0 and 1, not {share}. Write 5% as 0.05.")
        return replace(self, prior=replace(self.prior, unseen_share=share), check=None)

    def score_blocks(self, inputs: Inputs, out: Floats | None = None) -> Iterator[tuple[slice, Floats]]:
        """Score a bounded number of rows at a time.

        Args:
            inputs: From ``predictor.inputs.encoded(X)``.
            out: A ``(samples, classes)`` float32 array to write the scores into.

        Returns:
            Each range of rows with its ``(rows, classes)`` scores. Those of an unreadable row mean nothing.
        """
        return ((rows, scores) for rows, _, scores in self.features_and_scores(inputs, out))

    def features_and_scores(self, inputs: Inputs, out: Floats | None = None) -> Iterator[tuple[slice, Floats, Floats]]:
        """Do the work of :meth:`score_blocks`, and also give what was scored.

        Args:
            inputs: From ``predictor.inputs.encoded(X)``.
            out: A ``(samples, classes)`` float32 array to write the scores into.

        Returns:
            Each range of rows, with its features as the head takes them and its scores.
        """
        for rows, transformed in self._transformed_blocks(inputs):
            yield rows, transformed, self._scores(transformed, inputs, rows, None if out is None else out[rows])

    def _transformed_blocks(self, inputs: Inputs) -> Iterator[tuple[slice, Floats]]:
        transform, _ = self.ready()
        return transformed_blocks(inputs, transform, len(self.labels), self.focus)

    def _scores(self, transformed: Floats, inputs: Inputs, rows: slice, out: Floats | None) -> Floats:
        scores = self._scores_of_features(transformed, out)
        if self.words is not None and inputs.words is not None:
            scores *= self.words.average_weight
            scores += self.word_weight * self.words(inputs.words[rows]) + self.rest_of_prior
        return scores

    def _scores_of_features(self, transformed: Floats, out: Floats | None) -> Floats:
        if self.active_gate is None or self.head is None:
            return self._head_with_prior(transformed, out)
        scores = self.head(transformed, out)
        self.active_gate.apply(scores, transformed)
        if self.adaptation is not None:
            scores *= self.adaptation.weight
            scores += self.adaptation.head(transformed)
        scores += self.prior_logits
        return scores

    def decision_function(self, X: Any, device: str = "auto") -> Floats:
        """Score every class.

        Args:
            X: The inputs.
            device: Where an encoder runs.

        Returns:
            ``(samples, classes)`` calibrated scores, whose softmax is the probabilities.
        """
        inputs = self.inputs.encoded(X, device)
        scores = np.empty((len(inputs), len(self.labels)), np.float32)
        for _ in self.score_blocks(inputs, out=scores):
            pass
        return scores

    def predict_proba(self, X: Any, device: str = "auto") -> Floats:
        """Give every class's probability.

        Args:
            X: The inputs.
            device: Where an encoder runs.

        Returns:
            ``(samples, classes)`` probabilities, whose columns follow ``labels``.
        """
        scores = self.decision_function(X, device)
        for rows in row_blocks(*scores.shape):
            softmax(scores[rows], out=scores[rows])
        return scores

    def predict(self, X: Any, device: str = "auto") -> Array:
        """Name the most likely class.

        Args:
            X: The inputs.
            device: Where an encoder runs.

        Returns:
            ``(samples,)`` labels.
        """
        inputs = self.inputs.encoded(X, device)
        columns = np.empty(len(inputs), np.intp)
        for rows, block in self.score_blocks(inputs):
            block.argmax(1, out=columns[rows])
        return self.classes[columns]

    def top_k(self, X: Any, k: int = 1, device: str = "auto") -> tuple[Array, Floats]:
        """Name the most likely classes.

        Args:
            X: The inputs.
            k: How many for each, at most all.
            device: Where an encoder runs.

        Returns:
            ``(samples, k)`` labels, best first, and their ``(samples, k)`` probabilities.
        """
        predictions = self.predictions(self.inputs.encoded(X, device), k, with_novelty=False)
        return predictions.top_labels.astype(self.classes.dtype), predictions.top_probabilities

    def novelty(self, X: Any, device: str = "auto") -> Floats:
        """Say how strange each input is.

        Args:
            X: The inputs.
            device: Where an encoder runs.

        Returns:
            ``(samples,)`` values from 0 to 1: the share of inputs of known classes, seen or unseen, that look less
            strange. They are all 0 if the model has too little to judge by.
        """
        inputs = self.inputs.encoded(X, device)
        if len(self.marked):
            return self.predictions(inputs).novelty
        novelty = np.zeros(len(inputs))
        for rows, transformed in self._transformed_blocks(inputs) if self.familiarity else ():
            novelty[rows] = self._novelty(transformed, inputs, rows)
        return novelty

    def _novelty(self, transformed: Floats, inputs: Inputs, rows: slice) -> Floats | float:
        if self.familiarity is None:
            return 0.0
        novelty = self.familiarity(transformed)
        if len(self.learned) and len(odd := np.flatnonzero(novelty > USUAL_NOVELTY)):
            keys = inputs[rows.start + odd].fingerprints(self.learned.row_hash)
            novelty[odd[self.learned.holds(keys)]] = USUAL_NOVELTY
        return novelty

    def _chances_of_strangers(self, transformed: Floats, inputs: Inputs, rows: slice) -> Floats:
        """An input that was learned is as it was labelled."""
        chances = np.zeros(len(transformed)) if self.strangers is None else self.strangers(transformed)
        keys = inputs[np.arange(rows.start, rows.stop)].fingerprints(self.learned.row_hash)
        chances[self.learned.holds(keys)] = 0
        chances[are_among(keys, self.marked)] = 1
        return chances

    def classify(
        self,
        X: Any,
        *,
        min_confidence: float = 0.0,
        max_novelty: float = MAX_NOVELTY,
        top_k: int = 1,
        precision: float | None = None,
        device: str = "auto",
    ) -> Predictions:
        """Label the inputs that the model knows and is sure enough of. Warns if far too many are unfamiliar.

        Args:
            X: The inputs.
            min_confidence: Below this probability an input is ``"unsure"`` and gets no label.
            max_novelty: Above this :meth:`novelty` an input is ``"unfamiliar"`` and gets no label. 1 turns that off.
            top_k: How many of the most likely classes to keep for each input.
            precision: Label only so many that, with 90% confidence, this share of the labels is right, on inputs like
                those of the check sample. The others are ``"unsure"``.
            device: Where an encoder runs.

        Returns:
            A label, confidence, status and guess for every input, readable or not.
        """
        check_thresholds(min_confidence, max_novelty)
        min_confidence = max(min_confidence, threshold_for(self.check, precision, max_novelty))
        inputs = as_dataset(X, strings_are=self.inputs.kind).inputs
        predictions = joined([self.predictions(part, top_k) for part in encoded_parts(inputs, self.inputs, device)])
        predictions = replace(predictions, min_confidence=min_confidence, max_novelty=max_novelty)
        if len(self.marked) == 0:  # otherwise strangers are no news
            warn_of_strangers(predictions)
        return predictions

    def predictions(self, inputs: Inputs, top_k: int = 1, with_novelty: bool = True) -> Predictions:
        """Do the work of :meth:`classify`, with its default thresholds and without its warning.

        Args:
            inputs: From ``predictor.inputs.encoded_as_far_as_readable(X)``.
            top_k: How many of the most likely classes to keep for each input.
            with_novelty: If not, every novelty is 0, and the probabilities make no allowance for strangers.

        Returns:
            The predictions.
        """
        if top_k < 1:
            raise InputError(f"The number of labels to give must be at least 1, not {top_k}.")
        k, novelty = min(top_k, len(self.labels)), np.zeros(len(inputs))
        columns, probabilities = np.empty((len(inputs), k), np.intp), np.empty((len(inputs), k), np.float32)
        for rows, transformed, block in self.features_and_scores(inputs):
            best = block.argmax(1)[:, None] if k == 1 else np.sort(np.argpartition(block, -k)[:, -k:])
            columns[rows] = np.take_along_axis(best, np.argsort(-np.take_along_axis(block, best, 1), kind="stable"), 1)
            probabilities[rows] = np.take_along_axis(softmax(block), columns[rows], 1)
            if with_novelty:
                novelty[rows] = self._novelty(transformed, inputs, rows)
            if with_novelty and len(self.marked):
                chances = self._chances_of_strangers(transformed, inputs, rows)
                probabilities[rows] *= 1 - chances[:, None]
                as_marked = (chances > probabilities[rows, 0]) * (MAX_NOVELTY + (1 - MAX_NOVELTY) * chances)
                novelty[rows] = np.maximum(novelty[rows], as_marked)
        labels = self._shared_labels[columns]
        if unreadable := list(inputs.unreadable):
            labels = labels.astype(object)
            labels[unreadable], probabilities[unreadable], novelty[unreadable] = None, np.nan, np.nan
        return Predictions(labels, probabilities, novelty, inputs.unreadable)
