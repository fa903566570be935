"""The evaluation report: one self-contained HTML page."""

import base64
import os
from collections import Counter
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from fieldguide.base.arrays import Integers
from fieldguide.base.files import PathLike, replacing
from fieldguide.data.dataset import Dataset, as_dataset
from fieldguide.evaluation.evaluate import Evaluation
from fieldguide.evaluation.multi_label import MultiLabelEvaluation
from fieldguide.inspection.words import deciding_words, words_for_class
from fieldguide.prediction.predictions import MAX_NOVELTY, are_too_many
from fieldguide.report import charts, outputs

CONFUSED_PAIRS = 8
EXAMPLES_A_PAIR = 5
CONFIDENT_MISTAKES = 12
THUMBNAIL_PIXELS, PICTURE_PIXELS = 160, 480
THRESHOLDS = (0.0, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95)


def write_report(
    result: Evaluation | MultiLabelEvaluation, path: PathLike, examples: Any = None, title: str = "the model"
) -> None:
    """Write the page for an evaluation.

    Args:
        result: From :func:`fieldguide.evaluate`.
        path: The HTML file, which is written atomically. It may replace only an earlier report.
        examples: The images or texts that were evaluated, to show the mistakes. Left out, the page holds none of them,
            nor their names.
        title: What to call the model.
    """
    outputs.REPORT.check(path)
    data = None if examples is None else as_dataset(examples, strings_are=result.predictor.inputs.kind)
    if isinstance(result, MultiLabelEvaluation):
        template, content = "multi_label.html", _multi_label_content(result, data)
    else:
        template, content = "single_label.html", _single_label_content(result, data)
    environment = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["percent"] = lambda value: "\N{EN DASH}" if value is None else f"{100 * value:.1f}%"
    environment.filters["url"] = lambda chart: _data_url("image/svg+xml", charts.as_svg(chart))
    coverage = [(threshold, *result.coverage(threshold)) for threshold in THRESHOLDS]
    page = environment.get_template(template).render(title=title, result=result, coverage=coverage, **content)
    with replacing(path) as scratch:
        scratch.write_text(page, encoding="utf-8", errors="backslashreplace")


def _single_label_content(result: Evaluation, data: Dataset | None) -> dict[str, Any]:
    drawings = {"reliability": charts.reliability_diagram, "coverage": charts.coverage_curve}
    return {
        "charts": {name: draw(result) for name, draw in drawings.items()}
        | ({} if result.harmonic is None else {"curve": charts.seen_unseen_curve(result)}),
        "mistakes": _samples(result, data, result.mistakes()[:CONFIDENT_MISTAKES], PICTURE_PIXELS),
        "confusions": _confusions(result, data),
        "taken_for": result.taken_for(),
        "unfamiliar": _unfamiliar(result, data),
        "missed_strangers": _missed_strangers(result, data),
        "lookalikes": result.lookalikes(),
        "classes": sorted(result.per_class(), key=lambda row: 2 if row["recall"] is None else row["recall"]),
    }


def _multi_label_content(result: MultiLabelEvaluation, data: Dataset | None) -> dict[str, Any]:
    # Half of each kind, since a missed label's probability is nearly always the more extreme.
    pairs = [pair for missed in (False, True) for pair in result.mistakes(missed)[: CONFIDENT_MISTAKES // 2].tolist()]
    return {
        "reliability": charts.reliability_diagram(result) if len(result.confidences) else None,
        "mistakes": [] if data is None else [_mistaken_label(result, data, *pair) for pair in pairs],
        "classes": sorted(result.per_class(), key=lambda row: 2 if row["f1"] is None else row["f1"]),
    }


def _mistaken_label(result: MultiLabelEvaluation, data: Dataset, at: int, column: int) -> dict[str, Any]:
    predictor, row, is_given = result.predictor, int(result.rows[at]), result.given[at, column]
    words, own = [], data.inputs[np.array([row])]
    if is_given and own.kind == "texts":
        words = words_for_class(predictor, own.items[0], predictor.inputs.encoded(own), 0, column)
    return {
        "label": predictor.labels[column],
        "is_given": is_given,
        "true": predictor.classes[result.truth[at] == 1].tolist(),
        "confidence": result.probabilities[at, column],
    } | _shown(data, row, PICTURE_PIXELS, words)


def _confusions(result: Evaluation, data: Dataset | None) -> list[dict[str, Any]]:
    wrong = result.mistakes()
    counts = Counter(zip(result.targets[wrong].tolist(), result.predicted[wrong].tolist(), strict=True))
    confusions = []
    for (true, taken), count in counts.most_common(CONFUSED_PAIRS):
        rows = wrong[(result.targets[wrong] == true) & (result.predicted[wrong] == taken)]
        confusions.append(
            {
                "true": result.predictor.labels[true],
                "taken": result.predictor.labels[taken],
                "count": count,
                "of": int((result.targets == true).sum()),
                "samples": _samples(result, data, rows[:EXAMPLES_A_PAIR], THUMBNAIL_PIXELS),
            }
        )
    return confusions


def _unfamiliar(result: Evaluation, data: Dataset | None) -> dict[str, Any]:
    rows, familiarity = np.flatnonzero(result.novelty > MAX_NOVELTY), result.predictor.familiarity
    strangest = rows[np.argsort(-result.novelty[rows])[: 2 * EXAMPLES_A_PAIR]]
    return {
        "is_measured": bool(familiarity and familiarity.detectors),
        "count": len(rows),
        "too_many": are_too_many(len(rows), len(result.novelty)),
        "accuracy": float((result.predicted == result.targets)[rows].mean()) if len(rows) else None,
        "samples": _samples(result, data, strangest, THUMBNAIL_PIXELS),
    }


def _missed_strangers(result: Evaluation, data: Dataset | None) -> list[dict[str, Any]]:
    """The samples labelled ``(none)`` that most confidently got a class."""
    if data is None or (strangers := result.strangers) is None:
        return []
    missed = np.flatnonzero(strangers.status == "ok")
    return [
        {"taken": strangers.guess[at], "confidence": strangers.confidence[at]}
        | _shown(data, int(result.stranger_rows[at]), THUMBNAIL_PIXELS, [])
        for at in missed[np.argsort(-strangers.confidence[missed], kind="stable")][: 2 * EXAMPLES_A_PAIR]
    ]


def _samples(result: Evaluation, data: Dataset | None, positions: Integers, pixels: int) -> list[dict[str, Any]]:
    """What the page shows of these samples: nothing without the data, and of features only where they are."""
    if data is None:
        return []
    labels, inputs = result.predictor.labels, data.inputs
    rows, words = result.rows[positions], [list[tuple[str, float]]() for _ in positions]
    if inputs.kind == "texts" and result.predictor.words is not None and len(rows):
        words = deciding_words(result.predictor, inputs[rows].items, result.predictor.inputs.encoded(inputs[rows]))
    return [
        {
            "true": labels[result.targets[at]],
            "taken": labels[result.predicted[at]],
            "confidence": result.confidences[at],
        }
        | _shown(data, row, pixels, own)
        for at, row, own in zip(positions.tolist(), rows.tolist(), words, strict=True)
    ]


def _shown(data: Dataset, row: int, pixels: int, words: list[tuple[str, float]]) -> dict[str, Any]:
    inputs = data.inputs
    return {
        "place": data.place(row).removeprefix(os.path.join(os.path.dirname(inputs.source), "")),
        "image": _thumbnail(inputs.items[row], pixels) if inputs.kind == "images" else None,
        "text": inputs.items[row] if inputs.kind == "texts" else None,
        "words": [word for word, _ in words],
    }


def _thumbnail(image: Any, pixels: int) -> str:
    from fieldguide.report.thumbnails import thumbnail

    return _data_url("image/jpeg", thumbnail(image, pixels))


def _data_url(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
