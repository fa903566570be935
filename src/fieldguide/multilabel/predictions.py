"""The labels of some inputs."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np

from fieldguide.base.arrays import Array, Floats, joined_entries
from fieldguide.data.names import Label


class MultiLabelPredictions(list[list[Label]]):
    """A list of labels for every input, likeliest first. It is a plain list, with these attributes beside.

    Attributes:
        labels: The lists. An input that no class fits has an empty one, and so has one that cannot be read.
        probabilities: For each input, those of its labels.
        unreadable: For each row that could not be read, why.
        unsure: The rows whose labels were left out to keep a promised precision.
    """

    def __init__(
        self,
        labels: Iterable[list[Label]],
        probabilities: list[list[float]],
        unreadable: Mapping[int, str],
        unsure: Sequence[int] = (),
    ) -> None:
        super().__init__(labels)
        self.probabilities, self.unreadable, self.unsure = probabilities, unreadable, unsure

    @classmethod
    def join(cls, parts: Sequence["MultiLabelPredictions"]) -> "MultiLabelPredictions":
        """Put several runs of inputs one after another.

        Args:
            parts: Their predictions.

        Returns:
            Those of all.
        """
        unreadable = joined_entries([part.unreadable for part in parts], list(map(len, parts)))
        unsure = joined_entries([dict.fromkeys(part.unsure, "") for part in parts], list(map(len, parts)))
        return cls(chain(*parts), [own for part in parts for own in part.probabilities], unreadable, list(unsure))

    def with_threshold(self, threshold: float) -> "MultiLabelPredictions":
        """Leave out all the labels of an input whose :attr:`confidence` is too low.

        Args:
            threshold: The least confidence.

        Returns:
            The predictions, with those inputs ``"unsure"``.
        """
        unsure = set(np.flatnonzero(self.confidence < threshold).tolist()) if threshold else set()
        labels = ([] if row in unsure else own for row, own in enumerate(self))
        probabilities = [[] if row in unsure else own for row, own in enumerate(self.probabilities)]
        return MultiLabelPredictions(labels, probabilities, self.unreadable, sorted(unsure.union(self.unsure)))

    @property
    def labels(self) -> list[list[Label]]:
        return list(self)

    @property
    def confidence(self) -> Floats:
        """``(samples,)``: the probability that all of an input's labels are right; NaN if it has none."""
        return np.array([np.prod(own) if own else np.nan for own in self.probabilities])

    @property
    def status(self) -> Array:
        """``(samples,)``: ``"ok"``, ``"unsure"`` or ``"unreadable"``."""
        status = np.full(len(self), "ok", object)
        status[list(self.unsure)] = "unsure"
        status[list(self.unreadable)] = "unreadable"
        return status

    @property
    def reason(self) -> list[str | None]:
        """For each input, why it is unreadable, and otherwise ``None``."""
        return list(map(self.unreadable.get, range(len(self))))

    def to_pandas(self) -> Any:
        """Make a table. This needs pandas.

        Returns:
            A DataFrame with the columns ``labels``, ``probabilities``, ``status`` and ``reason``.
        """
        import pandas

        return pandas.DataFrame({name: getattr(self, name) for name in ("labels", "probabilities", "status", "reason")})
