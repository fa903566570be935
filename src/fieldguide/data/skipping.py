"""What is done about samples that cannot be read or have no label: name them, and go on if they are few."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence

import numpy as np

from fieldguide.base.errors import InputError, warn
from fieldguide.data.dataset import Dataset
from fieldguide.data.inputs import Inputs

# With more, the cause is probably a wrong column, folder or encoder.
MOST_UNREADABLE_SHARE = 0.1
MOST_NAMED = 10


def unreadable_places(parts: Sequence[Dataset], unreadable: Mapping[int, str]) -> list[str]:
    """Where each unreadable input is, and why. Their rows are counted through the parts."""
    starts = np.cumsum([0, *(len(part.names) for part in parts)]).tolist()
    places = []
    for row in sorted(unreadable):
        at = bisect_right(starts, row) - 1
        places.append(f"{parts[at].place(row - starts[at])} ({unreadable[row]})")
    return places


def unreadable_sentence(places: Sequence[str], inputs: int) -> str:
    """How many of the inputs cannot be read, and the first of them."""
    return f"{len(places):,} of the {inputs:,} inputs cannot be read: {_first(places)}."


def _summary(data: Dataset, encoded: Inputs) -> str:
    return unreadable_sentence(unreadable_places([data], encoded.unreadable), len(encoded))


def require_readable(data: Dataset, encoded: Inputs) -> None:
    if encoded.unreadable:
        raise InputError(f"{_summary(data, encoded)} Mend or remove them; `classify` would label the rest.")


def report_unreadable(data: Dataset, encoded: Inputs, outcome: str = "Their features are NaN.") -> None:
    """Warn of the inputs that got no features, or refuse them if none did."""
    if encoded.unreadable:
        summary = _summary(data, encoded)
        if len(encoded) == len(encoded.unreadable):
            raise InputError(summary)
        warn(f"{summary} {outcome}", stacklevel=3)


def require_mostly_readable(data: Dataset, encoded: Inputs) -> None:
    if len(encoded.unreadable) > MOST_UNREADABLE_SHARE * len(encoded):
        raise InputError(f"{_summary(data, encoded)} That is over a tenth. Mend or remove them.")


def report_skipped(data: Dataset, encoded: Inputs) -> None:
    """Warn of the samples that are left out, or refuse them all if too many are unreadable."""
    require_mostly_readable(data, encoded)
    report_unreadable(data, encoded, "They were skipped.")
    if data.unlabelled:
        message = f"Skipped {len(data.unlabelled):,} without a label: {_first(data.unlabelled)}."
        warn(message, stacklevel=3)


def report_leaked(encoded: Inputs, leaked: int) -> None:
    """Warn that a model is evaluated on so many inputs that it has learned."""
    if leaked:
        message = (
            f"{encoded.prefix}{leaked} of the {len(encoded)} samples were in the training data, "
            "so the figures are too good. Evaluate on others."
        )
        warn(message, stacklevel=3)


def _first(places: Sequence[str]) -> str:
    more = f"; and {len(places) - MOST_NAMED:,} more" if len(places) > MOST_NAMED else ""
    return "; ".join(places[:MOST_NAMED]) + more
