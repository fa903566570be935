"""How strange an input is: the share of inputs of known classes that look less strange. NumPy alone applies it."""

from dataclasses import dataclass

import numpy as np

from fieldguide.base.arrays import Floats, row_dots
from fieldguide.head import Head


@dataclass(frozen=True)
class Detector:
    """A distance from what is known, and its scale.

    With ``x`` the features less ``origin``, the squared distance is ``|x|^2 - |x @ projection|^2 - max(anchors(x))``.

    Attributes:
        origin: ``(feature_size,)``.
        projection: ``(feature_size, directions)``: the directions in which a distance counts for less.
        anchors: ``2 x.a - |a|^2`` for each point ``a`` that the distance is measured from, plus its allowance.
        distances: Rising knots of the scale.
        logits: At each, the log odds that a known input lies nearer.
    """

    origin: Floats
    projection: Floats
    anchors: Head
    distances: Floats
    logits: Floats

    def __call__(self, transformed_features: Floats) -> Floats:
        """``(samples,)`` log odds that a known input lies nearer."""
        return np.interp(self.distances_of(transformed_features), self.distances, self.logits)

    def distances_of(self, transformed_features: Floats) -> Floats:
        return nearest_distances(transformed_features - self.origin, self.projection, self.anchors)


def anchors_at(points: Floats, allowances: Floats | float = 0.0) -> Head:
    """For ``(anchors, feature_size)`` points, from whose squared distances the allowances are taken."""
    return Head((2 * points).astype(np.float32).T, (allowances - row_dots(points, points)).astype(np.float32))


def no_projection(origin: Floats) -> Floats:
    """For a distance that counts the same in every direction."""
    return np.zeros((len(origin), 0), np.float32)


def nearest_distances(centred: Floats, projection: Floats, anchors: Head) -> Floats:
    """A :class:`Detector`'s distances, for features less its origin."""
    projected = centred @ projection
    squares = row_dots(centred, centred) - row_dots(projected, projected) - anchors(centred).max(1)
    return np.asarray(np.sqrt(squares.clip(min=0)))


@dataclass(frozen=True)
class Familiarity:
    """What a model is familiar with. An input's novelty is that of the detector which finds it least strange.

    Attributes:
        of_seen: Measures from the means of the classes that have examples enough.
        of_unseen: Measures from the names or else all the seen classes, on the scale of a class without examples.
        expects_unseen: Whether some class has too few examples for the first, so that the second is needed.
    """

    of_seen: Detector | None
    of_unseen: Detector | None
    expects_unseen: bool

    @property
    def detectors(self) -> list[Detector]:
        """Those in force. There are none if nothing says how strange the inputs of some class may look."""
        if not self.expects_unseen:
            return list(filter(None, [self.of_seen]))
        return list(filter(None, [self.of_seen, self.of_unseen])) if self.of_unseen else []

    def __call__(self, transformed_features: Floats) -> Floats:
        """``(samples,)`` values from 0 to 1; all 0 without a detector."""
        if not self.detectors:
            return np.zeros(len(transformed_features))
        logits = np.min([detector(transformed_features) for detector in self.detectors], axis=0)
        return np.asarray(1 / (1 + np.exp(-logits)))
