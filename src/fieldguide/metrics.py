"""Zero-shot metrics as plain functions. Every class weighs the same, and results are fractions of 1."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import ArrayLike

from fieldguide.base.arrays import Booleans, Floats, Integers

__all__ = [
    "SeenUnseenMargins",
    "ZeroShotScores",
    "ausuc",
    "average_precision",
    "expected_calibration_error",
    "forgetting",
    "harmonic_mean",
    "macro_f1",
    "mean_average_precision",
    "micro_f1",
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
    "unfamiliar": "samples that `predict` would leave unlabelled as unfamiliar",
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
class SeenUnseenMargins:
    """For each sample, how its best seen class compares with its best unseen class.

    This is all that the metrics need of a score matrix, so large ones can be reduced block by block.

    Attributes:
        targets: Index of the true class.
        from_seen: Whether the true class is seen.
        best_of_side: Whether the true class is the best on its own side.
        margin: Best seen score minus best unseen score. The seen class wins a tie.
    """

    targets: Integers
    from_seen: Booleans
    best_of_side: Booleans
    margin: Floats

    @classmethod
    def from_scores(cls, scores: ArrayLike, targets: ArrayLike, seen: ArrayLike) -> "SeenUnseenMargins":
        """Reduce a score matrix.

        Args:
            scores: ``(samples, classes)``.
            targets: ``(samples,)`` column of each sample's true class.
            seen: ``(classes,)`` booleans: which columns are seen classes.

        Returns:
            One margin for each sample.
        """
        scores, targets, seen = np.asarray(scores), np.asarray(targets), np.asarray(seen)
        if seen.dtype != bool or scores.shape != (len(targets), len(seen)):
            raise ValueError("Give scores as (samples, classes), one target a sample and one boolean a class.")
        seen_scores, unseen_scores = np.where(seen, scores, -np.inf), np.where(seen, -np.inf, scores)
        from_seen = seen[targets]
        winners = np.where(from_seen, seen_scores.argmax(1), unseen_scores.argmax(1))
        return cls(targets, from_seen, winners == targets, seen_scores.max(1) - unseen_scores.max(1))

    @classmethod
    def join(cls, parts: Iterable["SeenUnseenMargins"]) -> "SeenUnseenMargins":
        """Pool the samples of several blocks or folds.

        Args:
            parts: Their margins.

        Returns:
            The margins of all the samples, in order.
        """
        parts = list(parts)
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def correct(self, offset: float = 0.0) -> Booleans:
        """Say which samples are classified correctly.

        Args:
            offset: Taken from the seen scores first.

        Returns:
            ``(samples,)`` booleans.
        """
        correct: Booleans = self.best_of_side & ((self.margin >= offset) == self.from_seen)
        return correct

    def curve(self) -> tuple[Floats, Floats, Floats]:
        """The exact seen-unseen curve, by one sort.

        Returns:
            Rising offsets, and S and U at each. The last offset is infinite: every sample goes to an unseen class.
        """
        order = np.argsort(self.margin)
        offsets, starts = np.unique(self.margin[order], return_index=True)
        gains = (balanced_weights(self.targets, self.from_seen) * self.best_of_side)[order]
        lost, gained = (
            np.append(0, np.cumsum(np.add.reduceat(gains * side[order], starts)))
            for side in (self.from_seen, ~self.from_seen)
        )
        return np.append(offsets, np.inf), lost[-1] - lost, gained

    def best_harmonic(self) -> float:
        """Find H at the best offset in hindsight: a bound to judge calibration by, not a result.

        Returns:
            H.
        """
        _, seen, unseen = self.curve()
        return float(harmonic_mean(seen, unseen).max())

    def scores(self, offset: float = 0.0) -> ZeroShotScores:
        """Compute all the standard figures.

        Args:
            offset: Taken from the seen scores first.

        Returns:
            ZSL accuracy, S, U, H and AUSUC.
        """
        weights = balanced_weights(self.targets, self.from_seen)

        def accuracy(hits: Booleans, side: Booleans) -> float | None:
            return float(np.average(hits[side], weights=weights[side])) if side.any() else None

        correct = self.correct(offset)
        zsl = accuracy(self.best_of_side, ~self.from_seen)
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
    """Mean per-class accuracy.

    Args:
        labels: ``(samples,)`` true labels.
        predicted: ``(samples,)`` predicted ones.

    Returns:
        The mean, over the classes in ``labels``, of each class's accuracy.

    >>> per_class_accuracy(["a", "a", "a", "b"], ["a", "a", "a", "a"])
    0.5
    """
    labels = np.asarray(labels)
    _, classes, counts = np.unique(labels, return_inverse=True, return_counts=True)
    return float(np.mean(np.bincount(classes, labels == np.asarray(predicted)) / counts))


def harmonic_mean(seen: ArrayLike, unseen: ArrayLike) -> Floats:
    """H, the harmonic mean of two accuracies.

    Args:
        seen: An accuracy, or an array of them.
        unseen: Another, of the same shape.

    Returns:
        H in that shape; 0 where both are 0.

    >>> float(harmonic_mean(0.75, 0.25))
    0.375
    """
    total = np.add(seen, unseen)
    mean: Floats = 2 * np.multiply(seen, unseen) / np.where(total > 0, total, 1)
    return mean


def zero_shot_scores(scores: ArrayLike, targets: ArrayLike, seen: ArrayLike) -> ZeroShotScores:
    """The standard zero-shot figures.

    Args:
        scores: ``(samples, classes)``.
        targets: ``(samples,)`` column of each sample's true class.
        seen: ``(classes,)`` booleans: which columns are seen classes.

    Returns:
        ZSL accuracy, S, U, H and AUSUC.

    >>> zero_shot_scores([[2, 1], [4, 1]], [1, 0], [True, False])
    ZeroShotScores(zsl=1.0, seen=1.0, unseen=0.0, harmonic=0.0, ausuc=1.0)
    """
    return SeenUnseenMargins.from_scores(scores, targets, seen).scores()


def ausuc(scores: ArrayLike, targets: ArrayLike, seen: ArrayLike) -> float | None:
    """The exact area under the seen-unseen curve.

    Args:
        scores: ``(samples, classes)``.
        targets: ``(samples,)`` column of each sample's true class.
        seen: ``(classes,)`` booleans: which columns are seen classes.

    Returns:
        The area, or ``None`` without samples of both seen and unseen classes.
    """
    return zero_shot_scores(scores, targets, seen).ausuc


def expected_calibration_error(confidences: ArrayLike, correct: ArrayLike, bins: int = 15) -> float:
    """How far confidence is from accuracy. Samples weigh the same.

    Args:
        confidences: ``(samples,)`` probabilities of the predicted classes.
        correct: ``(samples,)`` booleans.
        bins: How many equally wide bins of confidence to use.

    Returns:
        The mean gap between confidence and accuracy over the bins.

    >>> expected_calibration_error([0.75, 0.75], [True, False])
    0.25
    """
    confidences = np.asarray(confidences, float)
    bin_of = np.minimum((confidences * bins).astype(int), bins - 1)
    return float(np.abs(np.bincount(bin_of, confidences - np.asarray(correct))).sum() / len(confidences))


def forgetting(accuracies: Sequence[Sequence[float | None]]) -> float | None:
    """How much accuracy on earlier tasks is lost by the end of a stream.

    Args:
        accuracies: ``accuracies[t][k]`` is the accuracy on task ``k`` after learning task ``t``, for ``k <= t``;
            ``None`` for a task without test samples.

    Returns:
        A task's best earlier accuracy minus its final one, averaged over all tasks but the last; ``None`` if there
        is no such task.

    >>> forgetting([[0.75], [1.0, 0.5], [0.5, 0.5, 1.0]])
    0.25
    """
    drops = [
        max(row[task] or 0 for row in accuracies[task:-1]) - final
        for task, final in enumerate(accuracies[-1][: len(accuracies) - 1])
        if final is not None
    ]
    return sum(drops) / len(drops) if drops else None


def micro_f1(truth: ArrayLike, given: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
    """Twice the labels that are right, over the sum of those given and those that are true.

    Args:
        truth: ``(samples, classes)`` of 0 and 1. An entry of -1 is unknown, and does not count.
        given: ``(samples, classes)`` of 0 and 1.
        sample_weight: ``(samples,)`` weights.

    Returns:
        A fraction. It is 1 if no label is true and none is given.
    """
    is_true, is_given = np.equal(truth, 1), np.equal(given, 1) & np.greater_equal(truth, 0)
    hits, size = (
        float(np.average(counts, weights=np.asarray(sample_weight) if sample_weight is not None else None))
        for counts in (2 * (is_true & is_given).sum(1), is_true.sum(1) + is_given.sum(1))
    )
    return hits / size if size else 1.0


def macro_f1(truth: ArrayLike, given: ArrayLike) -> float | None:
    """The mean of the classes' own F1, over those that are true of some sample.

    Args:
        truth: As for :func:`micro_f1`.
        given: Likewise.

    Returns:
        A fraction, or ``None`` if no label is true.
    """
    columns = zip(np.transpose(truth), np.transpose(given), strict=True)
    return defined_mean(micro_f1(true[:, None], own[:, None]) for true, own in columns if (true == 1).any())


def average_precision(truth: ArrayLike, scores: ArrayLike) -> float | None:
    """For one class: the mean, over its true samples, of the precision among those that score at least as high.

    Args:
        truth: ``(samples,)`` of 0 and 1. An entry of -1 is unknown, and does not count.
        scores: ``(samples,)``.

    Returns:
        A fraction, or ``None`` if the class is true of no sample.

    >>> average_precision([1, 0, -1, 0, 1], [5, 4, 3, 2, 1])
    0.75
    """
    known, true = (np.sort(np.asarray(scores)[rows]) for rows in (np.greater_equal(truth, 0), np.equal(truth, 1)))
    hits, given = (len(among) - np.searchsorted(among, true) for among in (true, known))
    return float(np.mean(hits / given)) if len(true) else None


def mean_average_precision(truth: ArrayLike, scores: ArrayLike) -> float | None:
    """The mean of :func:`average_precision` over the classes that have one. It does not depend on the cuts.

    Args:
        truth: As for :func:`micro_f1`.
        scores: ``(samples, classes)``.

    Returns:
        A fraction, or ``None`` if no label is true.
    """
    return defined_mean(map(average_precision, np.transpose(truth), np.transpose(scores)))


def defined_mean(values: Iterable[float | None]) -> float | None:
    defined = [value for value in values if value is not None]
    return sum(defined) / len(defined) if defined else None


def percent(value: float | None) -> float | None:
    return None if value is None else 100 * value
