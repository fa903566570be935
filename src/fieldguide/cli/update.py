"""The commands that change a model file. Each does so atomically, and says what changed."""

import re
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from fieldguide.base.errors import InputError, listing, naming
from fieldguide.base.files import existing
from fieldguide.classifier.files import AnyClassifier, load_classifier, updating_with
from fieldguide.cli.options import check_ignored, check_model_output, columns_of
from fieldguide.cli.output import report
from fieldguide.cli.reading import labelled_data, pool_of, read_data
from fieldguide.cli.summaries import accuracy_line, classes_line, model_summary, pool_lines, unread_lines
from fieldguide.data import read_sheet
from fieldguide.data.sheets import sheet_outline
from fieldguide.persistence.model_file import AnyPredictor
from fieldguide.prediction.predictor import Predictor


def add(arguments: Namespace) -> None:
    with _update(arguments) as (classifier, changes):
        headers, _ = sheet_outline(arguments.classes)
        check_ignored(arguments.ignore_column, headers)
        changes |= _add_sheet(classifier, arguments)


def remove(arguments: Namespace) -> None:
    with _update(arguments) as (classifier, changes), naming(arguments.model):
        changes["removed"] = list(classifier.remove_classes(arguments.labels).class_changes_.removed)


def rename(arguments: Namespace) -> None:
    with _update(arguments) as (classifier, changes), naming(arguments.model):
        new = arguments.new
        if classifier.classes_.dtype.kind == "i" and re.fullmatch(r"0|-?[1-9][0-9]*", new):
            new = int(new)
        edit = classifier.rename_classes({arguments.old: new}).class_changes_
        changes |= {"renamed": list(edit.renamed), "merged": list(edit.merged)}


def adapt(arguments: Namespace) -> None:
    if bool(arguments.pool) == arguments.reset:
        raise InputError("Give either the inputs to adapt to, or --reset.")
    with _update(arguments) as (classifier, changes):
        before = classifier.model_
        classifier.adapt(None if arguments.reset else pool_of(arguments, arguments.pool, classifier.predictor_.inputs))
        changes["reset" if arguments.reset else "adapted"] = classifier.model_ is not before


def check(arguments: Namespace) -> None:
    if bool(arguments.data) == arguments.reset:
        raise InputError("Give either the labelled inputs to check on, or --reset. `info` shows the last result.")
    with _update(arguments) as (classifier, changes):
        predictor, before = classifier.predictor_, len(classifier.model_.check or ())
        if arguments.reset:
            changes["check_rows_dropped"] = before
            if before:
                classifier.check(None)
            return
        if isinstance(predictor, Predictor):
            with naming(arguments.model):
                predictor.ready()
        data = labelled_data(arguments, predictor.labels, predictor.inputs, split="test")
        changes["check_rows_added"] = len(classifier.check(data).model_.check or ()) - before


def learn(arguments: Namespace) -> None:
    with _update(arguments) as (classifier, changes):
        headers, new_names = sheet_outline(arguments.classes, arguments.ignore_column)
        classes = [*classifier.classes_.tolist(), *new_names]
        data = labelled_data(arguments, classes, classifier.predictor_.inputs, other_headers=headers)
        if arguments.classes:
            changes |= _add_sheet(classifier, arguments, data.header)
        changes |= asdict(classifier.partial_fit(data).changes_)
        del changes["forgotten"]


def forget(arguments: Namespace) -> None:
    with _update(arguments) as (classifier, changes):
        columns = replace(columns_of(arguments, classifier.predictor_.inputs), classes=classifier.classes_.tolist())
        data = read_data(arguments.data, columns, labelled=None)
        changes["forgotten"] = classifier.forget(data).changes_.forgotten


def _add_sheet(classifier: AnyClassifier, arguments: Namespace, data_header: Sequence[str] = ()) -> dict[str, Any]:
    sheet = read_sheet(arguments.classes, arguments.ignore_column, classifier.model_.registry.table, data_header)
    with naming(arguments.classes):
        changes = classifier.add_classes(sheet, arguments.replace).class_changes_
    return {"added": list(changes.added), "replaced": list(changes.replaced)}


@contextmanager
def _update(arguments: Namespace) -> Iterator[tuple[AnyClassifier, dict[str, Any]]]:
    """Yield the model and a record of changes to fill in; then save the one and report the other."""
    output, changes = arguments.output, dict[str, Any]()
    if output and not (Path(output).exists() and existing(arguments.model).samefile(output)):
        check_model_output(arguments)
    with updating_with(load_classifier, arguments.model, output, arguments.device) as classifier:
        yield classifier, changes

    path, predictor = output or arguments.model, classifier.predictor_
    result = {"model": path, **changes, **model_summary(predictor)}
    report(arguments, result, _lines(path, predictor, changes))


def _lines(path: str, predictor: AnyPredictor, changes: dict[str, Any]) -> Iterator[str]:
    said = [f"Renamed {old!r} to {new!r}." for old, new in changes.get("renamed", [])]
    said += [f"Merged {old!r} into {new!r}." for old, new in changes.get("merged", [])]
    said += ["Undid the adaptation, and dropped the unlabelled inputs."] if changes.get("reset") else []
    if dropped := changes.get("check_rows_dropped"):
        said.append(f"Dropped the check sample of {dropped:,} rows.")
    if "check_rows_added" in changes:
        said.append(f"Added {changes['check_rows_added']:,} rows to the check sample, which is never learned.")
    if classes := {key: changes[key] for key in ("added", "replaced", "removed") if changes.get(key)}:
        said.append(f"Classes: {'; '.join(f'{key} {len(v):,} ({listing(v)})' for key, v in classes.items())}.")
    counted: list[str] = [key for key in ("new", "known", "relabelled", "forgotten") if key in changes]
    if counted := counted + [key for key in ("unreadable", "unlabelled", "checked") if changes.get(key)]:
        words = {"known": "already known", "checked": "kept aside because they are in the check sample"}
        said.append(f"Samples: {', '.join(f'{changes[key]:,} {words.get(key, key)}' for key in counted)}.")
    yield from said if said or changes.get("adapted") else ["Nothing changed."]
    yield f"{path} has {classes_line(predictor)}."
    yield from pool_lines(predictor)
    if counted or predictor.check is not None:
        yield accuracy_line(predictor)
    if "check_rows_added" in changes:
        yield from unread_lines(predictor)
