"""How accurate a model expects to be, from data held out of its training, with all of its classes competing."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass

import numpy as np

from fieldguide.base.arrays import Booleans, Floats, Integers, row_blocks, row_dots
from fieldguide.head import Head
from fieldguide.metrics import harmonic_mean
from fieldguide.validation.calibration import Calibration, ValidationScores

# Validation withholds one class in five and gives them half of the prior, so each is favoured by about this logit.
UNSEEN_ADVANTAGE = 1.25
# Fewer held-out samples, or fewer classes that played unseen ones, give no figure worth quoting.
LEAST_SAMPLES, LEAST_UNSEEN_CLASSES = 30, 4
# Scoring takes time, so only this many unseen classes, and as many seen ones outside validation, compete in it.
MOST_RIVALS = 5000
# How much the contest without an edge counts where the real unseen classes far outnumber the withheld ones.
SURPLUS_WEIGHT = 0.67


@dataclass(frozen=True)
class Estimate:
    """An estimate of accuracy from classes and samples held out of the training data. Figures are fractions of 1.

    It is not a test result: it holds for inputs like the training data, and for unseen classes like the seen ones.
    The figures for unseen classes are ``None`` if the model has none, or too few classes could play them.

    Attributes:
        seen: Mean per-class accuracy on classes with examples (S).
        unseen: The same on classes without (U).
        harmonic: Their harmonic mean (H).
        seen_standard_error: The standard error of S.
        unseen_standard_error: That of U.
        harmonic_standard_error: That of H.
        held_out_classes: How many classes played unseen ones.
    """

    seen: float
    unseen: float | None
    harmonic: float | None
    seen_standard_error: float
    unseen_standard_error: float | None
    harmonic_standard_error: float | None
    held_out_classes: int


@dataclass(frozen=True)
class Outcomes:
    """What became of each held-out sample, with the model's real unseen classes competing as rivals.

    The rivals' columns have learned from the withheld classes, which gives them an edge over a withheld class's own
    column. Giving that one the same edge errs the other way, most of all with weak descriptors. So a withheld sample's
    outcome is a mix of the two contests. If the real unseen classes are at least as many as the withheld ones, those
    compete in the second contest too, and the first only allows for the surplus.

    Attributes:
        targets: Each sample's class.
        from_seen: Whether that class played a seen one.
        wins: From 0 to 1.
    """

    targets: Integers
    from_seen: Booleans
    wins: Floats

    @classmethod
    def of(
        cls,
        part: ValidationScores,
        calibration: Calibration,
        logits: Floats,
        rivals: Head,
        as_rivals: Head,
        unseen: int,
    ) -> "Outcomes":
        """Of one part of the validation.

        Args:
            part: The held-out scores.
            calibration: Applied to them first.
            logits: What the prior adds to each of their columns when it plays a seen class; minus infinity for a
                class that is no longer predicted.
            rivals: The calibrated columns of the classes that took no part.
            as_rivals: Columns for the classes that did, made as the rivals' were.
            unseen: How many real unseen classes there are.
        """
        if (logits == -np.inf).any():
            part = part[logits[part.targets] > -np.inf]
        seen = part.seenness > 0
        prior = calibration.prior_offsets(part.seenness) + np.where(seen | (logits == -np.inf), logits, 0)
        scores = part.scores / calibration.temperature + prior.astype(np.float32)
        own, from_seen = scores[np.arange(len(scores)), part.targets], seen[part.targets]
        beats_seen, beats_withheld = (own >= scores[:, side].max(1, initial=-np.inf) for side in (seen, ~seen))
        best_rival, as_rival = np.empty(len(own)), np.empty(len(own))
        for rows in row_blocks(len(own), len(rivals.bias) + len(rivals.weight)):
            best_rival[rows] = rivals(part.features[rows]).max(1, initial=-np.inf)
            columns = as_rivals[part.targets[rows]]
            as_rival[rows] = row_dots(part.features[rows], columns.weight.T) + columns.bias
        without_edge, with_edge, weight = own >= best_rival, as_rival >= best_rival, 0.5
        if unseen >= (withheld := int((~seen).sum())) > 0:
            with_edge, weight = with_edge & beats_withheld, SURPLUS_WEIGHT * (1 - withheld / unseen)
        wins = np.where(from_seen, without_edge, weight * without_edge + (1 - weight) * with_edge)
        return cls(part.targets, from_seen, beats_seen * wins)


def estimate_of(parts: Sequence[Outcomes], has_unseen: bool) -> Estimate | None:
    """The figures, or ``None`` from too few samples."""
    targets, from_seen, wins = (np.concatenate(values) for values in zip(*map(astuple, parts), strict=True))
    if np.count_nonzero(from_seen) < LEAST_SAMPLES:
        return None
    seen, seen_error, _ = _mean_over_classes(wins[from_seen], targets[from_seen])
    classes = len(np.unique(targets[~from_seen]))
    if not has_unseen or classes < LEAST_UNSEEN_CLASSES:
        return Estimate(seen, None, None, seen_error, None, None, classes)

    # The real unseen classes are other classes, so the variation between classes counts too.
    unseen, *errors = _mean_over_classes(wins[~from_seen], targets[~from_seen])
    unseen_error = max(errors)
    harmonic_error = 2 * np.hypot(unseen**2 * seen_error, seen**2 * unseen_error) / ((seen + unseen) ** 2 or 1)
    harmonic = float(harmonic_mean(seen, unseen))
    return Estimate(seen, unseen, harmonic, seen_error, unseen_error, float(harmonic_error), classes)


def _mean_over_classes(correct: Floats, targets: Integers) -> tuple[float, float, float]:
    """The mean of the classes' accuracies, and its standard errors from drawing samples and from drawing classes."""
    counts = np.bincount(targets)
    accuracies, counts = np.bincount(targets, correct)[counts > 0] / counts[counts > 0], counts[counts > 0]
    # Two imagined mistakes and two successes keep a flawless validation from claiming perfection (Agresti and Coull).
    rate = (accuracies.mean() * len(correct) + 2) / (len(correct) + 4)
    from_samples = np.sqrt(rate * (1 - rate) * (1 / counts).sum()) / len(counts)
    return float(rate), float(from_samples), float(accuracies.std() / max(len(counts) - 1, 1) ** 0.5)
