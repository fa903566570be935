"""Zero-shot metrics as plain functions. Every class weighs the same, and results are fractions of 1."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import ArrayLike

from fieldguide.arrays import Booleans, Floats, Integers

__all__ = [
    "Contests",
    "ZeroShotScores",
    "ausuc",
    "expected_calibration_error",
    "forgetting",
    "harmonic_mean",
    "per_class_accuracy",
    "zero_shot_scores",
]

MEANINGS = {
    "zsl": "unseen classes, choosing among unseen classes only",
    "seen": "seen classes, choosing among all (S)",
    "unseen": "unseen classes, choosing among all (U)",
    "harmonic": "harmonic mean of S and U (H)",
    "ausuc": "area under the seen-unseen curve",
    "accuracy": "all samples, each counting the same",
    "calibration_error": "gap between confidence and accuracy",
}


@dataclass(frozen=True)
class ZeroShotScores:
    """The field's standard figures. One that needs seen or unseen samples is ``None`` where there are none.

    Attributes:
        zsl: Accuracy on unseen classes when only unseen classes may be predicted.
        seen: Accuracy on seen classes when any class may be predicted (S).
        unseen: Accuracy on unseen classes when any class may be predicted (U).
        harmonic: Harmonic mean of S and U (H).
        ausuc: Area under the seen-unseen curve.
    """

    zsl: float | None
    seen: float | None
    unseen: float | None
    harmonic: float | None
    ausuc: float | None


@dataclass(frozen=True)
class Contests:
    """For each sample, the contest between its best seen class and its best unseen class.

    This is all that the metrics need of a score matrix, so large ones can be reduced block by block.

    Attributes:
        targets: Index of the true class.
        from_seen: Whether the true class is seen.
        winnable: Whether the true class is the best on its own side.
        lead: Best seen score minus best unseen score. The seen class wins a tie.
    """

    targets: Integers
    from_seen: Booleans
    winnable: Booleans
    lead: Floats

    @classmethod
    def from_scores(cls, scores: ArrayLike, targets: ArrayLike, seen: ArrayLike) -> "Contests":
        """Reduce ``(samples, classes)`` scores, given true column indices and a mask of the seen columns."""
        scores, targets, seen = np.asarray(scores), np.asarray(targets), np.asarray(seen)
        if seen.dtype != bool or scores.shape != (len(targets), len(seen)):
            raise ValueError("Give scores as (samples, classes), one target a sample and one boolean a class.")
        seen_scores, unseen_scores = np.where(seen, scores, -np.inf), np.where(seen, -np.inf, scores)
        from_seen = seen[targets]
        winners = np.where(from_seen, seen_scores.argmax(1), unseen_scores.argmax(1))
        return cls(targets, from_seen, winners == targets, seen_scores.max(1) - unseen_scores.max(1))

    @classmethod
    def join(cls, parts: Iterable["Contests"]) -> "Contests":
        """Pool the samples of several blocks or folds."""
        parts = list(parts)
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def correct(self, offset: float = 0.0) -> Booleans:
        """Which samples are classified correctly once ``offset`` is taken from the seen scores."""
        correct: Booleans = self.winnable & ((self.lead >= offset) == self.from_seen)
        return correct

    def curve(self) -> tuple[Floats, Floats, Floats]:
        """The exact seen-unseen curve, by one sort.

        Returns:
            Rising offsets, and S and U at each. The last offset is infinite: every sample goes to an unseen class.
        """
        order = np.argsort(self.lead)
        offsets, starts = np.unique(self.lead[order], return_index=True)
        at_stake = (balanced_weights(self.targets, self.from_seen) * self.winnable)[order]
        lost, gained = (
            np.append(0, np.cumsum(np.add.reduceat(at_stake * side[order], starts)))
            for side in (self.from_seen, ~self.from_seen)
        )
        return np.append(offsets, np.inf), lost[-1] - lost, gained

    def best_harmonic(self) -> float:
        """H at the best offset in hindsight: a bound to judge calibration by, not a result."""
        _, seen, unseen = self.curve()
        return float(harmonic_mean(seen, unseen).max())

    def scores(self, offset: float = 0.0) -> ZeroShotScores:
        """All the standard figures once ``offset`` is taken from the seen scores."""
        weights = balanced_weights(self.targets, self.from_seen)

        def accuracy(hits: Booleans, side: Booleans) -> float | None:
            return float(np.average(hits[side], weights=weights[side])) if side.any() else None

        correct = self.correct(offset)
        zsl = accuracy(self.winnable, ~self.from_seen)
        seen, unseen = accuracy(correct, self.from_seen), accuracy(correct, ~self.from_seen)
        if seen is None or unseen is None:
            return ZeroShotScores(zsl, seen, unseen, None, None)
        _, seen_curve, unseen_curve = self.curve()
        area = np.diff(unseen_curve) @ (seen_curve[:-1] + seen_curve[1:]) / 2
        return ZeroShotScores(zsl, seen, unseen, float(harmonic_mean(seen, unseen)), float(area))


def balanced_weights(targets: Integers, from_seen: Booleans) -> Floats:
    """Sample weights that add up to 1 on the seen side and 1 on the unseen side, in equal shares for each class."""
    weights = np.zeros(len(targets))
    for side in (from_seen, ~from_seen):
        _, classes, counts = np.unique(targets[side], return_inverse=True, return_counts=True)
        weights[side] = 1 / (counts[classes] * len(counts))
    return weights


def per_class_accuracy(labels: ArrayLike, predicted: ArrayLike) -> float:
    """The mean, over the classes in ``labels``, of each class's accuracy.

    >>> per_class_accuracy(["a", "a", "a", "b"], ["a", "a", "a", "a"])
    0.5
    """
    labels = np.asarray(labels)
    _, classes, counts = np.unique(labels, return_inverse=True, return_counts=True)
    return float(np.mean(np.bincount(classes, labels == np.asarray(predicted)) / counts))


def harmonic_mean(seen: ArrayLike, unseen: ArrayLike) -> Floats:
    """H of two accuracies, or of two arrays of them; 0 where both are 0.

    >>> float(harmonic_mean(0.75, 0.25))
    0.375
    """
    total = np.add(seen, unseen)
    mean: Floats = 2 * np.multiply(seen, unseen) / np.where(total > 0, total, 1)
    return mean


def zero_shot_scores(scores: ArrayLike, targets: ArrayLike, seen: ArrayLike) -> ZeroShotScores:
    """ZSL accuracy, S, U, H and AUSUC.

    Args:
        scores: ``(samples, classes)``.
        targets: ``(samples,)`` column of each sample's true class.
        seen: ``(classes,)`` booleans: which columns are seen classes.

    >>> zero_shot_scores([[2, 1], [4, 1]], [1, 0], [True, False])
    ZeroShotScores(zsl=1.0, seen=1.0, unseen=0.0, harmonic=0.0, ausuc=1.0)
    """
    return Contests.from_scores(scores, targets, seen).scores()


def ausuc(scores: ArrayLike, targets: ArrayLike, seen: ArrayLike) -> float | None:
    """The exact area under the seen-unseen curve. Arguments as for :func:`zero_shot_scores`."""
    return zero_shot_scores(scores, targets, seen).ausuc


def expected_calibration_error(confidences: ArrayLike, correct: ArrayLike, bins: int = 15) -> float:
    """The mean gap between confidence and accuracy over equally wide bins of confidence. Samples weigh the same.

    >>> expected_calibration_error([0.75, 0.75], [True, False])
    0.25
    """
    confidences = np.asarray(confidences, float)
    bin_of = np.minimum((confidences * bins).astype(int), bins - 1)
    return float(np.abs(np.bincount(bin_of, confidences - np.asarray(correct))).sum() / len(confidences))


def forgetting(accuracies: Sequence[Sequence[float | None]]) -> float | None:
    """A task's best earlier accuracy minus its final one, averaged over all tasks but the last.

    ``accuracies[t][k]`` is the accuracy on task ``k`` after learning task ``t``, for ``k <= t``;
    ``None`` for a task without test samples.

    >>> forgetting([[0.75], [1.0, 0.5], [0.5, 0.5, 1.0]])
    0.25
    """
    drops = [
        max(row[task] or 0 for row in accuracies[task:-1]) - final
        for task, final in enumerate(accuracies[-1][: len(accuracies) - 1])
        if final is not None
    ]
    return sum(drops) / len(drops) if drops else None


def percent(value: float | None) -> float | None:
    """A fraction in percent."""
    return None if value is None else 100 * value
