"""Gaussian-process regression from descriptors to class means."""

from dataclasses import dataclass

import numpy as np

from fieldguide.base.arrays import Floats, Integers, unit_rows
from fieldguide.statistics.linalg import add_to_diagonal, invert_positive

# A mean of one sample is this many times noisier than what the descriptors cannot explain.
SAMPLING_NOISE = 5.0
# Keeps distance from the centre visible after scaling to unit length, which matters with few attributes.
LIFT = 0.5


@dataclass(frozen=True)
class DescriptorSpace:
    """Squared distances between descriptors, on a sphere around the seen ones and 1 on average among those."""

    column_weights: Floats
    centre: Floats
    radius: float
    anchors: Floats
    mean_distance: float

    @classmethod
    def around(cls, seen: Floats, column_weights: Floats) -> "DescriptorSpace":
        """The space whose anchors are the ``(classes, size)`` seen descriptors."""
        if len(seen) == 0:
            return cls(column_weights, np.zeros(seen.shape[1]), 1.0, np.zeros((0, seen.shape[1] + 1)), 1.0)
        seen = seen * column_weights
        centre, radius = seen.mean(0), float(np.sqrt(seen.var(0).sum())) or 1.0
        anchors = _on_sphere(seen, centre, radius)
        return cls(column_weights, centre, radius, anchors, max(2 * float(anchors.var(0).sum()), 1e-6))

    def distances(self, descriptors: Floats) -> Floats:
        """``(descriptors, anchors)`` squared distances."""
        points = _on_sphere(descriptors * self.column_weights, self.centre, self.radius)
        distances: Floats = points.astype(np.float32) @ self.anchors.astype(np.float32).T
        distances -= 1
        distances *= -2 / self.mean_distance
        return distances


def _on_sphere(descriptors: Floats, centre: Floats, radius: float) -> Floats:
    return unit_rows(np.column_stack([(descriptors - centre) / radius, np.full(len(descriptors), LIFT)]))


@dataclass(frozen=True)
class Regression:
    """The posterior mean of a process with a radial kernel and an unknown constant level.

    Attributes:
        sharpness: The kernel is ``exp(-sharpness * distance)``, scaled to fall by 1 at the mean distance.
        coefficients: ``(outputs, anchors, size)``. They sum to zero over the anchors.
        level: ``(outputs, 1, size)``.
    """

    sharpness: float
    coefficients: Floats
    level: Floats

    def predict(self, distances: Floats) -> Floats:
        """``(outputs, descriptors, size)`` predictions from ``(descriptors, anchors)`` distances."""
        kernel = _kernel(self.sharpness, distances)
        # This has no effect but to spare float32 a cancellation.
        kernel -= kernel.sum(1, keepdims=True) / max(kernel.shape[1], 1)
        return kernel @ self.coefficients + self.level


@dataclass(frozen=True)
class Process:
    """One kernel's solved system over the anchors, which any outputs can then be regressed with.

    Attributes:
        sharpness: As in :class:`Regression`.
        precision: The inverse of the noisy kernel matrix, with the constant level projected out.
        level_weights: ``(1, anchors)``: the level as a mean of the outputs.
    """

    sharpness: float
    precision: Floats
    level_weights: Floats

    @classmethod
    def of(cls, sharpness: float, noise: float, distances: Floats, counts: Integers) -> "Process":
        """From the distances among the anchors, whose means are of ``counts`` samples each.

        ``noise`` is the variance that no descriptor explains, relative to the kernel's fall at the mean distance.
        """
        if len(counts) < 2:  # there is nothing to regress on, so every prediction is zero
            return cls(sharpness, np.zeros(distances.shape, np.float32), np.zeros((1, len(counts)), np.float32))
        # The level absorbs whatever is constant along a row or a column. Without that, float32 is precise enough.
        kernel, noises = _kernel(sharpness, distances), noise * (1 + SAMPLING_NOISE / counts)
        row_means = kernel.mean(1)
        centred_means = row_means - row_means.mean()
        kernel -= row_means
        kernel -= centred_means[:, None]
        precision = invert_positive(add_to_diagonal(kernel, noises))
        totals = precision.sum(1)
        precision -= np.outer(totals / totals.sum(), totals)
        level_weights = 1 / len(counts) - precision @ (centred_means + noises / len(counts)).astype(np.float32)
        return cls(sharpness, precision, level_weights[None])

    def regress(self, means: Floats) -> tuple[Regression, Floats]:
        """Fit ``(outputs, anchors, size)`` means; also give their leave-one-class-out residuals."""
        coefficients = self.precision @ means
        regression = Regression(self.sharpness, coefficients, self.level_weights @ means)
        if len(self.precision) < 2:
            return regression, means.copy()
        return regression, coefficients / self.precision.diagonal()[:, None]


def _kernel(sharpness: float, distances: Floats) -> Floats:
    kernel = distances * np.float32(-sharpness)
    np.exp(kernel, out=kernel)
    kernel -= 1  # a constant has no effect, but would take digits
    kernel /= -np.expm1(np.float32(-sharpness))
    return kernel
