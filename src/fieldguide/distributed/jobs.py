"""The jobs. Each gives what its single-machine counterpart does, to rounding."""

from dataclasses import replace
from typing import Any, cast, overload

import numpy as np

from fieldguide import methods
from fieldguide.base.arrays import Array, Floats, joined_entries
from fieldguide.base.errors import InputError
from fieldguide.base.files import PathLike
from fieldguide.base.ragged import Ragged
from fieldguide.classifier.files import AnyClassifier
from fieldguide.classifier.multi_label import MultiLabelCore
from fieldguide.data.class_arguments import as_class_table
from fieldguide.data.dataset import Dataset
from fieldguide.data.encoder_spec import EncoderSpec
from fieldguide.data.inputs import Inputs
from fieldguide.data.sample_tables import Columns
from fieldguide.data.skipping import report_unreadable
from fieldguide.distributed.cluster import Cluster
from fieldguide.distributed.shards import Shard, ShardedFeatures, ShardedWords, cut
from fieldguide.encoders import for_inputs, require_unencoded
from fieldguide.encoders.pipeline import survey
from fieldguide.encoders.records import RUNS, Collector
from fieldguide.encoders.runtime.network import can_use_gpu
from fieldguide.multilabel.predictions import MultiLabelPredictions
from fieldguide.multilabel.predictor import MultiLabelPredictor
from fieldguide.persistence.model_file import AnyPredictor
from fieldguide.prediction.check import threshold_for
from fieldguide.prediction.predictions import MAX_NOVELTY, Predictions, joined, warn_of_strangers
from fieldguide.prediction.predictor import Predictor


def fit(cluster: Cluster, classifier: AnyClassifier, path: PathLike, columns: Columns | None = None) -> Dataset:
    """Fit a classifier. Workers return statistics, which are merged here.

    A multi-label model keeps all its samples, so for that the workers return features, and it is fitted here.

    Args:
        cluster: From :func:`connect`.
        classifier: Its method must be ``gaussian`` or ``eszsl``. It is fitted in place.
        path: A folder of images or of Parquet shards, or any other ``DATA``.
        columns: Which of a table's columns to use, where that is not plain.

    Returns:
        What was read; of several shards, the first one's outline.
    """
    if not (method := methods.make_method(classifier.method)).can_merge:
        raise InputError(
            f"The method {method.name} cannot train on Ray. Use gaussian, or embed on Ray and train on the features."
        )
    shards, parts = cut(cluster, path, columns or Columns(), labelled=True)
    classes = classifier.classes
    descriptions = [] if classes is None else as_class_table(classes, data_header=parts[0].header).descriptions
    encoder, _ = for_inputs(
        _outlined_inputs(parts[0]), classifier.encoder, cluster.resolved(classifier.device), descriptions
    )
    data = _sharded(cluster, shards, parts, path, encoder, classifier.device)
    classifier.fit(_gathered(data) if isinstance(classifier, MultiLabelCore) else data)
    return parts[0]


def embed(
    cluster: Cluster,
    path: PathLike,
    columns: Columns | None = None,
    encoder: PathLike | None = None,
    device: str = "auto",
) -> Dataset:
    """Encode images or texts.

    Args:
        cluster: From :func:`connect`.
        path: A folder of images or of Parquet shards, or any other ``DATA``.
        columns: Which of a table's columns to use, where that is not plain.
        encoder: ``"pixels"``, a hub id or a folder. By default, one suited to the inputs.
        device: Where networks and encoders run.

    Returns:
        The data set with ``(samples, feature_size)`` features, gathered here, in a temporary file if they are many.
    """
    shards, parts = cut(cluster, path, columns or Columns(), labelled=None)
    spec, _ = for_inputs(require_unencoded(_outlined_inputs(parts[0])), encoder, cluster.resolved(device))
    data = _sharded(cluster, shards, parts, path, spec, device)
    report_unreadable(data, data.inputs)
    return _gathered(data)


def top_k(
    cluster: Cluster,
    predictor: Predictor,
    path: PathLike,
    columns: Columns | None = None,
    k: int = 1,
    device: str = "auto",
) -> tuple[list[Dataset], Array, Floats]:
    """Name each input's most likely classes.

    Args:
        cluster: From :func:`connect`.
        predictor: A classifier's ``predictor_``.
        path: A folder of images or of Parquet shards, or any other ``DATA``.
        columns: Which of a table's columns to use, where that is not plain.
        k: How many classes for each input.
        device: Where networks and encoders run.

    Returns:
        What was read, part by part; ``(samples, k)`` labels, best first; and their ``(samples, k)`` probabilities.
    """
    predictor = replace(predictor, marked=predictor.marked[:0])  # `top_k` makes no allowance for strangers
    parts, predictions = classify(cluster, predictor, path, columns, top_k=k, max_novelty=1, device=device)
    return parts, predictions.top_labels, predictions.top_probabilities


@overload
def classify(
    cluster: Cluster, predictor: Predictor, path: PathLike, columns: Columns | None = None, **options: Any
) -> tuple[list[Dataset], Predictions]: ...
@overload
def classify(
    cluster: Cluster, predictor: MultiLabelPredictor, path: PathLike, columns: Columns | None = None, **options: Any
) -> tuple[list[Dataset], MultiLabelPredictions]: ...
def classify(
    cluster: Cluster, predictor: AnyPredictor, path: PathLike, columns: Columns | None = None, **options: Any
) -> tuple[list[Dataset], Predictions | MultiLabelPredictions]:
    """Give every input its label or labels, or a reason for none.

    Args:
        cluster: From :func:`connect`.
        predictor: A classifier's ``predictor_``.
        path: A folder of images or of Parquet shards, or any other ``DATA``.
        columns: Which of a table's columns to use, where that is not plain.
        options: As for the predictor's own ``classify``.

    Returns:
        What was read, part by part, and the predictions.
    """
    # Here too, to refuse before any work is done, and since a worker's warning does not come back.
    threshold_for(predictor.check, options.get("precision"), options.get("max_novelty", MAX_NOVELTY))
    expected = predictor.inputs
    columns = replace(
        columns or Columns(), kind=expected.kind, features=expected.feature_names, texts=expected.text_columns
    )
    shards, parts = cut(cluster, path, columns, labelled=False)
    wants_gpu = not parts[0].inputs.are_encoded and can_use_gpu(expected.encoder, options.get("device", "auto"))
    by_shard: list[Any] = list(
        cluster.map(lambda shard: predictor.classify(shard(), **options), zip(shards), wants_gpu)
    )
    if isinstance(predictor, MultiLabelPredictor):
        return parts, MultiLabelPredictions.join(by_shard)
    predictions = joined(by_shard)
    if len(predictor.marked) == 0:  # otherwise strangers are no news
        warn_of_strangers(predictions)
    return parts, predictions


def _gathered(data: Dataset) -> Dataset:
    """With the shards' features and words on this machine."""
    collected, start = Collector(len(data.inputs), () if data.inputs.words is None else RUNS), 0
    for block in data.inputs.items.map(lambda encoded: encoded):
        collected.add(start + block.readable_rows, block[block.readable_rows])
        start += len(block)
    return replace(data, inputs=collected.finished(data.inputs))


def _outlined_inputs(part: Dataset) -> Inputs:
    """Enough of the inputs to choose an encoder by. An outline has its texts as its names."""
    is_outline = part.inputs.kind == "texts" and not len(part.inputs)
    return replace(part.inputs, items=part.names) if is_outline else part.inputs


def _sharded(
    cluster: Cluster,
    shards: list[Shard],
    parts: list[Dataset],
    path: PathLike,
    encoder: EncoderSpec | None,
    device: str,
) -> Dataset:
    """The whole data set, with every sample's fingerprint here, so that repeats across shards count once."""
    first = parts[0].inputs
    encoder = None if first.are_encoded else encoder
    keys, reasons = zip(*cluster.map(lambda shard: survey(encoder, shard()), zip(shards)), strict=True)
    sizes = [len(part) for part in keys]
    unreadable = joined_entries(reasons, sizes)
    readable_row = next((row for row in range(sum(sizes)) if row not in unreadable), 0)
    features = ShardedFeatures(cluster, shards, sizes, encoder, device, readable_row)
    made_by = first.made_by if encoder is None else (encoder, first.kind)
    inputs = Inputs("features", features, str(path), first.feature_names, made_by, np.concatenate(keys), unreadable)
    if first.words is not None or (encoder is not None and encoder.word_layer is not None):
        inputs = replace(inputs, words=cast(Ragged, ShardedWords(features)))
    if len(parts) == 1:
        return replace(parts[0], inputs=inputs)

    def of_all(field: str) -> Any:
        values = [getattr(part, field) for part in parts]
        return None if any(value is None for value in values) else [item for value in values for item in value]

    names = range(len(inputs)) if first.are_encoded else of_all("names")
    return Dataset(inputs, of_all("labels"), of_all("groups"), names, unlabelled=of_all("unlabelled"))
