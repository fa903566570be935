"""A model's classes.

A class is numbered in three ways. Its *table row* is its place among all the classes that the model has known, and
never changes. Its *column* is its place in the scores, which are sorted by label. Its *target* is how the method
numbers it, once it has had examples.
"""

from dataclasses import dataclass, replace

import numpy as np

from fieldguide.base.arrays import Integers, row_blocks, row_dots
from fieldguide.data.classes import ClassTable
from fieldguide.data.descriptors import DescriptorScaler
from fieldguide.data.encoder_spec import EncoderSpec
from fieldguide.data.names import Label, sort_order
from fieldguide.head import Head

# Two descriptors are too alike when their distance is under this share of the typical one.
TOO_ALIKE = 0.4


@dataclass(frozen=True)
class ClassRegistry:
    """The classes with their descriptors.

    Attributes:
        table: Every class the model has known. Removed ones stay, since their examples still count.
        active_rows: ``(columns,)``: the table row of each class that is predicted.
        text_encoder: What embeds descriptions, if there are any.
        similarity_scale: If it also makes the features, what turns cosines between the two into logits.
        name_words: For each table row, the direction of its name among the words of the inputs' encoder, if any.
    """

    table: ClassTable
    active_rows: Integers
    text_encoder: EncoderSpec | None
    similarity_scale: float | None
    name_words: Head | None = None

    @property
    def shared_space(self) -> bool:
        """Whether one encoder makes both the features and the embedded descriptions."""
        return self.similarity_scale is not None

    def labels(self, table_rows: Integers) -> list[Label]:
        labels = self.table.labels
        return [labels[row] for row in table_rows.tolist()]

    def with_active(self, table_rows: Integers) -> "ClassRegistry":
        """The registry that predicts these classes, in sorted order."""
        return replace(self, active_rows=table_rows[sort_order(self.labels(table_rows))])

    def lookalikes(self, most: int = 10) -> list[tuple[int, int, float]]:
        """The closest pairs of active classes, as two columns and their distance relative to the typical one."""
        columns = np.flatnonzero(self.table.described(self.active_rows))
        if len(columns) < 2:
            return []
        raw = self.table.raw(self.active_rows[columns])
        vectors = DescriptorScaler.fit(raw)(raw).vectors
        vectors = (vectors - vectors.mean(0)).astype(np.float32)
        lengths = row_dots(vectors, vectors)
        pairs = {}
        for rows in row_blocks(len(vectors), len(vectors)):
            squares = lengths[rows, None] + lengths - 2 * (vectors[rows] @ vectors.T)
            np.fill_diagonal(squares[:, rows], np.inf)
            distances = np.sqrt(squares.min(1).clip(min=0) / (2 * lengths.mean() or 1))
            for own, nearest, distance in zip(columns[rows], columns[squares.argmin(1)], distances, strict=True):
                pairs[int(min(own, nearest)), int(max(own, nearest))] = float(distance)
        return [(*pair, pairs[pair]) for pair in sorted(pairs, key=pairs.__getitem__)[:most] if pairs[pair] < TOO_ALIKE]
