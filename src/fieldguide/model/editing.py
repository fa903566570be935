"""Add or remove classes without retraining."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from fieldguide.base.arrays import Integers
from fieldguide.base.errors import InputError, listing, warn
from fieldguide.data.classes import ClassTable
from fieldguide.data.names import Label, Names, as_label
from fieldguide.model.describing import embedded, require_readable_descriptions, with_name_words
from fieldguide.model.refresh import refreshed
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

    model = refreshed(model, with_descriptors(model, table_rows[edited], given[edited], device), device)
    added, replaced = model.registry.labels(table_rows[is_added]), model.registry.labels(table_rows[is_replaced])
    return model, ClassChanges(added=tuple(added), replaced=tuple(replaced))


def with_descriptors(model: Model, table_rows: Integers, given: ClassTable, device: str) -> Model:
    """The model that predicts these classes, new or known, under these descriptors. It still needs its refresh."""
    registry, known = model.registry, model.registry.table
    given = replace(given, description_share=known.description_share, name_templates=known.name_templates)
    described = embedded(given, registry.text_encoder, device, known.texts.shape[1])
    registry = replace(registry, table=known.updated(table_rows, described))
    registry = with_name_words(registry, table_rows, model.predictor.inputs.encoder, device)
    added_rows = table_rows[~np.isin(table_rows, registry.active_rows)]
    registry = registry.with_active(np.concatenate([registry.active_rows, added_rows]))
    has_examples = np.isin(table_rows, model.target_rows)
    require_readable_descriptions(registry.table, table_rows[~has_examples], registry.text_encoder)
    warn_of_twins(registry.table, table_rows, registry.active_rows)
    taught_rows = table_rows[has_examples]
    if not registry.table.raw(taught_rows).same_as(known.raw(taught_rows)).all():
        model = replace(model, solution=None)  # a seen class's descriptor bears on the other classes too
    return replace(model, registry=registry)


def remove_classes(model: Model, labels: Iterable[Label], device: str) -> tuple[Model, ClassChanges]:
    predictor, registry = model.predictor, model.registry
    is_removed = np.zeros(len(predictor.labels), bool)
    is_removed[[predictor.names.require(as_label(label), "the model's classes") for label in labels]] = True
    if is_removed.all():
        raise InputError("That would remove every class. Keep at least one.")
    after = replace(model, registry=replace(registry, active_rows=registry.active_rows[~is_removed]))
    return refreshed(model, after, device), ClassChanges(removed=tuple(predictor.classes[is_removed].tolist()))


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
        warn(
            f"These classes have identical descriptors, so descriptors cannot tell them apart: {'; '.join(groups)}.",
            stacklevel=2,
        )
