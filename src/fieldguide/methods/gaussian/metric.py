"""The covariances under which samples are compared with prototypes.

A prototype ``p`` travels with its *duals* ``inverse(covariance) @ p``, one for each covariance. Regression
and blending are linear, so they act on prototype and duals alike, and nothing of size
``feature_size ** 2`` is needed again.
"""

from dataclasses import dataclass

import numpy as np

from fieldguide.base.arrays import Floats, Integers, row_dots
from fieldguide.methods.linalg import add_to_diagonal, solve_positive
from fieldguide.methods.statistics import ClassStatistics

# Times the mean within-class variance, added to the diagonal: a fine covariance, then a coarse one.
SHRINKAGES = (0.04, 4.0)
NOISE_PROBES = 48


@dataclass(frozen=True)
class Geometry:
    """Class means with their duals.

    Attributes:
        means: ``(1 + shrinkages, classes, feature_size)``: the means, then their duals.
        noise: ``(shrinkages,)`` mean squared distance of a new sample from its class's true mean, if measured.
        inverses: The identity and its duals, in the form of ``means``, if asked for.
    """

    means: Floats
    noise: Floats | None
    inverses: Floats | None

    @classmethod
    def of(
        cls,
        statistics: ClassStatistics,
        *,
        own_units: bool,
        invert: bool,
        classes: Integers | None = None,
        deviations: Floats | None = None,
    ) -> "Geometry":
        """Solve under each shrinkage.

        Args:
            statistics: Of the training samples.
            own_units: Shrink each column towards its own variance, so that no column's unit matters.
            invert: Give the inverses too, for points that are not known yet.
            classes: The classes wanted, if not all.
            deviations: Of held-out samples from their class means, to measure the noise.
        """
        freedom, size = statistics.degrees_of_freedom, len(statistics.scatter)
        present = statistics.means[statistics.counts > 0]
        means = (statistics.means[slice(None) if classes is None else classes] - present.mean(0)).astype(np.float32)
        probes = np.zeros((0, size), np.float32) if deviations is None else deviations[:NOISE_PROBES]
        rows = np.vstack([means, np.eye(size * invert, size), probes], dtype=np.float32)
        within, between = np.maximum(statistics.scatter.diagonal(), 0) / max(freedom, 1), present.var(0)
        if not own_units:
            within, between = within.mean(), between.mean()
        # With few samples to spare, the spread of the means stands in for the unknown within-class variance.
        floor = np.where(within + between > 1e-12, between * max(1 / (freedom + 1) ** 2, 1e-4), 1)
        # The covariance is the scatter over its freedom; dividing the small arrays instead spares a pass over it.
        scale = max(freedom, 1)
        diagonals = [scale * (amount * (within + floor) + floor) for amount in SHRINKAGES]
        solved = [
            solve_positive(add_to_diagonal(statistics.scatter.copy(), diagonal), scale * rows) for diagonal in diagonals
        ]
        lifted, inverses, probed = np.split(np.stack([rows, *solved]), [len(means), len(rows) - len(probes)], axis=1)
        noise = row_dots(probed[:1], probed[1:]).mean(1) if len(probes) else None
        return cls(lifted, noise, inverses if invert else None)


def widened(duals: Floats, directions: Floats, direction_duals: Floats, weight: float) -> Floats:
    """The duals under their covariance plus ``weight`` times that of ``directions``.

    This is Woodbury's identity, solved on whichever side is smaller.
    """
    count, size = directions.shape
    if count > size:
        inverse: Floats = np.linalg.inv(add_to_diagonal(weight / count * (directions.T @ direction_duals), 1))
        return duals @ inverse
    gram = add_to_diagonal(directions @ direction_duals.T, count / weight)
    return duals - solve_positive(gram, duals @ directions.T) @ direction_duals
