"""Recognise the numbers that scikit-learn's tools put in the place of labels."""

import inspect
import traceback
from collections.abc import Sequence
from typing import Any

import numpy as np

from fieldguide.base.errors import InputError
from fieldguide.data.names import Label

# These call fit with a y that their tool has renumbered from 0, and say nothing of it.
_RENUMBERING_CALLERS = {"_fit_and_predict", "_fit_single_estimator", "_parallel_build_estimators", "_fit_binary"}


def are_label_codes(y: Any, labels: Sequence[Label]) -> bool:
    """Whether ``y`` holds each label's position in sorted order, as ``cross_val_predict`` and ensembles pass it.

    The positions count only the labels that were in the tool's ``y``, so they are refused unless those are all the
    classes. A user's own numbers might follow any order, and get the usual error for an unknown label.
    """
    if not isinstance(y, np.ndarray) or y.dtype.kind != "i":
        return False
    for frame, _ in traceback.walk_stack(inspect.currentframe()):
        is_caller = frame.f_code.co_name in _RENUMBERING_CALLERS and frame.f_globals["__name__"].startswith("sklearn.")
        if is_caller and frame.f_locals.get("method") != "predict":  # for that, cross_val_predict leaves y as it is
            if (count := len(np.unique(frame.f_locals["y"]))) != len(labels):
                raise InputError(
                    f"This scikit-learn tool has renumbered the {count} labels in y, so they no longer say which of "
                    f"the {len(labels)} classes they are. Leave out the classes without examples, or fit this "
                    "classifier by itself."
                )
            return True
    return False
