"""Sort a review's decisions into labels to learn and answers for the check sample, which are never learned."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from fieldguide.base.arrays import are_among
from fieldguide.base.errors import InputError
from fieldguide.data.review_tables import CHECK_SAMPLE
from fieldguide.model import refresh
from fieldguide.model.actions import now
from fieldguide.model.check_sample import CheckSample, keys_of
from fieldguide.model.state import Model
from fieldguide.multilabel import refresh as multi_label_refresh
from fieldguide.web.review.labels_file import Decision, LabelsFile
from fieldguide.web.review.learning import AnyModel, features_of_keys, log_of, logged


def check_answers(model: AnyModel, later: Mapping[int, Decision]) -> dict[int, Decision]:
    """A label that is typed into the file for a checked input corrects its answer."""
    checked = set(keys_of(model.check).tolist())
    return {
        key: replace(decision, status=CHECK_SAMPLE)
        for key, decision in later.items()
        if decision.label and (decision.is_check or (key in checked and not _takes_back(model, key, decision)))
    }


def _takes_back(model: AnyModel, key: int, decision: Decision) -> bool:
    """The page decides about a checked input only after an undo. In the file, its answer is emptied."""
    if decision.edit:
        return not decision.label
    return not decision.is_check and log_of(model).statuses.get(key) == CHECK_SAMPLE


def with_check(model: AnyModel, sample: CheckSample | None) -> AnyModel:
    """The model with another check sample, on which it is measured."""
    if isinstance(model, Model):
        return refresh.with_check_measured(replace(model, check=sample))
    return multi_label_refresh.with_check_measured(replace(model, check=sample))


def drop_taken_back(classifier: Any, later: Mapping[int, Decision]) -> None:
    model = classifier.model_
    keys = np.array([key for key, decision in later.items() if _takes_back(model, key, decision)], np.uint64)
    if are_among(keys, keys_of(model.check)).any():
        classifier.model_ = with_check(model, model.check.without(keys))


def add_answers(
    classifier: Any, file: LabelsFile, answers: Mapping[int, Decision], truth_of: Callable[[Any, Decision], Any]
) -> dict[int, str]:
    """Put them into the check sample. For each that cannot be, say why."""
    learned, truths, refused = set(classifier.model_.learned_keys.tolist()), {}, {}
    for key, decision in answers.items():
        try:
            if key in learned:
                raise InputError("The model has learned that input and cannot forget it, so it is no check.")
            truths[key] = truth_of(classifier.model_, decision)
        except InputError as error:
            refused[key] = str(error)
    if truths and len(features := features_of_keys(classifier, file, list(truths), refused)):
        classifier.check(features, np.array([truths[key] for key in features.fingerprints().tolist()]))
    return refused


def with_checks_logged(model: Any) -> Any:
    """What a command has checked then stands in the labels file too, and leaves it when a command drops it."""
    log, found = log_of(model), Decision(status=CHECK_SAMPLE, decided_at=now())
    unlisted = {key: found for key in keys_of(model.check).tolist() if log.statuses.get(key) != CHECK_SAMPLE}
    return replace(model, actions=logged(log, unlisted)) if unlisted else model
