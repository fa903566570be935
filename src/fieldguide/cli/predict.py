"""``predict``."""

from argparse import Namespace
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import fieldguide
from fieldguide.base.errors import InputError, naming
from fieldguide.cli.options import check_ignored, check_options_apply, check_output, cluster_of, columns_of
from fieldguide.cli.output import note, print_json_list, printable, report, say_all
from fieldguide.cli.reading import note_columns, unlabelled_data
from fieldguide.data import Dataset
from fieldguide.data.inputs import Inputs
from fieldguide.data.names import NONE
from fieldguide.data.skipping import unreadable_places, unreadable_sentence
from fieldguide.multilabel.predictions import MultiLabelPredictions
from fieldguide.persistence.model_file import AnyPredictor, load_predictor
from fieldguide.prediction.check import RISK, threshold_for
from fieldguide.prediction.predictions import Predictions, check_thresholds, joined
from fieldguide.prediction.predictor import Predictor
from fieldguide.report import outputs
from fieldguide.report.predictions import AnyPredictions, input_names, prediction_rows, write_predictions

if TYPE_CHECKING:
    from fieldguide.classifier.files import AnyClassifier


@dataclass(frozen=True)
class Result:
    """For one ``INPUT``: what was read, its predictions and, if asked for, an explanation of each readable row."""

    parts: list[Dataset]
    predictions: AnyPredictions
    explanations: Sequence[Any] = ()


def predict(arguments: Namespace) -> None:
    """Label the inputs, in the order given."""
    if not (arguments.inputs or arguments.text):
        raise InputError("Nothing to label. Give files or folders, or a text with --text.")
    check_thresholds(arguments.min_confidence, arguments.max_novelty)
    check_options_apply(arguments)
    if arguments.ray is not None and (arguments.text or arguments.explain):
        raise InputError("--ray labels files and folders, without --text or --explain.")
    if arguments.output:
        check_output(arguments.output, *arguments.inputs)
        outputs.PREDICTIONS.check(arguments.output)
    classifier = None
    if arguments.explain:
        from fieldguide.classifier.files import load_classifier

        classifier = load_classifier(arguments.model, arguments.device)
    predictor = classifier.predictor_ if classifier else load_predictor(arguments.model)
    with naming(arguments.model):
        predictor = predictor.only(arguments.only) if arguments.only else predictor
    options = {"min_confidence": arguments.min_confidence, "device": arguments.device}
    if isinstance(predictor, Predictor):
        with naming(arguments.model):
            predictor.ready()
        options |= {"max_novelty": arguments.max_novelty, "top_k": 1 if arguments.top_k is None else arguments.top_k}
        if arguments.unseen_share is not None:
            predictor = predictor.with_unseen_share(arguments.unseen_share)
    if arguments.precision is not None:
        _check_precision(arguments, predictor)
        options["precision"] = arguments.precision
    if arguments.sort_into:
        _check_sorting(arguments, predictor)

    results = []
    with cluster_of(arguments) as cluster:
        for result in _results(arguments, predictor, classifier, cluster, options):
            if arguments.sort_into:
                _sort(arguments.sort_into, result.parts, result.predictions)
            results.append(result)
    _report(arguments, results)


def _check_precision(arguments: Namespace, predictor: AnyPredictor) -> None:
    """Refuse before any input is read or a cluster starts. Any warning is left to ``classify``."""
    if arguments.only or arguments.unseen_share is not None:
        option = "--only" if arguments.only else "--unseen-share"
        raise InputError(f"The check sample measured the model without {option}. Leave out that or --precision.")
    with naming(arguments.model):
        threshold_for(predictor.check, arguments.precision, arguments.max_novelty, quiet=True)


def _promise(precision: float, predictions: AnyPredictions) -> Iterator[str]:
    """How many inputs were labelled, and what is promised of them."""
    counts, promised = Counter(predictions.status.tolist()), "those labels are right"
    if isinstance(predictions, MultiLabelPredictions):
        without = counts["ok"] - sum(map(bool, predictions))
        counts.update({"ok": -without, f"given {NONE}, which is not promised": without})
        promised = "those inputs got no wrong label"
    labelled = counts.pop("ok", 0)
    others = "".join(f"; {count:,} {status}" for status, count in counts.most_common() if count)
    yield f"Labelled {labelled:,} of {len(predictions):,} inputs ({labelled / len(predictions):.0%}){others}."
    if labelled:
        yield (
            f"With {1 - RISK:.0%} confidence, at least {100 * precision:g}% of {promised}, "
            "if the inputs are like those of the check sample."
        )


def _results(
    arguments: Namespace,
    predictor: AnyPredictor,
    classifier: "AnyClassifier | None",
    cluster: Any,
    options: dict[str, Any],
) -> Iterator[Result]:
    if cluster is not None:
        for path in arguments.inputs:
            yield Result(*fieldguide.distributed.classify(cluster, predictor, path, columns_of(arguments), **options))
        return
    datasets = list(unlabelled_data(arguments, predictor.inputs))
    if arguments.text:
        datasets.append(Dataset(Inputs("texts", arguments.text, "--text"), None, None, arguments.text))
    for data in datasets:
        if arguments.sort_into and data.inputs.kind == "texts":
            _files_of(data)  # a table of texts is refused before it is encoded
        if classifier is None:
            yield Result([data], predictor.classify(data, **options))
        else:
            from fieldguide.inspection.explaining import explanations  # a plain prediction does not wait for it

            features = predictor.inputs.encoded_as_far_as_readable(data, arguments.device)
            rows = features.readable_rows
            explained = explanations(classifier.model_, predictor, data.inputs[rows], features[rows], arguments.device)
            yield Result([data], predictor.classify(features, **options), explained)


def _report(arguments: Namespace, results: list[Result]) -> None:
    datasets = [data for result in results for data in result.parts]
    parts: list[Any] = [result.predictions for result in results]
    predictions = joined(parts) if isinstance(parts[0], Predictions) else MultiLabelPredictions.join(parts)
    check_ignored(arguments.ignore_column, *(data.header for data in datasets))
    for result in results:
        note_columns(result.parts[0])
    if unreadable := unreadable_places(datasets, predictions.unreadable):
        if len(unreadable) == len(predictions):
            raise InputError(unreadable_sentence(unreadable, len(predictions)))
        if isinstance(predictions, Predictions) or arguments.ray is not None:  # otherwise `classify` has warned
            note(unreadable_sentence(unreadable, len(predictions)))
    if arguments.precision is not None and len(predictions):
        note(*_promise(arguments.precision, predictions))

    names = [name for result in results for name in input_names(result.parts, len(arguments.inputs) > 1)]
    explanations = _explanations(results, predictions, as_text=arguments.output or not arguments.json)
    if arguments.output:
        write_predictions(
            predictions,
            arguments.output,
            *datasets,
            names=names,
            explanations=explanations if arguments.explain else None,
        )
        note(f"Wrote {len(names):,} predictions to {arguments.output}.")
        report(arguments, {"output": arguments.output, "inputs": len(names), "unreadable": len(unreadable)})
        return
    rows = prediction_rows(names, predictions)
    if arguments.explain:
        rows = (row | {"explanation": explanation} for row, explanation in zip(rows, explanations, strict=True))
    if arguments.json:
        print_json_list("predictions", rows)
    else:
        say_all(_lines(rows, names, predictions))


def _check_sorting(arguments: Namespace, predictor: AnyPredictor) -> None:
    folder = Path(arguments.sort_into)
    if predictor.inputs.kind == "features":
        raise InputError("--sort-into copies photos or documents, but the model takes features. Use -o instead.")
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Give --sort-into a folder.")
    if any(folder.resolve().is_relative_to(Path(path).resolve()) for path in arguments.inputs):
        raise InputError(f"{folder} is inside the inputs, where the copies would be read again. Give another folder.")


def _sort(folder: str, parts: list[Dataset], predictions: AnyPredictions) -> None:
    if len(predictions.unreadable) == len(predictions) and parts[0].inputs.are_encoded:
        return
    files = [file for part in parts for file in _files_of(part)]
    copied = fieldguide.sort_into(folder, files, predictions)
    note(f"Copied {copied:,} {'photos' if parts[0].inputs.kind == 'images' else 'documents'} into {folder}.")


def _files_of(data: Dataset) -> list[Any]:
    files = [file or None for file in (data.inputs.items if data.inputs.kind == "images" else data.names)]
    if data.inputs.are_encoded or not files or not all(file is None or isinstance(file, Path) for file in files):
        raise InputError(f"{data.inputs.source} holds no files to copy. Use -o instead of --sort-into.")
    return files


def _explanations(results: list[Result], predictions: AnyPredictions, as_text: bool) -> Iterator[Any]:
    """For each row; ``None`` for an unreadable one."""
    remaining = (str(each) if as_text else each.as_dict() for result in results for each in result.explanations)
    return (None if row in predictions.unreadable else next(remaining) for row in range(len(predictions)))


def _lines(rows: Iterator[dict[str, Any]], names: list[object], predictions: AnyPredictions) -> Iterator[str]:
    """One line for each input. There may be millions, too many to lay out as a table."""
    cells_of = _label_cells(predictions) if isinstance(predictions, Predictions) else _multi_label_cells
    width = _width(map(printable, names))
    for row in rows:
        explanation = [row["explanation"]] if row.get("explanation") else []
        yield "  ".join([printable(row["input"]).ljust(width), *cells_of(row), *explanation])


def _width(cells: Iterable[str]) -> int:
    return min(max(map(len, cells), default=0), 60)


def _label_cells(predictions: Predictions) -> Callable[[dict[str, Any]], list[str]]:
    pairs = set(zip(predictions.status, predictions.guess, strict=True))
    verdicts = {pair: printable(_verdict(*pair)) for pair in pairs}
    width = _width(verdicts.values())

    def cells(row: dict[str, Any]) -> list[str]:
        verdict = verdicts[row["status"], row["guess"]].ljust(width)
        if row["reason"]:
            return [verdict, row["reason"]]
        others = (f"{other['label']}  {other['confidence']:.3f}" for other in row.get("top", [])[1:])
        return [verdict, f"{row['confidence']:.3f}", *others]

    return cells


def _multi_label_cells(row: dict[str, Any]) -> list[str]:
    if row["reason"]:
        return [f"({row['status']})", row["reason"]]
    if row["status"] == "unsure":
        return ["(unsure)"]
    pairs = zip(row["labels"], row["probabilities"], strict=True)
    return ["; ".join(f"{label} {probability:.3f}" for label, probability in pairs) or NONE]


def _verdict(status: str, guess: object) -> object:
    if status == "ok":
        return guess
    return f"({status})" if guess is None else f"({status}: {guess})"
