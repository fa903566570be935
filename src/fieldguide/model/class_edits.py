"""Add, remove and rename the classes of a registry, whatever kind of model has it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fieldguide.base.arrays import Integers
from fieldguide.base.errors import InputError, listing, warn
from fieldguide.data.classes import ClassTable
from fieldguide.data.encoder_spec import EncoderSpec
from fieldguide.data.names import NONE, Label, Names, as_label, as_words, is_meaningful, is_none
from fieldguide.model.describing import embedded, require_readable_descriptions, with_name_words
from fieldguide.model.registry import ClassRegistry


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


@dataclass(frozen=True)
class ClassEdit:
    """The registry after an edit, and what that did.

    Attributes:
        former_labels: The table row of each label that was renamed or merged away.
        merged: For each table row that is no longer predicted, the one that is to get its examples.
    """

    registry: ClassRegistry
    changes: ClassChanges
    former_labels: Mapping[str, int] = field(default_factory=dict)
    merged: Mapping[int, int] = field(default_factory=dict)


@dataclass(frozen=True)
class ClassEditor:
    """For a model whose inputs go through ``encoder``, and which has examples of the ``seen_rows`` of the table.

    An edit that changes nothing gives the same registry back.
    """

    registry: ClassRegistry
    encoder: EncoderSpec | None
    seen_rows: Integers
    device: str

    def add(self, given: ClassTable, may_replace: bool) -> ClassEdit:
        registry, known = self.registry, self.registry.table
        if known.by_name:
            given = given.also_by_name()
        rows = _table_rows_for(given.labels, known.labels)
        is_added = ~np.isin(rows, registry.active_rows)
        is_replaced = np.array([not (is_added[at] or known.same(row, given, at)) for at, row in enumerate(rows)])
        if is_replaced.any() and not may_replace:
            raise InputError(
                f"The model already has {listing(registry.labels(rows[is_replaced]))}, with another descriptor. "
                "To change it, pass replace=True or --replace."
            )
        if len(edited := np.flatnonzero(is_added | is_replaced)):
            registry = self._described(registry, rows[edited], given[edited])
        added, replaced = registry.labels(rows[is_added]), registry.labels(rows[is_replaced])
        return ClassEdit(registry, ClassChanges(added=tuple(added), replaced=tuple(replaced)))

    def remove(self, labels: Iterable[Label]) -> ClassEdit:
        active_rows = self.registry.active_rows
        is_removed = np.isin(active_rows, self._rows_of(labels))
        if is_removed.all():
            raise InputError("That would remove every class. Keep at least one.")
        changes = ClassChanges(removed=tuple(self.registry.labels(active_rows[is_removed])))
        return ClassEdit(replace(self.registry, active_rows=active_rows[~is_removed]), changes)

    def rename(self, new_labels: Mapping[Any, Any]) -> ClassEdit:
        """All of these at once. Classes that end up with one label are merged."""
        if not hasattr(new_labels, "items"):
            raise InputError(f"Give a mapping from old labels to new ones, not a {type(new_labels).__name__}.")
        registry, old, pairs = self.registry, self.registry.table.labels, list(new_labels.items())
        wanted = dict(zip(self._rows_of(label for label, _ in pairs), (as_label(new) for _, new in pairs), strict=True))
        wanted = {row: new for row, new in wanted.items() if new != old[row]}
        if any(map(is_none, wanted.values())):
            raise InputError(f"{NONE!r} says that no class fits, so it cannot be a class. Give the inputs that label.")
        holders = {row: old[row] for row in registry.active_rows.tolist() if row not in wanted}
        renamed, merged = {}, {}
        for row, new in wanted.items():
            # A new label is looked up as any label is, so another spelling of a class makes no twin of it.
            if (found := Names(list(holders.values())).find(new)) is not None:
                merged[row] = list(holders)[found]
            else:
                renamed[row] = holders[row] = new
        if renamed:
            registry = self._renamed(renamed, merged)
        if merged:
            registry = registry.with_active(np.setdiff1d(registry.active_rows, list(merged)))
        changes = ClassChanges(
            renamed=tuple((old[row], wanted[row]) for row in renamed),
            merged=tuple((old[row], holders[destination]) for row, destination in merged.items()),
        )
        return ClassEdit(registry, changes, {str(old[row]): row for row in wanted}, merged)

    def _rows_of(self, labels: Iterable[Any]) -> list[int]:
        active_rows = self.registry.active_rows
        names = Names(self.registry.labels(active_rows))
        return [int(active_rows[names.require(as_label(label), "the model's classes")]) for label in labels]

    def _described(self, registry: ClassRegistry, rows: Integers, given: ClassTable) -> ClassRegistry:
        """The registry that predicts these classes, new or known, under these descriptors."""
        known = registry.table
        given = replace(given, description_share=known.description_share, name_templates=known.name_templates)
        described = embedded(given, registry.text_encoder, self.device, known.texts.shape[1])
        registry = replace(registry, table=known.updated(rows, described))
        registry = with_name_words(registry, rows, self.encoder, self.device)
        registry = registry.with_active(np.append(registry.active_rows, rows[~np.isin(rows, registry.active_rows)]))
        require_readable_descriptions(registry.table, rows[~np.isin(rows, self.seen_rows)], registry.text_encoder)
        warn_of_twins(registry.table, rows, registry.active_rows)
        return registry

    def _renamed(self, new_labels: dict[int, Label], merged: Mapping[int, int]) -> ClassRegistry:
        table = self.registry.table
        labels, rows = list(table.labels), {str(label): row for row, label in enumerate(table.labels)}
        freed = [labels[row] for row in new_labels if str(labels[row]) not in map(str, new_labels.values())]
        for row, new in new_labels.items():
            # The table keeps classes that are no longer predicted, and one of them may have the label.
            if (holder := rows.get(str(new))) is not None and holder not in new_labels:
                if holder not in merged and holder in self.seen_rows:
                    raise InputError(
                        f"{new!r} was removed, but its examples remain. Add it again first, to merge into it."
                    )
                labels[holder] = freed.pop()
            labels[row] = new
        registry = replace(self.registry, table=replace(table, labels=labels)).with_active(self.registry.active_rows)

        # Where the encoder reads the names, it reads the new ones. A class that is given a code keeps its old words.
        reread = np.array(
            [row for row, new in new_labels.items() if is_meaningful(new) and table.descriptions[row]], int
        )
        if len(reread) == 0 or not (table.by_name or table.description_share is not None):
            return registry
        given = registry.table[reread]
        if table.by_name:
            given = replace(given, descriptions=[[as_words(label)] for label in given.labels])
        return self._described(registry, reread, given)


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
