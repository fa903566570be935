"""How likely each class is before an input is looked at. It is the only thing added to a head's bias."""

import math
from dataclasses import dataclass, replace

import numpy as np

from fieldguide.base.arrays import Booleans, Floats, Integers
from fieldguide.head import NEVER
from fieldguide.validation.estimate import UNSEEN_ADVANTAGE

CALIBRATED_UNSEEN_SHARE = 0.5


@dataclass(frozen=True)
class Prior:
    """The parts of the log prior. Changing one replaces it, so nothing compounds.

    Attributes:
        offsets: ``(columns,)``: calibration's correction of the head's lean towards seen classes.
        class_logits: ``(columns,)``: the log of how common each class is, relative to the average on its side.
        balance: From 0 to 1: how much of their bonus seen classes get when unseen ones outnumber them.
        unseen_share: The share of inputs that are expected to belong to unseen classes.
    """

    offsets: Floats
    class_logits: Floats
    balance: float = 0.0
    unseen_share: float = CALIBRATED_UNSEEN_SHARE

    @classmethod
    def flat(cls, columns: int) -> "Prior":
        """The prior that changes no score."""
        return cls(np.zeros(columns), np.zeros(columns))

    def __getitem__(self, columns: Integers) -> "Prior":
        return replace(self, offsets=self.offsets[columns], class_logits=self.class_logits[columns])

    def logits(self, seen: Booleans) -> Floats:
        """``(columns,)`` values to add to the scores, given which columns are seen classes."""
        of_seen, of_unseen = self._side_logits(seen)
        return (self.offsets + self.class_logits + np.where(seen, of_seen, of_unseen)).astype(np.float32)

    def seen_advantage(self, seen: Booleans) -> float:
        """What every seen class gains on every unseen one."""
        of_seen, of_unseen = self._side_logits(seen)
        return of_seen - of_unseen

    def with_fixed_bonus(self, seen: Booleans) -> "Prior":
        """The same prior, with a bonus that no longer follows the numbers of classes."""
        return replace(self, offsets=self.offsets + np.where(seen, self._seen_bonus(seen), 0), balance=0.0)

    def _side_logits(self, seen: Booleans) -> tuple[float, float]:
        if seen.all() or not seen.any():
            return 0.0, 0.0
        of_seen, of_unseen = (
            math.log(share / CALIBRATED_UNSEEN_SHARE) if share else NEVER
            for share in (1 - self.unseen_share, self.unseen_share)
        )
        return of_seen + self._seen_bonus(seen), of_unseen

    def _seen_bonus(self, seen: Booleans) -> float:
        """Each side has half of the prior, so the more unseen classes there are, the less likely each is.

        Calibration holds out a minority of the classes, and is close enough until the unseen ones are the majority.
        """
        seen_count, unseen_count = np.count_nonzero(seen), np.count_nonzero(~seen)
        if not 0 < seen_count < unseen_count:
            return 0.0
        return self.balance * min(math.log(unseen_count / seen_count), UNSEEN_ADVANTAGE)
