"""The three jobs. Each gives what its single-machine counterpart does, to rounding."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from fieldguide.arrays import Array, Floats
from fieldguide.data.datasets import Columns, Dataset
from fieldguide.data.descriptions import as_class_table
from fieldguide.data.inputs import EncoderSpec, Inputs
from fieldguide.distributed.cluster import Cluster
from fieldguide.distributed.shards import Shard, ShardedFeatures, cut, matrix_of
from fieldguide.encoders import for_inputs, require_unencoded
from fieldguide.encoders.pipeline import allocate, input_fingerprints
from fieldguide.errors import InputError
from fieldguide.files import PathLike
from fieldguide.fingerprints import Keys
from fieldguide.predictor import Predictor

if TYPE_CHECKING:
    from fieldguide.classifier import ZeroShotClassifier


def fit(cluster: Cluster, classifier: "ZeroShotClassifier", path: PathLike, columns: Columns | None = None) -> Dataset:
    """Fit a closed-form classifier. Workers return statistics, which are merged here. Returns what was read."""
    from fieldguide.methods import make_method
    from fieldguide.methods.closed_form import ClosedFormMethod

    if not isinstance(method := make_method(classifier.method), ClosedFormMethod):
        raise InputError(
            f"The method {method.name} cannot train on Ray. Use gaussian, or embed on Ray and train on the features."
        )
    shards, parts = cut(cluster, path, columns or Columns(), labelled=True)
    encoder, _ = for_inputs(parts[0].inputs, classifier.encoder, any(as_class_table(classifier.classes).descriptions))
    data = _sharded(cluster, shards, parts, path, encoder, classifier.device)
    classifier.fit(data)
    return parts[0]


def embed(
    cluster: Cluster,
    path: PathLike,
    columns: Columns | None = None,
    encoder: PathLike | None = None,
    device: str = "auto",
) -> Dataset:
    """Encode images or texts. The features are gathered here, in a temporary file if they are many."""
    shards, parts = cut(cluster, path, columns or Columns(), labelled=None)
    spec, _ = for_inputs(require_unencoded(parts[0].inputs), encoder)
    data = _sharded(cluster, shards, parts, path, spec, device)
    features, start = allocate(*data.inputs.items.shape), 0
    for block in data.inputs.items.map(matrix_of):
        features[start : start + len(block)] = block
        start += len(block)
    return replace(data, inputs=replace(data.inputs, items=features))


def top_k(
    cluster: Cluster,
    predictor: Predictor,
    path: PathLike,
    columns: Columns | None = None,
    k: int = 1,
    device: str = "auto",
) -> tuple[list[Dataset], Array, Floats]:
    """What was read, part by part, and each input's ``k`` most likely labels with their probabilities."""
    expected = predictor.inputs
    columns = replace(columns or Columns(), kind=expected.kind, features=expected.feature_names)
    shards, parts = cut(cluster, path, columns, labelled=False)
    wants_gpu = parts[0].inputs.kind != "features" and device != "cpu"
    results = list(cluster.map(partial(_top_k, predictor, k, device), zip(shards), wants_gpu))
    return parts, np.concatenate([labels for labels, _ in results]), np.concatenate([sure for _, sure in results])


def _top_k(predictor: Predictor, k: int, device: str, shard: Shard) -> tuple[Array, Floats]:
    return predictor.top_k(shard(), k, device)


def _keys(shard: Shard) -> Keys:
    return input_fingerprints(shard())


def _sharded(
    cluster: Cluster,
    shards: list[Shard],
    parts: list[Dataset],
    path: PathLike,
    encoder: EncoderSpec | None,
    device: str,
) -> Dataset:
    """The whole data set, with every sample's fingerprint here, so that repeats across shards count once."""
    first, keys = parts[0].inputs, list(cluster.map(_keys, zip(shards)))
    encoder = None if first.kind == "features" else encoder
    features = ShardedFeatures(cluster, shards, [len(part) for part in keys], encoder, device)
    made_by = first.made_by if encoder is None else (encoder, first.kind)
    inputs = Inputs("features", features, str(path), first.feature_names, made_by, np.concatenate(keys))

    def joined(field: str) -> Any:
        values = [getattr(part, field) for part in parts]
        return None if any(value is None for value in values) else [item for value in values for item in value]

    return (
        replace(parts[0], inputs=inputs)
        if len(parts) == 1
        else Dataset(inputs, joined("labels"), joined("groups"), joined("names"))
    )
