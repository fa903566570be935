"""What the check sample says of one version of the model: how good it is, and whether labels still improve it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fieldguide.base.arrays import Booleans, Floats, Integers, are_among
from fieldguide.base.errors import InputError
from fieldguide.model import forgetting
from fieldguide.model.state import Model
from fieldguide.multilabel import updating
from fieldguide.prediction.check import PRECISIONS, Check
from fieldguide.web.review.checking import with_check
from fieldguide.web.review.learning import AnyModel
from fieldguide.web.review.multi_label.snapshot import MultiLabelSnapshot
from fieldguide.web.review.pool import ReviewPool, Snapshot

# Fewer checks say too little to advise stopping.
ENOUGH_CHECKS = 100
# The model is compared with itself without the latest third of the review's labels, but at least so many.
FEWEST_RECENT = 30
# Forgetting takes as long as learning, so that earlier model serves until this many times as many labels are newer.
MOST_GROWTH = 1.5


@dataclass(frozen=True)
class Measurement:
    """It is made in the background, with each snapshot.

    Attributes:
        thresholds: The least confidence for each precision that the check sample is large enough for.
        confidence: In the label of each row of the pool, or NaN where the model gives none.
        recent: The rows of the latest labels, if there are enough of them and of the checks to show a trend.
        earlier: The model without those labels, if it can forget.
    """

    check: Check
    interval: tuple[float, float]
    thresholds: dict[float, float]
    confidence: Floats
    recent: Sequence[int]
    earlier: AnyModel | None

    @classmethod
    def of(
        cls, snapshot: Snapshot | MultiLabelSnapshot, labelled: Sequence[int], last: "Measurement | None"
    ) -> "Measurement | None":
        """``labelled`` are the rows that the review has taught the model, oldest first."""
        model, earlier = snapshot.classifier.model_, None
        if (check := model.predictor.check) is None:
            return None
        thresholds = {share: check.threshold(share) for share in PRECISIONS if not check.rows_lacking(share)}
        is_enough = len(check) >= ENOUGH_CHECKS and len(labelled) >= FEWEST_RECENT
        if recent := labelled[-max(FEWEST_RECENT, len(labelled) // 3) :] if is_enough else []:
            newer = last._newer_rows(model, snapshot.pool, labelled) if last else []
            if last and last.earlier is not None and FEWEST_RECENT <= len(newer) <= MOST_GROWTH * len(recent):
                recent = newer
                earlier = with_check(last.earlier, model.check)
            else:
                earlier = _without(model, snapshot.pool, np.array(recent))
        return cls(check, check.interval, thresholds, snapshot.confidence, recent, earlier)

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
            "trend": self._trend(),
        }

    def _newer_rows(self, model: AnyModel, pool: ReviewPool, labelled: Sequence[int]) -> list[int]:
        """The labelled rows that the earlier model lacks, if it has the same classes and lacks nothing else."""
        earlier, rows = self.earlier, np.array(labelled)
        if earlier is None or _classes(earlier) != _classes(model):
            return []
        rows = rows[~are_among(pool.keys[rows], earlier.learned_keys)]
        is_whole = np.array_equal(np.union1d(earlier.learned_keys, pool.keys[rows]), np.sort(model.learned_keys))
        return rows.tolist() if is_whole else []

    def _trend(self) -> dict[str, int] | None:
        """How many checks the latest labels have fixed, and how many they have spoiled."""
        if self.earlier is None or self.earlier.predictor.check is None:
            return None
        now, before = self.check.is_correct, self.earlier.predictor.check.is_correct
        fixed, spoiled = int((now & ~before).sum()), int((before & ~now).sum())
        # One standard error is enough, since stopping too soon costs more than a few needless labels.
        is_rising = fixed - spoiled > math.sqrt(fixed + spoiled)
        return {"labels": len(self.recent), "fixed": fixed, "spoiled": spoiled, "isRising": is_rising}


def _classes(model: AnyModel) -> tuple[list[Any], list[Any]]:
    return model.registry.table.labels, model.predictor.labels


def _without(model: AnyModel, pool: ReviewPool, rows: Integers) -> AnyModel | None:
    """The earlier model is made by forgetting, so the comparison survives a restart and covers every check."""
    try:
        if isinstance(model, Model):
            return forgetting.unlearn(model, pool.with_words(rows), pool.device)
        return updating.unlearn(model, pool.keys[rows])
    except InputError:  # as from a network, which cannot forget
        return None
