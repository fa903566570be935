"""Which classes an export would give samples of. A column of any method follows the mean of what it was fitted to."""

import numpy as np

from fieldguide.base.arrays import Integers
from fieldguide.base.errors import InputError, listing
from fieldguide.data.label_sets import ABSENT, PRESENT
from fieldguide.data.names import NONE, Label
from fieldguide.model.examples import retained_examples
from fieldguide.model.refresh import examples_beside_marks
from fieldguide.model.state import Model
from fieldguide.multilabel.state import MultiLabelModel
from fieldguide.multilabel.training import Training
from fieldguide.novelty.of_examples import LEAST_EXAMPLES, examples_wanted
from fieldguide.statistics.samples import StoredSamples
from fieldguide.statistics.screening import SMALL_CLASS, copies_and_outliers


def refuse_to_give_samples_away(model: Model | MultiLabelModel) -> None:
    if isinstance(model, MultiLabelModel):
        labels, wanted = _classes_with_few_marks(model), "three different examples and three inputs without it"
    else:
        labels, wanted = _classes_with_few_samples(model), "three different examples"
    if labels:
        raise InputError(
            f"The export would give samples away, since these classes rest on fewer than three: {listing(labels, 20)}. "
            f"Give each {wanted}, or pass allow_samples=True or --allow-samples."
        )


def _classes_with_few_marks(model: MultiLabelModel) -> list[Label]:
    """A column points from the inputs without its class to those with it, so one or two on either side show.

    A removed class leaves nothing in the columns, which are fitted again.
    """
    training = Training.of(model)
    if 0 < len(training.inputs) < LEAST_EXAMPLES:  # their mean is in every class's bias, or in the transform
        return model.predictor.labels
    if len(training.seen_rows) == 0:
        return []
    sides = [
        np.flatnonzero(marks == mark)[:SMALL_CLASS]
        for marks in training.learner().samples.marks.T
        for mark in (PRESENT, ABSENT)
    ]
    rows, targets, inputs = (
        np.concatenate(sides),
        np.repeat(np.arange(len(sides)), list(map(len, sides))),
        training.inputs,
    )
    features, grouped = training.transform(inputs.features[rows]), np.zeros(len(rows), bool)
    if len(rows) > 1:
        is_copy, _ = copies_and_outliers(
            StoredSamples(features, targets, inputs.keys[rows], inputs.folds[rows], grouped)
        )
        targets = targets[~is_copy]
    counts = np.bincount(targets, minlength=len(sides)).reshape(-1, 2)
    return model.registry.labels(training.seen_rows[((counts > 0) & (counts < LEAST_EXAMPLES)).any(1)])


def _classes_with_few_samples(model: Model) -> list[Label]:
    """Those whose columns rest on one or two samples. A removed class counts, since it still shapes the others."""
    examples = retained_examples(model, examples_wanted(model.predictor.transformed_size, len(model.target_rows)))
    counts = _example_counts(model, examples)
    are_few = (np.bincount(model.index.table_rows, minlength=len(counts)) > 0) & (counts < LEAST_EXAMPLES)
    predictor, active_rows = model.predictor, model.registry.active_rows
    if model.pool is not None and predictor.adaptation is not None and predictor.adaptation.head.weight.any():
        # A class that gets none of the pool is still drawn to the few inputs that it likes best.
        guesses = predictor.decision_function(model.pool.without(model.index.keys).features).argmax(1)
        samples = counts[active_rows] + np.bincount(guesses, minlength=len(active_rows))
        are_few[active_rows] |= (samples < LEAST_EXAMPLES) & predictor.adaptation.head.weight.any(0)
    if predictor.strangers is None:
        return model.registry.labels(np.flatnonzero(are_few))
    # That scorer rests on these alone.
    retained = np.bincount(examples_beside_marks(model).targets, minlength=len(active_rows))
    are_few[active_rows] |= (retained > 0) & (retained < LEAST_EXAMPLES)
    labels = model.registry.labels(np.flatnonzero(are_few))
    return [*labels, NONE] if _distinct_marks(model, examples) < LEAST_EXAMPLES else labels


def _distinct_marks(model: Model, examples: StoredSamples) -> int:
    """Among the first inputs labelled ``(none)``. The examples show how near a near copy is."""
    transform, _ = model.predictor.ready()
    features = transform(model.strangers.features[:SMALL_CLASS])
    if (count := len(features)) < LEAST_EXAMPLES:
        return count
    targets, keys = np.full(count, len(model.predictor.labels)), model.strangers.keys[:count]
    marks = StoredSamples(features, targets, keys, np.zeros(count, int), np.zeros(count, bool))
    is_copy, _ = copies_and_outliers(marks + examples)
    return count - int(is_copy[:count].sum())


def _example_counts(model: Model, examples: StoredSamples) -> Integers:
    """For each table row, without the near copies and outliers that the retained examples show."""
    table_rows = len(model.registry.table)
    counts = np.bincount(model.index.table_rows, minlength=table_rows)
    if len(examples) > 1:
        columns = examples.targets[np.logical_or(*copies_and_outliers(examples))]
        counts -= np.bincount(model.registry.active_rows[columns], minlength=table_rows)
    return counts
