"""Read the parts of a model file that need NumPy alone, whatever its format version."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeAlias

from fieldguide.base.errors import InputError
from fieldguide.base.files import PathLike
from fieldguide.data.encoder_spec import EncoderSpec
from fieldguide.model.registry import ClassRegistry
from fieldguide.multilabel.predictor import MultiLabelPredictor
from fieldguide.persistence import multi_label_schema, schema
from fieldguide.persistence.container import open_container
from fieldguide.persistence.migrations import Sections, migrated
from fieldguide.prediction.predictor import Predictor
from fieldguide.prediction.sample_index import SampleIndex

if TYPE_CHECKING:
    from fieldguide.model.state import Model
    from fieldguide.multilabel.state import MultiLabelModel

AnyPredictor: TypeAlias = Predictor | MultiLabelPredictor


@dataclass(frozen=True)
class ModelFile:
    """An open model file: the version that it has on disk, and its sections in the current one."""

    path: PathLike
    version: int
    section: Sections

    @cached_property
    def predictor(self) -> AnyPredictor:
        predictor: AnyPredictor
        if (record := self.section("multi_label_predictor")) is not None:
            predictor = multi_label_schema.PREDICTOR.read(record)
        else:
            predictor = replace(schema.PREDICTOR.read(self.section("predictor")), learned=self.index)
        return replace(predictor, inputs=replace(predictor.inputs, encoder=self._found(predictor.inputs.encoder)))

    @cached_property
    def registry(self) -> ClassRegistry:
        registry = schema.read_classes(self.section("classes"))
        return replace(registry, text_encoder=self._found(registry.text_encoder))

    @cached_property
    def index(self) -> SampleIndex:
        return schema.read_sample_index(self.section("sample_index"))

    def _found(self, encoder: EncoderSpec | None) -> EncoderSpec | None:
        if encoder is None:
            return None
        from fieldguide.encoders.files import relocated

        return relocated(encoder, self.path)


@contextmanager
def open_model(path: PathLike) -> Iterator[ModelFile]:
    """Open a model file. Whatever is wrong with it is reported as an :class:`InputError`."""
    with open_container(path) as container:
        yield ModelFile(path, container.version, migrated(container.section, container.version))


def load_predictor(path: PathLike) -> AnyPredictor:
    with open_model(path) as file:
        return file.predictor


def open_classifier(model: Any) -> "AbstractContextManager[ModelFile | Model | MultiLabelModel]":
    """Open what may be a fitted classifier or the path of a model file, for its predictor, registry and index."""
    if isinstance(model, str | os.PathLike):
        return open_model(model)
    if not hasattr(model, "model_"):
        raise InputError(f"Give a fitted ZeroShotClassifier or a model file's path, not this {type(model).__name__}.")
    return nullcontext(model.model_)
