"""``predict``."""

from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import fieldguide
from fieldguide.base.errors import InputError, naming
from fieldguide.cli.options import check_ignored, check_output, cluster_of, columns_of
from fieldguide.cli.output import note, printable, report
from fieldguide.cli.reading import unlabelled_data
from fieldguide.data import Dataset
from fieldguide.data.inputs import Inputs
from fieldguide.data.skipping import unreadable_places, unreadable_sentence
from fieldguide.model.predictions import Predictions, check_thresholds
from fieldguide.model.predictor import Predictor
from fieldguide.report.predictions import input_names, prediction_rows, write_predictions


def predict(arguments: Namespace) -> None:
    """Label the inputs, in the order given."""
    if not (arguments.inputs or arguments.text):
        raise InputError("Nothing to label. Give files or folders, or a text with --text.")
    check_thresholds(arguments.min_confidence, arguments.max_novelty)
    if arguments.ray is not None and (arguments.text or arguments.explain):
        raise InputError("--ray labels files and folders, without --text or --explain.")
    if arguments.output:
        check_output(arguments.output, *arguments.inputs)
    classifier = fieldguide.load(arguments.model, arguments.device) if arguments.explain else None
    predictor = classifier.predictor_ if classifier else Predictor.load(arguments.model)
    with naming(arguments.model):
        predictor.ready()
        predictor = predictor.only(arguments.only) if arguments.only else predictor
    if arguments.sort_into:
        _check_sorting(arguments, predictor)
    if arguments.unseen_share is not None:
        predictor = predictor.with_unseen_share(arguments.unseen_share)

    datasets: list[Dataset] = []
    rows: list[dict[str, Any]] = []
    unreadable: list[str] = []
    with cluster_of(arguments) as cluster:
        for parts, predictions, features in _classified(arguments, predictor, cluster):
            new_rows = prediction_rows(input_names(parts, with_source=len(arguments.inputs) > 1), predictions)
            if classifier is not None and features is not None:
                explanations = classifier.explain(features[features.readable_rows], predictor=predictor)
                _add_explanations(new_rows, explanations, as_text=arguments.output or not arguments.json)
            if arguments.sort_into:
                _sort(arguments.sort_into, parts, predictions)
            datasets += parts
            rows += new_rows
            unreadable += unreadable_places(parts, predictions.unreadable)
    check_ignored(arguments.ignore_column, *(data.header for data in datasets))
    if unreadable:
        if len(unreadable) == len(rows):
            raise InputError(unreadable_sentence(unreadable, len(rows)))
        note(unreadable_sentence(unreadable, len(rows)))

    if arguments.output:
        write_predictions(arguments.output, rows, datasets)
        note(f"Wrote {len(rows):,} predictions to {arguments.output}.")
        report(arguments, {"output": arguments.output, "inputs": len(rows), "unreadable": len(unreadable)}, list)
    else:
        report(arguments, {"predictions": rows}, lambda: _lines(rows))


def _classified(
    arguments: Namespace, predictor: Predictor, cluster: Any
) -> Iterator[tuple[list[Dataset], Predictions, Inputs | None]]:
    """For each input: what was read, its predictions, and the features if they are on this machine."""
    options = {"min_confidence": arguments.min_confidence, "max_novelty": arguments.max_novelty}
    options |= {"top_k": arguments.top_k, "device": arguments.device}
    if cluster is not None:
        for path in arguments.inputs:
            yield *fieldguide.distributed.classify(cluster, predictor, path, columns_of(arguments), **options), None
        return
    datasets = list(unlabelled_data(arguments, predictor.inputs))
    if arguments.text:
        datasets.append(Dataset(Inputs("texts", arguments.text, "--text"), None, None, arguments.text))
    for data in datasets:
        features = predictor.inputs.encoded_as_far_as_readable(data, arguments.device)
        yield [data], predictor.classify(features, **options), features


def _check_sorting(arguments: Namespace, predictor: Predictor) -> None:
    folder = Path(arguments.sort_into)
    if predictor.inputs.kind != "images":
        raise InputError(f"--sort-into copies photos, but the model takes {predictor.inputs.kind}. Use -o instead.")
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Give --sort-into a folder.")
    if any(folder.resolve().is_relative_to(Path(path).resolve()) for path in arguments.inputs):
        raise InputError(f"{folder} is inside the inputs, where the copies would be read again. Give another folder.")


def _sort(folder: str, parts: list[Dataset], predictions: Predictions) -> None:
    items = [item for part in parts for item in part.inputs.items] if parts[0].inputs.kind == "images" else []
    if len(predictions.unreadable) == len(predictions) and not items:
        return
    if len(items) != len(predictions) or any(isinstance(item, bytes) for item in items):
        raise InputError(f"{parts[0].inputs.source} holds no photo files to copy. Use -o instead of --sort-into.")
    copied = fieldguide.sort_into(folder, items, predictions)
    note(f"Copied {copied:,} photos into {folder}.")


def _add_explanations(rows: list[dict[str, Any]], explanations: list[Any], as_text: bool) -> None:
    """There is one for each readable row."""
    remaining = (str(explanation) if as_text else explanation.as_dict() for explanation in explanations)
    for row in rows:
        row["explanation"] = None if row["status"] == "unreadable" else next(remaining)


def _lines(rows: list[dict[str, Any]]) -> Iterator[str]:
    """One line for each input. There may be millions, too many to lay out as a table."""
    names, labels = [printable(row["input"]) for row in rows], [printable(_verdict(row)) for row in rows]
    name_width, label_width = (min(max(map(len, cells), default=0), 60) for cells in (names, labels))
    for row, name, label in zip(rows, names, labels, strict=True):
        cells = [name.ljust(name_width), label.ljust(label_width), row["reason"] or f"{row['confidence']:.3f}"]
        if not row["reason"]:
            cells += [f"{other['label']}  {other['confidence']:.3f}" for other in row.get("top", [])[1:]]
            cells += [row["explanation"]] if "explanation" in row else []
        yield "  ".join(cells)


def _verdict(row: dict[str, Any]) -> object:
    if row["status"] == "ok":
        return row["label"]
    return f"({row['status']})" if row["guess"] is None else f"({row['status']}: {row['guess']})"
