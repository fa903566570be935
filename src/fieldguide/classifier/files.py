"""A classifier from a model file, and back into it."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TypeVar

from fieldguide.base.files import PathLike, existing, locked
from fieldguide.classifier.core import Classifier
from fieldguide.encoders import DEFAULT_ENCODERS
from fieldguide.persistence.whole_model import load_model, save_model

AnyClassifier = TypeVar("AnyClassifier", bound=Classifier)


def load_as(kind: type[AnyClassifier], path: PathLike, device: str) -> AnyClassifier:
    """As :func:`fieldguide.load`."""
    model = load_model(path)
    registry, inputs = model.registry, model.predictor.inputs
    classifier = kind(
        registry.table[registry.active_rows],
        model.method or model.predictor.about.method,
        inputs.encoder.id if inputs.encoder else None,
        registry.text_encoder.id if registry.text_encoder else None,
        device,
        model.predictor.about.seed,
        model.class_prior.setting(registry.table.labels, registry.active_rows),
    )
    if len(model.index) == 0 and classifier.encoder == classifier.text_encoder == str(DEFAULT_ENCODERS["texts"]):
        # It has seen no text yet, so its first ones may still choose the encoder.
        classifier.encoder, classifier.text_encoder, classifier.inputs = None, None, "texts"
    classifier.model_ = replace(model, method=copy.deepcopy(model.method))  # safe from set_params
    return classifier


@contextmanager
def updating_as(
    kind: type[AnyClassifier], path: PathLike, output: PathLike | None, device: str
) -> Iterator[AnyClassifier]:
    """As :func:`fieldguide.updating`."""
    with locked(output or existing(path)):
        classifier = load_as(kind, path, device)
        before = classifier.model_
        yield classifier
        if output is not None or classifier.model_ is not before:
            save_model(classifier.model_, output or path, like=path)
