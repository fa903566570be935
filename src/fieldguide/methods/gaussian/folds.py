"""Fit the base scorers without some samples, and score those samples."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fieldguide.base.arrays import Booleans, Floats, Integers, positions_in
from fieldguide.methods.gaussian.covariances import NOISE_PROBES, ClassMeans
from fieldguide.methods.gaussian.prototype_fitting import fit_prototypes
from fieldguide.methods.gaussian.shared_space import TRUST_SAMPLES
from fieldguide.methods.gaussian.supervised import FoldScores, supervised_scorers
from fieldguide.methods.gaussian.zero_shot import RoundScores, seenness_of, zero_shot_head
from fieldguide.statistics.samples import StoredSamples
from fieldguide.statistics.scorers import Scorer
from fieldguide.statistics.training_set import TrainingSet
from fieldguide.validation.calibration import ValidationScores
from fieldguide.validation.splits import Split

# Training samples on which the training error is measured.
ERROR_SAMPLES = 1500


@dataclass(frozen=True)
class Fold:
    """One split's models.

    Attributes:
        split: The held-out samples, and the statistics of the rest.
        reservoir: The stored samples of both.
        training_set: For its descriptors.
        full_counts: Of the split's classes, with the held-out samples. A lower count must not give the answer away.
        well_known: For each, whether the supervised ensemble scores it.
    """

    split: Split
    reservoir: StoredSamples
    training_set: TrainingSet
    full_counts: Integers
    well_known: Booleans

    @cached_property
    def class_means(self) -> ClassMeans:
        split, training_set = self.split, self.training_set
        return ClassMeans.of(
            split.training,
            split.classes,
            own_units=training_set.samples.transform.scale is not None,
            invert=training_set.descriptors.shared is not None,
            deviations=self._deviations(),
        )

    @cached_property
    def scorers(self) -> dict[str, Scorer]:
        """The base scorers, with no class withheld."""
        return self._scorers_with(self.split.counts)

    def supervised_scores(self, with_logistic: bool) -> FoldScores:
        """Of the held-out samples of well-known classes."""
        split = self.split
        base = {name: scorer[self.well_known] for name, scorer in self.scorers.items()}
        classes, most = split.classes[self.well_known], None if with_logistic else TRUST_SAMPLES
        features, targets = examples_of(self.reservoir, split.training_positions, classes, most)
        scorers = supervised_scorers(base, self.full_counts[self.well_known], features, targets, with_logistic)
        log_counts = np.log(np.bincount(self.reservoir.targets)[classes], dtype=np.float32)
        held_out = split.features[self._is_supervised]
        return FoldScores(
            {name: scorer(held_out) for name, scorer in scorers.items()},
            (np.cumsum(self.well_known) - 1)[split.targets[self._is_supervised]],
            log_counts,
        )

    def zero_shot_rounds(self) -> list[RoundScores]:
        """With each fifth of the described classes playing unseen in turn."""
        split, rounds = self.split, []
        for counts, scored in split.rounds():
            features = split.features[scored]
            base_scores = [scorer(features) for scorer in self._scorers_with(counts).values()]
            rounds.append(
                RoundScores(base_scores, split.targets[scored], self._seenness(counts), split.classes, features)
            )
        return rounds

    def training_and_held_out_errors(self) -> tuple[float, float]:
        """The shares of each that the Gaussian with the fine covariance gets wrong."""
        split, gaussian = self.split, self.scorers["fine"]
        features, targets = examples_of(self.reservoir, split.training_positions, split.classes, ERROR_SAMPLES)
        training = np.mean(gaussian(features).argmax(1) != targets)
        return float(training), float(np.mean(gaussian(split.features).argmax(1) != split.targets))

    def final_scores(self, supervised_scores: Floats, zero_shot_weights: Floats) -> ValidationScores:
        """What the two ensembles make of the held-out samples together, on the zero-shot ensemble's scale."""
        split, seenness = self.split, self._seenness(self.split.counts)
        scores = zero_shot_head(self.scorers, zero_shot_weights, seenness)(split.features)
        among_well_known = np.ix_(self._is_supervised, self.well_known)
        best = scores[among_well_known].max(1, keepdims=True)
        scores[among_well_known] = supervised_scores - supervised_scores.max(1, keepdims=True) + best
        return ValidationScores(scores, split.targets, seenness, split.classes, split.features)[self._is_scored]

    @property
    def scored_positions(self) -> Integers:
        """Where the samples of :meth:`final_scores` are in the reservoir."""
        return self.split.positions[self._is_scored]

    @cached_property
    def _is_scored(self) -> Booleans:
        return np.asarray(self.split.counts[self.split.targets] > 0)

    @cached_property
    def _is_supervised(self) -> Booleans:
        return np.asarray((self.well_known & (self.split.counts > 0))[self.split.targets])

    def _seenness(self, counts: Integers) -> Floats:
        return seenness_of(np.where(counts > 0, self.full_counts, 0))

    def _scorers_with(self, counts: Integers) -> dict[str, Scorer]:
        descriptors = self.training_set.descriptors[self.split.classes]
        return fit_prototypes(self.class_means, counts, descriptors, self.training_set.similarity_scale)[1]

    def _deviations(self) -> Floats:
        """Held-out samples less their class's mean, scaled to vary as they would around its true mean."""
        split = self.split
        counts = split.counts[split.targets]
        rows = np.flatnonzero(counts)[:NOISE_PROBES]
        deviations = split.features[rows] - split.training.means[split.classes[split.targets[rows]]]
        return (deviations * np.sqrt(counts[rows] / (counts[rows] + 1))[:, None]).astype(np.float32)


def examples_of(
    reservoir: StoredSamples, positions: Integers, classes: Integers, most: int | None
) -> tuple[Floats, Integers]:
    """A copy of the first of these stored samples that belong to the classes, and their classes' positions in them."""
    targets = positions_in(classes, reservoir.targets[positions])
    chosen = np.flatnonzero(targets >= 0)[:most]
    return reservoir.features[positions[chosen]], targets[chosen]
