"""The class table: every class's label and descriptor, and how each column of its sheet was read."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from fieldguide.base import limits
from fieldguide.base.arrays import Booleans, Floats, Integers, unit_rows
from fieldguide.base.errors import InputError, listing
from fieldguide.data.descriptors import RawDescriptors
from fieldguide.data.names import NONE, Label, as_words, folded, is_none, sort_order


@dataclass(frozen=True)
class Column:
    """How one column of a class sheet is read. ``reason`` says why an ignored column is."""

    header: str
    kind: Literal["number", "yes/no", "category", "description", "ignored"]
    reason: str = ""


@dataclass(frozen=True)
class ClassTable:
    """Classes and their descriptors, one row each.

    Attributes:
        labels: The classes.
        columns: The sheet's columns after the first. Empty where descriptors did not come from a sheet.
        numbers: ``(classes, numeric attributes)``. NaN is unknown.
        categories: Each class's categorical attributes. An empty string is unknown.
        descriptions: Each class's descriptions, if any.
        by_name: Whether the descriptions are just the names.
        texts: ``(classes, text_size)`` embedded descriptions; no columns until they are embedded.
        name_texts: The embedded names likewise, where they are used beside descriptions.
        description_share: There, the weight of the descriptions against the name; otherwise ``None``.
        name_templates: A name is put into each of these, in lower case, and the embeddings are averaged.
    """

    labels: list[Label]
    columns: list[Column]
    numbers: Floats
    categories: list[list[str]]
    descriptions: list[list[str]]
    by_name: bool
    texts: Floats
    name_texts: Floats
    description_share: float | None = None
    name_templates: Sequence[str] = ("{}",)

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: Integers) -> "ClassTable":
        return replace(
            self,
            labels=[self.labels[row] for row in rows.tolist()],
            numbers=self.numbers[rows],
            categories=[self.categories[row] for row in rows.tolist()],
            descriptions=[self.descriptions[row] for row in rows.tolist()],
            texts=self.texts[rows],
            name_texts=self.name_texts[rows],
        )

    def raw(self, rows: Integers) -> RawDescriptors:
        width = sum(column.kind == "category" for column in self.columns)
        categories = np.array([self.categories[row] for row in rows], str).reshape(len(rows), width)
        return RawDescriptors(self.numbers[rows], categories, self._mixed_texts(rows), self.described(rows))

    def _mixed_texts(self, rows: Integers) -> Floats:
        if self.description_share is None:
            return self.texts[rows]
        names, descriptions = self.name_texts[rows], self.texts[rows]
        # Where a class has only one of the two, that one stands for both.
        names = np.where(np.isnan(names), descriptions, names)
        descriptions = np.where(np.isnan(descriptions), names, descriptions)
        return unit_rows((1 - self.description_share) * names + self.description_share * descriptions)

    def described(self, rows: Integers) -> Booleans:
        """Which of these classes are not left blank."""
        worded = np.array([bool(self.descriptions[row]) or any(self.categories[row]) for row in rows.tolist()], bool)
        return np.asarray(worded | ~np.isnan(self.numbers[rows]).all(1))

    def attribute_names(self, row: int, rival: int) -> list[str]:
        """A class's attributes as ``grams=higher`` (than the rival's), ``striped=yes`` and ``colour=red``."""
        numeric = [column for column in self.columns if column.kind in ("number", "yes/no")]
        names = []
        for column, own, other in zip(numeric, self.numbers[row].tolist(), self.numbers[rival].tolist(), strict=False):
            if column.kind == "yes/no":
                names.append(f"{column.header}={ {1: 'yes', 0: 'no'}.get(own, '?') }")
            else:
                names.append(column.header + ("=higher" if own > other else "=lower" if own < other else ""))
        names = names or [f"attribute {at}" for at in range(self.numbers.shape[1])]
        headers = [column.header for column in self.columns if column.kind == "category"]
        return names + [f"{header}={value or '?'}" for header, value in zip(headers, self.categories[row], strict=True)]

    def same(self, row: int, other: "ClassTable", other_row: int) -> bool:
        """Whether two classes have the same descriptor, but for rounding and letter case."""
        return (
            np.allclose(self.numbers[row], other.numbers[other_row], rtol=1e-6, atol=0, equal_nan=True)
            and self.categories[row] == other.categories[other_row]
            and list(map(folded, self.descriptions[row])) == list(map(folded, other.descriptions[other_row]))
        )

    def also_by_name(self) -> "ClassTable":
        """A table of attributes alone, with each described class's name as its description. Any other is unchanged."""
        described = self.described(np.arange(len(self)))
        if any(self.descriptions):
            return self
        names = [[as_words(label)] if known else [] for label, known in zip(self.labels, described, strict=True)]
        return replace(self, descriptions=names, by_name=True)

    def only_named(self, label: str) -> "ClassTable":
        """A further class of which nothing else is known. Among classes that are only words, its name describes it."""
        like = self[np.array([0])]
        is_worded = any(self.descriptions) and not like.numbers.size and not like.categories[0]
        return replace(
            like,
            labels=[label],
            numbers=like.numbers * np.nan,
            categories=[[""] * len(like.categories[0])],
            descriptions=[[as_words(label)] if is_worded else []],
            texts=like.texts * np.nan,
            name_texts=like.name_texts * np.nan,
        )

    def with_integer_labels(self) -> "ClassTable":
        """A sheet holds text: this turns its names into integers, if every one is written as an integer is."""
        if all(re.fullmatch(r"0|-?[1-9][0-9]*", str(label)) for label in self.labels):
            return replace(self, labels=[int(label) for label in self.labels])
        return self

    def with_label_codes(self) -> "ClassTable":
        """The same classes, each labelled by its position in sorted order."""
        return replace(self, labels=np.argsort(sort_order(self.labels)).tolist())

    def updated(self, rows: Integers, other: "ClassTable") -> "ClassTable":
        """This table with the other's classes at ``rows``, which are known rows or the next ones. Known labels stay."""
        labels = [self.labels[row] if row < len(self) else label for label, row in zip(other.labels, rows, strict=True)]
        both = replace(
            self,
            labels=self.labels + labels,
            numbers=np.concatenate([self.numbers, other.numbers]),
            categories=self.categories + other.categories,
            descriptions=self.descriptions + other.descriptions,
            texts=np.concatenate([self.texts, other.texts]),
            name_texts=np.concatenate([self.name_texts, other.name_texts]),
        )
        if rows.min() >= len(self):
            return both
        sources = np.arange(max(len(self), int(rows.max()) + 1))
        sources[rows] = len(self) + np.arange(len(rows))
        return both[sources]

    def checked(self, source: str) -> "ClassTable":
        """This table without any row for ``(none)``, if nothing in it is unusable."""
        limits.require_at_most(
            limits.CLASSES, len(self), f"{source} has {{}} classes", "Split them among several models."
        )
        limits.require_at_most(
            limits.DESCRIPTOR_SIZE, self.numbers.shape[1], f"{source} has {{}} attributes", "Use fewer columns."
        )
        if any(are_none := list(map(is_none, self.labels))):
            if all(are_none):
                raise InputError(f"{source}: {NONE!r} says that no class fits, so it cannot be a class.")
            return self[np.flatnonzero(np.logical_not(are_none))].checked(source)
        if repeated := [label for label, count in Counter(map(str, self.labels)).items() if count > 1]:
            raise InputError(f"{source} has duplicate class names: {listing(repeated)}. Keep one row for each class.")
        for row in np.flatnonzero((self.numbers == 0).all(1)) if self.numbers.size else ():
            if not (any(self.categories[row]) or self.descriptions[row]):
                raise InputError(
                    f"{source}: the descriptor of {self.labels[row]!r} is all zero. "
                    "Fill it in, or leave it blank to learn the class from its examples alone."
                )
        return self

    def twins(self, rows: Integers, among: Integers) -> list[list[Label]]:
        """Groups of classes ``among`` these that have identical descriptors and include one of ``rows``."""
        if self.numbers.size:  # a cheap first cut, so that adding one class to many stays quick
            sums = np.nansum(self.numbers[:, :16], axis=1)
            among = among[np.isin(sums[among], sums[rows])]
        groups = defaultdict(list)
        for row in among[self.described(among)].tolist():
            groups[self.numbers[row].tobytes(), tuple(self.categories[row]), tuple(self.descriptions[row])].append(row)
        wanted = set(rows.tolist())
        return [
            [self.labels[row] for row in group] for group in groups.values() if len(group) > 1 and wanted & {*group}
        ]

    def reading(self) -> str:
        """How the columns were read, in brief."""
        kinds = ("number", "yes/no", "category", "description")
        headers = {kind: [column.header for column in self.columns if column.kind == kind] for kind in kinds}
        parts = [f"{len(names)} {kind} ({listing(names, 4)})" for kind, names in headers.items() if names]
        if self.by_name:
            parts.append("described by name")
        parts += [f"ignored {c.header!r} ({c.reason})" for c in self.columns if c.kind == "ignored"]
        return "; ".join(parts) or "given directly"
