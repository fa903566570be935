"""Recognise the numbers that scikit-learn's tools put in the place of labels."""

import traceback
from collections.abc import Sequence
from typing import Any

import numpy as np

from fieldguide.data.names import Label

# These encode y with LabelEncoder before they call fit, and say nothing of it.
_ENCODING_CALLERS = {"_fit_and_predict", "_fit_single_estimator"}


def are_label_codes(y: Any, labels: Sequence[Label]) -> bool:
    """Whether ``y`` holds each label's position in sorted order, as ``cross_val_predict`` and ensembles pass it.

    The positions count only the labels that were in the tool's ``y``, so they are certain only if they reach the
    last class. A user's own numbers might follow any order, and get the usual error for an unknown label.
    """
    if not isinstance(y, np.ndarray) or y.dtype.kind != "i" or y.size == 0:
        return False
    if y.min() < 0 or y.max() != len(labels) - 1 or set(np.unique(y).tolist()) <= set(labels):
        return False
    return any(frame.f_code.co_name in _ENCODING_CALLERS for frame, _ in traceback.walk_stack(None))
