"""A label, or a reason for none, for every input."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from fieldguide.base.arrays import Array, Floats, joined_entries
from fieldguide.base.errors import InputError, warn

COLUMNS = ("label", "confidence", "status", "guess", "novelty", "reason")
MAX_NOVELTY = 0.99
# Later inputs always differ a little from the training ones, so up to this multiple of chance gets no warning.
TOLERATED_MULTIPLE, LEAST_TOLERATED_SHARE = 3, 0.05


@dataclass(frozen=True)
class Predictions:
    """What a model makes of some inputs, in their order.

    Attributes:
        top_labels: ``(samples, k)`` most likely labels, best first; ``None`` for an unreadable input.
        top_probabilities: ``(samples, k)``: their probabilities; NaN for an unreadable input.
        novelty: ``(samples,)``: how strange each input is, from 0 to 1; NaN for an unreadable one.
        unreadable: For each row that could not be read, why.
        min_confidence: An input whose best class is less likely than this gets no label.
        max_novelty: Nor does one that is stranger than this.
    """

    top_labels: Array
    top_probabilities: Floats
    novelty: Floats
    unreadable: Mapping[int, str]
    min_confidence: float = 0.0
    max_novelty: float = MAX_NOVELTY

    def __len__(self) -> int:
        return len(self.top_labels)

    @property
    def guess(self) -> Array:
        """``(samples,)``: the most likely class, however unsure."""
        return self.top_labels[:, 0]

    @property
    def confidence(self) -> Floats:
        """``(samples,)``: the probability of the guess."""
        return self.top_probabilities[:, 0]

    @cached_property
    def status(self) -> Array:
        """``(samples,)``: ``"ok"``, ``"unsure"``, ``"unfamiliar"`` or ``"unreadable"``."""
        status = np.full(len(self), "ok", object)
        status[self.confidence < self.min_confidence] = "unsure"
        status[self.novelty > self.max_novelty] = "unfamiliar"
        status[list(self.unreadable)] = "unreadable"
        return status

    @cached_property
    def label(self) -> Array:
        """``(samples,)``: the guess where the status is ``"ok"``, and otherwise ``None``."""
        return np.where(self.status == "ok", self.guess.astype(object), np.array(None))

    @cached_property
    def reason(self) -> Array:
        """``(samples,)``: why an input is unreadable, and otherwise ``None``."""
        reasons = np.full(len(self), None, object)
        reasons[list(self.unreadable)] = list(self.unreadable.values())
        return reasons

    def with_thresholds(self, min_confidence: float, max_novelty: float) -> "Predictions":
        """Draw the lines between the statuses elsewhere.

        Args:
            min_confidence: As for ``classify``.
            max_novelty: As for ``classify``.

        Returns:
            The same guesses, with other labels and statuses.
        """
        check_thresholds(min_confidence, max_novelty)
        return replace(self, min_confidence=min_confidence, max_novelty=max_novelty)

    def to_pandas(self) -> Any:
        """Make a table. This needs pandas.

        Returns:
            A DataFrame with the columns ``label``, ``confidence``, ``status``, ``guess``, ``novelty`` and ``reason``.
        """
        import pandas

        return pandas.DataFrame({name: getattr(self, name) for name in COLUMNS})


def joined(parts: Sequence[Predictions]) -> Predictions:
    """The predictions for several runs of inputs, one after another."""
    return replace(
        parts[0],
        top_labels=np.concatenate([part.top_labels for part in parts]),
        top_probabilities=np.concatenate([part.top_probabilities for part in parts]),
        novelty=np.concatenate([part.novelty for part in parts]),
        unreadable=joined_entries([part.unreadable for part in parts], [len(part) for part in parts]),
    )


def check_thresholds(min_confidence: float = 0.0, max_novelty: float = MAX_NOVELTY) -> None:
    """Refuse a threshold that is not a share."""
    for name, threshold in (("least confidence", min_confidence), ("greatest novelty", max_novelty)):
        if not 0 <= threshold <= 1:
            raise InputError(f"The {name} must lie between 0 and 1, not {threshold}. Write 80% as 0.8.")


def are_too_many(unfamiliar: int, samples: int, max_novelty: float = MAX_NOVELTY) -> bool:
    """Whether far more inputs are unfamiliar than chance allows."""
    tolerated = samples * max(TOLERATED_MULTIPLE * (1 - max_novelty), LEAST_TOLERATED_SHARE)
    return bool(unfamiliar > tolerated + 3 * tolerated**0.5 + 3)


def warn_of_strangers(predictions: Predictions) -> None:
    """Say what it means if far more inputs are unfamiliar than chance allows."""
    samples, limit = len(predictions) - len(predictions.unreadable), predictions.max_novelty
    if are_too_many(unfamiliar := int((predictions.novelty > limit).sum()), samples, limit):
        warn(
            f"{unfamiliar:,} of the {samples:,} inputs ({unfamiliar / samples:.0%}) are unfamiliar, where chance "
            f"allows about {1 - limit:.0%}. The data has changed, or a class is missing. `suggest` picks some.",
            stacklevel=3,
        )
