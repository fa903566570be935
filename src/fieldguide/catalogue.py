"""A model's classes, and how a descriptor reaches its method."""

from dataclasses import dataclass, field

import numpy as np

from fieldguide.arrays import Integers, row_blocks, row_dots
from fieldguide.data.classes import ClassTable
from fieldguide.data.inputs import EncoderSpec
from fieldguide.descriptors import Descriptors, DescriptorScaler, RawDescriptors
from fieldguide.head import Calibration

# Two descriptors are too alike when their distance is under this share of the typical one.
TOO_ALIKE = 0.4


@dataclass(frozen=True)
class Catalogue:
    """The classes with their descriptors.

    Attributes:
        classes: Every class the model has known. Removed ones stay, since what they taught does.
        listed: The rows that are predicted, in the order of the score columns.
        text_encoder: What embeds descriptions, if there are any.
        shared_space: Whether it is also what makes the features.
        scaler: Prepares descriptors, once there is enough to learn from.
        calibration: Applied to every column.
    """

    classes: ClassTable
    listed: Integers
    text_encoder: EncoderSpec | None
    shared_space: bool
    scaler: DescriptorScaler | None = None
    calibration: Calibration = field(default_factory=Calibration)

    def prepared(self, raw: RawDescriptors) -> Descriptors:
        """Descriptors as the method receives them."""
        assert self.scaler is not None
        return self.scaler(raw, self.shared_space)

    def lookalikes(self, most: int = 10) -> list[tuple[int, int, float]]:
        """The closest pairs of listed classes, as two columns and their distance relative to the typical one."""
        columns = np.flatnonzero(self.classes.described(self.listed))
        if len(columns) < 2:
            return []
        raw = self.classes.raw(self.listed[columns])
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
