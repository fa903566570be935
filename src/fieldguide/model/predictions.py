"""A label, or a reason for none, for every input."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from fieldguide.base.arrays import Array, Floats, joined_entries
from fieldguide.base.errors import InputError

COLUMNS = ("label", "confidence", "status", "guess", "reason")


@dataclass(frozen=True)
class Predictions:
    """What a model makes of some inputs, in their order.

    Attributes:
        top_labels: ``(samples, k)`` most likely labels, best first; ``None`` for an unreadable input.
        top_probabilities: ``(samples, k)``: their probabilities; NaN for an unreadable input.
        min_confidence: An input whose best class is less likely than this gets no label.
        unreadable: For each row that could not be read, why.
    """

    top_labels: Array
    top_probabilities: Floats
    min_confidence: float = 0.0
    unreadable: Mapping[int, str] = field(default_factory=dict)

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
        """``(samples,)``: ``"ok"``, ``"unsure"`` below the least confidence, or ``"unreadable"``."""
        status = np.full(len(self), "ok", object)
        status[self.confidence < self.min_confidence] = "unsure"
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

    def to_pandas(self) -> Any:
        """Make a table. This needs pandas.

        Returns:
            A DataFrame with the columns ``label``, ``confidence``, ``status``, ``guess`` and ``reason``.
        """
        import pandas

        return pandas.DataFrame({name: getattr(self, name) for name in COLUMNS})


def joined(parts: Sequence[Predictions]) -> Predictions:
    """The predictions for several runs of inputs, one after another."""
    return Predictions(
        np.concatenate([part.top_labels for part in parts]),
        np.concatenate([part.top_probabilities for part in parts]),
        parts[0].min_confidence,
        joined_entries([part.unreadable for part in parts], [len(part) for part in parts]),
    )


def check_min_confidence(min_confidence: float) -> None:
    """Refuse a threshold that is not a probability."""
    if not 0 <= min_confidence <= 1:
        raise InputError(f"The least confidence must lie between 0 and 1, not {min_confidence}. Write 80% as 0.8.")
