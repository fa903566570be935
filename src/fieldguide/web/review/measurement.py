"""What the check sample says of one version of the model: how good it is, and whether labels still improve it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fieldguide.base.arrays import Booleans, Floats
from fieldguide.base.errors import InputError
from fieldguide.model import forgetting
from fieldguide.model.state import Model
from fieldguide.multilabel import updating
from fieldguide.prediction.check import PRECISIONS, Check
from fieldguide.web.review.learning import AnyModel
from fieldguide.web.review.multi_label.snapshot import MultiLabelSnapshot
from fieldguide.web.review.pool import ReviewPool, Snapshot

# Fewer checks say too little to advise stopping.
ENOUGH_CHECKS = 100
# The model is compared with itself without the latest third of the review's labels, but at least so many.
FEWEST_RECENT = 30


@dataclass(frozen=True)
class Trend:
    """How many checked inputs the latest ``labels`` have ``fixed``, and how many they have ``spoiled``."""

    labels: int
    fixed: int
    spoiled: int

    @property
    def is_rising(self) -> bool:
        """By more than a standard error. Stopping too soon costs more than a few needless labels."""
        return self.fixed - self.spoiled > math.sqrt(self.fixed + self.spoiled)


@dataclass(frozen=True)
class Measurement:
    """It is made in the background, with each snapshot.

    Attributes:
        thresholds: The least confidence for each precision that the check sample is large enough for.
        confidence: In the label of each row of the pool, or NaN where the model gives none.
    """

    check: Check
    interval: tuple[float, float]
    thresholds: dict[float, float]
    confidence: Floats
    trend: Trend | None

    @classmethod
    def of(cls, snapshot: Snapshot | MultiLabelSnapshot, labelled: Sequence[int]) -> "Measurement | None":
        """``labelled`` are the rows that the review has taught the model, oldest first."""
        model = snapshot.classifier.model_
        if (check := model.predictor.check) is None:
            return None
        thresholds = {share: check.threshold(share) for share in PRECISIONS if not check.rows_lacking(share)}
        trend = _trend(model, check, snapshot.pool, labelled)
        return cls(check, check.interval, thresholds, snapshot.confidence, trend)

    def summary(self, is_left: Booleans) -> dict[str, Any]:
        """The promises are counted among the rows that are left to label."""
        confidence = self.confidence[is_left]
        reached = {share: int((confidence >= least).sum()) for share, least in self.thresholds.items()}
        return {
            "accuracy": self.check.accuracy,
            "checks": len(self.check),
            "interval": self.interval,
            "checksWanted": max(ENOUGH_CHECKS - len(self.check), 0),
            "left": len(confidence),
            "promises": [
                {"precision": share, "inputs": reached.get(share, 0), "lacking": self.check.rows_lacking(share)}
                for share in PRECISIONS
            ],
            "trend": self.trend and vars(self.trend) | {"isRising": self.trend.is_rising},
        }


def _trend(model: AnyModel, check: Check, pool: ReviewPool, labelled: Sequence[int]) -> Trend | None:
    """The earlier model is made by forgetting, so the comparison survives a restart and covers every check."""
    if len(check) < ENOUGH_CHECKS or len(labelled) < FEWEST_RECENT:
        return None
    rows = np.array(labelled[-max(FEWEST_RECENT, len(labelled) // 3) :])
    try:
        if isinstance(model, Model):
            earlier = forgetting.unlearn(model, pool.with_words(rows), pool.device).predictor.check
        else:
            earlier = updating.unlearn(model, pool.keys[rows]).predictor.check
    except InputError:  # as from a network, which cannot forget
        return None
    if earlier is None:
        return None
    now, before = check.is_correct, earlier.is_correct
    return Trend(len(rows), int((now & ~before).sum()), int((before & ~now).sum()))
