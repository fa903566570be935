"""The steps of a fit. docs/gaussian.md explains them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from fieldguide.base.arrays import Booleans, Floats, Integers, rank_within
from fieldguide.data.descriptors import DescriptorScaler, RawDescriptors
from fieldguide.head import Head
from fieldguide.methods.calibration import Calibration, ValidationScores
from fieldguide.methods.closed_form import ClosedFormMethod
from fieldguide.methods.estimate import UNSEEN_ADVANTAGE
from fieldguide.methods.gaussian import supervised
from fieldguide.methods.gaussian.covariances import ClassMeans
from fieldguide.methods.gaussian.prototypes import PrototypeModel, fit_prototypes
from fieldguide.methods.gaussian.scorers import Scorers, weighted_sum
from fieldguide.methods.gaussian.shared_space import TRUST_SAMPLES, trusted_names
from fieldguide.methods.gaussian.validation import Fold, examples_of
from fieldguide.methods.gaussian.zero_shot import (
    GaussianGenerator,
    RoundScores,
    balance_of,
    fit_zero_shot_weights,
    seenness_of,
    zero_shot_head,
)
from fieldguide.methods.protocol import FitResult, TrainingSet
from fieldguide.methods.screening import set_aside
from fieldguide.methods.splits import splits
from fieldguide.methods.sufficient_statistics import SufficientStatistics

# A class at least this far seen is *well known*, and the supervised ensemble scores it.
WELL_KNOWN = 0.4
# Stored samples x features x classes. Below the first, logistic regression costs little; above the second, too much.
CHEAP_LOGISTIC, LARGEST_LOGISTIC = 1e8, 4e9
# In between it runs only if the Gaussians underfit: if they make this share of their held-out errors in training too.
UNDERFITTING = 0.3
# Labels are checked one by one if, beyond doubt, more than this share of them looks random.
TOLERATED_NOISE = 0.04
# Names that deserve this share of their encoder's scale are relied on in full.
RELIABLE_TRUST = 0.4
# More folds add samples to the zero-shot rounds, but no classes.
MOST_ZERO_SHOT_FOLDS = 3
# With fewer examples of the median class, holding one out weakens a model too much for it to stand for the real one.
LEAST_EXAMPLES_TO_ESTIMATE = 4


class Gaussian(ClosedFormMethod):
    """The default method. It has no settings: all that it tunes is tuned inside ``fit``, on held-out data."""

    name: ClassVar[str] = "gaussian"
    solver_version: ClassVar[int] = 2
    accepts_blank: ClassVar[bool] = True

    def min_seen_classes(self, shared_space: bool = False) -> int:
        return 1 if shared_space else 2

    def descriptor_scaler(self, seen: RawDescriptors) -> DescriptorScaler:
        return DescriptorScaler.fit(seen, root=True)

    def solve(self, statistics: SufficientStatistics, training_set: TrainingSet) -> FitResult:
        # 1. Validate among the classes with examples, and again without the labels that this shows to be wrong.
        validation = SupervisedValidation.of(statistics, training_set)
        if validation.finds_noise():
            statistics = set_aside(statistics, validation.wrong_labels(statistics, training_set))
            validation = SupervisedValidation.of(statistics, training_set)

        # 2. Fit the base scorers on all the samples.
        counts = statistics.counts()
        prototypes, scorers = _fit_base_scorers(statistics, training_set, validation.folds)

        # 3. Weigh them for the zero-shot ensemble, with some classes playing unseen.
        rounds = [part for fold in validation.folds[:MOST_ZERO_SHOT_FOLDS] for part in fold.zero_shot_rounds()]
        reliance_on_names = _reliance_on_names(scorers, statistics)
        zero_shot_weights = fit_zero_shot_weights(list(scorers), rounds, counts, reliance_on_names)
        zero_shot = zero_shot_head(scorers, zero_shot_weights, seenness_of(counts))

        # 4. Give the well-known classes the supervised ensemble's columns, and gate the others by them.
        well_known, balance = _well_known(counts), balance_of(counts, reliance_on_names)
        among_well_known = _supervised_head(scorers, statistics, validation, balance)
        targets, held_out = np.arange(len(counts)), []
        if np.median(counts[counts > 0]) >= LEAST_EXAMPLES_TO_ESTIMATE:
            held_out = validation.final_scores(zero_shot_weights)
            held_out += _as_unseen(rounds, zero_shot_weights)
        return FitResult(
            head=Head.gather(targets, (targets, zero_shot), (targets[well_known], among_well_known)),
            seenness=np.zeros(len(counts)),
            generator=GaussianGenerator(prototypes, zero_shot_weights),
            validation=held_out,
            calibration=Calibration(balance=balance),
            well_known=well_known,
            reference=zero_shot[well_known],
        )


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
        folds = list(_folds(statistics, training_set, exhaustive=False))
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

    def wrong_labels(self, statistics: SufficientStatistics, training_set: TrainingSet) -> Booleans:
        """Which stored samples more likely have a random label than a right one. Each class keeps its best."""
        assert self.weights is not None
        targets = statistics.reservoir.targets
        chances = np.ones(len(targets))
        for fold in _folds(statistics, training_set, exhaustive=True):
            scores = fold.supervised_scores(self.with_logistic)
            chances[scores.positions] = scores.chances_of_right_label(self.weights, self.noise)
        best_first = np.argsort(-chances, kind="stable")
        chances[best_first[rank_within(targets[best_first]) == 0]] = 1
        return chances < 0.5

    def final_scores(self, zero_shot_weights: Floats) -> list[ValidationScores]:
        """Each fold's scores under both ensembles."""
        if self.weights is None:
            return []
        pairs = zip(self.folds, self.scores, strict=True)
        return [fold.final_scores(scores.under(self.weights), zero_shot_weights) for fold, scores in pairs]


def _well_known(counts: Integers) -> Booleans:
    return seenness_of(counts) >= WELL_KNOWN


def _folds(statistics: SufficientStatistics, training_set: TrainingSet, exhaustive: bool) -> Iterator[Fold]:
    counts = statistics.counts()
    well_known = _well_known(counts)
    for split in splits(statistics, training_set, exhaustive):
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


def _fit_base_scorers(
    statistics: SufficientStatistics, training_set: TrainingSet, folds: list[Fold]
) -> tuple[PrototypeModel, Scorers]:
    total, descriptors = statistics.total(), training_set.descriptors
    class_means = ClassMeans.of(
        total,
        np.arange(len(descriptors)),
        own_units=training_set.samples.transform.scale is not None,
        invert=descriptors.shared is not None,
    )
    if noises := [fold.class_means.noise for fold in folds if fold.class_means.noise is not None]:
        class_means = replace(class_means, noise=np.mean(noises, axis=0))
    return fit_prototypes(class_means, total.counts, descriptors, training_set.similarity_scale)


def _reliance_on_names(scorers: Scorers, statistics: SufficientStatistics) -> float:
    """1 in a shared space, unless the examples show that the encoder makes nothing of the names; otherwise 0."""
    if "similarity" not in scorers:
        return 0.0
    classes = np.flatnonzero(statistics.counts())
    features, targets = examples_of(statistics.reservoir, np.arange(len(statistics.reservoir)), classes, TRUST_SAMPLES)
    _, trust = trusted_names(scorers["similarity"][classes], scorers["similarity bias"][classes], features, targets)
    return min(trust / RELIABLE_TRUST, 1)


def _supervised_head(
    scorers: Scorers, statistics: SufficientStatistics, validation: SupervisedValidation, balance: float
) -> Head:
    """A column for each well-known class."""
    counts, reservoir = statistics.counts(), statistics.reservoir
    classes = np.flatnonzero(_well_known(counts))
    base = {name: scorer[classes] for name, scorer in scorers.items()}
    most = None if validation.with_logistic else TRUST_SAMPLES
    features, targets = examples_of(reservoir, np.arange(len(reservoir)), classes, most)
    chosen = supervised.supervised_scorers(base, counts[classes], features, targets, validation.with_logistic)
    weights = validation.weights
    if weights is None:
        weights, _ = supervised.fit_supervised_weights(list(chosen), [], len(classes))
    head = weighted_sum(chosen, weights[:, None])
    # A class loses the unseen classes' advantage only gradually, as it does in the zero-shot ensemble.
    advantage = UNSEEN_ADVANTAGE * balance * (1 - seenness_of(counts)[classes])
    return Head(head.weight, head.bias + advantage.astype(np.float32))


def _as_unseen(rounds: list[RoundScores], weights: Floats) -> list[ValidationScores]:
    """The scores of the samples whose class played an unseen one."""
    return [part.under(weights)[part.seenness[part.targets] == 0] for part in rounds]
