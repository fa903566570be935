"""Classes' prototypes, and the base scorers that compare a sample with them."""

from dataclasses import dataclass

import numpy as np

from fieldguide.base.arrays import Floats, Integers, row_blocks, row_dots, unit_rows
from fieldguide.data.descriptors import Descriptors
from fieldguide.methods.gaussian.regression import DescriptorSpace, Regression
from fieldguide.methods.gaussian.shared_space import SharedSpace
from fieldguide.statistics.scorers import Scorer

# Sharpness and noise: a nearly linear kernel that extrapolates, and a local one that copies the nearest classes.
SMOOTH, LOCAL = (0.1, 0.04), (1.0, 0.06)
COVARIANCES = ("fine", "residual", "between")
# The hubness correction is the mean distance to this many of the seen classes.
NEIGHBOURS = 3
# Brings centred cosines to about the size of logits.
COSINE_SCALE = 10.0


@dataclass(frozen=True)
class Prototypes:
    """The prototypes' ``points`` and, for each covariance, their duals and squared lengths."""

    points: Floats
    duals: list[Floats]
    lengths: list[Floats]


@dataclass(frozen=True)
class PrototypeModel:
    """What makes the base scorers for any descriptor.

    Attributes:
        origin: The mean of the seen classes' means. Prototypes are relative to it.
        radius: The usual distance of a sample from it.
        space: Distances between descriptors.
        regressions: From those to prototypes: under the smooth kernel, and under the local one with fine duals alone.
        landmarks: ``(seen, feature_size)`` prototypes of the seen classes.
        landmark_lengths: Their squared lengths under the last covariance.
        shared: Present where descriptions and features share a space.
        inverses: ``(4, feature_size, feature_size)``: there, the identity with its duals.
    """

    origin: Floats
    radius: float
    space: DescriptorSpace
    regressions: list[Regression]
    landmarks: Floats
    landmark_lengths: Floats
    shared: SharedSpace | None
    inverses: Floats | None

    def scorers(self, descriptors: Descriptors) -> dict[str, Scorer]:
        """For classes that are known by their descriptors alone."""
        distances = self.space.distances(descriptors.vectors)
        trend = np.zeros((1, 1, 1), np.float32)
        if self.shared is not None and self.inverses is not None and descriptors.shared is not None:
            trend = self.shared.trend(descriptors.shared, self.inverses)
        both = []
        for regression in self.regressions:
            points, *duals = regression.predict(distances) + trend[: len(regression.level)]
            both.append(Prototypes(points, duals, [row_dots(points, dual) for dual in duals]))
        return self.scorers_of(both, descriptors, np.full(len(descriptors), -1))

    def scorers_of(self, both: list[Prototypes], descriptors: Descriptors, own: Integers) -> dict[str, Scorer]:
        """From the prototypes under each kernel. ``own`` is each class's landmark, or -1."""
        prototypes, local = both
        scorers = {
            covariance: Scorer.around(self.origin, duals, -lengths / 2)
            for covariance, duals, lengths in zip(COVARIANCES, prototypes.duals, prototypes.lengths, strict=True)
        }
        scorers["local"] = Scorer.around(self.origin, local.duals[0], -local.lengths[0] / 2)
        typical = float(np.median(self.landmark_lengths))
        to_typical_length = np.sqrt(typical / np.maximum(prototypes.lengths[-1], 1e-3 * typical + 1e-30))
        scorers["direction"] = Scorer.around(self.origin, prototypes.duals[-1] * to_typical_length[:, None])
        fine_lengths = np.sqrt(np.maximum(prototypes.lengths[0], 1e-3 * typical + 1e-30))
        scorers["fine direction"] = Scorer.around(self.origin, prototypes.duals[0] / fine_lengths[:, None])
        scorers["cosine"] = Scorer.around(self.origin, unit_rows(prototypes.points) * (COSINE_SCALE / self.radius))
        scorers["hubness"] = Scorer(
            None, self._distance_to_neighbours(prototypes.duals[-1], prototypes.lengths[-1], own)
        )
        scorers["constant"] = Scorer(None, np.ones(len(own), np.float32))
        if self.shared is not None and descriptors.shared is not None:
            scorers |= self.shared.scorers(descriptors.shared, self.origin)
        return scorers

    def _distance_to_neighbours(self, duals: Floats, lengths: Floats, own: Integers) -> Floats:
        """Mean squared distance to the nearest seen classes other than itself. A crowded prototype is a hub."""
        neighbours, result = min(NEIGHBOURS, len(self.landmarks) - 1), np.zeros(len(duals), np.float32)
        if neighbours == 0:
            return result
        for rows in row_blocks(len(duals), len(self.landmarks)):
            distances = self.landmark_lengths - 2 * (duals[rows] @ self.landmarks.T)
            seen = np.flatnonzero(own[rows] >= 0)
            distances[seen, own[rows][seen]] = np.inf
            result[rows] = np.partition(distances, neighbours - 1)[:, :neighbours].mean(1) + lengths[rows]
        return result
