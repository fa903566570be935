"""What every method produces: a linear head with one column for each class."""

from dataclasses import dataclass

import numpy as np

from fieldguide.base.arrays import Array, Floats, Integers, positions_in

__all__ = ["Head"]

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
        """Score by the dot product with each class's prototype.

        Args:
            prototypes: ``(classes, feature_size)``.

        Returns:
            A head without a bias.
        """
        return cls(prototypes.T, np.zeros(len(prototypes), prototypes.dtype))

    @classmethod
    def join(cls, *heads: "Head") -> "Head":
        """Put heads side by side.

        Args:
            heads: Heads of one feature size.

        Returns:
            A head with all of their columns, in order.
        """
        return cls(np.vstack([head.weight.T for head in heads]).T, np.concatenate([head.bias for head in heads]))

    @classmethod
    def gather(cls, wanted: Integers, *parts: "tuple[Integers, Head]") -> "Head":
        """Pick the columns of some classes out of several heads.

        Args:
            wanted: ``(classes,)`` distinct numbers that identify the classes. Each must be in one of the parts.
            parts: Pairs of such numbers and the head with a column for each. A later part overrules an earlier one.

        Returns:
            A float32 head whose columns follow ``wanted``.
        """
        weights = np.empty((len(wanted), len(parts[0][1].weight)), np.float32)
        bias = np.empty(len(wanted), np.float32)
        for classes, head in parts:
            columns = positions_in(wanted, classes)
            if (columns < 0).any():
                columns, head = columns[columns >= 0], head[columns >= 0]
            weights[columns], bias[columns] = head.weight.T, head.bias
        return cls(weights.T, bias)

    def __getitem__(self, columns: Array) -> "Head":
        return Head(self.weight.T[columns].T, self.bias[columns])

    def __mul__(self, factor: float) -> "Head":
        return Head((self.weight * factor).astype(np.float32), (self.bias * factor).astype(np.float32))

    def __truediv__(self, temperature: float) -> "Head":
        return Head((self.weight / temperature).astype(np.float32), (self.bias / temperature).astype(np.float32))

    def __call__(self, transformed_features: Floats, out: Floats | None = None) -> Floats:
        """Score some samples.

        Args:
            transformed_features: ``(samples, feature_size)``.
            out: An array to write the result into.

        Returns:
            ``(samples, classes)`` scores.
        """
        scores: Floats = np.matmul(transformed_features, self.weight, out=out)
        scores += self.bias
        return scores
