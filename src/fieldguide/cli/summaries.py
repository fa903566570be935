"""What several commands say about a model."""

from dataclasses import asdict
from typing import Any

import numpy as np

from fieldguide.data.names import NONE
from fieldguide.multilabel.predictor import MultiLabelPredictor
from fieldguide.persistence.model_file import AnyPredictor
from fieldguide.prediction.check import PRECISIONS, Check
from fieldguide.prediction.predictions import MAX_NOVELTY
from fieldguide.report.tables import figure

# The keys of each figure of an estimate and of its standard error.
ESTIMATED = {
    "seen": ("seen", "seen_standard_error"),
    "unseen": ("unseen", "unseen_standard_error"),
    "H": ("harmonic", "harmonic_standard_error"),
    "micro F1": ("micro_f1", "standard_error"),
}
HOW_TO_CHECK = "Label what `suggest --random` draws, and give that to `check`."


def model_summary(predictor: AnyPredictor) -> dict[str, Any]:
    """For --json."""
    about, estimate = predictor.about, _estimate(predictor)
    return {
        "multi_label": isinstance(predictor, MultiLabelPredictor),
        "method": about.method,
        "classes": predictor.labels,
        "seen_classes": predictor.classes[predictor.seen].tolist(),
        "samples": about.samples,
        "pool": about.retained.get("pool"),
        "marked_none": _marked(predictor),
        "estimate": estimate,
        "check": None if predictor.check is None else _check(predictor.check),
    }


def _marked(predictor: AnyPredictor) -> int:
    """To a multi-label model, an input without labels is a sample like any other."""
    return 0 if isinstance(predictor, MultiLabelPredictor) else len(predictor.marked)


def _check(check: Check) -> dict[str, Any]:
    """In percent."""
    return {
        "rows": len(check),
        "accuracy": 100 * check.accuracy,
        "interval": [100 * end for end in check.interval],
        "unread": [_unread(check, precision) for precision in PRECISIONS],
    }


def _unread(check: Check, precision: float) -> dict[str, Any]:
    share, lacking = None, check.rows_lacking(precision)
    if not lacking:
        share = 100 * float(np.mean((check.confidence >= check.threshold(precision)) & (check.novelty <= MAX_NOVELTY)))
    return {"precision": round(100 * precision), "share": share, "rows_lacking": lacking}


def unread_lines(predictor: AnyPredictor) -> list[str]:
    """What each precision would leave labelled, if the model has a check sample."""
    if predictor.check is None:
        return []
    lines = ["Of inputs like these, `predict` can label unread:"]
    for precision in PRECISIONS:
        unread = _unread(predictor.check, precision)
        if lacking := unread["rows_lacking"]:
            outcome = f"not known until at least {lacking:,} more rows are checked"
        elif unread["share"]:
            outcome = f"about {unread['share']:.0f}%"
        else:
            outcome = "none, until it has learned more or more rows are checked"
        lines.append(f"  with --precision {precision:.2f}  {outcome}")
    return lines


def _estimate(predictor: AnyPredictor) -> dict[str, Any] | None:
    """In percent."""
    estimate = predictor.estimate if isinstance(predictor, MultiLabelPredictor) else predictor.about.estimate
    if estimate is None:
        return None
    return {key: 100 * value if isinstance(value, float) else value for key, value in asdict(estimate).items()}


def classes_line(predictor: AnyPredictor) -> str:
    """How many classes there are of each kind."""
    seen, marked = int(predictor.seen.sum()), _marked(predictor)
    return (
        f"{len(predictor.labels):,} classes: {seen:,} seen ({predictor.about.samples:,} samples), "
        f"{len(predictor.labels) - seen:,} unseen"
    ) + (f"; {marked:,} inputs marked {NONE}" if marked else "")


def pool_lines(predictor: AnyPredictor) -> list[str]:
    """What the model has made of its pool, if it has one."""
    if (kept := predictor.about.retained.get("pool")) is None:
        return []
    if isinstance(predictor, MultiLabelPredictor):
        return [f"It keeps {kept:,} unlabelled inputs, which show where to cut the classes without examples."]
    if predictor.adaptation is None:
        return [f"Not adapted: too few of its {kept:,} unlabelled inputs are new to it and like its classes."]
    inputs, added = f"{kept:,} unlabelled inputs", predictor.adaptation.head
    if added.weight.any():
        return [f"Adapted to {inputs}, which it keeps in order to adapt again after every change."]
    if np.ptp(added.bias) > 0 and not predictor.seen.any():
        return [f"Adapted in part: one name was nearest to most of the {inputs}, and is no longer."]
    return [f"Held back: the classes form no clear groups among the {inputs}, so no guess changed."]


def accuracy_line(predictor: AnyPredictor) -> str:
    """What was measured on the check sample or, without one, the estimate, labelled as one."""
    if (check := predictor.check) is not None:
        low, high = check.interval
        answer = "whole list of labels" if isinstance(predictor, MultiLabelPredictor) else "answer"
        return (
            f"On the check sample of {len(check):,} rows, its {answer} is right for {check.accuracy:.1%} "
            f"(95% interval: {low:.1%} to {high:.1%})."
        )
    if (figures := _estimate(predictor)) is None:
        if predictor.about.chosen:
            return f"No estimate: suggested inputs are no random sample. {HOW_TO_CHECK}"
        return f"Too few labels to estimate the accuracy. {HOW_TO_CHECK}"
    parts = ", ".join(
        f"{name} {figure(figures[key], figures[error])}"
        for name, (key, error) in ESTIMATED.items()
        if figures.get(key) is not None
    )
    return f"Estimate from held-out training data, not a test result: {parts} (%)"
