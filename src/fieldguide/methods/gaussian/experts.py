"""The candidate scores, or *experts*, that the head is a weighted sum of. docs/gaussian.md has the equations."""

from dataclasses import dataclass

import numpy as np

from fieldguide.arrays import Booleans, Floats, Integers, row_blocks, row_dots
from fieldguide.descriptors import Descriptors
from fieldguide.methods.gaussian.metric import Geometry, widened
from fieldguide.methods.gaussian.regression import DescriptorSpace, Process, Regression

# Sharpness and noise: a nearly linear kernel that extrapolates, and a local one that copies the nearest classes.
KERNELS = {"smooth": (0.1, 0.04), "local": (2.0, 0.13)}
# The coarse covariance is widened once by the regression's errors and once by the spread of the classes.
RESIDUAL_WEIGHT = 1.0
BETWEEN_WEIGHT = 0.3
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
class Similarity:
    """Plain similarity to descriptions in the features' own space, in units of its spread over the seen classes.

    Attributes:
        centre: The seen classes' mean description.
        spread: Standard deviation of the similarities between their means and their descriptions.
        own: How far a class's mean leans to its own description, on average.
    """

    centre: Floats
    spread: float
    own: float

    @classmethod
    def fit(cls, descriptions: Floats, centred_means: Floats) -> "Similarity | None":
        """From the seen classes, unless fewer than two have a description."""
        known = ~np.isnan(descriptions).any(1)
        if known.sum() < 2:
            return None
        centre = descriptions[known].mean(0)
        similarities = centred_means[known] @ (descriptions[known] - centre).T
        spread = float(similarities.std()) or 1.0
        return cls(centre, spread, float(similarities.diagonal().mean()) / spread)

    def experts(self, descriptions: Floats, origin: Floats) -> list[Expert]:
        """Plain similarity, and its value at the mean sample, which shows how much a description attracts everything."""
        missing = np.isnan(descriptions).any(1)
        weight = np.where(missing[:, None], 0, (descriptions - self.centre) / self.spread).astype(np.float32)
        pull = weight @ origin
        # A class without a description gets the usual bonus of a true class, so that its examples decide.
        return [Expert("similarity", weight, self.own * missing - pull), Expert("pull", None, pull)]


@dataclass(frozen=True)
class Panel:
    """What makes the experts for any descriptor.

    Attributes:
        origin: The mean of the seen classes' means. Prototypes are relative to it.
        space: Distances between descriptors.
        regressions: One for each kernel.
        landmarks: ``(seen, feature_size)`` prototypes of the seen classes under the last covariance.
        landmark_lengths: Their squared lengths under it.
        similarity: Present where descriptions and features share a space.
    """

    origin: Floats
    space: DescriptorSpace
    regressions: list[Regression]
    landmarks: Floats
    landmark_lengths: Floats
    similarity: Similarity | None

    def experts(self, descriptors: Descriptors) -> list[Expert]:
        """The experts for classes known by their descriptors alone."""
        distances = self.space.distances(descriptors.vectors)
        predictions = [regression.predict(distances) for regression in self.regressions]
        pairs = [[(prediction[0], dual) for dual in prediction[1:]] for prediction in predictions]
        return self.experts_of(pairs, descriptors, np.full(len(descriptors), -1))

    def experts_of(
        self, pairs: list[list[tuple[Floats, Floats]]], descriptors: Descriptors, own: Integers
    ) -> list[Expert]:
        """From a prototype and its dual for each kernel and covariance. ``own`` is each class's landmark, or -1."""
        experts = [
            Expert(f"{kernel} {covariance}", dual, -row_dots(point, dual) / 2 - dual @ self.origin)
            for kernel, row in zip(KERNELS, pairs, strict=True)
            for covariance, (point, dual) in zip(("fine", "residual", "between"), row, strict=True)
        ]
        point, dual = pairs[0][-1]
        lengths = row_dots(point, dual)
        typical = float(np.median(self.landmark_lengths))
        direction = dual * np.sqrt(typical / np.maximum(lengths, 1e-3 * typical + 1e-30))[:, None]
        experts += [
            Expert("direction", direction, -direction @ self.origin),
            Expert("elbow room", None, self._elbow_room(dual, lengths, own)),
            Expert("constant", None, np.ones(len(own), np.float32)),
        ]
        if self.similarity is not None and descriptors.shared is not None:
            experts += self.similarity.experts(descriptors.shared, self.origin)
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
    points, fine, coarse = means
    _, residuals = processes[0].regress(means[:, teaching])
    shares = _example_shares(residuals, means, geometry.noise, counts[seen], teaching)
    by_residuals = widened(coarse, residuals[0], residuals[2], RESIDUAL_WEIGHT)
    means = np.stack([points, fine, by_residuals, widened(coarse, points, coarse, BETWEEN_WEIGHT)])

    regressions, pairs = [], []
    to_unseen = space.distances(descriptors.vectors[unseen])
    for process in processes:
        regression, residuals = process.regress(means[:, teaching])
        # Every class starts from a prediction that its own examples had no part in, and moves towards them.
        # A blank class starts from the origin.
        ends, gaps = np.empty((2, len(means), *raw_means.shape), np.float32)
        ends[:, seen], ends[:, unseen] = means, regression.predict(to_unseen)
        gaps[:, seen[~teaching]], gaps[:, teachers], gaps[:, unseen] = means[:, ~teaching], residuals, 0
        short = np.zeros((len(shares), len(counts), 1), np.float32)
        short[:, seen] = 1 - shares
        pairs.append([(ends[0] - left * gaps[0], ends[at] - left * gaps[at]) for at, left in enumerate(short, start=1)])
        regressions.append(regression)

    point, dual = pairs[0][-1]
    similarity = None if descriptors.shared is None else Similarity.fit(descriptors.shared[seen], points)
    origin = raw_means[seen].mean(0).astype(np.float32)
    panel = Panel(origin, space, regressions, point[seen], row_dots(point[seen], dual[seen]), similarity)
    own = np.full(len(counts), -1)
    own[seen] = np.arange(len(seen))
    return panel, panel.experts_of(pairs, descriptors, own)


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
