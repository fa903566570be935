"""A table to be labelled gives an input that has no file or text by its features. These columns say which input it is.

Without them a model would not know it when it meets the photo or text itself, and might learn its own check sample.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np

from fieldguide.base.arrays import are_among, positions_in
from fieldguide.base.errors import InputError
from fieldguide.data.dataset import Dataset
from fieldguide.data.input_columns import path_in
from fieldguide.data.inputs import Inputs
from fieldguide.data.npz import read_features
from fieldguide.data.review_tables import FINGERPRINT, cells_under, fingerprint_in, set_in

# The feature files that hold the texts' words, which are too many for a table.
WORDS_IN = "words_in"


def with_origins(data: Dataset, folder: Path) -> Dataset:
    """Features with the fingerprints and words of the inputs behind them, if their table has those."""
    keys = list(map(fingerprint_in, cells_under(data.table, FINGERPRINT))) if data.inputs.are_encoded else []
    if not any(keys):
        return data
    reasons = {row: "its fingerprint was changed" for row, key in enumerate(keys) if key is None}
    inputs = replace(data.inputs, keys=np.array([key or 0 for key in keys], np.uint64)).with_unreadable(reasons)
    if names := sorted({name for cell in cells_under(data.table, WORDS_IN) for name in set_in(cell)}):
        inputs = _as_embedded(inputs, [path_in(folder, name) or folder for name in names])
    return replace(data, inputs=inputs)


def _as_embedded(inputs: Inputs, files: list[Path]) -> Inputs:
    keys, is_found, parts = inputs.fingerprints(), np.zeros(len(inputs), bool), []
    for file in filter(Path.is_file, files):
        embedded, _ = read_features(file)
        parts.append(embedded[np.flatnonzero(are_among(embedded.fingerprints(), keys))])
        is_found |= are_among(keys, parts[-1].fingerprints())
    if not is_found.any() or not is_found[inputs.readable_rows].all():
        raise InputError(
            f"{inputs.prefix}The words of these texts are no longer in {' or '.join(map(str, files))}. "
            f"Write it again with `embed`, or delete the column {WORDS_IN!r} to do without them."
        )
    found = Inputs.join(parts)
    return replace(found[positions_in(found.fingerprints(), keys)], source=inputs.source, unreadable=inputs.unreadable)
