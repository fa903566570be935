"""What several commands say about a model."""

from dataclasses import asdict
from typing import Any

import numpy as np

from fieldguide.prediction.predictor import Predictor
from fieldguide.report.tables import figure


def model_summary(predictor: Predictor) -> dict[str, Any]:
    """For --json."""
    about, estimate = predictor.about, None
    if about.estimate is not None:
        estimate = {
            key: 100 * value if isinstance(value, float) else value for key, value in asdict(about.estimate).items()
        }
    return {
        "method": about.method,
        "classes": predictor.labels,
        "seen_classes": predictor.classes[predictor.seen].tolist(),
        "samples": about.samples,
        "pool": about.retained.get("pool"),
        "estimate": estimate,
    }


def classes_line(predictor: Predictor) -> str:
    """How many classes there are of each kind."""
    seen = int(predictor.seen.sum())
    return (
        f"{len(predictor.labels):,} classes: {seen:,} seen ({predictor.about.samples:,} samples), "
        f"{len(predictor.labels) - seen:,} unseen"
    )


def pool_lines(predictor: Predictor) -> list[str]:
    """What the model has made of its pool, if it has one."""
    if (kept := predictor.about.retained.get("pool")) is None:
        return []
    if predictor.adaptation is None:
        return [f"Not adapted: too few of its {kept:,} unlabelled inputs are new to it and like its classes."]
    inputs, added = f"{kept:,} unlabelled inputs", predictor.adaptation.head
    if added.weight.any():
        return [f"Adapted to {inputs}, which it keeps in order to adapt again after every change."]
    if np.ptp(added.bias) > 0 and not predictor.seen.any():
        return [f"Adapted in part: one name was nearest to most of the {inputs}, and is no longer."]
    return [f"Held back: the classes form no clear groups among the {inputs}, so no guess changed."]


def estimate_line(predictor: Predictor) -> str:
    """The estimate, labelled as one."""
    if (estimate := predictor.about.estimate) is None:
        if predictor.about.chosen:
            return "No estimate: suggested inputs are no random sample. Label some random ones, and run `evaluate`."
        return "Too few labels to estimate the accuracy."
    figures = asdict(estimate)
    parts = ", ".join(
        f"{name} {figure(100 * figures[key], 100 * figures[f'{key}_standard_error'])}"
        for key, name in {"seen": "seen", "unseen": "unseen", "harmonic": "H"}.items()
        if figures[key] is not None
    )
    return f"Estimate from held-out training data, not a test result: {parts} (%)"
