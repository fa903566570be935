"""Sufficient statistics: a count and a mean for each class, and one pooled within-class scatter matrix."""

from dataclasses import dataclass

import numpy as np

from fieldguide.base.arrays import Floats, Integers, class_sums
from fieldguide.statistics.linalg import add_outer_products
from fieldguide.statistics.samples import Samples


@dataclass(frozen=True)
class ClassStatistics:
    """Statistics that add and subtract like the sets of samples they describe.

    Attributes:
        counts: ``(classes,)``.
        means: ``(classes, feature_size)`` in float64; zero for a class without samples.
        scatter: ``(feature_size, feature_size)`` in float32: the summed outer products of deviations from class
            means. Only the upper triangle is valid.
    """

    counts: Integers
    means: Floats
    scatter: Floats

    @classmethod
    def of(cls, samples: Samples, classes: int) -> "ClassStatistics":
        """Read the samples once, a block at a time.

        Deviations are taken from each class's first sample and corrected at the end, so that no large
        numbers cancel however far the classes lie from the origin.
        """
        size = samples.feature_size
        counts = np.zeros(classes, np.int64)
        origins = np.zeros((classes, size), np.float32)
        sums = np.zeros((classes, size))
        scatter = np.zeros((size, size), np.float32)
        for part, block in samples.blocks():
            targets = samples.targets[part]
            present, firsts, members = np.unique(targets, return_index=True, return_inverse=True)
            new = counts[present] == 0
            origins[present[new]] = block[firsts[new]]
            block -= origins[targets]
            counts[present] += np.bincount(members)
            sums[present] += class_sums(block, members, len(present))
            add_outer_products(scatter, block)
        shifts = sums / np.maximum(counts, 1)[:, None]
        add_outer_products(scatter, _weighted(shifts, counts), -1)
        return cls(counts, origins + shifts, scatter)

    def __add__(self, other: "ClassStatistics") -> "ClassStatistics":
        """The statistics of both sets. The one with fewer classes is taken to lack the last ones."""
        if len(self.counts) < len(other.counts):
            return other + self
        other = other.widened(len(self.counts))
        counts = self.counts + other.counts
        share = other.counts / np.maximum(counts, 1)
        gaps = other.means - self.means
        scatter = self.scatter + other.scatter
        add_outer_products(scatter, _weighted(gaps, self.counts * share))
        return ClassStatistics(counts, self.means + share[:, None] * gaps, scatter)

    def __sub__(self, other: "ClassStatistics") -> "ClassStatistics":
        """The statistics without ``other``, which must be among the samples that they describe."""
        other = other.widened(len(self.counts))
        counts = self.counts - other.counts
        share = np.where(counts > 0, other.counts / np.maximum(counts, 1), 0)
        gaps = other.means - self.means
        scatter = self.scatter - other.scatter
        add_outer_products(scatter, _weighted(gaps, self.counts * share), -1)
        return ClassStatistics(counts, np.where(counts[:, None] > 0, self.means - share[:, None] * gaps, 0), scatter)

    def merged(self, source: int, destination: int) -> "ClassStatistics":
        """The statistics with one class's samples in another class."""
        whole = self.widened(max(len(self.counts), source + 1, destination + 1))
        counts, means = np.zeros_like(whole.counts), np.zeros_like(whole.means)
        counts[destination], means[destination] = whole.counts[source], whole.means[source]
        stays = np.arange(len(counts)) != source
        rest = ClassStatistics(whole.counts * stays, whole.means * stays[:, None], whole.scatter)
        return rest + ClassStatistics(counts, means, np.zeros_like(whole.scatter))

    def widened(self, classes: int) -> "ClassStatistics":
        """The same statistics, followed by empty classes up to this number."""
        extra = classes - len(self.counts)
        if extra == 0:
            return self
        return ClassStatistics(np.pad(self.counts, (0, extra)), np.pad(self.means, ((0, extra), (0, 0))), self.scatter)


def _weighted(vectors: Floats, weights: Floats | Integers) -> Floats:
    used = weights > 0
    return np.asarray(vectors[used] * np.sqrt(weights[used])[:, None], np.float32)
