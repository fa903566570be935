"""Add or remove classes without retraining."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from fieldguide.base.arrays import Array, Integers
from fieldguide.base.errors import FieldguideWarning, InputError, listing
from fieldguide.data.classes import ClassTable
from fieldguide.data.names import Label, Names, as_label
from fieldguide.head import Head
from fieldguide.model.assembling import with_estimate
from fieldguide.model.describing import embedded, require_readable_descriptions
from fieldguide.model.fitting import solved, updated
from fieldguide.model.novelty_fitting import with_novelty
from fieldguide.model.registry import ClassRegistry
from fieldguide.model.state import Model


@dataclass(frozen=True)
class ClassChanges:
    """What an edit did to the classes.

    Attributes:
        added: The labels that are predicted now and were not before.
        replaced: Those whose descriptor changed.
        removed: Those that are no longer predicted.
        renamed: Pairs of an old label and the new one.
        merged: Pairs of a label and that of the class which has its examples now.
    """

    added: tuple[Label, ...] = ()
    replaced: tuple[Label, ...] = ()
    removed: tuple[Label, ...] = ()
    renamed: tuple[tuple[Label, Label], ...] = ()
    merged: tuple[tuple[Label, Label], ...] = ()


def add_classes(model: Model, given: ClassTable, may_replace: bool, device: str) -> tuple[Model, ClassChanges]:
    """The model with these classes. Those that it already has, with the same descriptor, change nothing."""
    registry, known = model.registry, model.registry.table
    if known.by_name:
        given = given.also_by_name()
    table_rows = _table_rows_for(given.labels, known.labels)
    is_added = ~np.isin(table_rows, registry.active_rows)
    is_replaced = np.array([not (is_added[at] or known.same(row, given, at)) for at, row in enumerate(table_rows)])
    if is_replaced.any() and not may_replace:
        raise InputError(
            f"The model already has {listing(registry.labels(table_rows[is_replaced]))}, with another descriptor. "
            "To change it, pass replace=True or --replace."
        )
    edited = np.flatnonzero(is_added | is_replaced)
    if len(edited) == 0:
        return model, ClassChanges()

    model = with_descriptors(model, table_rows[edited], given[edited], device)
    added, replaced = model.registry.labels(table_rows[is_added]), model.registry.labels(table_rows[is_replaced])
    return model, ClassChanges(added=tuple(added), replaced=tuple(replaced))


def with_descriptors(model: Model, table_rows: Integers, given: ClassTable, device: str) -> Model:
    """The model that predicts these classes, new or known, under these descriptors."""
    registry, known = model.registry, model.registry.table
    given = replace(given, description_share=known.description_share, name_templates=known.name_templates)
    described = embedded(given, registry.text_encoder, device, known.texts.shape[1])
    registry = replace(registry, table=known.updated(table_rows, described))
    added_rows = table_rows[~np.isin(table_rows, registry.active_rows)]
    registry = registry.with_active(np.concatenate([registry.active_rows, added_rows]))
    has_examples = np.isin(table_rows, model.target_rows)
    require_readable_descriptions(registry.table, table_rows[~has_examples], registry.text_encoder)
    warn_of_twins(registry.table, table_rows, registry.active_rows)
    if has_examples.any() and model.own_method().solves_anew:
        # A seen class's descriptor bears on the other classes too.
        return updated(with_registry(replace(model, solution=None), registry, table_rows), device)

    model = with_registry(solved(model, device), registry, table_rows)
    predictor = model.predictor
    if predictor.head is None:
        return model
    model = with_estimate(model, predictor.head[np.isin(registry.active_rows, table_rows) & ~predictor.seen])
    if predictor.familiarity is None or has_examples.any() or model.names_share_the_space():
        return with_novelty(model, device)
    familiarity = replace(predictor.familiarity, expects_unseen=True)  # all that changes, and far quicker
    return replace(model, predictor=replace(model.predictor, familiarity=familiarity))


def with_registry(model: Model, registry: ClassRegistry, edited_rows: Integers) -> Model:
    """The model with a new registry, in which only these classes are new or described anew."""
    predictor, old_rows, active_rows = model.predictor, model.registry.active_rows, registry.active_rows
    model = replace(model, registry=registry)

    def rearranged(by_old_column: Array, for_new_class: float) -> Array:
        by_table_row = np.full(len(registry.table), for_new_class, by_old_column.dtype)
        by_table_row[old_rows] = by_old_column
        return by_table_row[active_rows]

    seen, prior, head, gate = rearranged(predictor.seen, False), predictor.prior, None, None
    prior = replace(prior, offsets=rearranged(prior.offsets, 0), class_logits=rearranged(prior.class_logits, 0))
    if np.isin(edited_rows, model.target_rows).any():  # a removed class may have examples
        seen = model.is_seen()[active_rows]
    if predictor.head is not None and (model.solution is not None or len(edited_rows) == 0):
        parts = [(old_rows, predictor.head)]
        if model.solution is not None:
            parts.append((edited_rows, model.generated_head(registry.table.raw(edited_rows))))
            edited = np.isin(active_rows, edited_rows)
            prior.offsets[edited] = model.solution.calibration.prior_offsets(seen[edited].astype(float))
        head = Head.gather(active_rows, *parts)
        if predictor.gate is not None:
            gate = replace(predictor.gate, gated=rearranged(predictor.gate.gated, True))
    labels = registry.labels(active_rows)
    predictor = replace(predictor, labels=labels, seen=seen, head=head, prior=prior, gate=gate, adaptation=None)
    return replace(model, predictor=predictor)


def remove_classes(model: Model, labels: Iterable[Label], device: str) -> tuple[Model, ClassChanges]:
    """The model without these classes among its predictions."""
    predictor, registry = model.predictor, model.registry
    is_removed = np.zeros(len(predictor.labels), bool)
    is_removed[[predictor.names.require(as_label(label), "the model's classes") for label in labels]] = True
    if is_removed.all():
        raise InputError("That would remove every class. Keep at least one.")
    columns = np.flatnonzero(~is_removed)
    model = replace(
        model, predictor=predictor[columns], registry=replace(registry, active_rows=registry.active_rows[columns])
    )
    return with_novelty(with_estimate(model), device), ClassChanges(
        removed=tuple(predictor.classes[is_removed].tolist())
    )


def _table_rows_for(labels: list[Label], known: list[Label]) -> Integers:
    """Each label's row among the known ones, or the next free row."""
    names = Names(known)
    found = [names.find(label) for label in labels]
    # Where two labels fit one known class, as `a` and `A` might, only the exact one is that class.
    exact = {row for row, label in zip(found, labels, strict=True) if row is not None and str(known[row]) == str(label)}
    rows, free, taken = [], len(known), set()
    for label, row in zip(labels, found, strict=True):
        if row is None or row in taken or (row in exact and str(known[row]) != str(label)):
            row, free = free, free + 1
        rows.append(row)
        taken.add(row)
    return np.array(rows)


def warn_of_twins(table: ClassTable, table_rows: Integers, among: Integers) -> None:
    """Name the groups of classes ``among`` these that share a descriptor with one of ``table_rows``."""
    if twins := table.twins(table_rows, among):
        groups = [listing(group) for group in twins[:10]]
        if len(twins) > 10:
            groups.append(f"and {len(twins) - 10} more groups")
        warnings.warn(
            f"These classes have identical descriptors, so descriptors cannot tell them apart: {'; '.join(groups)}.",
            FieldguideWarning,
            stacklevel=2,
        )
