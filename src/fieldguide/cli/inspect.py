"""``evaluate``, ``info``, ``export`` and ``cache``."""

from argparse import Namespace
from collections.abc import Iterator
from dataclasses import asdict
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import fieldguide
from fieldguide.base.errors import listing
from fieldguide.cli.options import check_output
from fieldguide.cli.output import aligned, note, report
from fieldguide.cli.reading import labelled_data
from fieldguide.cli.summaries import classes_line, estimate_line, model_summary, pool_lines
from fieldguide.metrics import percent
from fieldguide.persistence.model_file import open_model
from fieldguide.prediction.predictor import Predictor
from fieldguide.report import outputs
from fieldguide.report.tables import figure

if TYPE_CHECKING:
    from fieldguide.evaluation.evaluate import Evaluation

WEAKEST_CLASSES = 5
RETAINED = {"words": "the words of {:,} real texts, which can be read back"}


def evaluate(arguments: Namespace) -> None:
    if arguments.report:
        check_output(arguments.report, arguments.data)
        outputs.REPORT.check(arguments.report)
    predictor = Predictor.load(arguments.model)
    data = labelled_data(arguments, predictor.labels, predictor.inputs, split="test")
    result = fieldguide.evaluate(arguments.model, data, unseen_share=arguments.unseen_share, device=arguments.device)
    if arguments.report:
        fieldguide.write_report(
            result, arguments.report, None if arguments.no_examples else data, title=Path(arguments.model).name
        )
        note(f"Wrote {arguments.report}.")
    figures = {key: percent(value) for key, value in result.figures().items()}
    per_class = [row | {key: percent(row[key]) for key in ("recall", "precision")} for row in result.per_class()]
    counts = {"samples": len(result.targets), "leaked": result.leaked}
    report(arguments, figures | counts | {"per_class": per_class}, _evaluation_lines(result))


def _evaluation_lines(result: "Evaluation") -> Iterator[str]:
    yield f"{len(result.targets):,} samples, in percent:"
    yield from aligned([(name, figure(percent(value)), meaning) for name, value, meaning in result.summary()], [1])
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
    has_novelty = bool(predictor.familiarity and predictor.familiarity.detectors)
    result: dict[str, Any] = {
        **model_summary(predictor),
        **{key: getattr(about, key) for key in ("settings", "seed", "updates", "retained")},
        **asdict(inputs),
        "encoder": inputs.encoder and inputs.encoder.record(),
        "text_encoder": text_encoder and text_encoder.record(),
        "columns": [asdict(column) for column in table.columns],
        "novelty": has_novelty,
        "words": predictor.words is not None,
        "format_version": version,
    }
    method = f"{about.method}, seed {about.seed}"
    if "preset" in about.settings:
        method += f", preset {about.settings['preset']}"
    samples = [
        RETAINED.get(purpose, "the features of {:,} real samples ({})").format(count, purpose)
        for purpose, count in about.retained.items()
        if count
    ]
    rows = [
        ("method", method),
        ("classes", classes_line(predictor)),
        ("unseen", listing(predictor.classes[~predictor.seen].tolist(), 10) or "none"),
        ("takes", f"{inputs.kind} ({inputs.feature_size:,} features)"),
        ("encoder", f"{inputs.encoder.id} at {inputs.encoder.revision[:12]}" if inputs.encoder else "none"),
        ("descriptors", table.reading() + (f", through {text_encoder.id}" if text_encoder else "")),
        *([("words", "are scored" if predictor.words else "are not scored")] if inputs.kind == "texts" else []),
        ("novelty", "is measured" if has_novelty else "is not measured, so no input is unfamiliar"),
        ("updates", f"{about.updates} since it was trained"),
        ("retains", "; ".join([*samples, *about.retained_statistics, "a fingerprint and the label of every sample"])),
        ("file", f"format {version}, {Path(arguments.model).stat().st_size / 1e6:.1f} MB"),
    ]
    report(arguments, result, chain(aligned(rows), pool_lines(predictor), [estimate_line(predictor)]))


def export(arguments: Namespace) -> None:
    check_output(arguments.output)
    paths = fieldguide.export_onnx(
        arguments.model, arguments.output, arguments.max_novelty, allow_samples=arguments.allow_samples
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
