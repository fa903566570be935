"""How accurate a model expects to be, from data held out of its training, with all of its classes competing."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from fieldguide.base.arrays import Booleans, Floats, Integers, row_blocks
from fieldguide.head import Head
from fieldguide.metrics import harmonic_mean

# Validation withholds one class in five and gives them half of the prior, so each is favoured by about this logit.
UNSEEN_ADVANTAGE = 1.25
# Fewer held-out samples, or fewer classes that played unseen ones, give no figure worth quoting.
LEAST_SAMPLES = 30
LEAST_UNSEEN_CLASSES = 4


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
class HeldOutOutcomes:
    """What validation made of each held-out sample. The model's real unseen classes compete afterwards.

    Attributes:
        features: ``(samples, feature_size)``, transformed.
        targets: Each sample's class.
        from_seen: Whether that class played a seen one.
        best_of_side: Whether it beat the others on its side.
        best_seen: The best calibrated score of a class that played a seen one.
        best_withheld: The same of a class that played an unseen one.
        best_unseen: The same of a real unseen class.
    """

    features: Floats
    targets: Integers
    from_seen: Booleans
    best_of_side: Booleans
    best_seen: Floats
    best_withheld: Floats
    best_unseen: Floats

    @classmethod
    def of(
        cls, scores: Floats, true_columns: Integers, seen: Booleans, features: Floats, targets: Integers
    ) -> "HeldOutOutcomes":
        """From calibrated scores, each sample's column in them, and which columns played seen classes."""
        best_seen, best_withheld = (scores[:, side].max(1, initial=-np.inf) for side in (seen, ~seen))
        from_seen = seen[true_columns]
        best_of_side = scores[np.arange(len(scores)), true_columns] >= np.where(from_seen, best_seen, best_withheld)
        return cls(features, targets, from_seen, best_of_side, best_seen, best_withheld, np.full(len(scores), -np.inf))

    @classmethod
    def join(cls, parts: Sequence["HeldOutOutcomes"]) -> "HeldOutOutcomes":
        """Pool the samples of several folds."""
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def against(self, unseen: Head) -> "HeldOutOutcomes":
        """With more of the real unseen classes competing."""
        best = self.best_unseen.copy()
        for rows in row_blocks(len(best), len(unseen.bias)):
            best[rows] = np.maximum(best[rows], unseen(self.features[rows]).max(1, initial=-np.inf))
        return replace(self, best_unseen=best)

    def estimate(self, seen_advantage: float, has_unseen: bool) -> Estimate | None:
        """The figures, once the prior's advantage is added to the seen classes; ``None`` from too few samples."""
        from_seen, best_seen = self.from_seen, self.best_seen + seen_advantage
        if np.count_nonzero(from_seen) < LEAST_SAMPLES:
            return None
        as_seen = self.best_of_side & (best_seen >= self.best_unseen)
        seen, seen_error, _ = _mean_over_classes(as_seen[from_seen], self.targets[from_seen])
        classes = len(np.unique(self.targets[~from_seen]))
        if not has_unseen or classes < LEAST_UNSEEN_CLASSES:
            return Estimate(seen, None, None, seen_error, None, None, classes)

        as_unseen = self.best_of_side & (self.best_withheld > np.maximum(best_seen, self.best_unseen))
        # The real unseen classes are other classes, so the variation between classes counts too.
        unseen, *errors = _mean_over_classes(as_unseen[~from_seen], self.targets[~from_seen])
        unseen_error = max(errors)
        harmonic_error = 2 * np.hypot(unseen**2 * seen_error, seen**2 * unseen_error) / ((seen + unseen) ** 2 or 1)
        harmonic = float(harmonic_mean(seen, unseen))
        return Estimate(seen, unseen, harmonic, seen_error, unseen_error, float(harmonic_error), classes)


def _mean_over_classes(correct: Booleans, targets: Integers) -> tuple[float, float, float]:
    """The mean of the classes' accuracies, and its standard errors from drawing samples and from drawing classes."""
    counts = np.bincount(targets)
    accuracies, counts = np.bincount(targets, correct)[counts > 0] / counts[counts > 0], counts[counts > 0]
    # Two imagined mistakes and two successes keep a flawless validation from claiming perfection (Agresti and Coull).
    rate = (accuracies.mean() * len(correct) + 2) / (len(correct) + 4)
    from_samples = np.sqrt(rate * (1 - rate) * (1 / counts).sum()) / len(counts)
    return float(rate), float(from_samples), float(accuracies.std() / max(len(counts) - 1, 1) ** 0.5)
