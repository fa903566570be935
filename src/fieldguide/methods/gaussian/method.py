"""The steps of a fit. docs/gaussian.md explains them."""

from dataclasses import replace
from typing import ClassVar

import numpy as np

from fieldguide.data.descriptors import DescriptorScaler, RawDescriptors
from fieldguide.head import Head
from fieldguide.methods.closed_form import ClosedFormMethod
from fieldguide.methods.gaussian import supervised
from fieldguide.methods.gaussian.covariances import ClassMeans
from fieldguide.methods.gaussian.folds import Fold, examples_of
from fieldguide.methods.gaussian.prototype_fitting import fit_prototypes
from fieldguide.methods.gaussian.prototypes import PrototypeModel
from fieldguide.methods.gaussian.shared_space import TRUST_SAMPLES, reliance_of, trust_in_names
from fieldguide.methods.gaussian.supervised_validation import SupervisedValidation, well_known_of, wrong_labels
from fieldguide.methods.gaussian.words import fit_words
from fieldguide.methods.gaussian.zero_shot import (
    GaussianGenerator,
    balance_of,
    fit_zero_shot_weights,
    seenness_of,
    zero_shot_head,
)
from fieldguide.methods.protocol import FitResult, TrainingSet
from fieldguide.statistics.scorers import Scorers, weighted_sum
from fieldguide.statistics.screening import set_aside
from fieldguide.statistics.sufficient_statistics import SufficientStatistics
from fieldguide.validation.calibration import Calibration

# More folds add samples to the zero-shot rounds, but no classes.
MOST_ZERO_SHOT_FOLDS = 3
# With fewer examples of the median class, holding one out weakens a model too much for it to stand for the real one.
LEAST_EXAMPLES_TO_ESTIMATE = 4


class Gaussian(ClosedFormMethod):
    """The default method. It has no settings: all that it tunes is tuned inside ``fit``, on held-out data."""

    name: ClassVar[str] = "gaussian"
    solver_version: ClassVar[int] = 3
    accepts_blank: ClassVar[bool] = True
    reads_words: ClassVar[bool] = True

    def min_seen_classes(self, shared_space: bool = False) -> int:
        return 1 if shared_space else 2

    def descriptor_scaler(self, seen: RawDescriptors) -> DescriptorScaler:
        return DescriptorScaler.fit(seen, root=True)

    def solve(self, statistics: SufficientStatistics, training_set: TrainingSet) -> FitResult:
        # 1. Validate among the classes with examples, and again without the labels that this shows to be wrong.
        validation = SupervisedValidation.of(statistics, training_set)
        if validation.finds_noise():
            statistics = set_aside(statistics, wrong_labels(statistics, training_set))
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
        well_known, balance = well_known_of(counts), balance_of(counts, reliance_on_names)
        among_well_known = _supervised_head(scorers, statistics, validation)
        targets, can_estimate = np.arange(len(counts)), np.median(counts[counts > 0]) >= LEAST_EXAMPLES_TO_ESTIMATE
        held_out = validation.final_scores(zero_shot_weights) if can_estimate or training_set.words else []

        # 5. For texts, score the words too, as far as that helps.
        words = None
        if training_set.words is not None:
            words, held_out = fit_words(training_set.words, statistics.reservoir, validation.folds, held_out)
        if can_estimate:
            held_out += [part.under(zero_shot_weights)[part.seenness[part.targets] == 0] for part in rounds]
        return FitResult(
            head=Head.gather(targets, (targets, zero_shot), (targets[well_known], among_well_known)),
            seenness=np.zeros(len(counts)),
            generator=GaussianGenerator(prototypes, zero_shot_weights),
            validation=held_out if can_estimate else [],
            calibration=Calibration(balance=balance),
            well_known=well_known,
            reference=zero_shot[well_known],
            words=words,
        )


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
    similarity, bias = scorers["similarity"][classes], scorers["similarity bias"][classes]
    return reliance_of(trust_in_names(similarity, bias, features, targets)[0])


def _supervised_head(scorers: Scorers, statistics: SufficientStatistics, validation: SupervisedValidation) -> Head:
    counts, reservoir = statistics.counts(), statistics.reservoir
    classes = np.flatnonzero(well_known_of(counts))
    base = {name: scorer[classes] for name, scorer in scorers.items()}
    most = None if validation.with_logistic else TRUST_SAMPLES
    features, targets = examples_of(reservoir, np.arange(len(reservoir)), classes, most)
    chosen = supervised.supervised_scorers(base, counts[classes], features, targets, validation.with_logistic)
    weights = validation.weights
    if weights is None:
        weights, _ = supervised.fit_supervised_weights(list(chosen), [], len(classes))
    return weighted_sum(chosen, weights[:, None])
