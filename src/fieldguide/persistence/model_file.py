"""Read the parts of a model file that need NumPy alone, whatever its format version."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import Any, cast

from fieldguide.base.errors import InputError
from fieldguide.base.files import PathLike
from fieldguide.data.encoder_spec import EncoderSpec
from fieldguide.model.registry import ClassRegistry
from fieldguide.persistence import schema
from fieldguide.persistence.container import open_container
from fieldguide.persistence.migrations import Sections, migrated
from fieldguide.prediction.predictor import Predictor
from fieldguide.prediction.sample_index import SampleIndex


@dataclass(frozen=True)
class ModelFile:
    """An open model file: the version that it has on disk, and its sections in the current one."""

    path: PathLike
    version: int
    section: Sections

    def predictor(self) -> Predictor:
        """What predicts."""
        predictor = schema.read_predictor(self.section("predictor"))
        inputs = replace(predictor.inputs, encoder=self._found(predictor.inputs.encoder))
        return replace(predictor, inputs=inputs, learned=self.index())

    def registry(self) -> ClassRegistry:
        """The classes."""
        registry = schema.read_classes(self.section("classes"))
        return replace(registry, text_encoder=self._found(registry.text_encoder))

    def index(self) -> SampleIndex:
        """The samples learned."""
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


@dataclass(frozen=True)
class ModelInMemory:
    """A fitted classifier's model, with the same parts as a file."""

    model: Any

    def predictor(self) -> Predictor:
        """What predicts."""
        return cast(Predictor, self.model.predictor)

    def registry(self) -> ClassRegistry:
        """The classes."""
        return cast(ClassRegistry, self.model.registry)

    def index(self) -> SampleIndex:
        """The samples learned."""
        return cast(SampleIndex, self.model.index)


def open_classifier(model: Any) -> AbstractContextManager[ModelFile | ModelInMemory]:
    """Open what may be a fitted classifier or the path of a model file."""
    if isinstance(model, str | os.PathLike):
        return open_model(model)
    if not hasattr(model, "model_"):
        raise InputError(f"Give a fitted ZeroShotClassifier or a model file's path, not this {type(model).__name__}.")
    return nullcontext(ModelInMemory(model.model_))
