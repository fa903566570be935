"""Rename classes, or merge them into others, keeping their examples."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from fieldguide.base.arrays import positions_in
from fieldguide.base.errors import InputError
from fieldguide.data.names import Label, Names, as_label, as_words, is_meaningful
from fieldguide.model.editing import ClassChanges, with_descriptors
from fieldguide.model.examples import retained_examples
from fieldguide.model.fitting import updated
from fieldguide.model.refresh import refreshed
from fieldguide.model.state import Model


def rename_classes(model: Model, new_labels: Mapping[Any, Any], device: str) -> tuple[Model, ClassChanges]:
    """The model with all of these renamed at once. Classes that end up with one label are merged."""
    if not hasattr(new_labels, "items"):
        raise InputError(f"Give a mapping from old labels to new ones, not a {type(new_labels).__name__}.")
    registry, old = model.registry, model.registry.table.labels
    wanted = {
        int(registry.active_rows[model.predictor.names.require(as_label(label), "the model's classes")]): as_label(new)
        for label, new in new_labels.items()
    }
    wanted = {row: new for row, new in wanted.items() if new != old[row]}
    holders = {row: old[row] for row in registry.active_rows.tolist() if row not in wanted}
    renamed, merged = {}, {}
    for row, new in wanted.items():
        # A new label is looked up as any label is, so another spelling of a class makes no twin of it.
        if (found := Names(list(holders.values())).find(new)) is not None:
            merged[row] = list(holders)[found]
        else:
            renamed[row] = holders[row] = new

    after = _renamed(model, renamed, merged, device) if renamed else model
    after = _merged(after, merged, device) if merged else after
    if wanted and model.actions is not None:
        after = replace(after, actions=model.actions.with_renamed({str(old[row]): row for row in wanted}, merged))
    return model if after is model else refreshed(model, after, device), ClassChanges(
        renamed=tuple((old[row], wanted[row]) for row in renamed),
        merged=tuple((old[row], holders[destination]) for row, destination in merged.items()),
    )


def _renamed(model: Model, new_labels: dict[int, Label], merged: Mapping[int, int], device: str) -> Model:
    table = model.registry.table
    labels, rows = list(table.labels), {str(label): row for row, label in enumerate(table.labels)}
    freed = [labels[row] for row in new_labels if str(labels[row]) not in map(str, new_labels.values())]
    for row, new in new_labels.items():
        # The table keeps classes that are no longer predicted, and one of them may have the label.
        if (holder := rows.get(str(new))) is not None and holder not in new_labels:
            if holder not in merged and model.is_seen()[holder]:
                raise InputError(f"{new!r} was removed, but its examples remain. Add it again first, to merge into it.")
            labels[holder] = freed.pop()
        labels[row] = new
    registry = replace(model.registry, table=replace(table, labels=labels)).with_active(model.registry.active_rows)
    model = replace(model, registry=registry)

    # Where the encoder reads the names, it reads the new ones. A class that is given a code keeps its old words.
    reread = np.array([row for row, new in new_labels.items() if is_meaningful(new) and table.descriptions[row]], int)
    if len(reread) == 0 or not (table.by_name or table.description_share is not None):
        return model
    given = registry.table[reread]
    if table.by_name:
        given = replace(given, descriptions=[[as_words(label)] for label in given.labels])
    return with_descriptors(model, reread, given, device)


def _merged(model: Model, destinations: dict[int, int], device: str) -> Model:
    sources = np.array(list(destinations))
    has_examples, method = model.is_seen()[sources].any(), model.own_method()
    # A network has to be shown the examples that it still has again, under their new labels.
    examples = retained_examples(model, 0 if method.solves_anew else len(model.index))
    example_rows = model.registry.active_rows[examples.targets]
    for source, destination in destinations.items():
        model = replace(model, class_prior=model.class_prior.merged(source, destination, len(model.registry.table)))
        example_rows[example_rows == source] = destination
        if model.is_seen()[source]:
            model = _with_examples_moved(model, source, destination)
    model = replace(model, registry=model.registry.with_active(np.setdiff1d(model.registry.active_rows, sources)))
    if not has_examples:
        return model
    examples = replace(examples, targets=positions_in(model.target_rows, example_rows))
    again = examples[np.isin(example_rows, list(destinations.values()))].samples()
    return updated(model, device, again=again if len(again) and model.warm_up is None else None)


def _with_examples_moved(model: Model, source: int, destination: int) -> Model:
    table_rows = np.where(model.index.table_rows == source, destination, model.index.table_rows).astype(np.int32)
    model, method = replace(model, index=replace(model.index, table_rows=table_rows)), model.own_method()
    targets = model.target_rows.tolist()
    if destination not in targets:  # then it takes the other's place
        return replace(model, target_rows=np.where(model.target_rows == source, destination, model.target_rows))
    if model.training_state is None or not method.solves_anew:
        return model
    state = method.merged(model.training_state, targets.index(source), targets.index(destination))
    return replace(model, training_state=state)
