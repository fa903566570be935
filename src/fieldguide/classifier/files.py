"""A classifier from a model file, and back into it."""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TypeAlias, TypeVar

from fieldguide.base.files import PathLike, existing, locked
from fieldguide.classifier.core import Classifier
from fieldguide.classifier.multi_label import MultiLabelCore
from fieldguide.encoders import DEFAULT_ENCODERS
from fieldguide.multilabel.state import MultiLabelModel
from fieldguide.persistence.whole_model import load_model, save_model

AnyClassifier: TypeAlias = Classifier | MultiLabelCore
Single = TypeVar("Single", bound=Classifier)
Multi = TypeVar("Multi", bound=MultiLabelCore)
Either = TypeVar("Either", bound=AnyClassifier)


def load_classifier(path: PathLike, device: str) -> AnyClassifier:
    """As :func:`fieldguide.load`, without scikit-learn."""
    return load_as(Classifier, MultiLabelCore, path, device)


def load_as(single: type[Single], multi: type[Multi], path: PathLike, device: str) -> Single | Multi:
    """As whichever of the two kinds the file holds."""
    model = load_model(path)
    classifier: Single | Multi
    registry, inputs, about = model.registry, model.predictor.inputs, model.predictor.about
    if isinstance(model, MultiLabelModel):
        classifier = multi()
        classifier.model_ = model
    else:
        classifier = single(method=model.method or about.method)
        classifier.class_prior = model.class_prior.setting(registry.table.labels, registry.active_rows)
        classifier.model_ = replace(model, method=copy.deepcopy(model.method))  # safe from set_params
    classifier.classes, classifier.device = registry.table[registry.active_rows], device
    classifier.random_state = about.seed
    classifier.encoder = inputs.encoder.id if inputs.encoder else None
    classifier.text_encoder = registry.text_encoder.id if registry.text_encoder else None
    if about.samples == 0 and classifier.encoder == classifier.text_encoder == str(DEFAULT_ENCODERS["texts"]):
        # It has seen no text yet, so its first ones may still choose the encoder.
        classifier.encoder, classifier.text_encoder, classifier.inputs = None, None, "texts"
    return classifier


@contextmanager
def updating_with(
    load: Callable[[PathLike, str], Either], path: PathLike, output: PathLike | None, device: str
) -> Iterator[Either]:
    """As :func:`fieldguide.updating`."""
    with locked(output or existing(path)):
        classifier = load(path, device)
        before = classifier.model_
        yield classifier
        if output is not None or classifier.model_ is not before:
            save_model(classifier.model_, output or path, like=path)
