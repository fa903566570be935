"""Classify whatever a request holds. Nothing in it is ever taken for a path or a URL."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fieldguide.base.errors import InputError
from fieldguide.data.inputs import Inputs
from fieldguide.encoders import encode
from fieldguide.encoders.cache import no_cache
from fieldguide.prediction.predictions import Predictions
from fieldguide.prediction.predictor import Predictor
from fieldguide.report.predictions import prediction_rows

ANSWER_KEYS = ("label", "confidence", "status", "guess")
KINDS: dict[type, str] = {str: "texts", bytes: "images"}


@dataclass(frozen=True)
class Answerer:
    """A predictor with the options and the device that it is served with."""

    predictor: Predictor
    min_confidence: float
    max_novelty: float
    device: str
    top_k: int = 1

    def __call__(self, items: Sequence[Any]) -> list[dict[str, Any]]:
        """An answer for each text, uploaded file, row of features or other JSON value."""
        expected = self.predictor.inputs
        own = [row for row, item in enumerate(items) if KINDS.get(type(item)) == expected.kind]
        numeric = [row for row, item in enumerate(items) if _is_feature_row(item, expected.feature_size)]
        answers = [_unreadable(f"the model takes {self._takes()}")] * len(items)
        for rows, inputs in (
            (own, Inputs(expected.kind, [items[row] for row in own])),
            (numeric, Inputs("features", np.array([items[row] for row in numeric], np.float64))),
        ):
            for row, answer in zip(rows, self._answers(inputs) if rows else [], strict=True):
                answers[row] = answer
        return answers

    def warm_up(self) -> None:
        """Load the encoder and run it. Raises if the model cannot answer."""
        expected = self.predictor.inputs
        samples: dict[str, Any] = {
            "texts": ["hello", "good morning to you", "\N{GREEK SMALL LETTER ALPHA}" * 5],  # has the scripts looked up
            "images": [np.zeros((8, 8, 3), np.uint8), np.ones((8, 8, 3), np.uint8)],
            "features": np.zeros((0, expected.feature_size)),
        }
        self.predictor.ready()
        for some in (samples[expected.kind][:1], samples[expected.kind]):  # a lone input is run in another way
            self._classified(Inputs(expected.kind, some))

    def _answers(self, inputs: Inputs) -> list[dict[str, Any]]:
        try:
            rows = prediction_rows(range(len(inputs)), self._classified(inputs))
        except InputError as error:  # one client's input must not fail the others in its batch
            if len(inputs) == 1:
                return [_unreadable(str(error))]
            return [answer for row in range(len(inputs)) for answer in self._answers(inputs[np.array([row])])]
        return [_unreadable(row["reason"]) if row["reason"] else _answer(row) for row in rows]

    def _classified(self, inputs: Inputs) -> Predictions:
        encoder = self.predictor.inputs.encoder
        with no_cache():
            if encoder is not None and not inputs.are_encoded:  # without the look at their language, which is slow
                inputs = encode(encoder, inputs, self.device)
            features = self.predictor.inputs.encoded_as_far_as_readable(inputs, self.device)
        predictions = self.predictor.predictions(features, self.top_k)
        return predictions.with_thresholds(self.min_confidence, self.max_novelty)

    def _takes(self) -> str:
        rows = f"lists of {self.predictor.inputs.feature_size} numbers"
        others = {"texts": "strings, or ", "images": "uploaded photos, or ", "features": ""}
        return others[self.predictor.inputs.kind] + rows


def _is_feature_row(item: Any, size: int) -> bool:
    if not isinstance(item, list) or len(item) != size:
        return False
    return all(type(value) is float or (type(value) is int and value.bit_length() < 1000) for value in item)


def _answer(row: dict[str, Any]) -> dict[str, Any]:
    return {key: row[key] for key in (*ANSWER_KEYS, "top") if key in row}


def _unreadable(reason: str) -> dict[str, Any]:
    return dict.fromkeys(ANSWER_KEYS) | {"status": "unreadable", "reason": reason}
