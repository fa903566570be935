"""Choose the seen/unseen offset and the temperature from data held out of training."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import brentq

from fieldguide.arrays import Booleans, Floats, Integers, row_dots, softmax
from fieldguide.head import Calibration, Estimate
from fieldguide.metrics import Contests, balanced_weights, harmonic_mean

# Offsets whose H is within about this of the best are averaged: the very top of a noisy curve is luck.
HARMONIC_TOLERANCE = 0.01


@dataclass(frozen=True)
class Trial:
    """Scores of held-out samples under a model from which some training classes were withheld.

    Attributes:
        scores: ``(samples, classes)``, uncalibrated. All trials of one fit have the same columns.
        targets: ``(samples,)`` column of the true class.
        seenness: ``(classes,)``, 0 for the withheld classes.
    """

    scores: Floats
    targets: Integers
    seenness: Floats

    def contests(self) -> Contests:
        """The trial's contests, with each lead measured as the offset that would cancel it."""
        seen = self.seenness > 0
        contests = Contests.from_scores(self.scores, self.targets, seen)
        return replace(contests, lead=contests.lead / self.seenness[seen][self.scores[:, seen].argmax(1)])


def calibrate(trials: Sequence[Trial]) -> tuple[Calibration, Estimate | None]:
    """Maximise H, then fit the probabilities. Seen and unseen classes are taken to matter equally.

    Without held-out samples of both kinds there is no estimate and no offset.
    """
    if not trials:
        return Calibration(), None
    contests = Contests.join(trial.contests() for trial in trials)
    two_sided = contests.from_seen.any() and not contests.from_seen.all()
    offset = _best_offset(contests) if two_sided else 0.0
    scores = np.concatenate([trial.scores - (offset * trial.seenness).astype(np.float32) for trial in trials])
    temperature = _best_temperature(scores, contests.targets, balanced_weights(contests.targets, contests.from_seen))
    return Calibration(offset, temperature), _estimate(contests, offset) if two_sided else None


def _best_offset(contests: Contests) -> float:
    offsets, seen, unseen = contests.curve()
    lowest, highest = np.quantile(contests.lead, [0.01, 0.99])
    grid = np.linspace(lowest, highest, 512)
    harmonic = harmonic_mean(seen, unseen)[np.searchsorted(offsets, grid)]
    return float(softmax(harmonic / HARMONIC_TOLERANCE) @ grid)


def _best_temperature(scores: Floats, targets: Integers, weights: Floats) -> float:
    """Minimise the cross-entropy: at its minimum the expected score equals the true class's score."""
    scores = scores - scores.max(1, keepdims=True)
    spread = float(-scores.mean()) or 1.0
    # One imagined mistake keeps a flawless trial from driving the temperature to zero.
    doubt = 1 / (len(scores) + 2)
    wanted = (1 - doubt) * scores[np.arange(len(scores)), targets] + doubt * scores.mean(1)

    def slope(log_sharpness: float) -> float:
        sharpened = np.maximum(scores * float(np.exp(log_sharpness) / spread), -60)  # denormals are slow
        return float(weights @ (row_dots(softmax(sharpened), scores) - wanted))

    flattest, sharpest = -3.0, 12.0
    if slope(flattest) >= 0 or slope(sharpest) <= 0:  # the scores say nothing about the classes
        return spread * float(np.exp(-flattest))
    return spread * float(np.exp(-brentq(slope, flattest, sharpest, xtol=1e-4)))


def _estimate(contests: Contests, offset: float) -> Estimate:
    correct = contests.correct(offset)

    def over_classes(side: Booleans) -> tuple[float, float]:
        _, classes, counts = np.unique(contests.targets[side], return_inverse=True, return_counts=True)
        accuracies = np.bincount(classes, correct[side]) / counts
        # One class shows no variation, so its spread is the largest possible.
        spread = accuracies.std(ddof=1) / len(counts) ** 0.5 if len(counts) > 1 else 0.5
        return float(accuracies.mean()), float(spread)

    seen, seen_spread = over_classes(contests.from_seen)
    unseen, unseen_spread = over_classes(~contests.from_seen)
    harmonic_spread = (
        2 * float(np.hypot(unseen**2 * seen_spread, seen**2 * unseen_spread)) / ((seen + unseen) ** 2 or 1)
    )
    held_out = len(np.unique(contests.targets[~contests.from_seen]))
    return Estimate(
        seen, unseen, float(harmonic_mean(seen, unseen)), seen_spread, unseen_spread, harmonic_spread, held_out
    )
