"""A class that is seldom known to be absent would be given to everything, so it is presumed absent from some inputs."""

import numpy as np

from fieldguide.base.arrays import Booleans, Floats, Integers, row_dots
from fieldguide.data.label_sets import ABSENT, PRESENT

# Nothing is presumed of a class that is absent from this many samples, and from this many for each of its examples.
LEAST_ABSENT, ABSENT_PER_EXAMPLE = 30, 5
MOST_PRESUMED = 300
# This many times as many inputs are spared as seem to have the class.
SPARED = 1.5
# The odds against a class are raised to this power, since a rare one seems commoner than it is.
RARITY = 1.4


def lack_absences(marks: Integers) -> Booleans:
    """For each class."""
    wanted = np.maximum(LEAST_ABSENT, ABSENT_PER_EXAMPLE * np.count_nonzero(marks == PRESENT, 0))
    return np.asarray(np.count_nonzero(marks == ABSENT, 0) < wanted)


def presumed_absent(inputs: Floats, examples: Floats, by_name: Floats, absent: int) -> Integers:
    """Some of the inputs, in order, that are neither among the most like a class's examples nor like its name.

    With the samples that it is known to be ``absent`` from, they make it as rare as it seems among the inputs.
    ``by_name`` is its probability for each. Both matrices are centred on the mean of real inputs.
    """
    total, is_spared = examples.sum(0), np.zeros(len(inputs), bool)
    likeness, share = inputs @ total / len(examples), float(by_name.mean())
    if len(examples) > 1:
        # Half of the inputs that have the class are as alike as the middle example is to the others.
        among_examples = (examples @ total - row_dots(examples, examples)) / (len(examples) - 1)
        share = max(share, 2 * float(np.mean(likeness >= np.median(among_examples))))
    for scores, spared in ((likeness, share), (by_name, float(by_name.mean()))):
        is_spared |= scores > np.quantile(scores, 1 - min(SPARED * spared, 0.5))
    wanted = min(len(examples) * (max(1 - share, 0) / max(share, 1e-9)) ** RARITY, MOST_PRESUMED)
    return np.flatnonzero(~is_spared)[: max(int(wanted) - absent, 0)]
