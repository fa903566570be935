"""``predict``."""

import os
from argparse import Namespace
from collections.abc import Iterator
from itertools import groupby
from typing import Any

import fieldguide
from fieldguide.base.errors import InputError, naming
from fieldguide.cli.options import check_ignored, check_output, cluster_of, columns_of
from fieldguide.cli.output import note, printable, report
from fieldguide.data import Dataset, read_dataset
from fieldguide.data.inputs import Inputs, checked_texts
from fieldguide.model.predictions import Predictions, check_min_confidence
from fieldguide.model.predictor import Predictor
from fieldguide.report.predictions import input_names, prediction_rows, write_predictions


def predict(arguments: Namespace) -> None:
    """Label the inputs, in the order given."""
    if not (arguments.inputs or arguments.text):
        raise InputError("Nothing to label. Give files or folders, or a text with --text.")
    check_min_confidence(arguments.min_confidence)
    if arguments.ray is not None and (arguments.text or arguments.explain):
        raise InputError("--ray labels files and folders, without --text or --explain.")
    if arguments.output:
        check_output(arguments.output, *arguments.inputs)
    classifier = fieldguide.load(arguments.model, arguments.device) if arguments.explain else None
    predictor = classifier.predictor_ if classifier else Predictor.load(arguments.model)
    with naming(arguments.model):
        predictor.ready()
        predictor = predictor.only(arguments.only) if arguments.only else predictor
    if arguments.unseen_share is not None:
        predictor = predictor.with_unseen_share(arguments.unseen_share)

    datasets: list[Dataset] = []
    rows: list[dict[str, Any]] = []
    with cluster_of(arguments) as cluster:
        for parts, predictions, features in _classified(arguments, predictor, cluster):
            new_rows = prediction_rows(input_names(parts, with_source=len(arguments.inputs) > 1), predictions)
            if classifier is not None:
                as_json = arguments.json and not arguments.output
                for row, explanation in zip(new_rows, classifier.explain(features, predictor=predictor), strict=True):
                    row["explanation"] = explanation.as_dict() if as_json else str(explanation)
            datasets += parts
            rows += new_rows
    check_ignored(arguments.ignore_column, *(data.header for data in datasets))

    if arguments.output:
        write_predictions(arguments.output, rows, datasets)
        note(f"Wrote {len(rows):,} predictions to {arguments.output}.")
        report(arguments, {"output": arguments.output, "inputs": len(rows)}, list)
    else:
        report(arguments, {"predictions": rows}, lambda: _lines(rows))


def _classified(
    arguments: Namespace, predictor: Predictor, cluster: Any
) -> Iterator[tuple[list[Dataset], Predictions, Inputs | None]]:
    """For each input: what was read, its predictions, and the features if they are on this machine."""
    if cluster is not None:
        for path in arguments.inputs:
            parts, labels, probabilities = fieldguide.distributed.top_k(
                cluster, predictor, path, columns_of(arguments), arguments.top_k, arguments.device
            )
            yield parts, Predictions(labels, probabilities, arguments.min_confidence), None
        return
    for data in list(_datasets(arguments, predictor)):  # a mistyped path is reported before any encoding
        features = predictor.inputs.encoded(data, arguments.device)
        predictions = predictor.classify(features, min_confidence=arguments.min_confidence, top_k=arguments.top_k)
        yield [data], predictions, features


def _datasets(arguments: Namespace, predictor: Predictor) -> Iterator[Dataset]:
    """Neighbouring images become one data set, so that they are encoded in batches."""
    columns = columns_of(arguments, predictor.inputs)
    for path in arguments.inputs:
        if predictor.inputs.kind == "texts" and not os.path.exists(path):
            raise InputError(f"{path}: no such file. To label a text, pass it with --text.")
    datasets = (read_dataset(path, columns, labelled=False) for path in arguments.inputs)
    for are_images, group in groupby(datasets, lambda data: data.inputs.kind == "images" and data.table is None):
        if are_images:
            paths = [path for data in group for path in data.inputs.items]
            yield Dataset(
                Inputs("images", paths, "" if predictor.inputs.kind == "images" else str(paths[0])), None, None, paths
            )
        else:
            yield from group
    if arguments.text:
        yield Dataset(Inputs("texts", checked_texts(arguments.text, "--text"), "--text"), None, None, arguments.text)


def _lines(rows: list[dict[str, Any]]) -> Iterator[str]:
    """One line for each input. There may be millions, too many to lay out as a table."""
    names = [printable(row["input"]) for row in rows]
    labels = ["(unsure)" if row["label"] is None else printable(row["label"]) for row in rows]
    name_width, label_width = (min(max(map(len, cells), default=0), 60) for cells in (names, labels))
    for row, name, label in zip(rows, names, labels, strict=True):
        cells = [name.ljust(name_width), label.ljust(label_width), f"{row['confidence']:.3f}"]
        cells += [f"{other['label']}  {other['confidence']:.3f}" for other in row.get("top", [])[1:]]
        if "explanation" in row:
            cells.append(row["explanation"])
        yield "  ".join(cells)
