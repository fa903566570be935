"""``add``, ``remove``, ``learn`` and ``forget``: each changes a model file atomically, and says what changed."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from fieldguide.classifier import ZeroShotClassifier, updating
from fieldguide.cli.options import check_model_output, columns_of
from fieldguide.cli.output import report
from fieldguide.cli.summaries import classes_line, estimate_line, model_summary
from fieldguide.data import Dataset, read_dataset, read_sheet
from fieldguide.errors import listing, naming
from fieldguide.files import existing


def add(arguments: Namespace) -> None:
    """Add the sheet's classes."""
    with _update(arguments) as (classifier, changes):
        changes |= _add_sheet(classifier, arguments)


def remove(arguments: Namespace) -> None:
    """Remove classes."""
    with _update(arguments) as (classifier, changes), naming(arguments.model):
        before = classifier.predictor_.labels
        after = set(classifier.remove_classes(arguments.labels).predictor_.labels)
        changes["removed"] = [label for label in before if label not in after]


def learn(arguments: Namespace) -> None:
    """Learn more samples, after adding the sheet's classes if there is one."""
    with _update(arguments) as (classifier, changes):
        data = _data(classifier, arguments)
        if arguments.classes:
            changes |= _add_sheet(classifier, arguments)
        changes |= asdict(classifier.partial_fit(data).changes_)
        del changes["forgotten"]


def forget(arguments: Namespace) -> None:
    """Take samples out."""
    with _update(arguments) as (classifier, changes):
        changes["forgotten"] = classifier.forget(_data(classifier, arguments)).changes_.forgotten


def _data(classifier: ZeroShotClassifier, arguments: Namespace) -> Dataset:
    return read_dataset(arguments.data, columns_of(arguments, classifier.predictor_.inputs))


def _add_sheet(classifier: ZeroShotClassifier, arguments: Namespace) -> dict[str, Any]:
    before = classifier.model_.catalogue
    sheet = read_sheet(arguments.classes, arguments.ignore_column, like=before.classes)
    with naming(arguments.classes):
        after = classifier.add_classes(sheet, arguments.replace).model_.catalogue.classes
    replaced = [
        after.labels[row] for row in before.listed if arguments.replace and not after.same(row, before.classes, row)
    ]
    return {"added": classifier.predictor_.labels[len(before.listed) :], "replaced": replaced}


@contextmanager
def _update(arguments: Namespace) -> Iterator[tuple[ZeroShotClassifier, dict[str, Any]]]:
    """Yield the model and a record of changes to fill in; then save the one and report the other."""
    output, changes = arguments.output, dict[str, Any]()
    if output and not (Path(output).exists() and existing(arguments.model).samefile(output)):
        check_model_output(output, arguments.force)
    with updating(arguments.model, output, arguments.device) as classifier:
        yield classifier, changes

    path, predictor = output or arguments.model, classifier.predictor_
    words = {"known": "already known"}
    classes = [
        f"{key} {len(value):,} ({listing(value)})"
        for key, value in changes.items()
        if value and isinstance(value, list)
    ]
    samples = ", ".join(f"{value:,} {words.get(key, key)}" for key, value in changes.items() if isinstance(value, int))
    lines = [f"Classes: {'; '.join(classes)}."] * bool(classes) + [f"Samples: {samples}."] * bool(samples) or [
        "Nothing changed."
    ]
    lines += [f"{path} has {classes_line(predictor)}."] + [estimate_line(predictor)] * bool(samples)
    report(arguments, {"model": path, **changes, **model_summary(predictor)}, lambda: lines)
