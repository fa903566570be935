"""Classify whatever a request holds. Nothing in it is ever taken for a path or a URL."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np

from fieldguide.base.errors import InputError
from fieldguide.base.threads import one_blas_thread
from fieldguide.data.inputs import Inputs
from fieldguide.encoders import encode
from fieldguide.encoders.cache import no_cache
from fieldguide.multilabel.predictor import MultiLabelPredictor
from fieldguide.persistence.model_file import AnyPredictor
from fieldguide.prediction.check import NO_THRESHOLD, threshold_for
from fieldguide.prediction.predictions import MAX_NOVELTY
from fieldguide.prediction.predictor import Predictor
from fieldguide.report.predictions import prediction_rows, rounded

ANSWER_KEYS = ("label", "confidence", "status", "guess")
KINDS: dict[type, str] = {str: "texts", bytes: "images"}
# Clients may ask for any number of different precisions.
REMEMBERED_THRESHOLDS = 256

P = TypeVar("P", bound=AnyPredictor)


@dataclass(frozen=True)
class Answerer(Generic[P]):
    """A predictor with the device that it is served on. ``options`` names the fields that a request may set.

    ``thresholds`` gives this model's threshold for a precision and a greatest novelty, and remembers it.
    """

    predictor: P
    device: str
    thresholds: Callable[[float | None, float], float]
    min_confidence: float = 0.0
    max_novelty: float = MAX_NOVELTY
    precision: float | None = None
    threshold: float = 0.0
    options: ClassVar[tuple[str, ...]]
    is_multi_label: ClassVar[bool]

    def with_options(self, options: Mapping[str, Any]) -> Self:
        """Refuses those that the model cannot follow, such as a precision without a check sample."""
        for name in options:
            if name not in self.options:
                raise InputError(f"{name} does not apply to a model that gives several labels. Leave it out.")
        new = replace(self, **options)
        if new.is_multi_label and new.min_confidence and new.precision is not None:
            raise InputError("A precision is promised for whole lists of labels. Give it with a min_confidence of 0.")
        return replace(new, threshold=self.thresholds(new.precision, new.max_novelty))

    def __call__(self, items: Sequence[Any]) -> list[dict[str, Any]]:
        """An answer for each text, uploaded file, row of features or other JSON value."""
        expected = self.predictor.inputs
        own = [row for row, item in enumerate(items) if KINDS.get(type(item)) == expected.kind]
        numeric = [row for row, item in enumerate(items) if _is_feature_row(item, expected.feature_size)]
        answers = [self._unreadable(f"the model takes {self._takes()}")] * len(items)
        for rows, inputs in (
            (own, Inputs(expected.kind, [items[row] for row in own])),
            (numeric, Inputs("features", np.array([items[row] for row in numeric], np.float64))),
        ):
            for row, answer in zip(rows, self._answers(inputs) if rows else [], strict=True):
                answers[row] = answer
        return answers

    def warm_up(self) -> None:
        """Load the encoder and run it. Raises if the model cannot answer, and warns if it will label nothing."""
        if self.threshold == NO_THRESHOLD:
            threshold_for(self.predictor.check, self.precision, self.max_novelty)
        expected = self.predictor.inputs
        samples: dict[str, Any] = {
            "texts": ["hello", "good morning to you", "\N{GREEK SMALL LETTER ALPHA}" * 5],  # has the scripts looked up
            "images": [np.zeros((8, 8, 3), np.uint8), np.ones((8, 8, 3), np.uint8)],
            "features": np.zeros((0, expected.feature_size)),
        }
        for some in (samples[expected.kind][:1], samples[expected.kind]):  # a lone input is run in another way
            self._classified(Inputs(expected.kind, some))

    def _answers(self, inputs: Inputs) -> list[dict[str, Any]]:
        try:
            return self._classified(inputs)
        except InputError as error:  # one client's input must not fail the others in its batch
            if len(inputs) == 1:
                return [self._unreadable(str(error))]
            return [answer for row in range(len(inputs)) for answer in self._answers(inputs[np.array([row])])]

    def _classified(self, inputs: Inputs) -> list[dict[str, Any]]:
        encoder = self.predictor.inputs.encoder
        if encoder is None or inputs.are_encoded:
            return self._of_features(self.predictor.inputs.encoded_as_far_as_readable(inputs, self.device))
        with no_cache():
            inputs = encode(encoder, inputs, self.device)  # without the look at their language, which is slow
        with one_blas_thread():  # its others would spin afterwards, and take the cores from the next batch's encoder
            return self._of_features(self.predictor.inputs.encoded_as_far_as_readable(inputs, self.device))

    def _takes(self) -> str:
        rows = f"lists of {self.predictor.inputs.feature_size} numbers"
        others = {"texts": "strings, or ", "images": "uploaded photos, or ", "features": ""}
        return others[self.predictor.inputs.kind] + rows

    def _of_features(self, features: Inputs) -> list[dict[str, Any]]:
        raise NotImplementedError

    def _unreadable(self, reason: str) -> dict[str, Any]:
        raise NotImplementedError


@dataclass(frozen=True)
class OneLabelAnswerer(Answerer[Predictor]):
    top_k: int = 1
    options = ("top_k", "min_confidence", "max_novelty", "precision")
    is_multi_label = False

    def _of_features(self, features: Inputs) -> list[dict[str, Any]]:
        predictions = self.predictor.predictions(features, self.top_k)
        least = max(self.min_confidence, self.threshold)
        predictions = replace(predictions, min_confidence=least, max_novelty=self.max_novelty)
        rows = prediction_rows(range(len(features)), predictions)
        return [self._unreadable(row["reason"]) if row["reason"] else _answer(row) for row in rows]

    def _unreadable(self, reason: str) -> dict[str, Any]:
        return dict.fromkeys(ANSWER_KEYS) | {"status": "unreadable", "reason": reason}


class MultiLabelAnswerer(Answerer[MultiLabelPredictor]):
    options = ("min_confidence", "precision")
    is_multi_label = True

    def _of_features(self, features: Inputs) -> list[dict[str, Any]]:
        given = self.predictor.predictions(features, self.min_confidence).with_threshold(self.threshold)
        return [
            {"labels": labels, "probabilities": rounded(np.array(own)).tolist(), "status": status, "reason": reason}
            for labels, own, status, reason in zip(given, given.probabilities, given.status, given.reason, strict=True)
        ]

    def _unreadable(self, reason: str) -> dict[str, Any]:
        return {"labels": [], "probabilities": [], "status": "unreadable", "reason": reason}


def answerer_for(predictor: AnyPredictor, device: str) -> Answerer[Any]:
    """With the default options."""
    # It is quiet, since nothing that a client sends is logged.
    thresholds = lru_cache(REMEMBERED_THRESHOLDS)(partial(threshold_for, predictor.check, quiet=True))
    if isinstance(predictor, MultiLabelPredictor):
        return MultiLabelAnswerer(predictor, device, thresholds)
    predictor.ready()
    return OneLabelAnswerer(predictor, device, thresholds)


def _is_feature_row(item: Any, size: int) -> bool:
    if not isinstance(item, list) or len(item) != size:
        return False
    return all(type(value) is float or (type(value) is int and value.bit_length() < 1000) for value in item)


def _answer(row: dict[str, Any]) -> dict[str, Any]:
    return {key: row[key] for key in (*ANSWER_KEYS, "top") if key in row}
