"""Make a model from its classes and its first samples."""

from dataclasses import replace

import numpy as np

from fieldguide import encoders
from fieldguide.base.arrays import Array
from fieldguide.base.errors import InputError, listing, warn
from fieldguide.base.files import PathLike
from fieldguide.data.classes import ClassTable
from fieldguide.data.encoder_spec import EncoderSpec, Kind
from fieldguide.data.inputs import Inputs
from fieldguide.data.names import is_meaningful
from fieldguide.encoders.descriptions import name_templates, similarity_scale
from fieldguide.methods.protocol import Method
from fieldguide.model.class_edits import warn_of_twins
from fieldguide.model.class_prior import ClassPrior
from fieldguide.model.describing import DESCRIPTION_SHARES, embedded, with_name_words
from fieldguide.model.fitting import updated
from fieldguide.model.refresh import refreshed
from fieldguide.model.registry import ClassRegistry
from fieldguide.model.state import Model
from fieldguide.prediction.input_format import InputFormat
from fieldguide.prediction.predictor import About, Predictor
from fieldguide.prediction.prior import Prior
from fieldguide.prediction.sample_index import SampleIndex
from fieldguide.words.fitting import RetainedWords


def register(
    table: ClassTable, encoder: EncoderSpec | None, text_encoder_name: PathLike | None, device: str
) -> ClassRegistry:
    """The classes with their descriptions embedded, for features that ``encoder`` makes."""
    reads_names = encoder is not None and encoder.reads("texts") and not text_encoder_name
    if reads_names and 2 * sum(map(is_meaningful, table.labels)) > len(table):
        table = table.also_by_name()  # attributes alone would often do worse than its own zero-shot classifier
    text_encoder, scale = None, None
    table = replace(table, description_share=None)
    if any(table.descriptions):
        text_encoder = encoders.for_descriptions(encoder, text_encoder_name, device, table.descriptions)
        table = replace(table, name_templates=name_templates(text_encoder))
        if encoder is not None and text_encoder.same_as(encoder):
            scale = similarity_scale(encoder, device)
            if not table.by_name:
                table = replace(table, description_share=DESCRIPTION_SHARES[encoder.family])
    table_rows = np.arange(len(table))
    warn_of_twins(table, table_rows, table_rows)
    registry = ClassRegistry(embedded(table, text_encoder, device), table_rows, text_encoder, scale)
    return with_name_words(registry, table_rows, encoder, device).with_active(table_rows)


def input_format(registry: ClassRegistry, inputs: Inputs, kind: Kind, encoder: EncoderSpec | None) -> InputFormat:
    """For a model of these encoded inputs. In a shared space the descriptions give the size, so there may be none."""
    size = registry.table.texts.shape[1] if registry.shared_space else inputs.items.shape[1]
    if size == 0:
        raise InputError(
            "There are no samples. To start from the classes' names or descriptions alone, say what the inputs will "
            "be: --inputs photos or --inputs texts (in Python, inputs='photos' or inputs='texts')."
        )
    return InputFormat(kind, size, inputs.feature_names, encoder)


def start(method: Method, registry: ClassRegistry, inputs: InputFormat, class_prior: ClassPrior, seed: int) -> Model:
    about = About(method.name, method.settings() if method.storable else _printable(method.settings()), seed)
    labels = registry.labels(registry.active_rows)
    predictor = Predictor(labels, np.zeros(len(labels), bool), inputs, None, None, Prior.flat(len(labels)), about)
    warm_up = np.zeros((0, inputs.feature_size), np.float32)
    model = Model(predictor, registry, SampleIndex.empty(), method, class_prior, np.zeros(0, np.int64), warm_up)
    has_words = method.reads_words and inputs.encoder is not None and inputs.encoder.word_layer is not None
    return replace(model, words=RetainedWords.empty()) if has_words else model


def for_language_of(
    inputs: Inputs, registry: ClassRegistry, old: InputFormat, device: str
) -> tuple[ClassRegistry, InputFormat] | None:
    """What a model of names and the English default starts again with, if its first texts need another encoder."""
    is_english = old.encoder is not None and old.encoder.id == str(encoders.DEFAULT_ENCODERS["texts"])
    if not is_english or inputs.kind != "texts" or not registry.shared_space:
        return None
    encoder, kind = encoders.for_inputs(inputs, None, device)
    if encoder == old.encoder:
        return None
    registry = register(registry.table, encoder, None, device).with_active(registry.active_rows)
    return registry, input_format(registry, inputs, kind, encoder)


def started_again(model: Model, registry: ClassRegistry, inputs: InputFormat, device: str) -> Model:
    about = model.predictor.about
    new = start(model.own_method(), registry, inputs, model.class_prior, about.seed)
    new = replace(new, predictor=replace(new.predictor, about=about))
    return refreshed(new, updated(new, device), device)


def warn_of_unpredictable_classes(labels: Array) -> None:
    if len(labels):
        warn(
            f"Never predicted: {listing(labels.tolist())}. "
            "A class without examples needs a descriptor, and so do a few classes with some.",
            stacklevel=3,
        )


def _printable(settings: dict[str, object]) -> dict[str, object]:
    return {
        key: value if isinstance(value, str | int | float | None) else repr(value) for key, value in settings.items()
    }
