"""``evaluate``, ``info``, ``export`` and ``cache``."""

from argparse import Namespace
from collections.abc import Iterator
from dataclasses import asdict
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import fieldguide
from fieldguide.base.errors import listing
from fieldguide.cli.options import check_options_apply, check_output
from fieldguide.cli.output import aligned, note, report
from fieldguide.cli.reading import labelled_data
from fieldguide.cli.summaries import accuracy_line, classes_line, model_summary, pool_lines, unread_lines
from fieldguide.data.label_cells import PRESENT, UNKNOWN
from fieldguide.data.names import NONE
from fieldguide.metrics import percent
from fieldguide.persistence.model_file import load_predictor, open_model
from fieldguide.prediction.predictor import Predictor
from fieldguide.report import outputs
from fieldguide.report.tables import figure

if TYPE_CHECKING:
    from fieldguide.evaluation.evaluate import Evaluation

WEAKEST_CLASSES = 5
RETAINED = {"words": "the words of {:,} real texts, which can be read back"}
RETAINED |= {"samples": "the features and labels of all {:,} samples"}
RETAINED |= {NONE: "the features of {:,} inputs marked (none), and a fingerprint of every one"}
FRACTIONS = ("f1", "recall", "precision", "average_precision")


def evaluate(arguments: Namespace) -> None:
    from fieldguide.evaluation.evaluate import Evaluation

    check_options_apply(arguments)
    if arguments.report:
        check_output(arguments.report, arguments.data)
        outputs.REPORT.check(arguments.report)
    predictor = load_predictor(arguments.model)
    data = labelled_data(arguments, predictor.labels, predictor.inputs, split="test")
    result = fieldguide.evaluate(arguments.model, data, unseen_share=arguments.unseen_share, device=arguments.device)
    if arguments.report:
        fieldguide.write_report(
            result, arguments.report, None if arguments.no_examples else data, title=Path(arguments.model).name
        )
        note(f"Wrote {arguments.report}.")
    figures = {key: percent(value) for key, value in result.figures().items()}
    per_class = [row | {key: percent(row[key]) for key in FRACTIONS if key in row} for row in result.per_class()]
    counts = {"samples": len(result.rows), "leaked": result.leaked}
    summary = aligned([(name, figure(percent(value)), meaning) for name, value, meaning in result.summary()], [1])
    classes = _weakest_lines(result) if isinstance(result, Evaluation) else _class_lines(per_class)
    heading = f"{len(result.rows):,} samples"
    if isinstance(result, Evaluation) and result.strangers is not None:
        counts["none_samples"] = len(result.strangers)
        heading += f" of the classes and {len(result.strangers):,} labelled {NONE}"
    lines = chain([f"{heading}, in percent:"], summary, classes)
    report(arguments, figures | counts | {"per_class": per_class}, lines)


def _class_lines(per_class: list[dict[str, Any]]) -> Iterator[str]:
    rows = [["class", "kind", "samples", "given", *FRACTIONS]]
    for row in sorted(per_class, key=lambda row: (row["f1"] is None, row["f1"])):
        counts = (f"{row[key]:,}" for key in ("samples", "predicted"))
        rows.append([row["label"], "seen" if row["seen"] else "unseen", *counts, *(figure(row[k]) for k in FRACTIONS)])
    yield ""
    yield from aligned(rows, range(2, len(rows[0])))


def _weakest_lines(result: "Evaluation") -> Iterator[str]:
    rows, taken_for = (
        [["weakest classes", "samples", "recall", "precision", "most often taken for"]],
        result.taken_for(),
    )
    for row in result.weakest()[:WEAKEST_CLASSES]:
        commonest = "".join(f"{label} ({count:,})" for label, count in taken_for[row["label"]][:1])
        recall, precision = (figure(percent(row[key])) for key in ("recall", "precision"))
        rows.append([row["label"], f"{row['samples']:,}", recall, precision, commonest])
    if len(rows) > 1:
        yield ""
        yield from aligned(rows, [1, 2, 3])


def info(arguments: Namespace) -> None:
    with open_model(arguments.model) as file:
        predictor, registry, version = file.predictor, file.registry, file.version
    about, inputs, table, text_encoder = predictor.about, predictor.inputs, registry.table, registry.text_encoder
    if isinstance(predictor, Predictor):
        has_novelty = bool(predictor.familiarity and predictor.familiarity.detectors)
        has_words = predictor.words is not None
        per_class, also_retained = [], "a fingerprint and the label of every sample"
    else:
        has_novelty, has_words = False, predictor.with_words is not None
        per_class, also_retained = _examples_and_cuts(arguments.model), "a fingerprint of each"
    result: dict[str, Any] = {
        **model_summary(predictor),
        **{key: getattr(about, key) for key in ("settings", "seed", "updates", "retained")},
        **asdict(inputs),
        "encoder": inputs.encoder and inputs.encoder.record(),
        "text_encoder": text_encoder and text_encoder.record(),
        "columns": [asdict(column) for column in table.columns],
        "novelty": has_novelty,
        "words": has_words,
        "format_version": version,
    } | ({"per_class": per_class} if per_class else {})
    method = f"{about.method}, seed {about.seed}"
    if "preset" in about.settings:
        method += f", preset {about.settings['preset']}"
    samples = [
        RETAINED.get(purpose, "the features of {:,} real samples ({})").format(count, purpose)
        for purpose, count in about.retained.items()
        if count
    ]
    if predictor.check is not None:
        keeps_words = inputs.kind == "texts" and inputs.encoder is not None and inputs.encoder.word_layer is not None
        words = ", with their words, which can be read back" if keeps_words else ""
        samples.append(f"the features and labels of the {len(predictor.check):,} rows of the check sample{words}")
    rows = [
        ("method", method),
        ("classes", classes_line(predictor)),
        ("unseen", listing(predictor.classes[~predictor.seen].tolist(), 10) or "none"),
        ("takes", f"{inputs.kind} ({inputs.feature_size:,} features)"),
        ("encoder", f"{inputs.encoder.id} at {inputs.encoder.revision[:12]}" if inputs.encoder else "none"),
        ("descriptors", table.reading() + (f", through {text_encoder.id}" if text_encoder else "")),
        *([("words", "are scored" if has_words else "are not scored")] if inputs.kind == "texts" else []),
        ("novelty", "is measured" if has_novelty else "is not measured, so no input is unfamiliar"),
        ("updates", f"{about.updates} since it was trained"),
        ("retains", "; ".join([*samples, *about.retained_statistics, also_retained])),
        ("file", f"format {version}, {Path(arguments.model).stat().st_size / 1e6:.1f} MB"),
    ]
    lines = [*aligned(rows), *pool_lines(predictor), accuracy_line(predictor), *unread_lines(predictor)]
    if per_class:
        cells = ([row["label"], f"{row['examples']:,}", f"{row['known']:,}", f"{row['cut']:.2f}"] for row in per_class)
        lines += ["", *aligned([["class", "examples", "known for", "cut"], *cells], [1, 2, 3])]
    report(arguments, result, lines)


def _examples_and_cuts(path: str) -> list[dict[str, Any]]:
    """For each class of a multi-label model, also of how many samples it knows whether they have it."""
    from fieldguide.evaluation.multi_label import multi_label_model

    model = multi_label_model(path)
    predictor, marks = model.predictor, model.samples.marks[:, model.registry.active_rows].T
    cuts = (predictor.with_words or predictor.by_features).cuts[predictor.columns].tolist()
    return [
        {"label": label, "examples": int((own == PRESENT).sum()), "known": int((own != UNKNOWN).sum()), "cut": cut}
        for label, own, cut in zip(predictor.labels, marks, cuts, strict=True)
    ]


def export(arguments: Namespace) -> None:
    check_output(arguments.output)
    check_options_apply(arguments)
    paths = fieldguide.export_onnx(
        arguments.model,
        arguments.output,
        arguments.max_novelty,
        allow_samples=arguments.allow_samples,
        precision=arguments.precision,
    )
    written = list(map(str, paths))
    report(arguments, {"files": written}, [f"Wrote {' and '.join(written)}."])


def cache(arguments: Namespace) -> None:
    from fieldguide.encoders.cache import cache_limit, cache_path, cache_size, clear_cache

    entries, size = cache_size()
    path, limit = cache_path(), cache_limit()
    line = f"{path}: {entries:,} entries, {size / 1e6:.1f} MB of at most {limit / 1e6:,.0f} MB."
    if arguments.clear:
        clear_cache()
        line = f"Cleared {line}"
    result = {"path": str(path), "entries": entries, "bytes": size, "limit": limit, "cleared": arguments.clear}
    report(arguments, result, [line])
