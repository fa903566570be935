"""Labelled samples as a method reads them: transformed a block at a time, so that the source can stay on disk."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, replace
from typing import TypeAlias, TypeVar

import numpy as np

from fieldguide.base.arrays import Array, Booleans, Floats, Integers, are_among, rank_within, row_blocks
from fieldguide.base.fingerprints import Keys, shuffled
from fieldguide.statistics.transform import FeatureTransform

T = TypeVar("T")


@dataclass(frozen=True)
class Samples:
    """Some rows of a feature matrix, with their classes.

    Attributes:
        source: ``(any number, feature_size)`` features as given, perhaps memory-mapped.
        transform: Applied on reading.
        rows: The rows of ``source`` that these samples are, in rising order.
        targets: Each sample's class, as an index into the training set's descriptors.
        keys: Each sample's fingerprint.
        folds: Each sample's validation fold. A group is never divided.
        grouped: Which samples came with a group.
    """

    source: Array
    transform: FeatureTransform
    rows: Integers
    targets: Integers
    keys: Keys
    folds: Integers
    grouped: Booleans

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, chosen: Array) -> "Samples":
        per_sample = ("rows", "targets", "keys", "folds", "grouped")
        return replace(self, **{name: getattr(self, name)[chosen] for name in per_sample})

    @property
    def feature_size(self) -> int:
        """Columns of a transformed sample."""
        return self.transform.output_size(int(self.source.shape[1]))

    def blocks(self) -> Iterator[tuple[slice, Floats]]:
        """Consecutive ranges of these samples with their transformed features, which the caller may overwrite."""
        for part in row_blocks(len(self), self.feature_size):
            rows = self.rows[part]
            consecutive = rows[-1] - rows[0] == len(rows) - 1
            yield part, self.transform(self.source[rows[0] : rows[-1] + 1] if consecutive else self.source[rows], rows)

    def map_parts(self, function: "Callable[[Samples], T]") -> Iterator[T]:
        """Apply a function to all these samples or, if the source is spread over machines, to each one's part."""
        spread = getattr(self.source, "map_samples", None)
        return iter(spread(function, self) if spread and len(self) else [function(self)])

    def features(self) -> Floats:
        """Read all the samples into memory.

        Returns:
            ``(samples, feature_size)`` transformed features, in float32.
        """
        features = np.empty((len(self), self.feature_size), np.float32)
        for part, block in self.blocks():
            features[part] = block
        return features


@dataclass(frozen=True)
class StoredSamples:
    """Samples that a model holds on to, with their features in memory. Otherwise as :class:`Samples`."""

    features: Floats
    targets: Integers
    keys: Keys
    folds: Integers
    grouped: Booleans

    @classmethod
    def of(cls, samples: Samples, chosen: Integers) -> "StoredSamples":
        """Copy the chosen samples, transformed, in the order given."""
        order = np.argsort(chosen)
        features = np.empty((len(chosen), samples.feature_size), np.float32)
        for part, block in samples[chosen[order]].blocks():
            features[order[part]] = block
        samples = samples[chosen]
        return cls(features, samples.targets, samples.keys, samples.folds, samples.grouped)

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, chosen: Array) -> "StoredSamples":
        return StoredSamples(*(getattr(self, field.name)[chosen] for field in fields(self)))

    def __add__(self, other: "StoredSamples") -> "StoredSamples":
        return StoredSamples(*(np.concatenate([getattr(part, f.name) for part in (self, other)]) for f in fields(self)))

    def without(self, keys: Keys) -> "StoredSamples":
        return self[~are_among(self.keys, keys)] if len(keys) else self

    def merged(self, source: int, destination: int) -> "StoredSamples":
        return replace(self, targets=np.where(self.targets == source, destination, self.targets))

    def samples(self) -> Samples:
        """A view for reading, which transforms nothing again."""
        rows = np.arange(len(self))
        return Samples(self.features, FeatureTransform(), rows, self.targets, self.keys, self.folds, self.grouped)


Preference: TypeAlias = Callable[[Samples | StoredSamples], Integers]


def select_preferred(preferred: Preference, new: Samples, old: StoredSamples | None = None) -> StoredSamples:
    """The preferred samples among old and new ones, reading no more new features than can be stored."""
    chosen = StoredSamples.of(new, preferred(new))
    if old is None:
        return chosen
    both = old + chosen
    return both[preferred(both)]


def in_turns(samples: Samples | StoredSamples, seed: int) -> Integers:
    """The samples' positions at random, but taking the classes in turn. Their order of arrival plays no part."""
    at_random = np.argsort(shuffled(samples.keys, seed))
    return at_random[np.argsort(rank_within(samples.targets[at_random]), kind="stable")]
