"""Learn samples, after sorting out which the model already has."""

from dataclasses import dataclass, replace

import numpy as np

from fieldguide.base.arrays import Integers, are_among
from fieldguide.base.errors import InputError, listing, naming, warn
from fieldguide.data.dataset import Dataset
from fieldguide.data.inputs import Inputs
from fieldguide.data.names import NO_CLASS
from fieldguide.data.skipping import report_skipped
from fieldguide.methods.protocol import Method
from fieldguide.model.actions import ActionLog, now
from fieldguide.model.batch import Batch
from fieldguide.model.check_sample import keys_of
from fieldguide.model.fitting import can_start, updated
from fieldguide.model.refresh import refreshed
from fieldguide.model.registry import ClassRegistry
from fieldguide.model.state import Model
from fieldguide.statistics.transform import FeatureTransform

# A table that has these beside its labels was written by `suggest`, unless it has the novelty of `predict` too.
SUGGESTION_COLUMNS = {"guess", "confidence", "status"}


@dataclass(frozen=True)
class Changes:
    """What an update made of the rows it was given. They add up to the number of rows.

    Attributes:
        new: Learned for the first time.
        known: Learned before under the same label, or repeated.
        relabelled: Moved to another class, or to or from ``(none)``.
        forgotten: Taken out.
        unreadable: Skipped, since they could not be read.
        unlabelled: Skipped, since their label was blank.
        checked: Skipped, since they are in the check sample.
    """

    new: int = 0
    known: int = 0
    relabelled: int = 0
    forgotten: int = 0
    unreadable: int = 0
    unlabelled: int = 0
    checked: int = 0


def learn(model: Model, data: Dataset, table_rows: Integers, device: str) -> tuple[Model, Changes]:
    """Learn the samples that are new or have a new label."""
    inputs = encoded_samples(model, data, device)
    batch, index = Batch.of(model, inputs, table_rows, data.groups, data.is_labels_file), model.index
    is_checked = are_among(batch.entries.keys, keys_of(model.check))
    batch = batch[~is_checked]
    positions, keys, rows = index.find(batch.entries.keys), batch.entries.keys, batch.entries.table_rows
    was_marked = are_among(keys, model.strangers.keys)
    new = (positions < 0) & ~was_marked
    moved = ~new & (np.where(was_marked, NO_CLASS, np.append(index.table_rows, 0)[positions]) != rows)
    added, marks = batch[(new | moved) & (rows != NO_CLASS)], batch[(new | moved) & (rows == NO_CLASS)]
    changes = changes_of(data, inputs, new=int(new.sum()), relabelled=int(moved.sum()), checked=int(is_checked.sum()))
    if model.actions is None and data.is_labels_file:  # which a review may bring again
        model = replace(model, actions=ActionLog(now()))
    model = model.with_command(batch.entries.keys)
    before, moved = model, moved & ~was_marked
    if marks or was_marked.any():
        with naming(inputs.source):
            features = FeatureTransform()(inputs.items[marks.rows], marks.rows)  # it refuses NaN, and names the row
        strangers = model.strangers.without(added.entries.keys).with_more(marks.entries.keys, features)
        model = replace(model, strangers=strangers)
    if len(index) and not added and not moved.any():
        return refreshed(before, model, device) if marks else model, changes
    if not model.own_method().can_forget and (rows[moved] == NO_CLASS).any():
        raise InputError(f"The method {model.predictor.about.method} cannot take a label back. Train again.")
    if len(removed := np.setdiff1d(added.entries.table_rows, model.registry.active_rows)):
        raise InputError(
            f"{inputs.prefix}There are new samples of {listing(model.registry.labels(removed))}, which was removed. "
            "Add it again or drop them."
        )
    if was_suggested(data):
        model = model.with_chosen(added.entries.keys)
    fresh = None
    with naming(inputs.source):
        model = updated(model, device, added, replace(batch[moved], entries=index[positions[moved]]))
        if not model.own_method().solves_anew and model.predictor.transform is not None:
            fresh = added.samples(model.predictor.transform, model.target_rows, model.predictor.about.seed)
        model = refreshed(before, model, device, fresh)
    if emptied := model.predictor.classes[before.predictor.seen & ~model.predictor.seen].tolist():
        message = f"No example is left of {listing(emptied)}. If that class is no longer wanted, remove it."
        warn(message, stacklevel=3)
    estimate, seen = model.predictor.about.estimate, model.predictor.seen.sum()
    if estimate and seen > 1 and estimate.seen - estimate.seen_standard_error <= 1 / seen:
        warn(
            f"{inputs.prefix}On held-out samples, this model is no better than always naming one class. Check that "
            "the labels belong to these inputs, or give more of them.",
            stacklevel=3,
        )
    if added and model.registry.shared_space and not can_start(model):
        # Plain similarity would go on predicting as if there were no labels.
        raise too_few_seen_classes(model.own_method(), model.registry, np.flatnonzero(model.is_seen()), inputs.prefix)
    return model, changes


def was_suggested(data: Dataset) -> bool:
    return data.table is not None and data.table.has(*SUGGESTION_COLUMNS) and not data.table.has("novelty")


def encoded_samples(model: Model, data: Dataset, device: str) -> Inputs:
    inputs = model.predictor.inputs.features_of(data.inputs, device)
    report_skipped(data, inputs)
    return model.index.with_known_keys(data.inputs, inputs)


def changes_of(data: Dataset, inputs: Inputs, **counts: int) -> Changes:
    known = len(inputs) - len(inputs.unreadable) - sum(counts.values())
    return Changes(**counts, known=known, unreadable=len(inputs.unreadable), unlabelled=len(data.unlabelled))


def too_few_seen_classes(method: Method, registry: ClassRegistry, seen_rows: Integers, prefix: str) -> InputError:
    classes = {0: "no class", 1: "one class"}.get(len(seen_rows), f"{len(seen_rows)} classes")
    if len(seen_rows):
        classes += f" ({listing(registry.labels(seen_rows))})"
    return InputError(
        f"{prefix}Too few seen classes for {method.name} to learn from: there are examples of {classes}. "
        f"Give examples of at least {method.min_seen_classes(registry.shared_space)}."
    )
