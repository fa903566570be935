"""Make a model from its classes and its first samples."""

import warnings
from dataclasses import replace

import numpy as np

from fieldguide import encoders
from fieldguide.base.arrays import Integers
from fieldguide.base.errors import FieldguideWarning, InputError, listing
from fieldguide.base.files import PathLike
from fieldguide.data.classes import ClassTable
from fieldguide.data.inputs import EncoderSpec
from fieldguide.data.names import has_words
from fieldguide.head import NEVER
from fieldguide.methods.protocol import Method
from fieldguide.model.editing import embedded, warn_of_twins
from fieldguide.model.input_format import InputFormat
from fieldguide.model.predictor import About, Predictor
from fieldguide.model.prior import Prior
from fieldguide.model.registry import ClassRegistry
from fieldguide.model.sample_index import SampleIndex
from fieldguide.model.state import Model


def register(
    table: ClassTable, encoder: EncoderSpec | None, text_encoder_name: PathLike | None, device: str
) -> ClassRegistry:
    """The classes with their descriptions embedded, for features that ``encoder`` makes."""
    reads_names = encoder is not None and encoder.family == "image-text" and not text_encoder_name
    if reads_names and all(map(has_words, table.labels)):
        table = table.also_by_name()  # attributes alone would often do worse than its own zero-shot classifier
    text_encoder = encoders.for_descriptions(encoder, text_encoder_name) if any(table.descriptions) else None
    shared_space = text_encoder is not None and encoder is not None and text_encoder.same_as(encoder)
    table_rows = np.arange(len(table))
    warn_of_twins(table, table_rows, table_rows)
    registry = ClassRegistry(embedded(table, text_encoder, device), table_rows, text_encoder, shared_space)
    return registry.with_active(table_rows)


def start(method: Method, registry: ClassRegistry, inputs: InputFormat, seed: int) -> Model:
    """A model that has learned nothing yet."""
    if registry.shared_space:  # the descriptions then give the size, even where there is no sample to
        inputs = replace(inputs, feature_size=registry.table.texts.shape[1])
    if inputs.feature_size == 0:
        raise InputError(
            "There are no samples. Give some, or an encoder that reads both the inputs and the descriptions."
        )
    about = About(method.name, _printable(method.settings()) if not method.storable else method.settings(), seed)
    labels = registry.labels(registry.active_rows)
    predictor = Predictor(labels, np.zeros(len(labels), bool), inputs, None, None, Prior(np.zeros(len(labels))), about)
    warm_up = np.zeros((0, inputs.feature_size), np.float32)
    return Model(predictor, registry, SampleIndex.empty(), method, np.zeros(0, np.int64), warm_up)


def require_enough(method: Method, registry: ClassRegistry, table_rows: Integers, prefix: str) -> None:
    """Refuse samples of these classes if the method could not start on them."""
    if registry.shared_space and len(table_rows) == 0:
        return
    seen_rows = np.unique(table_rows)
    labels = registry.labels(seen_rows[registry.table.described(seen_rows)])
    if len(labels) < method.min_seen_classes:
        raise InputError(
            f"{prefix}Too few seen classes for {method.name} to learn from: {len(labels)} have both examples and a "
            f"descriptor ({listing(labels) or 'none'}). Give examples of at least {method.min_seen_classes}."
        )


def warn_of_unpredictable_classes(predictor: Predictor) -> None:
    """Name the classes of which the model knows nothing."""
    _, head = predictor.ready()
    if (never := head.bias <= NEVER).any():
        labels = listing(predictor.classes[never].tolist())
        warnings.warn(
            f"Neither a descriptor nor an example, so never predicted: {labels}.", FieldguideWarning, stacklevel=3
        )


def _printable(settings: dict[str, object]) -> dict[str, object]:
    return {
        key: value if isinstance(value, str | int | float | None) else repr(value) for key, value in settings.items()
    }
