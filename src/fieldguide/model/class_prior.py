"""The ``class_prior`` setting: how common each class is expected to be."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from fieldguide.base.arrays import Floats, Integers
from fieldguide.base.errors import InputError, listing
from fieldguide.data.names import Label, Names, as_label
from fieldguide.data.shares import read_shares
from fieldguide.head import NEVER
from fieldguide.prediction.prior import CALIBRATED_UNSEEN_SHARE

# Added to each count. A few dozen labels differ by chance, or by what someone chose to label.
COUNT_SMOOTHING = 10
# A rare class matters more than its share says, so its log share is halved, but moved by no more than this.
MOST_EVENING = 0.5


@dataclass(frozen=True)
class ClassPrior:
    """``"auto"``, ``"equal"``, or ``"given"`` with the ``shares`` of the first table rows."""

    kind: Literal["auto", "equal", "given"]
    shares: Floats | None = None

    @classmethod
    def of(cls, setting: Any, labels: Sequence[Label]) -> "ClassPrior":
        """Check the setting against the class table's labels."""
        if isinstance(setting, str) and setting in ("auto", "equal"):
            return cls("auto" if setting == "auto" else "equal")
        if isinstance(setting, str | os.PathLike) and os.path.exists(setting):
            setting = read_shares(setting)
        if not hasattr(setting, "items"):
            raise InputError(
                f"The class prior must be 'auto', 'equal', or a mapping or file of shares, not {setting!r}."
            )
        return cls("given", _shares(dict(setting.items()), labels))

    def setting(self, labels: Sequence[Label], active_rows: Integers) -> str | dict[Label, float]:
        """The argument that would give this prior for the active classes."""
        if self.kind != "given":
            return self.kind
        shares = self._padded_shares(len(labels))
        return {labels[row]: float(shares[row]) for row in active_rows.tolist()}

    def logits(self, counts: Integers, active_rows: Integers) -> tuple[Floats, float]:
        """Each table row's log share relative to the average on its side, and the share of the unseen side."""
        logits, seen_rows = np.zeros(len(counts)), active_rows[counts[active_rows] > 0]
        if self.kind == "auto" and len(seen_rows):
            observed = np.log((counts[seen_rows] + COUNT_SMOOTHING) / (counts[seen_rows].mean() + COUNT_SMOOTHING))
            logits[seen_rows] = observed - np.clip(observed / 2, -MOST_EVENING, MOST_EVENING)
        if self.kind != "given":
            return logits, CALIBRATED_UNSEEN_SHARE

        shares, unseen_rows = self._padded_shares(len(counts)), active_rows[counts[active_rows] == 0]
        for rows in (seen_rows, unseen_rows):
            if shares[rows].any():
                with np.errstate(divide="ignore"):
                    logits[rows] = np.log(shares[rows] / shares[rows].mean()).clip(min=NEVER)
        if len(seen_rows) == 0 or len(unseen_rows) == 0:
            return logits, CALIBRATED_UNSEEN_SHARE
        return logits, float(shares[unseen_rows].sum() / (shares[active_rows].sum() or 1))

    def merged(self, source: int, destination: int, table_size: int) -> "ClassPrior":
        """The prior in which one table row's share is added to another's."""
        if self.kind != "given":
            return self
        shares = self._padded_shares(table_size)
        shares[destination] += shares[source]
        return ClassPrior("given", shares)

    def _padded_shares(self, table_size: int) -> Floats:
        """Classes that were added later are taken to be of average size."""
        assert self.shares is not None
        return np.pad(self.shares, (0, table_size - len(self.shares)), "mean")


def _shares(given: dict[Any, Any], labels: Sequence[Label]) -> Floats:
    """Classes that are left out divide equally whatever the others leave of 1."""
    names, shares = Names(labels), np.full(len(labels), np.nan)
    for label, share in given.items():
        if not isinstance(share, int | float | np.number) or not 0 <= share < np.inf:
            raise InputError(f"The class prior gives {label!r} the share {share!r}. Give a number of at least 0.")
        shares[names.require(as_label(label), "the classes, so it can have no share in the class prior")] = share
    if (missing := np.isnan(shares)).any():
        if np.nansum(shares) >= 1:
            left_out = listing(labels[row] for row in np.flatnonzero(missing).tolist())
            raise InputError(
                f"The class prior leaves no share for {left_out}. "
                "List every class, or give shares that add up to less than 1."
            )
        shares[missing] = (1 - np.nansum(shares)) / missing.sum()
    if not shares.any():
        raise InputError("Every share in the class prior is 0. Give at least one class more.")
    return np.asarray(shares / shares.sum())
