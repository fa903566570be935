"""Validate the supervised ensemble, and find the labels that it shows to be wrong."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fieldguide.base.arrays import Booleans, Floats, Integers, rank_within
from fieldguide.base.fingerprints import shuffled
from fieldguide.methods.gaussian import supervised
from fieldguide.methods.gaussian.folds import Fold
from fieldguide.methods.gaussian.zero_shot import HALF_SEEN, seenness_of
from fieldguide.methods.protocol import TrainingSet
from fieldguide.statistics.logistic import LARGEST_LOGISTIC
from fieldguide.statistics.sufficient_statistics import SufficientStatistics
from fieldguide.validation.calibration import ValidationScores
from fieldguide.validation.splits import splits
from fieldguide.validation.wrong_labels import MOST_SAMPLES, LabelCheck

# A class at least this far seen is *well known*, and the supervised ensemble scores it. So is any seen class while
# most have few examples.
WELL_KNOWN = 0.4
# Stored samples x features x classes, below which logistic regression costs little.
CHEAP_LOGISTIC = 1e8
# Above that it runs only if the Gaussians underfit: if they make this share of their held-out errors in training too.
UNDERFITTING = 0.33
# Labels are checked one by one if, beyond doubt, more than this share of them looks random.
TOLERATED_NOISE = 0.04


@dataclass(frozen=True)
class SupervisedValidation:
    """The folds, the supervised scorers' scores in each, and the weights and label noise that they suggest."""

    folds: list[Fold]
    with_logistic: bool
    scores: list[supervised.FoldScores]
    weights: Floats | None
    noise: float

    @classmethod
    def of(cls, statistics: SufficientStatistics, training_set: TrainingSet) -> "SupervisedValidation":
        """Validate on as many folds as give enough samples."""
        folds = list(_folds(statistics, training_set))
        with_logistic = _logistic_is_worthwhile(statistics, folds)
        if not folds:
            return cls(folds, with_logistic, [], None, 0.0)
        scores = [fold.supervised_scores(with_logistic) for fold in folds]
        classes = int(folds[0].well_known.sum())
        weights, noise = supervised.fit_supervised_weights(list(scores[0].base_scores), scores, classes)
        return cls(folds, with_logistic, scores, weights, noise)

    def finds_noise(self) -> bool:
        """Whether the share of random labels is above the tolerated one by two standard errors."""
        samples = sum(len(part.targets) for part in self.scores)
        return bool(self.noise - 2 * (self.noise / max(samples, 1)) ** 0.5 > TOLERATED_NOISE)

    def final_scores(self, zero_shot_weights: Floats) -> list[ValidationScores]:
        """Each fold's scores under both ensembles."""
        if self.weights is None:
            return []
        pairs = zip(self.folds, self.scores, strict=True)
        return [fold.final_scores(scores.under(self.weights), zero_shot_weights) for fold, scores in pairs]


def wrong_labels(statistics: SufficientStatistics, training_set: TrainingSet) -> Booleans:
    """Which stored samples more likely have a wrong label than a right one. Each class keeps its best."""
    reservoir, names = statistics.reservoir, training_set.descriptors.shared
    first, others = reservoir[np.arange(len(reservoir))[:MOST_SAMPLES]], slice(MOST_SAMPLES, None)
    units = np.where(first.grouped, first.folds.astype(np.uint64), shuffled(first.keys, statistics.seed))
    names = None if names is None else np.nan_to_num(names)
    check = LabelCheck.of(first.features, first.targets, units, len(training_set.descriptors), names)
    wrong = np.append(check.wrong, check.further(reservoir.features[others], reservoir.targets[others])[0])
    best_first = np.argsort(wrong, kind="stable")
    wrong[best_first[rank_within(reservoir.targets[best_first]) == 0]] = 0
    return wrong > 0.5


def well_known_of(counts: Integers) -> Booleans:
    """Which classes have examples enough, beside the others, for the supervised ensemble to score them."""
    all_are_few = np.median(counts[counts > 0]) <= HALF_SEEN
    return np.asarray(counts > 0 if all_are_few else seenness_of(counts) >= WELL_KNOWN)


def _folds(statistics: SufficientStatistics, training_set: TrainingSet) -> Iterator[Fold]:
    counts = statistics.counts()
    well_known = well_known_of(counts)
    for split in splits(statistics, training_set):
        if split.counts[well_known[split.classes]].any():
            yield Fold(split, statistics.reservoir, training_set, counts[split.classes], well_known[split.classes])


def _logistic_is_worthwhile(statistics: SufficientStatistics, folds: list[Fold]) -> bool:
    cost = statistics.reservoir.features.size * np.count_nonzero(statistics.counts())
    if cost <= CHEAP_LOGISTIC:
        return True
    if cost > LARGEST_LOGISTIC:
        return False
    if not folds:
        return True
    training_error, held_out_error = folds[0].training_and_held_out_errors()
    return training_error > UNDERFITTING * held_out_error
