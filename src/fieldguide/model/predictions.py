"""A label, or a reason for none, for every input."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fieldguide.base.arrays import Array, Floats
from fieldguide.base.errors import InputError


@dataclass(frozen=True)
class Predictions:
    """What a model makes of some inputs, in their order.

    Attributes:
        top_labels: ``(samples, k)`` most likely labels, best first.
        top_probabilities: ``(samples, k)``: their probabilities.
        min_confidence: An input whose best class is less likely than this gets no label.
    """

    top_labels: Array
    top_probabilities: Floats
    min_confidence: float = 0.0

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

    @property
    def status(self) -> Array:
        """``(samples,)``: ``"ok"``, or ``"unsure"`` below the least confidence."""
        return np.where(self.confidence >= self.min_confidence, "ok", "unsure")

    @property
    def label(self) -> Array:
        """``(samples,)``: the guess where the status is ``"ok"``, and otherwise ``None``."""
        return np.where(self.status == "ok", self.guess.astype(object), np.array(None))

    def to_pandas(self) -> Any:
        """Make a table. This needs pandas.

        Returns:
            A DataFrame with the columns ``label``, ``confidence``, ``status`` and ``guess``.
        """
        import pandas

        return pandas.DataFrame({name: getattr(self, name) for name in ("label", "confidence", "status", "guess")})


def check_min_confidence(min_confidence: float) -> None:
    """Refuse a threshold that is not a probability."""
    if not 0 <= min_confidence <= 1:
        raise InputError(f"The least confidence must lie between 0 and 1, not {min_confidence}. Write 80% as 0.8.")
