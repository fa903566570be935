"""The covariances under which samples are compared with prototypes.

A prototype ``p`` travels with its *duals* ``inverse(covariance) @ p``, one for each covariance. Regression
and blending are linear, so they act on prototype and duals alike, and nothing of size
``feature_size ** 2`` is needed again. Such arrays have the points first, then their duals, along their first axis.
"""

from dataclasses import dataclass

import numpy as np

from fieldguide.base.arrays import Floats, Integers, row_dots
from fieldguide.statistics.class_statistics import ClassStatistics
from fieldguide.statistics.linalg import add_to_diagonal, solve_positive

# Times the mean within-class variance, added to the diagonal: a fine covariance, then a coarse one.
SHRINKAGES = (0.04, 4.0)
# Both grow by this times the squared ratio of features to samples, where the covariance itself is uncertain.
SHRINKAGE_FOR_FEW_SAMPLES = 0.05
NOISE_PROBES = 48


@dataclass(frozen=True)
class ClassMeans:
    """Class means with their duals.

    Attributes:
        raw: ``(classes, feature_size)``: the means as they are.
        centred: ``(3, classes, feature_size)``: the means less their average, then their fine and coarse duals.
        within_variance: The mean squared distance of a sample from its class's mean.
        noise: The same for new samples under the two covariances, if it was measured.
        inverses: The identity with its duals, for points that are not known yet, if asked for.
    """

    raw: Floats
    centred: Floats
    within_variance: float
    noise: Floats | None
    inverses: Floats | None

    @classmethod
    def of(
        cls,
        statistics: ClassStatistics,
        classes: Integers,
        *,
        own_units: bool,
        invert: bool,
        deviations: Floats | None = None,
    ) -> "ClassMeans":
        """Solve under each shrinkage.

        Args:
            statistics: Of the training samples.
            classes: The targets wanted.
            own_units: Shrink each column towards its own variance, so that no column's unit matters.
            invert: Give the inverses too.
            deviations: Of held-out samples from their class means, to measure the noise.
        """
        size, raw = len(statistics.scatter), statistics.means[classes]
        no_rows = np.zeros((0, size), np.float32)
        parts = [
            raw - statistics.means[statistics.counts > 0].mean(0),
            np.eye(size) if invert else no_rows,
            no_rows if deviations is None else deviations[:NOISE_PROBES],
        ]
        solved = _with_duals(np.vstack(parts, dtype=np.float32), statistics, own_units)
        centred, inverses, probes = np.split(solved, np.cumsum(list(map(len, parts[:-1]))), axis=1)
        return cls(
            raw=raw,
            centred=centred,
            within_variance=max(float(np.trace(statistics.scatter)), 0) / int(statistics.counts.sum()),
            noise=row_dots(probes[:1], probes[1:]).mean(1) if probes.size else None,
            inverses=inverses if invert else None,
        )


def _with_duals(rows: Floats, statistics: ClassStatistics, own_units: bool) -> Floats:
    freedom, size = int(statistics.counts.sum() - np.count_nonzero(statistics.counts)), len(statistics.scatter)
    within = np.maximum(statistics.scatter.diagonal(), 0) / max(freedom, 1)
    between = statistics.means[statistics.counts > 0].var(0)
    if not own_units:
        within, between = within.mean(), between.mean()
    # With few samples to spare, the spread of the means stands in for the unknown within-class variance.
    floor = np.where(within + between > 1e-12, between * max(1 / (freedom + 1) ** 2, 1e-4), 1)
    # The covariance is the scatter over its freedom; dividing the small arrays instead spares a pass over it.
    scale = max(freedom, 1)
    extra = min(SHRINKAGE_FOR_FEW_SAMPLES * (size / scale) ** 2, 1)
    duals = []
    for shrinkage in SHRINKAGES:
        diagonal = scale * ((shrinkage + extra) * (within + floor) + floor)
        duals.append(solve_positive(add_to_diagonal(statistics.scatter.copy(), diagonal), scale * rows))
    return np.stack([rows, *duals])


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
