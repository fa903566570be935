"""Turn what is known of each class into one vector, using statistics of the seen classes only."""

from dataclasses import dataclass

import numpy as np

from fieldguide.base.arrays import Array, Booleans, Floats, effective_dimensions


@dataclass(frozen=True)
class RawDescriptors:
    """Descriptors as given, with one row a class. Any part may have no columns.

    Attributes:
        numbers: Numeric attributes, with yes and no as 1 and 0. NaN is unknown.
        categories: Categorical attributes as strings. An empty one is unknown.
        texts: Embedded descriptions. NaN for a class without one.
        described: Which classes are not left blank.
    """

    numbers: Floats
    categories: Array
    texts: Floats
    described: Booleans

    def __getitem__(self, rows: Array) -> "RawDescriptors":
        return RawDescriptors(self.numbers[rows], self.categories[rows], self.texts[rows], self.described[rows])

    def same_as(self, other: "RawDescriptors") -> Booleans:
        """Row by row, whether the other's descriptor is exactly this one."""
        same = (self.categories == other.categories).all(1)
        for ours, theirs in ((self.numbers, other.numbers), (self.texts, other.texts)):
            same &= ((ours == theirs) | (np.isnan(ours) & np.isnan(theirs))).all(1)
        return np.asarray(same)


@dataclass(frozen=True)
class Descriptors:
    """Descriptors as a method receives them.

    Attributes:
        vectors: ``(classes, size)``, finite.
        described: ``(classes,)``, false where the descriptor was left blank.
        shared: ``(classes, feature_size)`` embedded descriptions, if they live in the features' own space.
            A class without one has a row of NaN.
        text_columns: How many of the vectors' last columns are embedded text, rather than attributes.
    """

    vectors: Floats
    described: Booleans
    shared: Floats | None = None
    text_columns: int = 0

    def __getitem__(self, rows: Array) -> "Descriptors":
        return Descriptors(
            self.vectors[rows],
            self.described[rows],
            None if self.shared is None else self.shared[rows],
            self.text_columns,
        )

    def __len__(self) -> int:
        return len(self.vectors)


@dataclass(frozen=True)
class DescriptorScaler:
    """Puts attributes on one scale, weighs text against them, and fills what is unknown with the seen classes' mean.

    Attributes:
        vocabularies: For each categorical attribute, the seen classes' values. Each becomes a yes/no column.
        shift: Taken from each attribute column.
        scale: Then multiplied into each.
        root: Then take the square root, keeping the sign.
        text_weight: Multiplied into the embedded text.
        fill: Stands in for the unknown entries of the result.
    """

    vocabularies: list[list[str]]
    shift: Floats
    scale: Floats
    root: bool
    text_weight: float
    fill: Floats

    @classmethod
    def fit(cls, seen: RawDescriptors, *, rescale: bool = True, root: bool = False) -> "DescriptorScaler":
        """Fit on the seen classes.

        Args:
            seen: Their descriptors.
            rescale: Map each column to the range 0 to 1 if the columns are evidently in different units.
                Columns in one unit are left alone, since their spread then shows how much each matters.
            root: Take the square root of attributes if none is negative.
        """
        vocabularies = [sorted(set(column.tolist()) - {""}) for column in seen.categories.T]
        values = _attributes(seen, vocabularies)
        known = np.asarray(~np.isnan(values).all(0))
        shift, scale = np.zeros(len(known)), known.astype(float)
        if rescale and known.any() and _in_mixed_units(values[:, known]):
            shift[known] = np.nanmin(values[:, known], axis=0)
            ranges = np.nanmax(values[:, known], axis=0) - shift[known]
            scale[known] = np.divide(1, ranges, out=np.zeros(len(ranges)), where=ranges > 0)
        root = root and not (values < shift).any()
        attributes = _scaled(values, shift, scale, root)
        spreads = [np.nansum((part - _column_means(part)) ** 2) for part in (attributes, seen.texts)]
        text_weight = float(np.sqrt(spreads[0] / spreads[1])) if all(spreads) else 1.0
        fill = _column_means(np.hstack([attributes, seen.texts * text_weight]))
        return cls(vocabularies, shift, scale, root, text_weight, fill)

    def __call__(self, raw: RawDescriptors, shared_space: bool = False) -> Descriptors:
        attributes = _scaled(_attributes(raw, self.vocabularies), self.shift, self.scale, self.root)
        vectors = np.hstack([attributes, raw.texts * self.text_weight])
        vectors = np.where(np.isnan(vectors), self.fill, vectors)
        return Descriptors(vectors, raw.described, raw.texts if shared_space else None, raw.texts.shape[1])


def _attributes(raw: RawDescriptors, vocabularies: list[list[str]]) -> Floats:
    marks = [
        np.where(column[:, None] == "", np.nan, column[:, None] == np.array(vocabulary, str))
        for column, vocabulary in zip(raw.categories.T, vocabularies, strict=True)
    ]
    return np.hstack([raw.numbers, *marks])


def _scaled(values: Floats, shift: Floats, scale: Floats, root: bool) -> Floats:
    values = (values - shift) * scale
    return np.copysign(np.sqrt(np.abs(values)), values) if root else values


def _column_means(values: Floats) -> Floats:
    means: Floats = np.nansum(values, axis=0) / np.maximum((~np.isnan(values)).sum(0), 1)
    return means


def _in_mixed_units(values: Floats) -> bool:
    low, high = np.nanmin(values, axis=0), np.nanmax(values, axis=0)
    varying = high > low
    if not varying.any():
        return False
    values, low, high = values[:, varying], low[varying], high[varying]
    ranges = high - low
    yes_no = ((values == 0) | (values == 1) | np.isnan(values)).all(0)
    beside_yes_no = yes_no.any() and not ((ranges[~yes_no] > 0.2) & (ranges[~yes_no] <= 2)).all()
    few_swamp_the_rest = ranges.max() > 8 * np.median(ranges) and effective_dimensions(ranges) < 8
    # Measurements such as grams and metres stay clear of zero, and of each other. Scores and embeddings do not.
    far_apart = (low > 0).all() and low.max() > 3 * high.min()
    return bool(beside_yes_no or few_swamp_the_rest or far_apart)
