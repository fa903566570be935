"""What several commands say about a model."""

from dataclasses import asdict
from typing import Any

import numpy as np

from fieldguide.multilabel.predictor import MultiLabelPredictor
from fieldguide.persistence.model_file import AnyPredictor
from fieldguide.report.tables import figure

# The keys of each figure of an estimate and of its standard error.
ESTIMATED = {
    "seen": ("seen", "seen_standard_error"),
    "unseen": ("unseen", "unseen_standard_error"),
    "H": ("harmonic", "harmonic_standard_error"),
    "micro F1": ("micro_f1", "standard_error"),
}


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
        "estimate": estimate,
    }


def _estimate(predictor: AnyPredictor) -> dict[str, Any] | None:
    """In percent."""
    estimate = predictor.estimate if isinstance(predictor, MultiLabelPredictor) else predictor.about.estimate
    if estimate is None:
        return None
    return {key: 100 * value if isinstance(value, float) else value for key, value in asdict(estimate).items()}


def classes_line(predictor: AnyPredictor) -> str:
    """How many classes there are of each kind."""
    seen = int(predictor.seen.sum())
    return (
        f"{len(predictor.labels):,} classes: {seen:,} seen ({predictor.about.samples:,} samples), "
        f"{len(predictor.labels) - seen:,} unseen"
    )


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


def estimate_line(predictor: AnyPredictor) -> str:
    """The estimate, labelled as one."""
    if (figures := _estimate(predictor)) is None:
        if predictor.about.chosen:
            return "No estimate: suggested inputs are no random sample. Label some random ones, and run `evaluate`."
        return "Too few labels to estimate the accuracy."
    parts = ", ".join(
        f"{name} {figure(figures[key], figures[error])}"
        for name, (key, error) in ESTIMATED.items()
        if figures.get(key) is not None
    )
    return f"Estimate from held-out training data, not a test result: {parts} (%)"
