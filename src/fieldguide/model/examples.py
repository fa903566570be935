"""The labelled samples that a model can still look at, whatever its method."""

from dataclasses import replace

import numpy as np

from fieldguide.base.arrays import Integers, positions_in
from fieldguide.model.batch import Batch
from fieldguide.model.state import Model
from fieldguide.statistics.samples import Samples, StoredSamples, in_turns, select_preferred
from fieldguide.statistics.transform import FeatureTransform


def retained_examples(model: Model, most: int, fresh: Samples | None = None) -> StoredSamples:
    """At most this many transformed examples of the active classes, taken in turn. Their targets are *columns*.

    ``fresh`` samples, under the method's targets, are added to those that the model retains.
    """
    transform, seed = model.predictor.transform or FeatureTransform(unit=True), model.predictor.about.seed
    columns = positions_in(model.registry.active_rows, model.target_rows)
    batch = Batch.empty(model)
    if model.warm_up is not None:
        batch = Batch(model.warm_up, np.arange(len(model.index)), model.index)
    parts = [batch.samples(transform, model.target_rows, seed), *filter(None, [fresh])]
    if model.method is not None and model.training_state is not None:
        parts += [stored.samples() for stored in model.method.stored_samples(model.training_state)]

    def preferred(samples: Samples | StoredSamples) -> Integers:
        _, distinct = np.unique(samples.keys, return_index=True)
        distinct = distinct[columns[samples.targets[distinct]] >= 0]
        as_read = samples.samples() if isinstance(samples, StoredSamples) else samples
        return distinct[in_turns(as_read[distinct], seed + 1)[:most]]

    examples = select_preferred(preferred, parts[0])
    for part in parts[1:]:
        examples = select_preferred(preferred, part, examples or None)
    return replace(examples, targets=columns[examples.targets])
