"""Find likely wrong labels. Each is judged by scorers that have not seen it, the same ones whatever the method."""

from collections.abc import Iterable
from dataclasses import dataclass, fields

import numpy as np

from fieldguide.base.arrays import Array, Booleans, Floats, Integers, rank_within, row_blocks
from fieldguide.base.errors import InputError, naming
from fieldguide.base.fingerprints import Keys, of_names, shuffled
from fieldguide.base.progress import progress_bar
from fieldguide.data.inputs import Inputs
from fieldguide.data.names import label_array
from fieldguide.inspection.judge import Judge, Shortlists
from fieldguide.inspection.label_noise import Mistakes, NoiseModel
from fieldguide.methods.transform import FeatureTransform
from fieldguide.model.examples import retained_examples
from fieldguide.model.state import Model

FOLDS = 5
# The judges learn from this many of the samples and of the model's own examples. Further samples are only judged.
MOST_SAMPLES, MOST_EXAMPLES = 8192, 4096
NEVER_JUDGED = -1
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
    folds = np.append(_folds(units[sampled], targets[sampled]), np.full(len(example_rows), NEVER_JUDGED))
    names = np.nan_to_num(model.registry.table.raw(classes).texts) if model.names_share_the_space() else None
    sample_targets = np.append(targets[sampled], np.searchsorted(classes, example_rows))
    validation = CrossValidation(features, sample_targets, folds, len(classes), names)

    wrong, suggested = np.zeros(len(inputs)), np.zeros(len(inputs), np.intp)
    with progress_bar(2 * len(sampled) + len(others), "Auditing", "rows") as bar:
        # The second pass learns without the labels that a quick first one finds wrong.
        is_trusted = np.ones(len(features), bool)
        for with_logistic in (False, True):
            shortlists, judge = validation.shortlists(is_trusted, with_logistic)
            noise = NoiseModel.fit(Mistakes.of(features, sample_targets, len(classes)), shortlists)
            wrong[sampled], suggested[sampled] = noise.verdicts(shortlists)
            is_trusted[: len(sampled)] = wrong[sampled] < 0.5
            bar.update(len(sampled))
        for block in row_blocks(len(others), features.shape[1]):
            some = others[block]
            with naming(inputs.source):
                shortlists = judge.shortlists(transform(inputs.items[some], some), targets[some])
            wrong[some], suggested[some] = noise.verdicts(shortlists)
            bar.update(len(some))

    suspects = np.flatnonzero(wrong >= LEAST_PROBABILITY)
    suspects = suspects[np.argsort(-wrong[suspects], kind="stable")]
    labels = label_array(model.registry.labels(classes))
    return Audit(suspects, labels[targets[suspects]], labels[suggested[suspects]], wrong[suspects])


def _folds(units: Keys, targets: Integers) -> Integers:
    """Each class's units are dealt into the folds in turn."""
    _, firsts, members = np.unique(units, return_index=True, return_inverse=True)
    return np.asarray(np.argsort(np.argsort(targets[firsts], kind="stable")) % FOLDS)[members]


@dataclass(frozen=True)
class CrossValidation:
    """Labelled samples in folds, followed by those that only teach."""

    features: Floats
    targets: Integers
    folds: Integers
    classes: int
    names: Floats | None

    def shortlists(self, is_trusted: Booleans, with_logistic: bool) -> tuple[Shortlists, Judge]:
        """Of every sample in a fold, by a judge of the other folds' trusted samples. Also the last judge."""
        parts, positions = [], []
        for fold in np.unique(self.folds[self.folds != NEVER_JUDGED]):
            # A class keeps its samples if none of them is trusted, or they could not be judged at all.
            has_trusted = np.bincount(self.targets[is_trusted & (self.folds != fold)], minlength=self.classes) > 0
            learned = (self.folds != fold) & (is_trusted | ~has_trusted[self.targets])
            if not learned.any():
                raise InputError("All the samples are of one group, so none can judge another. Leave the groups out.")
            judge = Judge(self.features[learned], self.targets[learned], self.classes, self.names, with_logistic)
            positions.append(np.flatnonzero(self.folds == fold))
            parts.append(judge.shortlists(self.features[positions[-1]], self.targets[positions[-1]]))
        order = np.argsort(np.concatenate(positions))
        joined = (np.concatenate([getattr(part, field.name) for part in parts])[order] for field in fields(Shortlists))
        return Shortlists(*joined), judge
