"""What every method produces: a linear head, and the calibration that makes its scores comparable."""

from dataclasses import dataclass

import numpy as np

from fieldguide.arrays import Array, Floats, Integers

# The bias of a class with neither a descriptor nor an example. Finite, so that arithmetic on scores stays so.
NEVER = -1e9


@dataclass(frozen=True)
class Head:
    """Scores are ``transformed_features @ weight + bias``, with one column per class.

    Attributes:
        weight: ``(feature_size, classes)``.
        bias: ``(classes,)``.
    """

    weight: Floats
    bias: Floats

    def __post_init__(self) -> None:
        if self.weight.ndim != 2 or self.bias.shape != self.weight.shape[1:]:
            raise ValueError(f"A weight of shape {self.weight.shape} does not fit a bias of shape {self.bias.shape}.")

    @classmethod
    def from_prototypes(cls, prototypes: Floats) -> "Head":
        """Score by the dot product with each of ``(classes, feature_size)`` prototypes."""
        return cls(prototypes.T, np.zeros(len(prototypes), prototypes.dtype))

    @classmethod
    def join(cls, *heads: "Head") -> "Head":
        """Put the heads' columns side by side."""
        return cls(np.vstack([head.weight.T for head in heads]).T, np.concatenate([head.bias for head in heads]))

    def arranged(self, classes: Integers, wanted: Integers) -> "Head":
        """The columns of the ``wanted`` classes, given each column's class. Of two for one class, the later counts."""
        order = np.argsort(classes, kind="stable")
        return self[order[np.searchsorted(classes[order], wanted, side="right") - 1]]

    def __getitem__(self, columns: Array) -> "Head":
        return Head(self.weight.T[columns].T, self.bias[columns])

    def __call__(self, transformed_features: Floats, out: Floats | None = None) -> Floats:
        scores: Floats = np.matmul(transformed_features, self.weight, out=out)
        scores += self.bias
        return scores


@dataclass(frozen=True)
class Calibration:
    """Calibrated scores are ``(scores - offset * seenness) / temperature``.

    A class's seenness is 0 without examples and 1 with many.
    """

    offset: float = 0.0
    temperature: float = 1.0

    def apply(self, head: Head, seenness: Floats | float) -> Head:
        """The head whose scores are calibrated."""
        bias = (head.bias - self.offset * seenness) / self.temperature
        return Head((head.weight / self.temperature).astype(np.float32), bias.astype(np.float32))


@dataclass(frozen=True)
class Estimate:
    """An estimate of S, U and H, as fractions, from classes and samples held out of the training data.

    It is not a test result: the same held-out data chose the calibration, and your unseen classes may be
    harder, easier or more numerous. Each spread is a standard error over classes.
    """

    seen: float
    unseen: float
    harmonic: float
    seen_spread: float
    unseen_spread: float
    harmonic_spread: float
    held_out_classes: int
