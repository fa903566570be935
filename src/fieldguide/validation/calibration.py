"""Choose the seen/unseen offset and the temperature from data held out of training."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fieldguide.base.arrays import Booleans, Floats, Integers, row_dots, softmax
from fieldguide.base.numerics import rising_root
from fieldguide.metrics import SeenUnseenMargins, balanced_weights, harmonic_mean

# Offsets whose H is within about this of the best are averaged: the very top of a noisy curve is luck.
HARMONIC_TOLERANCE = 0.01


@dataclass(frozen=True)
class Calibration:
    """Calibrated scores are ``(scores - offset * seenness) / temperature``.

    A class's seenness is 0 without examples and 1 with many. The head is divided by the temperature, and the offset
    goes into the prior. ``balance``, from 0 to 1, says how far they give the seen and the unseen side
    half of the prior each.
    """

    offset: float = 0.0
    temperature: float = 1.0
    balance: float = 0.0

    def prior_offsets(self, seenness: Floats) -> Floats:
        """What the offset adds to the calibrated scores of classes that are this far seen."""
        return -self.offset * seenness / self.temperature


@dataclass(frozen=True)
class ValidationScores:
    """Scores of held-out samples under a model from which some training classes were withheld.

    Attributes:
        scores: ``(samples, classes)``, uncalibrated. All the parts of one fit have the same columns.
        targets: ``(samples,)`` column of the true class.
        seenness: ``(classes,)``, 0 for the withheld classes.
        classes: ``(classes,)``: each column's target.
        features: ``(samples, feature_size)``: the samples themselves, for the real unseen classes to compete for.
    """

    scores: Floats
    targets: Integers
    seenness: Floats
    classes: Integers
    features: Floats

    def __getitem__(self, samples: Booleans) -> "ValidationScores":
        return replace(
            self, scores=self.scores[samples], targets=self.targets[samples], features=self.features[samples]
        )

    def margins(self) -> SeenUnseenMargins:
        """The margins, each measured as the offset that would cancel it."""
        seen = self.seenness > 0
        margins = SeenUnseenMargins.from_scores(self.scores, self.targets, seen)
        return replace(margins, margin=margins.margin / self.seenness[seen][self.scores[:, seen].argmax(1)])


def calibrate(validation: Sequence[ValidationScores]) -> Calibration:
    """Maximise H, then fit the probabilities. Seen and unseen classes are taken to matter equally.

    Without held-out samples of both kinds there is no offset.
    """
    if not validation:
        return Calibration()
    margins = SeenUnseenMargins.join(part.margins() for part in validation)
    two_sided = bool(margins.from_seen.any() and not margins.from_seen.all())
    offset = _best_offset(margins) if two_sided else 0.0
    scores = np.concatenate([part.scores - (offset * part.seenness).astype(np.float32) for part in validation])
    temperature = _best_temperature(scores, margins.targets, balanced_weights(margins.targets, margins.from_seen))
    return Calibration(offset, temperature, balance=1.0 if two_sided else 0.0)


def _best_offset(margins: SeenUnseenMargins) -> float:
    offsets, seen, unseen = margins.curve()
    lowest, highest = np.quantile(margins.margin, [0.01, 0.99])
    grid = np.linspace(lowest, highest, 512)
    harmonic = harmonic_mean(seen, unseen)[np.searchsorted(offsets, grid)]
    return float(softmax(harmonic / HARMONIC_TOLERANCE) @ grid)


def _best_temperature(scores: Floats, targets: Integers, weights: Floats) -> float:
    """Minimise the cross-entropy: at its minimum the expected score equals the true class's score."""
    scores = scores - scores.max(1, keepdims=True)
    spread = float(-scores.mean()) or 1.0
    # One imagined mistake keeps a flawless validation from driving the temperature to zero.
    doubt = 1 / (len(scores) + 2)
    wanted = (1 - doubt) * scores[np.arange(len(scores)), targets] + doubt * scores.mean(1)

    def slope(log_sharpness: float) -> float:
        sharpened = np.maximum(scores * float(np.exp(log_sharpness) / spread), -60)  # denormals are slow
        return float(weights @ (row_dots(softmax(sharpened), scores) - wanted))

    flattest, sharpest = -3.0, 12.0
    best = rising_root(slope, flattest, sharpest)
    return spread * float(np.exp(-flattest if best == sharpest else -best))  # at a bound, the scores say nothing
