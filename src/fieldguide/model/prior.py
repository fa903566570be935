"""How likely each class is before an input is looked at. It is the only thing added to a head's bias."""

import math
from dataclasses import dataclass, replace

import numpy as np

from fieldguide.base.arrays import Booleans, Floats, Integers
from fieldguide.head import NEVER

# Beyond this, H on held-out classes gains nothing more: unseen classes then mostly compete with each other.
LARGEST_SEEN_BONUS = 1.25
CALIBRATED_UNSEEN_SHARE = 0.5


@dataclass(frozen=True)
class Prior:
    """The parts of the log prior. Changing one replaces it, so nothing compounds.

    Attributes:
        offsets: ``(columns,)``: calibration's correction of the head's lean towards seen classes.
        balances: Whether seen classes get a bonus when unseen ones outnumber them.
        unseen_share: The share of inputs that are expected to belong to unseen classes.
    """

    offsets: Floats
    balances: bool = False
    unseen_share: float = CALIBRATED_UNSEEN_SHARE

    def logits(self, seen: Booleans) -> Floats:
        """``(columns,)`` values to add to the scores, given which columns are seen classes."""
        logits = self.offsets + np.where(seen, self._seen_bonus(seen), 0)
        if seen.any() and not seen.all():
            with np.errstate(divide="ignore"):
                shares = np.where(seen, 1 - self.unseen_share, self.unseen_share)
                logits += np.log(shares / CALIBRATED_UNSEEN_SHARE).clip(min=NEVER)
        return logits.astype(np.float32)

    def __getitem__(self, columns: Integers) -> "Prior":
        return replace(self, offsets=self.offsets[columns])

    def with_fixed_bonus(self, seen: Booleans) -> "Prior":
        """The same prior, with a bonus that no longer follows the numbers of classes."""
        return replace(self, offsets=self.offsets + np.where(seen, self._seen_bonus(seen), 0), balances=False)

    def _seen_bonus(self, seen: Booleans) -> float:
        """Each side has half of the prior, so the more unseen classes there are, the less likely each is.

        Calibration holds out a minority of the classes, and is close enough until the unseen ones are the majority.
        """
        seen_count, unseen_count = np.count_nonzero(seen), np.count_nonzero(~seen)
        if not (self.balances and 0 < seen_count < unseen_count):
            return 0.0
        return min(math.log(unseen_count / seen_count), LARGEST_SEEN_BONUS)
