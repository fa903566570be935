"""The candidate scores, or *experts*, that the head is a weighted sum of. docs/gaussian.md has the equations."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from fieldguide.base.arrays import Booleans, Floats, Integers, row_blocks, row_dots
from fieldguide.data.descriptors import Descriptors
from fieldguide.methods.gaussian.metric import Geometry, widened
from fieldguide.methods.gaussian.regression import DescriptorSpace, Process, Regression
from fieldguide.methods.gaussian.shared_space import SharedSpace

# Sharpness and noise: a nearly linear kernel that extrapolates, and a local one that copies the nearest classes.
KERNELS = {"smooth": (0.1, 0.04), "local": (2.0, 0.13)}
# The coarse covariance is widened once by the regression's errors and once by the spread of the classes.
RESIDUAL_WEIGHT = 1.0
BETWEEN_WEIGHT = 0.3
COVARIANCES = ("fine", "residual", "between")
NEIGHBOURS = 3
# Examples at which a class counts as half seen, beside classes with very many.
HALF_SEEN = 15.0
# Examples that a description is worth when no held-out sample can tell.
DEFAULT_WORTH = 1.0


@dataclass(frozen=True)
class Expert:
    """A score of ``features @ weight.T + bias`` for each class; without a weight, a property of the class alone."""

    name: str
    weight: Floats | None
    bias: Floats


@dataclass(frozen=True)
class Prototypes:
    """What scores need of the prototypes under one kernel and covariance: their duals and squared lengths."""

    duals: Floats
    lengths: Floats


@dataclass(frozen=True)
class Panel:
    """What makes the experts for any descriptor.

    Attributes:
        origin: The mean of the seen classes' means. Prototypes are relative to it.
        space: Distances between descriptors.
        regressions: One for each kernel.
        landmarks: ``(seen, feature_size)`` prototypes of the seen classes, from the first kernel and last covariance.
        landmark_lengths: Their squared lengths under it.
        shared: Present where descriptions and features share a space.
    """

    origin: Floats
    space: DescriptorSpace
    regressions: list[Regression]
    landmarks: Floats
    landmark_lengths: Floats
    shared: SharedSpace | None

    def experts(self, descriptors: Descriptors) -> list[Expert]:
        """The experts for classes known by their descriptors alone."""
        distances = self.space.distances(descriptors.vectors)
        trend = _trend(self.shared, descriptors)
        predictions = [regression.predict(distances) + trend for regression in self.regressions]
        prototypes = [Prototypes(dual, row_dots(point, dual)) for point, *duals in predictions for dual in duals]
        return self.experts_of(prototypes, descriptors, np.full(len(descriptors), -1))

    def experts_of(self, prototypes: list[Prototypes], descriptors: Descriptors, own: Integers) -> list[Expert]:
        """From the prototypes of each kernel under each covariance. ``own`` is each class's landmark, or -1."""
        experts = [
            Expert(" ".join(name), some.duals, -some.lengths / 2 - some.duals @ self.origin)
            for name, some in zip(product(KERNELS, COVARIANCES), prototypes, strict=True)
        ]
        smooth = prototypes[len(COVARIANCES) - 1]
        dual, lengths = smooth.duals, smooth.lengths
        typical = float(np.median(self.landmark_lengths))
        direction = dual * np.sqrt(typical / np.maximum(lengths, 1e-3 * typical + 1e-30))[:, None]
        experts += [
            Expert("direction", direction, -direction @ self.origin),
            Expert("elbow room", None, self._elbow_room(dual, lengths, own)),
            Expert("constant", None, np.ones(len(own), np.float32)),
        ]
        if self.shared is not None and descriptors.shared is not None:
            weight, bias = self.shared.similarity(descriptors.shared)
            pull = weight @ self.origin  # how much a description attracts every sample
            experts += [Expert("similarity", weight, bias - pull), Expert("pull", None, pull)]
        return experts

    def _elbow_room(self, duals: Floats, lengths: Floats, own: Integers) -> Floats:
        """Mean squared distance to the nearest seen classes other than itself."""
        neighbours = min(NEIGHBOURS, len(self.landmarks) - 1)
        room = np.empty(len(duals), np.float32)
        for rows in row_blocks(len(duals), len(self.landmarks)):
            distances = self.landmark_lengths - 2 * (duals[rows] @ self.landmarks.T)
            seen = np.flatnonzero(own[rows] >= 0)
            distances[seen, own[rows][seen]] = np.inf
            room[rows] = np.partition(distances, neighbours - 1)[:, :neighbours].mean(1) + lengths[rows]
        return room


def seenness_of(counts: Integers) -> Floats:
    """Rises smoothly from 0, without examples, to 1 for the class that has the most."""
    rising = counts / (counts + HALF_SEEN)
    return rising / (rising.max() or 1)


def convene(
    geometry: Geometry, raw_means: Floats, counts: Integers, descriptors: Descriptors
) -> tuple[Panel, list[Expert]]:
    """Learn from the classes whose count is above zero, and make the experts for all of them."""
    seen, unseen = np.flatnonzero(counts), np.flatnonzero(counts == 0)
    teaching = descriptors.described[seen]
    teachers = seen[teaching]
    space = DescriptorSpace.around(descriptors.vectors[teachers])
    among_teachers = space.distances(descriptors.vectors[teachers])
    processes = [Process.of(*kernel, among_teachers, counts[teachers]) for kernel in KERNELS.values()]
    del among_teachers

    means = geometry.means[:, seen]
    means -= means.mean(1, keepdims=True)
    shared = None
    if descriptors.shared is not None and geometry.inverses is not None:
        shared = SharedSpace.fit(descriptors.shared[teachers], means[:, teaching], geometry.inverses, processes[0])
    _, errors = processes[0].regress(means[:, teaching] - _trend(shared, descriptors[teachers]))
    shares = _example_shares(errors, means, geometry.noise, counts[seen], teaching)

    def under_all_covariances(points: Floats, fine: Floats, coarse: Floats, classes: Floats = means) -> Floats:
        by_errors = widened(coarse, errors[0], errors[2], RESIDUAL_WEIGHT)
        return np.stack([points, fine, by_errors, widened(coarse, classes[0], classes[2], BETWEEN_WEIGHT)])

    means = under_all_covariances(*means)
    shared = None if shared is None else replace(shared, maps=under_all_covariances(*shared.maps))
    detrended = (
        means if shared is None and teaching.all() else means[:, teaching] - _trend(shared, descriptors[teachers])
    )
    to_unseen, unseen_trend = space.distances(descriptors.vectors[unseen]), _trend(shared, descriptors[unseen])

    def placed(of_seen: Floats, of_unseen: Floats) -> Floats:
        rows = np.empty(raw_means.shape, np.float32)
        rows[seen], rows[unseen] = of_seen, of_unseen
        return rows

    regressions, prototypes = list[Regression](), list[Prototypes]()
    for process in processes:
        regression, gaps = process.regress(detrended)
        predicted = regression.predict(to_unseen) + unseen_trend
        if not teaching.all():  # a blank class is predicted to lie at the origin
            gaps, residuals = means.copy(), gaps
            gaps[:, teaching] = residuals
        # Every class starts from a prediction that its own examples had no part in, and moves towards them.
        for at, share in enumerate(shares, start=1):
            point, dual = (placed(means[plane] - (1 - share) * gaps[plane], predicted[plane]) for plane in (0, at))
            prototypes.append(Prototypes(dual, row_dots(point, dual)))
        if not regressions:
            landmarks = point[seen], prototypes[-1].lengths[seen]
        regressions.append(regression)

    panel = Panel(raw_means[seen].mean(0).astype(np.float32), space, regressions, *landmarks, shared)
    own = np.full(len(counts), -1)
    own[seen] = np.arange(len(seen))
    return panel, panel.experts_of(prototypes, descriptors, own)


def _trend(shared: SharedSpace | None, descriptors: Descriptors) -> Floats | float:
    return 0.0 if shared is None or descriptors.shared is None else shared.trend(descriptors.shared)


def _example_shares(
    residuals: Floats, means: Floats, noise: Floats | None, counts: Integers, teaching: Booleans
) -> Floats:
    """``(covariances, seen, 1)``: the weight of a class's examples against its prior, by their two variances."""

    def worth(errors: Floats, counts: Integers) -> Floats:
        """How many examples a prior with these errors is worth, under the fine and the coarse covariance."""
        if noise is None:
            return np.full(2, DEFAULT_WORTH)
        observed = np.average(row_dots(errors[:1], errors[1:]), axis=1, weights=counts)
        true = np.maximum(observed - noise * len(counts) / counts.sum(), 0.1 * observed)
        return np.asarray(noise / np.maximum(true, 1e-12))

    worths = np.where(teaching, worth(residuals, counts[teaching])[:, None], worth(means, counts)[:, None])
    return np.asarray(counts / (counts + worths), np.float32)[[0, 1, 1], :, None]
