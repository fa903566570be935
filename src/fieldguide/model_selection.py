"""Tune any method with scikit-learn's searches, on training data alone."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from fieldguide.base.arrays import Integers
from fieldguide.base.errors import InputError
from fieldguide.data.names import NO_CLASS, is_none, label_list, label_positions
from fieldguide.evaluation.evaluate import final_step
from fieldguide.methods import Method
from fieldguide.metrics import zero_shot_scores

__all__ = ["ZeroShotSplit", "harmonic_scorer"]


@dataclass(frozen=True)
class ZeroShotSplit:
    """The class-normalization paper's validation split: held-out classes, plus held-out samples of the others.

    Args:
        n_splits: How many random splits to draw.
        class_share: The share of classes that play unseen. The paper uses 0.1, and 0.15 where there are only 40.
        sample_share: The share of the other classes' samples, or groups, that is held out.
        random_state: The seed.

    >>> y = np.arange(200) % 20
    >>> train, validation = next(ZeroShotSplit().split(y, y))
    >>> len(set(y[train])), len(validation)
    (18, 38)
    """

    n_splits: int = 3
    class_share: float = 0.1
    sample_share: float = 0.1
    random_state: int = 0

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Count the splits.

        Args:
            X: Ignored.
            y: Ignored.
            groups: Ignored.

        Returns:
            ``n_splits``.
        """
        return self.n_splits

    def split(self, X: Any, y: Any, groups: Any = None) -> Iterator[tuple[Integers, Integers]]:
        """Draw the splits.

        Args:
            X: Ignored.
            y: ``(samples,)`` labels.
            groups: ``(samples,)``. No group has rows on both sides.

        Returns:
            For each split, the rows to train on and the rows to validate on.
        """
        if not (0 < self.class_share < 1 and 0 < self.sample_share < 1):
            raise InputError("class_share and sample_share must lie between 0 and 1.")
        labels, targets = np.unique(np.asarray(y).astype(str), return_inverse=True)
        classes = np.flatnonzero([not is_none(label) for label in labels])  # "(none)" cannot play unseen
        withheld_count = max(1, round(self.class_share * len(classes)))
        if len(classes) - withheld_count < Method().min_seen_classes():
            raise InputError(f"{len(classes)} classes are too few to hold out {withheld_count}. Give examples of more.")
        units = (
            np.arange(len(targets))
            if groups is None
            else np.unique(np.asarray(groups).astype(str), return_inverse=True)[1]
        )
        rng = np.random.default_rng(self.random_state)
        for _ in range(self.n_splits):
            withheld = np.isin(targets, rng.choice(classes, withheld_count, replace=False))
            others = np.unique(units[~withheld])
            held_out = np.isin(units, rng.choice(others, max(1, round(self.sample_share * len(others))), replace=False))
            train = ~withheld & ~held_out
            # A withheld class's rows in a group that is trained on go to neither side.
            yield np.flatnonzero(train), np.flatnonzero(~np.isin(units, units[train]))


def harmonic_scorer(estimator: Any, X: Any, y: Any) -> float:
    """H on validation samples, as a ``scoring`` argument.

    Only the seen classes and those in ``y`` compete, so the descriptors of test classes play no part in a search.

    Args:
        estimator: A fitted classifier, or a pipeline that ends in one.
        X: The validation samples.
        y: ``(samples,)`` labels, of both seen and unseen classes. Samples labelled ``(none)`` are left out.

    Returns:
        H, as a fraction.
    """
    classifier, X = final_step(estimator, X)
    predictor = classifier.predictor_
    scores = predictor.decision_function(X, classifier.device)
    targets = label_positions(label_list(y, len(scores)), predictor.names)
    scores, targets = scores[targets != NO_CLASS], targets[targets != NO_CLASS]
    columns = np.union1d(np.flatnonzero(predictor.seen), targets)
    harmonic = zero_shot_scores(scores[:, columns], np.searchsorted(columns, targets), predictor.seen[columns]).harmonic
    if harmonic is None:
        raise InputError("H needs validation samples of both seen and unseen classes. Use cv=ZeroShotSplit().")
    return harmonic
