"""``suggest`` and ``audit``: which inputs to label next, and which labels to look at again."""

from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from math import isnan
from pathlib import Path
from typing import Any

from fieldguide.base.arrays import Integers
from fieldguide.base.errors import InputError
from fieldguide.classifier.files import load_classifier
from fieldguide.cli.options import check_output
from fieldguide.cli.output import aligned, note, report
from fieldguide.cli.reading import labelled_data, pool_of
from fieldguide.data import Dataset
from fieldguide.data.inputs import Inputs
from fieldguide.data.label_cells import joined_labels
from fieldguide.data.names import NONE
from fieldguide.data.sample_tables import DRAWN_AT_RANDOM
from fieldguide.multilabel.predictor import MultiLabelPredictor
from fieldguide.persistence.model_file import AnyPredictor
from fieldguide.report.labelling import write_for_labelling


def suggest(arguments: Namespace) -> None:
    _check_output(arguments)
    classifier = load_classifier(arguments.model, arguments.device)
    predictor = classifier.predictor_
    data = pool_of(arguments, arguments.inputs, predictor.inputs)
    rows = classifier.suggest(data, arguments.count, random=arguments.random)
    features = predictor.inputs.features_of(data.inputs[rows], arguments.device)
    if len(rows) < arguments.count:
        passed_over = "in the check sample" if arguments.random else "copies"
        note(f"Only {len(rows):,} inputs are neither learned already nor {passed_over}.")
    header = _label_header(predictor)
    columns: dict[str, Sequence[Any]] = {header: [None] * len(rows)}
    if arguments.random:  # a guess would sway whoever labels them, and the check would flatter the model
        columns[DRAWN_AT_RANDOM] = ["yes"] * len(rows)
        next_step = f"Fill in every row's {header}, with {NONE} where no class fits, and give it to `fieldguide check`."
    else:
        columns |= _guesses(predictor, features)
        next_step = f"Fill in its {header} column, and give it to `fieldguide learn`."
    _report(arguments, "suggestions", data, features, rows, columns, next_step)


def _label_header(predictor: AnyPredictor) -> str:
    return "labels" if isinstance(predictor, MultiLabelPredictor) else "label"


def _guesses(predictor: AnyPredictor, features: Inputs) -> dict[str, Sequence[Any]]:
    """By these columns, `learn` knows that the rows were suggested."""
    if not len(features) or not (isinstance(predictor, MultiLabelPredictor) or predictor.head is not None):
        return {key: [None] * len(features) for key in ("guess", "confidence", "status")}
    predictions = predictor.predictions(features)
    return {
        "guess": list(predictions) if isinstance(predictions, list) else predictions.guess.tolist(),
        "confidence": [
            None if isnan(each) else each for each in predictions.confidence.astype(float).round(3).tolist()
        ],
        "status": predictions.status.tolist(),
    }


def audit(arguments: Namespace) -> None:
    _check_output(arguments)
    classifier = load_classifier(arguments.model, arguments.device)
    expected = classifier.predictor_.inputs
    data = labelled_data(arguments, classifier.classes_.tolist(), expected)
    features = expected.features_of(data.inputs, arguments.device)
    result = classifier.audit(replace(data, inputs=features))
    likely = int((result.probability > 0.5).sum())
    header = _label_header(classifier.predictor_)
    judged = {"label": "labels", "labels": "lists of labels"}[header]
    note(f"Of {len(features):,} {judged}, {likely:,} are probably wrong, and {len(result) - likely:,} more may be.")
    columns = {
        header: result.label.tolist(),
        "suggested": result.suggested.tolist(),
        "probability": result.probability.round(3).tolist(),
    }
    next_step = f"Correct its {header} column, and give it to `fieldguide learn`."
    _report(arguments, "suspects", data, features[result.rows], result.rows, columns, next_step)


def _sources(arguments: Namespace) -> list[str]:
    return list(arguments.inputs) if "inputs" in arguments else [arguments.data]


def _check_output(arguments: Namespace) -> None:
    """Someone may have spent half an hour on the file that is there."""
    if arguments.output:
        check_output(arguments.output, *_sources(arguments))
        if Path(arguments.output).suffix.lower() != ".csv":
            raise InputError(f"{arguments.output} would not be read back as a table. Give it the extension .csv.")
        if Path(arguments.output).exists() and not arguments.force:
            raise InputError(f"{arguments.output} exists, and may hold labels. Choose another name, or pass --force.")


def _report(
    arguments: Namespace,
    what: str,
    data: Dataset,
    features: Inputs,
    rows: Integers,
    columns: dict[str, Sequence[Any]],
    next_step: str,
) -> None:
    """``features`` are those of the ``rows``."""
    shown = {"row": rows.tolist(), "input": [str(data.names[row]) for row in rows.tolist()], **columns}
    records = [dict(zip(shown, cells, strict=True)) for cells in zip(*shown.values(), strict=True)]
    texts = {key: [joined_labels(c) if isinstance(c, list) else c for c in cells] for key, cells in columns.items()}
    if arguments.output:
        write_for_labelling(arguments.output, data[rows], features, texts, list(map(Path, _sources(arguments))))
        note(f"Wrote {len(rows):,} {what} to {arguments.output}. {next_step}")
        report(arguments, {"output": arguments.output, what: records})
    else:
        # The input comes last, since a text may be long.
        filled = {key: cells for key, cells in texts.items() if any(cell is not None for cell in cells)}
        lines = zip(*filled.values(), shown["input"], strict=True)
        table = [[*filled, "input"], *(["-" if cell is None else cell for cell in line] for line in lines)]
        report(arguments, {what: records}, aligned(table) if records else [])
