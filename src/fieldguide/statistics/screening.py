"""Find the stored samples that would mislead a fit: near copies of another sample, and gross outliers."""

import numpy as np

from fieldguide.base.arrays import Booleans, Floats, Integers, column_medians, row_blocks, row_dots
from fieldguide.base.numerics import chi_squared_quantile
from fieldguide.statistics.linalg import randomly_projected
from fieldguide.statistics.samples import StoredSamples
from fieldguide.statistics.sufficient_statistics import SufficientStatistics

# Distances are measured in a random projection to this many dimensions.
DIMENSIONS = 64
# A copy lies within one of these shares of the usual squared distance between two samples of its class. The first
# always applies. A wider one needs a gap behind it, or it would catch the close paraphrases that any large class has.
COPY_DISTANCES = (0.02, 0.05, 0.1, 0.2, 0.3)
# There is a gap if reaching half as far again finds no more than this share of further pairs.
GAP = 0.4
GAP_SAMPLES_A_CLASS = 256
# A copy must also be so close that a sample has such a neighbour by chance no more often than this.
CHANCE_OF_NEIGHBOUR = 0.01
# A class this small may be nothing but copies, so it is also measured against the variance of all the samples.
SMALL_CLASS = 20
SMALL_CLASS_DISTANCE = 0.002
# That holds only in this many dimensions. In a few, precise measurements make real classes as tight.
MANY_DIMENSIONS = 12
# An outlier's squared distance from its class's median is this many times the usual one.
OUTLIER_DISTANCE = 50.0
# Where the reservoir has more copies than this, the samples outside it must hold copies of its own.
MOST_COPIES = 0.1
# Fewer than this cannot move any figure, and are not worth a copy of the reservoir.
NEGLIGIBLE_COPIES = 0.003


def screened(statistics: SufficientStatistics) -> SufficientStatistics:
    """The statistics without outliers, and with one sample of each set of near copies."""
    reservoir = statistics.reservoir
    if len(reservoir) < 2:
        return statistics
    is_copy, is_outlier = copies_and_outliers(reservoir)
    if is_copy.mean() > MOST_COPIES:
        kept = reservoir[~(is_copy | is_outlier)].samples()
        return SufficientStatistics.of(kept, len(statistics.ungrouped.counts), statistics.seed)
    return set_aside(statistics, is_outlier if is_copy.mean() < NEGLIGIBLE_COPIES else is_copy | is_outlier)


def copies_and_outliers(samples: StoredSamples) -> tuple[Booleans, Booleans]:
    """Which of two or more samples are near copies of an earlier one, and which are outliers."""
    points = randomly_projected(samples.features, DIMENSIONS)
    members = _members_by_class(samples.targets)
    deviations = points.copy()
    for positions in members:
        deviations[positions] -= column_medians(points[positions])

    is_outlier = _outliers(deviations, members)
    members = [positions[~is_outlier[positions]] for positions in members]
    members = [positions for positions in members if len(positions) > 1]
    variance, dimensions = float(points[~is_outlier].var(0).sum()), _effective_dimensions(deviations[~is_outlier])
    share = _widest_share_with_gap([deviations[positions[:GAP_SAMPLES_A_CLASS]] for positions in members])
    is_copy = np.zeros(len(samples), bool)
    for positions in members:
        distance = _copy_distance(deviations[positions], share, variance, dimensions)
        is_copy[positions] = _has_earlier_neighbour(deviations[positions], distance)
    return is_copy, is_outlier


def set_aside(statistics: SufficientStatistics, unwanted: Booleans) -> SufficientStatistics:
    """The statistics without some of the reservoir's samples."""
    return statistics.without(statistics.reservoir[unwanted].samples()) if unwanted.any() else statistics


def _members_by_class(targets: Integers) -> list[Integers]:
    order = np.argsort(targets, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(targets[order])) + 1)


def _outliers(deviations: Floats, members: list[Integers]) -> Booleans:
    squares = row_dots(deviations, deviations)
    usual = np.full(len(squares), np.quantile(squares, 0.9, method="lower"))
    for positions in members:
        usual[positions] = np.maximum(usual[positions], column_medians(squares[positions]))
    return np.asarray((squares > OUTLIER_DISTANCE * usual) & (usual > 0))


def _effective_dimensions(deviations: Floats) -> float:
    scatter = deviations.T.astype(np.float64) @ deviations
    return max(float(np.trace(scatter) ** 2 / (np.vdot(scatter, scatter) or 1)), 1)


def _widest_share_with_gap(classes: list[Floats]) -> float:
    shares, close_pairs = np.array(COPY_DISTANCES), [np.zeros(0)]
    for points in classes:
        squares = row_dots(points, points)
        distances = (squares + squares[:, None] - 2 * (points @ points.T))[np.tri(len(points), k=-1, dtype=bool)]
        distances /= distances.mean() or 1
        close_pairs.append(distances[distances < 1.5 * shares[-1]])
    within, further = np.searchsorted(np.sort(np.concatenate(close_pairs)), [shares, 1.5 * shares])
    return float(shares[further - within < GAP * within].max(initial=shares[0]))


def _copy_distance(deviations: Floats, share: float, variance_of_all: float, dimensions: float) -> float:
    variance = float(deviations.var(0).sum())
    may_be_all_copies = len(deviations) <= SMALL_CLASS and dimensions >= MANY_DIMENSIONS
    if may_be_all_copies and variance < SMALL_CLASS_DISTANCE * variance_of_all:
        return np.inf
    # Squared distances within a Gaussian class follow a chi-squared distribution, which matters in few dimensions.
    by_chance = chi_squared_quantile(CHANCE_OF_NEIGHBOUR / len(deviations), dimensions) / dimensions
    return min(share, by_chance) * 2 * variance


def _has_earlier_neighbour(points: Floats, squared_distance: float) -> Booleans:
    halves, found = row_dots(points, points) / 2, np.zeros(len(points), bool)
    for rows in row_blocks(len(points), len(points)):
        closeness = points[rows] @ points[: rows.stop].T
        closeness -= halves[: rows.stop]
        is_near = closeness > (halves[rows] - squared_distance / 2)[:, None]
        found[rows] = is_near.any(1) & (is_near.argmax(1) < np.arange(rows.start, rows.stop))
    return found
