"""A data set cut into shards that workers read and encode, with the same readers and encoders as one machine."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import numpy as np

from fieldguide.base.arrays import Array, Integers, slices
from fieldguide.base.errors import naming
from fieldguide.base.files import PathLike, existing
from fieldguide.base.ragged import Ragged
from fieldguide.data.dataset import Dataset
from fieldguide.data.encoder_spec import EncoderSpec
from fieldguide.data.folders import parquet_shards
from fieldguide.data.inputs import Inputs
from fieldguide.data.readers import read_dataset
from fieldguide.data.sample_tables import Columns
from fieldguide.distributed.cluster import Cluster
from fieldguide.encoders import encode
from fieldguide.encoders.runtime.network import can_use_gpu
from fieldguide.statistics.samples import Samples

# Each shard sends back tens of megabytes, so it should be worth that; and a lost one should cost little.
LARGEST_SHARD = 20_000
SHARDS_A_WORKER = 4

Shard: TypeAlias = Callable[[], Inputs]
T = TypeVar("T")


def cut(cluster: Cluster, path: PathLike, columns: Columns, labelled: bool | None) -> tuple[list[Shard], list[Dataset]]:
    """The shards, and the data set's labels and names in order. The first part's inputs show what kind they are."""
    files = parquet_shards(existing(path), None if labelled is False else "train")
    first = read_dataset(files[0] if files else path, columns, labelled=labelled)
    if not files:
        size = min(LARGEST_SHARD, max(1, math.ceil(len(first.inputs) / (SHARDS_A_WORKER * cluster.workers))))
        parts = (first.inputs[np.arange(rows.start, rows.stop)] for rows in slices(len(first.inputs), size))
        return [partial(_given, _with_absolute_paths(part)) for part in parts], [first]
    # Each shard must be read by the same columns, whatever its own cells would suggest.
    pinned = replace(columns, kind=first.inputs.kind, features=first.inputs.feature_names)
    if not first.inputs.are_encoded:
        pinned = replace(pinned, input=[first.header[at] for at in first.used_columns])
    if len(first.label_columns) == 1:
        pinned = replace(pinned, label=first.header[first.label_columns[0]])
    readers = [partial(read_dataset, file.absolute(), pinned, labelled=labelled) for file in files]
    return [partial(_inputs_of, reader) for reader in readers], list(cluster.map(_outline, zip(readers)))


def _given(inputs: Inputs) -> Inputs:
    return inputs


def _inputs_of(reader: Callable[[], Dataset]) -> Inputs:
    return reader().inputs


def _with_absolute_paths(inputs: Inputs) -> Inputs:
    if inputs.kind != "images":
        return inputs
    return replace(inputs, items=[item.absolute() if isinstance(item, Path) else item for item in inputs.items])


def _outline(reader: Callable[[], Dataset]) -> Dataset:
    """A shard without the bulk of it."""
    data = reader()
    assert data.table is not None
    used = set(data.used_columns) - set(data.kept_columns)
    columns = [column[:0] if at in used else column for at, column in enumerate(data.table.columns)]
    originals = {
        header: values for header, values in data.table.originals.items() if data.header.index(header) not in used
    }
    table = replace(data.table, columns=columns, originals=originals)
    return replace(data, inputs=data.inputs[np.arange(0)], table=table)


@dataclass(frozen=True)
class ShardedFeatures:
    """Stands in for a feature matrix that no one machine holds.

    ``encoder`` is ``None`` if the shards hold features. ``readable_row`` shows how wide the features are.
    """

    cluster: Cluster
    shards: list[Shard]
    sizes: list[int]
    encoder: EncoderSpec | None
    device: str
    readable_row: int

    def __len__(self) -> int:
        return sum(self.sizes)

    @cached_property
    def shape(self) -> tuple[int, int]:
        return len(self), self[np.array([self.readable_row])].shape[1]

    def __getitem__(self, rows: slice | Integers) -> Array:
        """Fetch rows, which must be in rising order."""
        rows = np.arange(*rows.indices(len(self))) if isinstance(rows, slice) else rows
        return np.concatenate(list(self.map_rows(_matrix_of, rows)))

    def map_rows(self, function: Callable[[Inputs], T], rows: Integers) -> Iterator[T]:
        """Apply a function to the encoded inputs that each shard has among these rising rows."""
        return self._map([(shard, local, function) for shard, _, local in self._divided(rows)])

    def map(self, function: Callable[[Inputs], T]) -> Iterator[T]:
        """Apply a function to each shard's encoded inputs."""
        return self._map([(shard, None, function) for shard in self.shards])

    def map_samples(self, function: Callable[[Samples], T], samples: Samples) -> Iterator[T]:
        """Apply a function to the part of these samples that each shard holds."""
        jobs = (
            (shard, None, partial(_on_samples, function, replace(samples[chosen], source=np.zeros((0, 0)), rows=local)))
            for shard, chosen, local in self._divided(samples.rows)
        )
        return self._map(jobs)

    def _divided(self, rows: Integers) -> Iterator[tuple[Shard, Integers, Integers]]:
        """Each shard with any of the rows, their positions among them, and their numbers within it."""
        starts = np.cumsum([0, *self.sizes])
        bounds = np.searchsorted(rows, starts)
        for shard, start, first, last in zip(self.shards, starts, bounds, bounds[1:], strict=False):
            if first < last:
                yield shard, np.arange(first, last), rows[first:last] - start

    def _map(self, jobs: Any) -> Iterator[Any]:
        wants_gpu = can_use_gpu(self.encoder, self.device)
        return self.cluster.map(partial(_on_shard, self.encoder, self.device), jobs, wants_gpu)


@dataclass(frozen=True)
class ShardedWords:
    """Stands in for the words of the texts behind those features."""

    features: ShardedFeatures

    def __getitem__(self, rows: Integers) -> Ragged:
        """Fetch rows, which must be in rising order."""
        return Ragged.join(list(self.features.map_rows(_words_of, rows)))


def _words_of(inputs: Inputs) -> Ragged:
    assert inputs.words is not None
    return inputs.words.packed()


def _on_shard(
    encoder: EncoderSpec | None, device: str, shard: Shard, rows: Integers | None, function: Callable[[Inputs], T]
) -> T:
    inputs = shard() if rows is None else shard()[rows]
    return function(inputs if encoder is None else encode(encoder, inputs, device))


def _matrix_of(inputs: Inputs) -> Array:
    return np.asarray(inputs.items)


def _on_samples(function: Callable[[Samples], T], samples: Samples, inputs: Inputs) -> T:
    with naming(inputs.source):
        return function(replace(samples, source=inputs.items))
