"""What a model does on its check sample, and the precision that can be promised from that. NumPy alone applies it."""

import math
from dataclasses import dataclass

import numpy as np

from fieldguide.base.arrays import Booleans, Floats, Integers
from fieldguide.base.errors import InputError, warn
from fieldguide.base.numerics import binomial_cdf, rising_root
from fieldguide.prediction.predictions import MAX_NOVELTY

# The chance that a promised precision is missed, and that the interval lacks the true accuracy.
RISK, INTERVAL_RISK = 0.1, 0.05
# So many thresholds are tested, evenly spaced among the check sample's confidences.
THRESHOLDS = 40
# The share of the risk that is spent on starting at the most confident rows, in case the model is too confident.
EARLY_SHARE = 0.25
# What the commands and the review page report on.
PRECISIONS = (0.9, 0.95, 0.99)
# No confidence reaches this.
NO_THRESHOLD = 2.0


@dataclass(frozen=True)
class Check:
    """A model's results on a random sample of real inputs that it has never learned.

    Attributes:
        is_correct: ``(rows,)``: whether its answer is right. No label is the right answer where no class fits.
        is_label_right: Whether the guess is right or, for a multi-label model, every label that it gives.
        confidence: The probability of that. NaN where a multi-label model gives no label.
        novelty: How strange each input is.
    """

    is_correct: Booleans
    is_label_right: Booleans
    confidence: Floats
    novelty: Floats

    def __len__(self) -> int:
        return len(self.is_correct)

    @property
    def accuracy(self) -> float:
        """The share of the answers that are right."""
        return float(self.is_correct.mean())

    @property
    def interval(self) -> tuple[float, float]:
        """It holds the true accuracy at least 95 times in 100 (Clopper and Pearson)."""

        def highest(count: int) -> float:
            return rising_root(lambda share: INTERVAL_RISK / 2 - binomial_cdf(count, len(self), share), 0, 1, 1e-6)

        return 1 - highest(int((~self.is_correct).sum())), highest(int(self.is_correct.sum()))

    def rows_lacking(self, precision: float, max_novelty: float = MAX_NOVELTY) -> int:
        """Count the further rows that a promise needs, even if the model gets them all right.

        Args:
            precision: The share of the labels given that are to be right.
            max_novelty: As for ``classify``.

        Returns:
            0 if there are enough.
        """
        if not 0 < precision < 1:
            raise InputError(f"The precision must lie between 0 and 1, not {precision}. Write 95% as 0.95.")
        labelled = max(len(self._ranked(max_novelty)), 1)
        return max(math.ceil((_least_rows(precision, RISK) - labelled) * len(self) / labelled), 0)

    def threshold(self, precision: float, max_novelty: float = MAX_NOVELTY) -> float:
        """Find the least confidence at which, with 90% confidence, this share of the labels is right.

        Thresholds are tested from high to low with an exact binomial test, until one fails ("Learn then Test",
        Angelopoulos et al. 2021). Most of the risk is spent on a run that starts where the confidences alone make a
        pass likeliest, so that one early mistake does not end it.

        Args:
            precision: The share of the labels given that are to be right.
            max_novelty: As for ``classify``.

        Returns:
            A confidence, which is above 1 if no threshold passes.
        """
        if lacking := self.rows_lacking(precision, max_novelty):
            raise InputError(
                f"A check sample of {len(self):,} is too small to promise a precision of {precision:g}. It needs at "
                f"least {lacking:,} more rows, and a few hundred do better. Draw them with `suggest --random`."
            )
        rows = self._ranked(max_novelty)
        confidence, mistakes = self.confidence[rows], np.cumsum(~self.is_label_right[rows])
        spaced = np.linspace(min(_least_rows(precision, EARLY_SHARE * RISK), len(rows)), len(rows), THRESHOLDS)
        counts = np.unique(np.searchsorted(-confidence, -confidence[spaced.astype(int) - 1], side="right"))
        leads = (np.cumsum(confidence)[counts - 1] - precision * counts) / np.sqrt(counts)
        # The first of those that seem nearly as likely to pass as any.
        start = counts[np.argmax(leads >= leads.max() - 0.15 * abs(leads.max()))]
        threshold, risk = NO_THRESHOLD, EARLY_SHARE * RISK
        for count in counts.tolist():
            risk += (1 - EARLY_SHARE) * RISK if count == start else 0
            if risk and binomial_cdf(int(mistakes[count - 1]), count, 1 - precision) <= risk:
                threshold = float(confidence[count - 1])
            else:
                risk = 0
        return threshold

    def _ranked(self, max_novelty: float) -> Integers:
        """The rows that can get a label, most confident first."""
        rows = np.flatnonzero((self.novelty <= max_novelty) & ~np.isnan(self.confidence))
        return rows[np.argsort(-self.confidence[rows], kind="stable")]


def _least_rows(precision: float, risk: float) -> int:
    return math.ceil(math.log(risk) / math.log(precision))


def threshold_for(
    check: Check | None, precision: float | None, max_novelty: float = MAX_NOVELTY, *, quiet: bool = False
) -> float:
    """The least confidence that keeps the promise, or 0 if none is asked for.

    Unless it is ``quiet``, it warns if nothing can be promised.
    """
    if precision is None:
        return 0.0
    if check is None:
        raise InputError(
            "A precision needs a check sample, for the model with all its classes and its own prior. "
            "Draw one with `suggest --random`, label it, and give it to `check`."
        )
    if (threshold := check.threshold(precision, max_novelty)) == NO_THRESHOLD and not quiet:
        message = (
            f"The check sample does not show a precision of {precision:g} at any confidence, so no input is labelled."
        )
        warn(f"{message} Ask for less, teach the model more, or check more rows.", stacklevel=3)
    return threshold
