"""How accurate a model expects to be, from data held out of its training."""

from dataclasses import dataclass

import numpy as np

from fieldguide.base.arrays import Booleans, Integers
from fieldguide.metrics import SeenUnseenMargins, harmonic_mean


@dataclass(frozen=True)
class Estimate:
    """An estimate of accuracy from classes and samples held out of the training data. Figures are fractions of 1.

    It is not a test result: the same held-out data chose the calibration, and your unseen classes may be
    harder, easier or more numerous.

    Attributes:
        seen: Mean per-class accuracy on classes with examples (S).
        unseen: The same on classes without (U).
        harmonic: Their harmonic mean (H).
        seen_standard_error: The standard error of S over classes.
        unseen_standard_error: That of U.
        harmonic_standard_error: That of H.
        held_out_classes: How many classes played unseen ones.
    """

    seen: float
    unseen: float
    harmonic: float
    seen_standard_error: float
    unseen_standard_error: float
    harmonic_standard_error: float
    held_out_classes: int


def estimate_from(margins: SeenUnseenMargins, offset: float) -> Estimate:
    """From held-out samples of both seen and unseen classes."""
    correct, from_seen = margins.correct(offset), margins.from_seen
    seen, seen_error = _mean_over_classes(correct[from_seen], margins.targets[from_seen])
    unseen, unseen_error = _mean_over_classes(correct[~from_seen], margins.targets[~from_seen])
    harmonic_error = 2 * float(np.hypot(unseen**2 * seen_error, seen**2 * unseen_error)) / ((seen + unseen) ** 2 or 1)
    held_out = len(np.unique(margins.targets[~from_seen]))
    return Estimate(
        seen, unseen, float(harmonic_mean(seen, unseen)), seen_error, unseen_error, harmonic_error, held_out
    )


def _mean_over_classes(correct: Booleans, targets: Integers) -> tuple[float, float]:
    """The mean of the classes' accuracies, and its standard error."""
    _, classes, counts = np.unique(targets, return_inverse=True, return_counts=True)
    accuracies = np.bincount(classes, correct) / counts
    # One class shows no variation, so its error is the largest possible.
    error = accuracies.std(ddof=1) / len(counts) ** 0.5 if len(counts) > 1 else 0.5
    return float(accuracies.mean()), float(error)
