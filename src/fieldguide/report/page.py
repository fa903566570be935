"""The evaluation report: one self-contained HTML page."""

import base64
from collections import Counter
from importlib.resources import files
from typing import Any

import numpy as np
from jinja2 import Environment, StrictUndefined

from fieldguide.base.arrays import Integers
from fieldguide.base.files import PathLike, replacing
from fieldguide.data.dataset import as_dataset
from fieldguide.data.inputs import Inputs
from fieldguide.evaluation.evaluate import Evaluation
from fieldguide.prediction.predictions import MAX_NOVELTY, are_too_many
from fieldguide.report import charts

CONFUSED_PAIRS = 8
EXAMPLES_A_PAIR = 5
THUMBNAIL_PIXELS = 160
THRESHOLDS = (0.0, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95)


def write_report(result: Evaluation, path: PathLike, examples: Any = None, title: str = "the model") -> None:
    """Write the page for an evaluation.

    Args:
        result: From :func:`fieldguide.evaluate`.
        path: The HTML file, which is replaced atomically.
        examples: The images or texts that were evaluated, to show the mistakes. Left out, the page holds none of them.
        title: What to call the model.
    """
    inputs = None if examples is None else as_dataset(examples, strings_are=result.predictor.inputs.kind).inputs
    drawings = {"reliability": charts.reliability_diagram, "coverage": charts.coverage_curve}
    if result.harmonic is not None:
        drawings["curve"] = charts.seen_unseen_curve
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.filters["percent"] = lambda value: "\N{EN DASH}" if value is None else f"{100 * value:.1f}%"
    page = environment.from_string(files(__package__).joinpath("page.html").read_text(encoding="utf-8")).render(
        title=title,
        result=result,
        charts={name: _data_url("image/svg+xml", charts.as_svg(draw(result))) for name, draw in drawings.items()},
        coverage=[(threshold, *result.coverage(threshold)) for threshold in THRESHOLDS],
        confusions=_confusions(result, inputs),
        unfamiliar=_unfamiliar(result, inputs),
        lookalikes=result.lookalikes(),
        classes=sorted(result.per_class(), key=lambda row: 2 if row["recall"] is None else row["recall"]),
    )
    with replacing(path) as scratch:
        scratch.write_text(page, encoding="utf-8", errors="backslashreplace")


def _confusions(result: Evaluation, inputs: Inputs | None) -> list[dict[str, Any]]:
    wrong = result.predicted != result.targets
    counts = Counter(zip(result.targets[wrong].tolist(), result.predicted[wrong].tolist(), strict=True))
    confusions = []
    for (true, taken), count in counts.most_common(CONFUSED_PAIRS):
        rows = np.flatnonzero((result.targets == true) & (result.predicted == taken))
        confusions.append(
            {
                "true": result.predictor.labels[true],
                "taken": result.predictor.labels[taken],
                "count": count,
                "of": int((result.targets == true).sum()),
                **_examples(result, inputs, rows[np.argsort(-result.confidences[rows])[:EXAMPLES_A_PAIR]]),
            }
        )
    return confusions


def _unfamiliar(result: Evaluation, inputs: Inputs | None) -> dict[str, Any]:
    rows, familiarity = np.flatnonzero(result.novelty > MAX_NOVELTY), result.predictor.familiarity
    return {
        "is_measured": bool(familiarity and familiarity.detectors),
        "count": len(rows),
        "too_many": are_too_many(len(rows), len(result.novelty)),
        "accuracy": float((result.predicted == result.targets)[rows].mean()) if len(rows) else None,
        **_examples(result, inputs, rows[np.argsort(-result.novelty[rows])[: 2 * EXAMPLES_A_PAIR]]),
    }


def _examples(result: Evaluation, inputs: Inputs | None, rows: Integers) -> dict[str, list[str]]:
    kind, items = (None, []) if inputs is None else (inputs.kind, inputs[result.rows[rows]].items)
    return {
        "images": list(map(_thumbnail, items)) if kind == "images" else [],
        "texts": items if kind == "texts" else [],
    }


def _thumbnail(image: Any) -> str:
    from fieldguide.report.thumbnails import thumbnail

    return _data_url("image/jpeg", thumbnail(image, THUMBNAIL_PIXELS))


def _data_url(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
