"""The covariances under which samples are compared with prototypes.

A prototype ``p`` travels with its *duals* ``inverse(covariance) @ p``, one for each covariance. Regression
and blending are linear, so they act on prototype and duals alike, and nothing of size
``feature_size ** 2`` is needed again.
"""

from dataclasses import dataclass

import numpy as np

from fieldguide.arrays import Floats, Integers, row_dots
from fieldguide.methods.linalg import add_to_diagonal, solve_positive
from fieldguide.methods.statistics import ClassStatistics

# Times the mean within-class variance, added to the diagonal: a fine covariance, then a coarse one.
SHRINKAGES = (0.1, 5.0)
# The third covariance is the coarse one plus this much of the covariance between classes.
BETWEEN_WEIGHT = 0.3
NOISE_PROBES = 48


@dataclass(frozen=True)
class Geometry:
    """Class means with their duals.

    Attributes:
        means: ``(1 + shrinkages, classes, feature_size)``: the means, then their duals.
        noise: ``(shrinkages,)`` mean squared distance of a new sample from its class's true mean, if measured.
    """

    means: Floats
    noise: Floats | None

    @classmethod
    def of(
        cls, statistics: ClassStatistics, freedom: int, *, own_units: bool, deviations: Floats | None = None
    ) -> "Geometry":
        """Solve under each shrinkage.

        Args:
            statistics: Of the training samples.
            freedom: The scatter's degrees of freedom.
            own_units: Shrink each column towards its own variance, so that no column's unit matters.
            deviations: Of held-out samples from their class means, to measure the noise.
        """
        classes, size = statistics.means.shape
        present = statistics.means[statistics.counts > 0]
        means = (statistics.means - present.mean(0)).astype(np.float32)
        probes = np.zeros((0, size), np.float32) if deviations is None else deviations[:NOISE_PROBES]
        rows = np.vstack([means, probes], dtype=np.float32)
        within, between = np.maximum(statistics.scatter.diagonal(), 0) / max(freedom, 1), present.var(0)
        if not own_units:
            within, between = within.mean(), between.mean()
        # With few samples to spare, the spread of the means stands in for the unknown within-class variance.
        floor = np.where(within + between > 1e-12, between * max(1 / (freedom + 1) ** 2, 1e-4), 1)
        solved = [
            solve_positive(
                add_to_diagonal(statistics.scatter / max(freedom, 1), amount * (within + floor) + floor), rows
            )
            for amount in SHRINKAGES
        ]
        noise = np.array([row_dots(probes, duals[classes:]).mean() for duals in solved]) if len(probes) else None
        return cls(np.stack([means, *(duals[:classes] for duals in solved)]), noise)

    def among(self, classes: Integers) -> Floats:
        """These classes' means and duals, centred among themselves, followed by duals under the third covariance."""
        means = self.means[:, classes]
        means -= means.mean(1, keepdims=True)
        points, duals = means[0], means[-1]
        weight = BETWEEN_WEIGHT / len(classes)
        # Woodbury's identity, solved on whichever side is smaller.
        if len(classes) <= points.shape[1]:
            damped = solve_positive(add_to_diagonal(weight * (points @ duals.T), 1), duals.T).T
        else:
            damped = duals @ np.linalg.inv(add_to_diagonal(weight * (points.T @ duals), 1))
        return np.concatenate([means, damped[None]])
