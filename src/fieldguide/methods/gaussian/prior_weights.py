"""Where the ensembles' weights start, and how far validation may move them.

With little evidence these are the model. They come from the training rows of photo, text and attribute data: the
supervised ones from benchmarks/fit_supervised.py, and the others by hand.
"""

from collections.abc import Sequence

import numpy as np

from fieldguide.methods.gaussian.stacking import WeightPrior

# For each scorer: the mean and the deviation of its weight.
SUPERVISED = {
    "logistic": (0.65, 0.4),
    "names": (0.28, 0.4),
    "cosine": (0.08, 0.4),
    "scarcity": (0.92, 0.4),
    "fine": (0.01, 0.06),
    "residual": (0.15, 0.2),
}

# For each scorer: the mean of its weight on unseen classes and on seen ones, and the deviation of both.
ZERO_SHOT = {
    "fine": (0.04, 0.04, 0.1),
    "local": (0.02, 0.04, 0.1),
    "residual": (0.15, 0.1, 0.3),
    "between": (0.3, 0.3, 0.3),
    "direction": (0.0, 0.0, 0.15),
    "fine direction": (0.0, 0.0, 0.5),
    "cosine": (0.0, 0.0, 0.3),
    "hubness": (0.05, 0.0, 0.1),
    "constant": (0.7, 0.0, 10.0),
    "similarity": (0.0, 0.0, 0.1),
    "similarity bias": (0.0, 0.0, 0.1),
}

# In a shared space the means leave plain similarity as the seen classes grow through these counts.
SEEN_CLASSES = (1, 5, 50)
# For each scorer: its means on unseen classes and on seen ones at those counts, and the deviation of all.
SHARED_SPACE = {
    "similarity": ((1.0, 0.85, 0.42), (0.85, 0.62, 0.36), 0.1),
    "similarity bias": ((0.85, 0.77, 0.18), (0.85, 0.77, 0.18), 0.1),
    "cosine": ((0.0, 0.3, 0.6), (0.0, 0.64, 0.78), 0.15),
    "between": ((0.0, 0.0, 0.0), (0.0, 0.25, 0.12), 0.08),
    "residual": ((0.0, 0.0, 0.08), (0.0, 0.0, 0.08), 0.08),
    "direction": ((0.08, 0.15, 0.11), (0.0, 0.0, 0.0), 0.08),
    "hubness": ((0.0, 0.0, 0.03), (0.0, 0.0, 0.0), 0.03),
    "constant": ((1.25, 1.25, 1.25), (0.3, 0.25, 0.7), 0.7),
}
# Of the scorers not listed there, as a share of their deviation in `ZERO_SHOT`.
SHARED_SPACE_DEVIATION = 0.3
# These score a class whatever the input is.
CLASS_PROPERTIES = ("hubness", "constant", "similarity bias")


def supervised_prior(names: Sequence[str]) -> WeightPrior:
    means, deviations = np.array([SUPERVISED[name] for name in names]).T
    # The means were fitted with both of these. Without either, the Gaussians must make up for it, by an unknown amount.
    if "logistic" not in names or "names" not in names:
        deviations = np.where([name in ("fine", "residual") for name in names], 5, 1) * deviations
    return WeightPrior(means, deviations, np.full(len(names), -np.inf))


def zero_shot_prior(names: Sequence[str], seen_classes: float, reliance_on_names: float) -> WeightPrior:
    """Over the weights of these scorers on unseen classes, followed by those on seen classes.

    Without reliance on the names, even a shared space gets the prior for descriptors of any other kind.
    """
    rows = (1 - reliance_on_names) * np.array([ZERO_SHOT[name] for name in names])
    rows += reliance_on_names * np.array([_in_shared_space(name, seen_classes) for name in names])
    unseen, seen, deviations = rows.T
    # No scorer may count against an unseen class. Negative weights gain nothing on independent descriptors; with
    # descriptors from an encoder that was trained on the seen classes, they exploit what unseen classes lack.
    least = [-np.inf if name in CLASS_PROPERTIES else 0 for name in names] + [-np.inf] * len(names)
    return WeightPrior(np.concatenate([unseen, seen]), np.tile(deviations, 2), np.array(least))


def _in_shared_space(name: str, seen_classes: float) -> tuple[float, float, float]:
    if name not in SHARED_SPACE:
        return 0.0, 0.0, SHARED_SPACE_DEVIATION * ZERO_SHOT[name][2]
    unseen, seen, deviation = SHARED_SPACE[name]
    at, counts = np.log(seen_classes), np.log(SEEN_CLASSES)
    return float(np.interp(at, counts, unseen)), float(np.interp(at, counts, seen)), deviation
