"""Teach a model samples, or take them back. A first fit and every later update go the same way."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fieldguide import fingerprints, limits
from fieldguide.arrays import Array, Integers
from fieldguide.calibration import calibrate
from fieldguide.data.inputs import Inputs
from fieldguide.errors import FieldguideWarning, InputError, listing, naming
from fieldguide.head import Head
from fieldguide.ledger import UNGROUPED, Ledger
from fieldguide.methods import Learned, Lesson
from fieldguide.methods.base import Earlier
from fieldguide.methods.closed_form import ClosedFormMethod
from fieldguide.methods.samples import Samples, sample_folds
from fieldguide.model import History, Model
from fieldguide.transform import SURVEY_ROWS, FeatureTransform

# One to hold out, and two to tell apart.
LEAST_CLASSES = 3


@dataclass(frozen=True)
class Changes:
    """What an update made of the rows it was given. They add up to the number of rows."""

    new: int = 0
    known: int = 0
    relabelled: int = 0
    forgotten: int = 0


@dataclass(frozen=True)
class Batch:
    """Some rows of a feature matrix, with a ledger entry for each."""

    source: Array
    rows: Integers
    entries: Ledger

    @classmethod
    def of(cls, inputs: Inputs, classes: Integers, groups: Any, seed: int) -> "Batch":
        """All the encoded inputs, of which each counts once, under its last label."""
        keys = inputs.fingerprints()
        group_folds: Integers = np.full(len(keys), UNGROUPED, np.int8)
        if groups is not None:
            names, members = np.unique(np.asarray(groups).astype(str), return_inverse=True)
            group_folds = sample_folds(fingerprints.of_names(names), seed)[members]
        entries = Ledger(keys, classes.astype(np.int32), group_folds)
        latest = entries.latest()
        if len(latest) < len(keys):
            overruled = np.flatnonzero(entries.classes[latest[entries[latest].find(keys)]] != entries.classes)
            if len(overruled):
                warnings.warn(
                    f"{inputs.prefix}{len(overruled)} of the samples appear again later under another label, "
                    "which is the "
                    f"one used: samples {listing(overruled.tolist())} (counting from 0).",
                    FieldguideWarning,
                    stacklevel=2,
                )
        return cls(inputs.items, latest, entries[latest])

    def __getitem__(self, chosen: Array) -> "Batch":
        return Batch(self.source, self.rows[chosen], self.entries[chosen])

    def samples(self, transform: FeatureTransform, numbering: Integers, seed: int) -> Samples:
        """As a method reads them. ``numbering`` maps a row of the class table to the method's index."""
        entries = self.entries
        grouped = entries.group_folds != UNGROUPED
        folds = np.where(grouped, entries.group_folds, sample_folds(entries.keys, seed))
        return Samples(self.source, transform, self.rows, numbering[entries.classes], entries.keys, folds, grouped)


def learn(model: Model, inputs: Inputs, classes: Integers, groups: Any, device: str) -> tuple[Model, Changes]:
    """Learn the samples that are new or have a new label."""
    batch = Batch.of(inputs, classes, groups, model.predictor.about.seed)
    ledger = model.history.ledger
    places = ledger.find(batch.entries.keys)
    new = places < 0
    moved = ~new
    moved[moved] = ledger.classes[places[moved]] != batch.entries.classes[moved]
    changes = Changes(int(new.sum()), len(inputs) - int((new | moved).sum()), int(moved.sum()))
    if len(ledger) and not (new | moved).any():
        return model, changes
    if len(removed := np.setdiff1d(batch.entries.classes[new | moved], model.catalogue.listed)):
        labels = listing(model.catalogue.classes.labels[row] for row in removed)
        raise InputError(
            f"{inputs.prefix}There are new samples of {labels}, which was removed. Add it again or drop them."
        )
    with naming(inputs.source):
        return teach(model, device, batch[new | moved], replace(batch[moved], entries=ledger[places[moved]])), changes


def forget(model: Model, inputs: Inputs, classes: Integers, place: Callable[[int], str]) -> tuple[Model, Changes]:
    """Take samples out, if every one of them was learned under the label given."""
    batch = Batch.of(inputs, classes, None, model.predictor.about.seed)
    ledger = model.history.ledger
    places = ledger.find(batch.entries.keys)
    if (places < 0).any():
        raise InputError(
            f"{place(batch.rows[places.argmin()])} was never learned ({(places < 0).sum()} such rows), so nothing was "
            "forgotten. Give only samples that the model has learned."
        )
    if (differs := ledger.classes[places] != batch.entries.classes).any():
        label = model.catalogue.classes.labels[ledger.classes[places[differs.argmax()]]]
        raise InputError(
            f"{place(batch.rows[differs.argmax()])} was learned as {label!r}, so nothing was forgotten. "
            "Give that label."
        )
    changes = Changes(known=len(inputs) - len(places), forgotten=len(places))
    return teach(model, "cpu", retracted=replace(batch, entries=ledger[places])), changes


def teach(model: Model, device: str, added: Batch | None = None, retracted: Batch | None = None) -> Model:
    """The model after a lesson. With no samples, a closed-form method just solves again."""
    nothing = Batch(np.zeros((0, model.predictor.inputs.feature_size), np.float32), np.zeros(0, int), Ledger.empty())
    added, retracted = added or nothing, retracted or nothing
    method, history, catalogue, seed = model.own_method(), model.history, model.catalogue, model.predictor.about.seed
    remaining = ~np.isin(history.ledger.keys, retracted.entries.keys)
    ledger = history.ledger[remaining] + added.entries
    taught, transform, earlier = history.taught, model.predictor.transform, Earlier(model.describer, model.memory)
    closed_form = isinstance(method, ClosedFormMethod)
    if starting := history.opening is not None:
        taught, retracted = taught[:0], nothing
        if remaining.any():
            features = np.concatenate([history.opening[remaining], added.source[added.rows]])
            added = Batch(features, np.arange(len(ledger)), ledger)
        transform = FeatureTransform(unit=True)
        if len(ledger) and not (catalogue.shared_space and closed_form):
            transform = method.feature_transform(added.source)
    elif model.memory is None:
        raise InputError(
            f"{type(method).__name__} keeps no memory, so it cannot learn in pieces. Call fit on all the data."
        )
    assert transform is not None

    taught = np.concatenate([taught, np.setdiff1d(added.entries.classes, taught)])
    limits.require_at_most(
        limits.SEEN_CLASSES, len(taught), "There are examples of {} classes", "Split them among several models."
    )
    model = replace(
        model, history=History(ledger, taught, None), predictor=replace(model.predictor, transform=transform)
    )
    teachers = _teachers(model)
    enough = len(teachers) >= LEAST_CLASSES
    if starting and (len(ledger) < SURVEY_ROWS if closed_form else not enough):
        opening = np.array(added.source[added.rows])
        transform(opening, added.rows)  # reports a value that cannot be used
        model = replace(model, history=History(ledger, taught, opening))
    if starting or closed_form:  # a network's input must keep its meaning
        catalogue = replace(catalogue, scaler=method.descriptor_scaler(catalogue.classes.raw(teachers)))
        model = replace(model, catalogue=catalogue)

    numbering = np.zeros(len(catalogue.classes), np.int64)
    numbering[taught] = np.arange(len(taught))
    lesson = Lesson(
        samples=added.samples(transform, numbering, seed),
        descriptors=catalogue.prepared(catalogue.classes.raw(taught)),
        class_keys=fingerprints.of_names(catalogue.classes.labels[row] for row in taught),
        seed=seed,
        device=device,
        earlier=None if starting else earlier,
        retracted=retracted.samples(transform, numbering, seed),
    )
    if enough or not (starting or closed_form):
        return _assembled(model, method.learn(lesson))
    memory = method.summarize(lesson) if isinstance(method, ClosedFormMethod) else None
    return _assembled(replace(model, describer=None, memory=memory), None)


def _teachers(model: Model) -> Integers:
    """The rows of the classes with both examples and a descriptor."""
    classes, method = model.catalogue.classes, model.own_method()
    rows = np.flatnonzero(model.seen())
    described = classes.described(rows)
    if not (described.all() or method.accepts_blank):
        labels = listing(classes.labels[row] for row in rows[~described])
        raise InputError(
            f"The method {method.name} needs a descriptor for {labels}. Fill it in, or use the method gaussian."
        )
    return rows[described]


def _assembled(model: Model, learned: Learned | None) -> Model:
    """Calibrate, and give the predictor a column for every listed class."""
    calibration, estimate = calibrate(learned.trials if learned else [])
    model = replace(model, catalogue=replace(model.catalogue, calibration=calibration))
    listed, taught, head = model.catalogue.listed, model.history.taught, None
    seen = model.seen()
    if learned is not None:
        model = replace(model, describer=learned.describer, memory=learned.memory)
        others = listed[~seen[listed]]
        head = Head.join(calibration.apply(learned.head, learned.seenness), model.described_columns(others))
        head = head.arranged(np.concatenate([taught, others]), listed)
    predictor = model.predictor
    if learned is None and model.catalogue.shared_space:
        head, predictor = model.described_columns(listed), replace(predictor, transform=FeatureTransform(unit=True))

    retained = {} if model.memory is None else model.own_method().retained(model.memory)
    if model.history.opening is not None:
        retained["first samples"] = len(model.history.opening)
    about = replace(predictor.about, samples=len(model.history.ledger), retained=retained, estimate=estimate)
    return replace(
        model, predictor=replace(predictor, seen=seen[listed], head=head, about=about, balances=estimate is not None)
    )
