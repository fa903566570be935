"""Start a model from its classes, and add or remove classes without retraining."""

import warnings
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from fieldguide.arrays import Integers
from fieldguide.catalogue import Catalogue
from fieldguide.data.classes import ClassTable
from fieldguide.data.inputs import EncoderSpec
from fieldguide.data.names import Label, Names, as_label
from fieldguide.encoders import embed_descriptions
from fieldguide.errors import FieldguideWarning, InputError, listing
from fieldguide.head import Head
from fieldguide.learning import teach
from fieldguide.ledger import Ledger
from fieldguide.methods import Method
from fieldguide.methods.closed_form import ClosedFormMethod
from fieldguide.model import History, Model
from fieldguide.predictor import About, InputFormat, Predictor


def start(
    method: Method, classes: ClassTable, inputs: InputFormat, text_encoder: EncoderSpec | None, seed: int, device: str
) -> Model:
    """A model that has learned nothing yet."""
    rows = np.arange(len(classes))
    _warn_of_twins(classes, rows, rows)
    shared_space = bool(text_encoder and inputs.encoder and text_encoder.same_as(inputs.encoder))
    catalogue = Catalogue(_embedded(classes, text_encoder, device), rows, text_encoder, shared_space)
    if shared_space:  # the descriptions then give the size, even where there is no sample to
        inputs = replace(inputs, feature_size=catalogue.classes.texts.shape[1])
    if inputs.feature_size == 0:
        raise InputError(
            "There are no samples. Give some, or an encoder that reads both the inputs and the descriptions."
        )
    about = About(method.name, method.settings() if method.storable else _printable(method.settings()), seed)
    predictor = Predictor(list(classes.labels), np.zeros(len(rows), bool), inputs, None, None, about)
    history = History(Ledger.empty(), rows[:0], np.zeros((0, inputs.feature_size), np.float32))
    return Model(predictor, catalogue, history, method)


def add_classes(model: Model, given: ClassTable, may_replace: bool, device: str) -> Model:
    """The model with these classes. Those that it already has, with the same descriptor, change nothing."""
    catalogue, known = model.catalogue, model.catalogue.classes
    given = given.also_by_name() if known.by_name else given
    rows = _rows_for(given.labels, known.labels)
    is_listed = np.isin(rows, catalogue.listed)
    changed = np.array([bool(is_listed[at]) and not known.same(row, given, at) for at, row in enumerate(rows)])
    if changed.any() and not may_replace:
        raise InputError(
            f"The model already has {listing(known.labels[row] for row in rows[changed])}, with another descriptor. "
            "To change it, pass replace=True or --replace."
        )
    wanted = changed | ~is_listed
    if not wanted.any():
        return model

    classes = known.updated(
        rows[wanted], _embedded(given[np.flatnonzero(wanted)], catalogue.text_encoder, device, known.texts.shape[1])
    )
    listed = np.concatenate([catalogue.listed, rows[~is_listed]])
    _warn_of_twins(classes, rows[wanted], listed)
    model = replace(model, catalogue=replace(catalogue, classes=classes, listed=listed))
    rows, seen = rows[wanted], np.zeros(len(classes), bool)
    seen[catalogue.listed] = model.predictor.seen
    if rows.min() < len(known):  # a removed class may have examples
        seen = model.seen()

    head = model.predictor.head
    if head is not None:
        head = Head.join(head, model.described_columns(rows, seen[rows].astype(float)))
        if changed.any():
            head = head.arranged(np.concatenate([catalogue.listed, rows]), listed)
    labels = [classes.labels[row] for row in listed.tolist()]
    model = replace(model, predictor=replace(model.predictor, labels=labels, seen=seen[listed], head=head))
    if seen[rows].any() and isinstance(model.method, ClosedFormMethod):  # its descriptor teaches the other classes too
        model = teach(model, device)
    return model


def remove_classes(model: Model, labels: Iterable[Label]) -> Model:
    """The model without these classes among its predictions."""
    predictor = model.predictor
    removed = [predictor.names.require(as_label(label), "the model's classes") for label in labels]
    kept = np.setdiff1d(np.arange(len(predictor.labels)), removed)
    if len(kept) == 0:
        raise InputError("That would remove every class. Keep at least one.")
    return replace(
        model,
        predictor=predictor.keeping(kept),
        catalogue=replace(model.catalogue, listed=model.catalogue.listed[kept]),
    )


def _rows_for(labels: list[Label], known: list[Label]) -> Integers:
    """Each label's row among the known ones, or the next free row."""
    names = Names(known)
    found = [names.find(label) for label in labels]
    # Where two labels fit one known class, as `a` and `A` might, only the exact one is that class.
    exact = {row for row, label in zip(found, labels, strict=True) if row is not None and str(known[row]) == str(label)}
    rows, free, taken = [], len(known), set()
    for label, row in zip(labels, found, strict=True):
        if row is None or row in taken or (row in exact and str(known[row]) != str(label)):
            row, free = free, free + 1
        rows.append(row)
        taken.add(row)
    return np.array(rows)


def _embedded(classes: ClassTable, encoder: EncoderSpec | None, device: str, size: int | None = None) -> ClassTable:
    if encoder is None:
        return replace(classes, texts=np.empty((len(classes), 0), np.float32))
    if not any(classes.descriptions):
        return replace(classes, texts=np.full((len(classes), size or 0), np.nan, np.float32))
    return replace(classes, texts=embed_descriptions(encoder, classes.descriptions, classes.by_name, device))


def _warn_of_twins(classes: ClassTable, rows: Integers, among: Integers) -> None:
    if twins := classes.twins(rows, among):
        groups = "; ".join(listing(group) for group in twins[:10]) + (
            f"; and {len(twins) - 10} more groups" * (len(twins) > 10)
        )
        message = f"These classes have identical descriptors, so descriptors cannot tell them apart: {groups}."
        warnings.warn(message, FieldguideWarning, stacklevel=2)


def _printable(settings: dict[str, object]) -> dict[str, object]:
    return {
        key: value if isinstance(value, str | int | float | None) else repr(value) for key, value in settings.items()
    }
