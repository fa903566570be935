"""Bring a model and a review's decisions into line. For each input, the later action wins."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from fieldguide.base.arrays import Booleans, are_among
from fieldguide.base.errors import InputError
from fieldguide.base.fingerprints import Keys
from fieldguide.classifier.core import Classifier
from fieldguide.classifier.files import AnyClassifier
from fieldguide.data.classes import ClassTable
from fieldguide.data.inputs import Inputs
from fieldguide.data.names import NONE, Names, is_none
from fieldguide.data.review_tables import CHECK_SAMPLE, FORMER_LABELS_APART
from fieldguide.data.tables.table import list_in
from fieldguide.model.actions import NEVER_ACTED, ActionLog
from fieldguide.model.check_sample import keys_of
from fieldguide.model.forgetting import unlearn
from fieldguide.model.state import Model
from fieldguide.multilabel.state import MultiLabelModel
from fieldguide.web.review.labels_file import (
    CORRECTED,
    NEW_CLASS,
    NONE_OF_THESE,
    SET_ASIDE,
    SKIPPED,
    Decision,
    LabelsFile,
)
from fieldguide.web.review.pool import ReviewPool, learned_labels

LONGEST_NAME = 200

AnyModel: TypeAlias = Model | MultiLabelModel


def learn_decisions(classifier: Classifier, file: LabelsFile, later: Mapping[int, Decision]) -> dict[int, str]:
    """Carry out the decisions. For each that cannot be, say why."""
    before, labels, refused = learned_labels(classifier.model_, later, even_removed=True), {}, {}
    method = classifier.model_.own_method()
    for key, decision in later.items():
        try:
            label = NONE if decision.says_none else class_for(classifier, decision)
        except InputError as error:
            refused[key] = str(error)
            continue
        if method.can_forget or before[key] in ("", NONE) or label not in ("", NONE):
            labels[key] = label
        elif label:
            refused[key] = f"The method {method.name} cannot take a label back. Give it a class, or train again."
    features = features_of_keys(classifier, file, [key for key in labels if labels[key] != before[key]], refused)
    keys = features.fingerprints().tolist()
    is_labelled = np.array([bool(labels[key]) for key in keys], bool)

    if is_labelled.any():
        added = features[np.flatnonzero(is_labelled)]
        classifier.model_ = classifier.model_.with_chosen(added.fingerprints())  # the page picked them
        classifier.partial_fit(added, [labels[key] for key in keys if labels[key]])
    if not is_labelled.all():
        classifier.model_ = unlearn(classifier.model_, features[np.flatnonzero(~is_labelled)], classifier.device)
    return refused


def logged(log: ActionLog, done: Mapping[int, Decision]) -> ActionLog:
    log = log.with_times(np.fromiter(done, np.uint64), np.array([decision.time for decision in done.values()]))
    statuses = {key: _status_after(decision) for key, decision in done.items()}
    edits = {key: decision.edit for key, decision in done.items() if decision.edit}
    return replace(log, statuses={**log.statuses, **statuses}, edits={**log.edits, **edits})


def as_the_model_has_them(
    model: AnyModel,
    pool: ReviewPool,
    decisions: Mapping[int, Decision],
    as_learned: Callable[[Mapping[int, str]], list[Decision]],
) -> dict[int, Decision | None]:
    """These decisions and any that the file has lost. ``None`` stands for one of which nothing is left.

    ``as_learned`` gives the model's labels for some fingerprints, which come with their statuses.
    """
    log = log_of(model)
    decisions = {key: Decision() for key in log.statuses if key in pool.rows_by_key} | dict(decisions)
    keys = np.fromiter(decisions, np.uint64)
    statuses = {key: log.statuses.get(key, old.status) for key, old in decisions.items()}
    checked = set(keys_of(model.check).tolist())
    statuses |= {key: "" for key, status in statuses.items() if status == CHECK_SAMPLE and key not in checked}
    learned = as_learned(statuses)
    is_held, times = _is_held(model, keys).tolist(), log.times_of(keys).clip(0).tolist()
    rows: dict[int, Decision | None] = {}
    for (key, old), own, held, time in zip(decisions.items(), learned, is_held, times, strict=True):
        new = replace(own, learned_as=own.label, decided_at=time, is_pending=False)
        new = replace(new, guess=old.guess, name=old.name, others=old.others)
        rows[key] = new if held or new.is_made or any(old.others.values()) else None
    return rows


def labels_as_learned(model: Model, statuses: Mapping[int, str]) -> list[Decision]:
    former, learned = former_labels(model), []
    answers = {}
    if model.check is not None:
        labels = (NONE if row < 0 else str(model.registry.table.labels[row]) for row in model.check.truth.tolist())
        answers = dict(zip(model.check.keys.tolist(), labels, strict=True))
    for key, label in learned_labels(model, statuses).items():
        status = "" if label and statuses[key] in SET_ASIDE else statuses[key]
        if key in answers:
            label = answers[key]
        elif label == NONE:
            status = NONE_OF_THESE
        learned.append(Decision(label, status=status, formerly=FORMER_LABELS_APART.join(former.get(label, []))))
    return learned


def checked_label(model: AnyModel, label: str) -> str:
    """A check makes no class, and no class fits an input whose class was removed."""
    if is_none(label):
        return NONE
    if (current := current_label(model, label)) is None:
        model.predictor.names.require(label, "the classes. Correct it, or add the class first")
    return current or NONE


def former_labels(model: AnyModel) -> dict[str, list[str]]:
    """What each class that was renamed or merged into used to be called."""
    former = defaultdict(list)
    for label, row in log_of(model).former_labels.items():
        former[str(model.registry.table.labels[row])].append(label)
    return dict(former)


def current_label(model: AnyModel, label: str) -> str | None:
    """What the class with this label is called now; an empty string if it was removed, or ``None`` if never known."""
    if (column := model.predictor.names.find(label)) is not None:
        return str(model.predictor.labels[column])
    table = model.registry.table
    if (row := log_of(model).former_labels.get(label, Names(table.labels).find(label))) is None:
        return None
    return str(table.labels[row]) if row in model.registry.active_rows else ""


def new_class(model: AnyModel, label: str) -> ClassTable:
    """A class of which only the name is known, or one that was removed."""
    table = model.registry.table
    if is_none(label):
        raise InputError(f"{NONE} says that no class fits, so it cannot be a class. Press N instead.")
    if len(label) > LONGEST_NAME or not label.isprintable() or list_in(label) is not None:
        raise InputError(f"That cannot be a class's name. Use one line of at most {LONGEST_NAME} characters.")
    if (removed := Names(table.labels).find(label)) is not None:
        return table[np.array([removed])]
    added = table.only_named(label)
    if isinstance(model, Model) and not added.descriptions[0] and not (method := model.own_method()).accepts_blank:
        raise InputError(f"The method {method.name} needs a descriptor for {label!r}. Use `fieldguide add` first.")
    return added


def log_of(model: AnyModel) -> ActionLog:
    assert model.actions is not None
    return model.actions


def _is_held(model: AnyModel, keys: Keys) -> Booleans:
    return are_among(keys, np.append(model.learned_keys, keys_of(model.check)))


def later_than_model(model: AnyModel, decisions: Mapping[int, Decision]) -> dict[int, Decision]:
    log, keys, later = log_of(model), np.fromiter(decisions, np.uint64), {}
    times, is_learned = log.times_of(keys).tolist(), _is_held(model, keys).tolist()
    for (key, decision), time, learned in zip(decisions.items(), times, is_learned, strict=True):
        if time == NEVER_ACTED and learned and not decision.edit:
            time = log.since
        is_repeated = bool(decision.edit) and decision.edit == log.edits.get(key)
        # An older version logged "none of these" without learning it.
        is_owed = decision.says_none and not learned and log.statuses.get(key) == NONE_OF_THESE
        is_later = decision.time > time or (is_owed and decision.time == time)
        if is_later and not is_repeated and (decision.is_made or decision.time):
            later[key] = decision
    return later


def class_for(classifier: AnyClassifier, decision: Decision) -> str:
    """The label to learn, if any. A class is added only if a person made it, here or for an earlier model."""
    model, label = classifier.model_, decision.label
    current = current_label(model, label) if label else ""
    if label and decision.edit and not current:
        model.predictor.names.require(label, "the classes. Correct it, or add the class first")
    is_explicit = decision.status == NEW_CLASS and not decision.edit and model.predictor.names.find(label) is None
    if current is None or (label and is_explicit):
        return str(classifier.add_classes(new_class(model, label)).class_changes_.added[0])
    return current


def _status_after(decision: Decision) -> str:
    if decision.edit and not decision.is_check and (decision.label or decision.status != SKIPPED):
        return CORRECTED if decision.label else ""
    return CORRECTED if decision.status == NEW_CLASS else decision.status


def features_of_keys(classifier: AnyClassifier, file: LabelsFile, keys: list[int], refused: dict[int, str]) -> Inputs:
    """Of those of these inputs that can be had, from the pool or from where the file says."""
    pool = file.pool
    features = pool.with_words(np.array([pool.rows_by_key[key] for key in keys if key in pool.rows_by_key], int))
    if not (outside := [key for key in keys if key not in pool.rows_by_key]):
        return features
    others = classifier.predictor_.inputs.features_of(file.inputs_of(outside), classifier.device)
    is_found = others.fingerprints() == np.array(outside, np.uint64)
    for row in np.flatnonzero(~is_found).tolist() + list(others.unreadable):
        reason, is_found[row] = others.unreadable.get(row, "it is not the input that was labelled"), False
        refused[outside[row]] = f"That input cannot be read ({reason}). Review a pool that has it."
    return Inputs.join([features, others[np.flatnonzero(is_found)]])
