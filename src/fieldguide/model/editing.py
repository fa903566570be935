"""Bring a model into line with an edit of its classes, without retraining where that can be."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from fieldguide.base.arrays import positions_in
from fieldguide.model.class_edits import ClassEdit
from fieldguide.model.examples import retained_examples
from fieldguide.model.fitting import updated
from fieldguide.model.refresh import refreshed
from fieldguide.model.state import Model


def edited(model: Model, edit: ClassEdit, device: str) -> Model:
    after, taught = replace(model, registry=edit.registry), model.target_rows
    is_same_table = edit.registry.table is model.registry.table
    if not is_same_table and not edit.registry.table.raw(taught).same_as(model.registry.table.raw(taught)).all():
        after = replace(after, solution=None)  # a seen class's descriptor bears on the other classes too
    if edit.merged:
        after = _merged(model, after, edit.merged, device)
    if model.check is not None:
        after = replace(after, check=model.check.edited(len(edit.registry.table), edit.merged))
    if model.actions is not None:
        after = replace(after, actions=model.actions.with_renamed(edit.former_labels, edit.merged))
    return refreshed(model, after, device)


def _merged(before: Model, model: Model, destinations: Mapping[int, int], device: str) -> Model:
    sources = np.array(list(destinations))
    has_examples, method = model.is_seen()[sources].any(), model.own_method()
    # A network has to be shown the examples that it still has again, under their new labels.
    examples = retained_examples(before, 0 if method.solves_anew else len(model.index))
    example_rows = before.registry.active_rows[examples.targets]
    for source, destination in destinations.items():
        model = replace(model, class_prior=model.class_prior.merged(source, destination, len(model.registry.table)))
        example_rows[example_rows == source] = destination
        if model.is_seen()[source]:
            model = _with_examples_moved(model, source, destination)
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
