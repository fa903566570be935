"""Which classes an export would give samples of. A column of any method follows the mean of what it was fitted to."""

import numpy as np

from fieldguide.base.arrays import Integers
from fieldguide.data.names import Label
from fieldguide.model.examples import retained_examples
from fieldguide.model.state import Model
from fieldguide.novelty.of_examples import LEAST_EXAMPLES, examples_wanted
from fieldguide.statistics.screening import copies_and_outliers


def classes_with_few_samples(model: Model) -> list[Label]:
    """Those whose columns rest on one or two samples. A removed class counts, since it still shapes the others."""
    counts = _example_counts(model)
    are_few = (np.bincount(model.index.table_rows, minlength=len(counts)) > 0) & (counts < LEAST_EXAMPLES)
    predictor, active_rows = model.predictor, model.registry.active_rows
    if model.pool is not None and predictor.adaptation is not None and predictor.adaptation.head.weight.any():
        # A class that gets none of the pool is still drawn to the few inputs that it likes best.
        guesses = predictor.decision_function(model.pool.without(model.index.keys).features).argmax(1)
        samples = counts[active_rows] + np.bincount(guesses, minlength=len(active_rows))
        are_few[active_rows] |= (samples < LEAST_EXAMPLES) & predictor.adaptation.head.weight.any(0)
    return model.registry.labels(np.flatnonzero(are_few))


def _example_counts(model: Model) -> Integers:
    """For each table row, without the near copies and outliers that the retained examples show."""
    table_rows = len(model.registry.table)
    counts = np.bincount(model.index.table_rows, minlength=table_rows)
    examples = retained_examples(model, examples_wanted(model.predictor.transformed_size, len(model.target_rows)))
    if len(examples) > 1:
        columns = examples.targets[np.logical_or(*copies_and_outliers(examples))]
        counts -= np.bincount(model.registry.active_rows[columns], minlength=table_rows)
    return counts
