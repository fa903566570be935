"""The one step beyond a linear head: classes with few or no examples are measured against the best well-known one."""

from dataclasses import dataclass, replace

import numpy as np

from fieldguide.base.arrays import Booleans, Floats, Integers
from fieldguide.head import Head


@dataclass(frozen=True)
class Gate:
    """Joins two sets of scores that are each good at one question.

    The head's columns for classes with many examples say *which* of them an input is. Its other, gated columns are
    on the scale of ``reference``, which says *whether* the input is one of them. A gated column's score becomes the
    best well-known class's score plus its own lead over the best of the reference.

    Attributes:
        gated: ``(columns,)``: which of the head's columns are gated.
        reference: A column for every well-known class, on the gated columns' scale.
        dropped: The head's columns of well-known classes that are no longer predicted. They still count as the best,
            so that removing a class leaves the others' scores as they were.
    """

    gated: Booleans
    reference: Head
    dropped: Head

    def apply(self, scores: Floats, transformed_features: Floats) -> None:
        """Change the head's ``(samples, columns)`` scores in place."""
        best = np.maximum(_best(scores[:, ~self.gated]), _best(self.dropped(transformed_features)))
        shift = best - _best(self.reference(transformed_features))
        scores[:, self.gated] += shift[:, None]

    def for_columns(self, head: Head, columns: Integers) -> "Gate":
        is_dropped = ~self.gated
        is_dropped[columns] = False
        return replace(self, gated=self.gated[columns], dropped=Head.join(self.dropped, head[is_dropped]))


def _best(scores: Floats) -> Floats:
    best: Floats = scores.max(1, initial=-np.inf)
    return best
