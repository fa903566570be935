"""Find likely wrong labels, for a fit and for an audit alike. Each is judged by scorers that have not seen it."""

from dataclasses import dataclass, fields, replace

import numpy as np

from fieldguide.base.arrays import Booleans, Floats, Integers
from fieldguide.base.errors import InputError
from fieldguide.base.fingerprints import Keys
from fieldguide.statistics.folds import dealt_folds
from fieldguide.validation.judge import Judge, Shortlists
from fieldguide.validation.label_noise import Mistakes, NoiseModel

FOLDS = 5
# The judges learn from this many samples. Further ones are only judged.
MOST_SAMPLES = 8192
# A mistake is repeated if this many samples of one label look like one other class, and so unlike their label.
REPEATS, UNLIKELY, DOUBTED = 4, 0.04, 0.3
# Lookalikes' right labels are often unlikely too, so only mistakes this certain make others of their kind likelier.
IMPOSSIBLE = 0.001


@dataclass(frozen=True)
class LabelCheck:
    """The verdicts on some samples' labels, and what can judge further ones.

    Attributes:
        wrong: For each sample, the probability that its label is wrong.
        suggested: Its likeliest other class.
        judge: It has learned from most of the samples that seem right.
        noise: How labels go wrong here.
    """

    wrong: Floats
    suggested: Integers
    judge: Judge
    noise: NoiseModel

    @classmethod
    def of(cls, features: Floats, targets: Integers, units: Keys, classes: int, names: Floats | None) -> "LabelCheck":
        """Judge by cross-validation.

        Args:
            features: ``(samples, feature_size)``: the samples.
            targets: ``(samples,)``: their labels.
            units: A random key for each. Those with the same key do not vouch for each other.
            classes: How many there are.
            names: ``(classes, feature_size)``: their embedded names, if those share the features' space.
        """
        _, firsts, members = np.unique(units, return_index=True, return_inverse=True)
        folds = dealt_folds(targets[firsts], FOLDS)[members]
        mistakes, is_trusted = Mistakes.of(features, targets, classes), np.ones(len(targets), bool)

        def checked(is_thorough: bool) -> tuple[LabelCheck, Floats]:
            parts, positions = [], []
            for fold in np.unique(folds):
                learned = _learned(targets, folds != fold, is_trusted)
                judge = Judge(features[learned], targets[learned], classes, names, is_thorough)
                positions.append(np.flatnonzero(folds == fold))
                parts.append(judge.shortlists(features[positions[-1]], targets[positions[-1]]))
            order = np.argsort(np.concatenate(positions))
            joined = (np.concatenate([getattr(part, each.name) for part in parts]) for each in fields(Shortlists))
            shortlists = Shortlists(*(values[order] for values in joined))
            noise = NoiseModel.fit(mistakes, shortlists)
            return cls(*noise.verdicts(shortlists), judge, noise), noise.probabilities(shortlists)[:, 0]

        # A repeated mistake vouches for itself, but bends a class's mean least. So the means judge first, and again
        # without what they doubt. The thorough pass then goes without the labels that are wrong, or unlikely together.
        first, chances = checked(is_thorough=False)
        is_trusted[:] = chances > DOUBTED
        second, chances = checked(is_thorough=False)
        pairs = targets * classes + second.suggested
        is_repeated = (chances < UNLIKELY) & np.isin(pairs, _repeated(pairs[chances < UNLIKELY])[0])
        is_trusted[:] = (first.wrong < 0.5) & ~is_repeated
        certain, counts = _repeated(pairs[chances < IMPOSSIBLE])
        rates = counts / (counts + np.bincount(targets, minlength=classes)[certain % classes])
        mistakes = replace(mistakes, repeated=certain, repeated_rates=rates)
        return checked(is_thorough=True)[0]

    def further(self, features: Floats, targets: Integers) -> tuple[Floats, Integers]:
        """``wrong`` and ``suggested`` of samples that the judge has not learned from."""
        return self.noise.verdicts(self.judge.shortlists(features, targets))


def _repeated(pairs: Integers) -> tuple[Integers, Integers]:
    distinct, counts = np.unique(pairs, return_counts=True)
    return distinct[counts >= REPEATS], counts[counts >= REPEATS]


def _learned(targets: Integers, is_available: Booleans, is_trusted: Booleans) -> Booleans:
    """A class keeps its samples if none of them is trusted, or they could not be judged at all."""
    if not is_available.any():
        raise InputError("All the samples are of one group, so none can judge another. Leave the groups out.")
    return is_available & (is_trusted | ~np.isin(targets, targets[is_trusted & is_available]))
