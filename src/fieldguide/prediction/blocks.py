"""Take many inputs a bounded number at a time."""

from collections.abc import Iterator

import numpy as np

from fieldguide.base.arrays import Floats, row_blocks, slices
from fieldguide.base.errors import naming
from fieldguide.base.progress import with_progress
from fieldguide.data.inputs import Inputs
from fieldguide.prediction.input_format import InputFormat
from fieldguide.statistics.transform import FeatureTransform
from fieldguide.words.focus import focused

# The features of so many images or texts are held at a time.
ENCODED_AT_ONCE = 2**13


def encoded_parts(inputs: Inputs, expected: InputFormat, device: str) -> Iterator[Inputs]:
    """The inputs as features, as far as they are readable."""
    if inputs.are_encoded or len(inputs) <= ENCODED_AT_ONCE:
        yield expected.encoded_as_far_as_readable(inputs, device)
        return
    for rows in with_progress(slices(len(inputs), ENCODED_AT_ONCE), len(inputs), "Labelling"):
        yield expected.encoded_as_far_as_readable(inputs[np.arange(rows.start, rows.stop)], device)


def transformed_blocks(
    inputs: Inputs, transform: FeatureTransform, classes: int, focus: Floats | None = None
) -> Iterator[tuple[slice, Floats]]:
    """Each range of the encoded rows, with their transformed features. ``focus`` finds the point of a long text."""
    is_unreadable = np.zeros((len(inputs), 1), bool)
    is_unreadable[list(inputs.unreadable)] = True
    width = max(transform.output_size(inputs.items.shape[1]), classes)
    for rows in with_progress(row_blocks(len(inputs), width), len(inputs), "Scoring"):
        block = inputs.items[rows]
        if focus is not None and inputs.passages is not None and inputs.passages.lengths[rows].any():
            block = focused(block, inputs.passages[rows], focus)
        if is_unreadable[rows].any():
            block = np.where(is_unreadable[rows], 0, block)
        with naming(inputs.source):
            transformed = transform(block, range(rows.start, rows.stop))
        yield rows, transformed
