"""``add``, ``remove``, ``learn`` and ``forget``: each changes a model file atomically, and says what changed."""

from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from fieldguide.base.errors import listing, naming
from fieldguide.base.files import existing
from fieldguide.classifier import ZeroShotClassifier, updating
from fieldguide.cli.options import check_model_output
from fieldguide.cli.output import report
from fieldguide.cli.reading import labelled_data
from fieldguide.cli.summaries import classes_line, estimate_line, model_summary
from fieldguide.data import read_sheet
from fieldguide.data.sheets import names_in_sheet
from fieldguide.model.predictor import Predictor


def add(arguments: Namespace) -> None:
    """Add the sheet's classes."""
    with _update(arguments) as (classifier, changes):
        changes |= _add_sheet(classifier, arguments)


def remove(arguments: Namespace) -> None:
    """Remove classes."""
    with _update(arguments) as (classifier, changes), naming(arguments.model):
        changes["removed"] = list(classifier.remove_classes(arguments.labels).class_changes_.removed)


def learn(arguments: Namespace) -> None:
    """Learn more samples, after adding the sheet's classes if there is one."""
    with _update(arguments) as (classifier, changes):
        new_names = names_in_sheet(arguments.classes, arguments.ignore_column) if arguments.classes else []
        data = labelled_data(arguments, [*classifier.classes_.tolist(), *new_names], classifier.predictor_.inputs)
        if arguments.classes:
            changes |= _add_sheet(classifier, arguments, data.header)
        changes |= asdict(classifier.partial_fit(data).changes_)
        del changes["forgotten"]


def forget(arguments: Namespace) -> None:
    """Take samples out."""
    with _update(arguments) as (classifier, changes):
        data = labelled_data(arguments, classifier.model_.registry.table.labels, classifier.predictor_.inputs)
        changes["forgotten"] = classifier.forget(data).changes_.forgotten


def _add_sheet(classifier: ZeroShotClassifier, arguments: Namespace, data_header: Sequence[str] = ()) -> dict[str, Any]:
    sheet = read_sheet(arguments.classes, arguments.ignore_column, classifier.model_.registry.table, data_header)
    with naming(arguments.classes):
        changes = classifier.add_classes(sheet, arguments.replace).class_changes_
    return {"added": list(changes.added), "replaced": list(changes.replaced)}


@contextmanager
def _update(arguments: Namespace) -> Iterator[tuple[ZeroShotClassifier, dict[str, Any]]]:
    """Yield the model and a record of changes to fill in; then save the one and report the other."""
    output, changes = arguments.output, dict[str, Any]()
    if output and not (Path(output).exists() and existing(arguments.model).samefile(output)):
        check_model_output(arguments)
    with updating(arguments.model, output, arguments.device) as classifier:
        yield classifier, changes

    path, predictor = output or arguments.model, classifier.predictor_
    result = {"model": path, **changes, **model_summary(predictor)}
    report(arguments, result, lambda: _lines(path, predictor, changes))


def _lines(path: str, predictor: Predictor, changes: dict[str, Any]) -> Iterator[str]:
    words = {"known": "already known"}
    classes = {key: value for key, value in changes.items() if value and isinstance(value, list)}
    samples = {words.get(key, key): value for key, value in changes.items() if isinstance(value, int)}
    samples = {key: count for key, count in samples.items() if count or key not in ("unreadable", "unlabelled")}
    if classes:
        yield f"Classes: {'; '.join(f'{key} {len(labels):,} ({listing(labels)})' for key, labels in classes.items())}."
    if samples:
        yield f"Samples: {', '.join(f'{count:,} {key}' for key, count in samples.items())}."
    if not (classes or samples):
        yield "Nothing changed."
    yield f"{path} has {classes_line(predictor)}."
    if samples:
        yield estimate_line(predictor)
