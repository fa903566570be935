"""List the likely wrong labels among some samples, whatever the model's method."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from fieldguide.base.arrays import Array, Floats, Integers, rank_within, row_blocks
from fieldguide.base.errors import InputError, naming
from fieldguide.base.fingerprints import of_names, shuffled
from fieldguide.base.progress import progress_bar
from fieldguide.data.inputs import Inputs
from fieldguide.data.names import label_array
from fieldguide.model.examples import retained_examples
from fieldguide.model.state import Model
from fieldguide.statistics.transform import FeatureTransform
from fieldguide.validation.wrong_labels import MOST_SAMPLES, LabelCheck

# The judges also learn from this many of the model's own examples.
MOST_EXAMPLES = 4096
LEAST_PROBABILITY = 0.1


@dataclass(frozen=True)
class Audit:
    """The samples whose labels have at least one chance in ten of being wrong, most suspect first.

    Attributes:
        rows: Their numbers among the samples given.
        label: The label that each has.
        suggested: The likeliest other class.
        probability: The probability that its label is wrong.
    """

    rows: Integers
    label: Array
    suggested: Array
    probability: Floats

    def __len__(self) -> int:
        return len(self.rows)


def audit(model: Model, inputs: Inputs, table_rows: Integers, groups: Iterable[object] | None) -> Audit:
    """Judge the encoded inputs' labels by one another and by the model's other examples."""
    seed, transform = model.predictor.about.seed, model.predictor.transform or FeatureTransform(unit=True)
    keys, rows = inputs.fingerprints(model.index.row_hash), inputs.readable_rows
    examples = retained_examples(model, MOST_EXAMPLES + min(len(rows), MOST_SAMPLES)).without(keys)
    example_rows = model.registry.active_rows[examples.targets[:MOST_EXAMPLES]]
    classes = np.union1d(table_rows[rows], example_rows)
    if len(classes) < 2 or len(rows) == 0:
        raise InputError(
            f"{inputs.prefix}There is nothing to judge these labels by. Give samples of two classes or more."
        )
    targets = np.searchsorted(classes, table_rows)

    # Copies of a sample, and the samples of a group, must not vouch for each other.
    units = shuffled(keys if groups is None else of_names(groups), seed)
    at_random = rows[np.argsort(units[rows], kind="stable")]
    in_turns = at_random[np.argsort(rank_within(targets[at_random]), kind="stable")]
    sampled, others = np.sort(in_turns[:MOST_SAMPLES]), np.sort(in_turns[MOST_SAMPLES:])
    with naming(inputs.source):
        features = np.vstack([transform(inputs.items[sampled], sampled), examples.features[:MOST_EXAMPLES]])
    names = np.nan_to_num(model.registry.table.raw(classes).texts) if model.names_share_the_space() else None
    sample_targets = np.append(targets[sampled], np.searchsorted(classes, example_rows))

    wrong, suggested = np.zeros(len(inputs)), np.zeros(len(inputs), np.intp)
    with progress_bar(len(rows), "Auditing", "rows") as bar:
        # The model's examples are judged too, so that a few rows that are all wrong cannot discredit the judges.
        all_units = np.append(units[sampled], shuffled(examples.keys[:MOST_EXAMPLES], seed))
        check = LabelCheck.of(features, sample_targets, all_units, len(classes), names)
        wrong[sampled], suggested[sampled] = check.wrong[: len(sampled)], check.suggested[: len(sampled)]
        bar.update(len(sampled))
        for block in row_blocks(len(others), features.shape[1]):
            some = others[block]
            with naming(inputs.source):
                wrong[some], suggested[some] = check.further(transform(inputs.items[some], some), targets[some])
            bar.update(len(some))

    suspects = np.flatnonzero(wrong >= LEAST_PROBABILITY)
    suspects = suspects[np.argsort(-wrong[suspects], kind="stable")]
    labels = label_array(model.registry.labels(classes))
    return Audit(suspects, labels[targets[suspects]], labels[suggested[suspects]], wrong[suspects])
