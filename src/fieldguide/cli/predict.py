"""``predict``."""

import csv
import os
from argparse import Namespace
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

import fieldguide
from fieldguide.arrays import Array, Floats
from fieldguide.cli.options import check_ignored, check_output, cluster_of, columns_of
from fieldguide.cli.output import aligned, note, report, spreadsheet_safe
from fieldguide.data import Dataset, read_dataset
from fieldguide.data.inputs import Inputs, checked_texts
from fieldguide.errors import InputError, naming
from fieldguide.files import replacing
from fieldguide.predictor import Predictor


def predict(arguments: Namespace) -> None:
    """Label the inputs, in the order given."""
    if not (arguments.inputs or arguments.text):
        raise InputError("Nothing to label. Give files or folders, or a text with --text.")
    if not 0 <= arguments.min_confidence <= 1:
        raise InputError(
            f"--min-confidence must lie between 0 and 1, not {arguments.min_confidence}. Write 80% as 0.8."
        )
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
    predictions: list[dict[str, Any]] = []
    with cluster_of(arguments) as cluster:
        for parts, labels, confidences, features in _labelled(arguments, predictor, cluster):
            rows = _rows(arguments, parts, labels, confidences)
            if classifier is not None:
                for row, explanation in zip(rows, classifier.explain(features, predictor=predictor), strict=True):
                    row["explanation"] = (
                        explanation.as_dict() if arguments.json and not arguments.output else str(explanation)
                    )
            datasets += parts
            predictions += rows
    check_ignored(arguments.ignore_column, *(data.header for data in datasets))

    if arguments.output:
        _write_csv(arguments.output, predictions, datasets)
        note(f"Wrote {len(predictions):,} predictions to {arguments.output}.")
        report(arguments, {"output": arguments.output, "inputs": len(predictions)}, list)
    else:
        report(arguments, {"predictions": predictions}, lambda: aligned(map(_line, predictions)))


def _labelled(
    arguments: Namespace, predictor: Predictor, cluster: Any
) -> Iterator[tuple[list[Dataset], Array, Floats, Inputs | None]]:
    """For each input: what was read, the labels, their probabilities, and the features if they are on this machine."""
    if cluster is not None:
        for path in arguments.inputs:
            yield (
                *fieldguide.distributed.top_k(
                    cluster, predictor, path, columns_of(arguments), arguments.top_k, arguments.device
                ),
                None,
            )
        return
    for data in list(_datasets(arguments, predictor)):  # a mistyped path is reported before any encoding
        features = predictor.inputs.encoded(data.inputs, arguments.device)
        yield [data], *predictor.top_k(features, arguments.top_k), features


def _rows(arguments: Namespace, parts: list[Dataset], labels: Array, confidences: Floats) -> list[dict[str, Any]]:
    names: Sequence[object] = [str(name) for part in parts if not isinstance(part.names, range) for name in part.names]
    if not names:  # rows of features are known by their numbers
        names = (
            range(len(labels))
            if len(arguments.inputs) == 1
            else [f"{parts[0].inputs.source}:{n}" for n in range(len(labels))]
        )
    rows = []
    for name, best, sure in zip(names, labels.tolist(), confidences.astype(float).round(6).tolist(), strict=True):
        rows.append(
            {"input": name, "label": best[0] if sure[0] >= arguments.min_confidence else None, "confidence": sure[0]}
        )
        if arguments.top_k > 1:
            rows[-1]["top"] = [{"label": label, "confidence": p} for label, p in zip(best, sure, strict=True)]
    return rows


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


def _line(prediction: dict[str, Any]) -> list[object]:
    label = "(unsure)" if prediction["label"] is None else prediction["label"]
    others = [
        cell for other in prediction.get("top", [])[1:] for cell in (other["label"], f"{other['confidence']:.3f}")
    ]
    explanation = [prediction["explanation"]] if "explanation" in prediction else []
    return [prediction["input"], label, f"{prediction['confidence']:.3f}", *others, *explanation]


def _write_csv(path: str, predictions: list[dict[str, Any]], datasets: list[Dataset]) -> None:
    """A table's other columns come along, renamed where they would clash with ours."""
    columns: dict[str, list[Any]] = {key: [row[key] for row in predictions] for key in ("input", "label", "confidence")}
    for rank in range(1, len(predictions[0].get("top", [])) if predictions else 0):
        columns |= {
            f"{key}_{rank + 1}": [row["top"][rank][key] for row in predictions] for key in ("label", "confidence")
        }
    if predictions and "explanation" in predictions[0]:
        columns["explanation"] = [row["explanation"] for row in predictions]
    ours, start = set(columns), 0
    for data in datasets:
        for at in sorted(set(range(len(data.header))) - set(data.used_columns)):
            assert data.table is not None
            name = data.header[at]
            while name.casefold() in ours or (name != data.header[at] and name in data.header):
                name = f"source_{name}"
            columns.setdefault(name, [None] * len(predictions))[start : start + len(data.names)] = data.table.text(at)
        start += len(data.names)
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(spreadsheet_safe, columns))
        safe = (
            [spreadsheet_safe(cell) if isinstance(cell, str) else cell for cell in cells] for cells in columns.values()
        )
        writer.writerows(zip(*safe, strict=True))
