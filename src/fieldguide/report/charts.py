"""Charts, drawn without pyplot so that no window or global state is involved."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fieldguide.base.errors import InputError
from fieldguide.base.files import PathLike, replacing
from fieldguide.evaluation.evaluate import Evaluation
from fieldguide.evaluation.multi_label import MultiLabelEvaluation
from fieldguide.report import outputs

BLUE, ORANGE, GREY = "#1f6fb2", "#d9730d", "#8a8f98"


def check_chart_path(path: PathLike) -> None:
    """Refuse a path that a chart cannot be saved to, before the work that it would show."""
    outputs.CHART.check(path)
    if Path(path).suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"{path}: a chart is saved as .png, .svg or .pdf.")


def save_chart(figure: Figure, path: PathLike) -> None:
    """Write a chart atomically, in the format that the path's extension names."""
    check_chart_path(path)
    with replacing(path) as scratch:
        figure.savefig(scratch, format=Path(path).suffix[1:].lower(), dpi=130)


def as_svg(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="svg", metadata={"Date": None, "Creator": None})
    return buffer.getvalue()


def styled(axes: Axes, x: str, y: str, title: str = "") -> Axes:
    """Label the axes, and give them the look that all the charts share."""
    axes.set(xlabel=x, ylabel=y, title=title)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    axes.set_axisbelow(True)
    return axes


def seen_unseen_curve(result: Evaluation) -> Figure:
    """What S each U costs, and where the model stands."""
    assert result.seen is not None
    assert result.unseen is not None
    figure, axes = _square("Accuracy on unseen classes (%)", "Accuracy on seen classes (%)")
    _, seen, unseen = (part[_thinned(len(part))] for part in result.margins.curve())
    axes.fill_between(100 * unseen, 100 * seen, color=BLUE, alpha=0.1, linewidth=0)
    axes.plot(100 * unseen, 100 * seen, color=BLUE)
    axes.plot(100 * result.unseen, 100 * result.seen, "o", color=ORANGE, clip_on=False)
    return figure


def reliability_diagram(result: Evaluation | MultiLabelEvaluation) -> Figure:
    """Accuracy against confidence, in ten bins; a dot's area shows how many samples it stands for."""
    figure, axes = _square("Confidence (%)", "Accuracy (%)")
    _, bins, counts = np.unique(
        np.minimum(result.confidences * 10, 9).astype(int), return_inverse=True, return_counts=True
    )
    confidence, accuracy = (100 * np.bincount(bins, part) / counts for part in (result.confidences, result.correct))
    axes.plot([0, 100], [0, 100], "--", color=GREY, linewidth=1)
    axes.plot(confidence, accuracy, color=BLUE, linewidth=1)
    axes.scatter(confidence, accuracy, 10 + 200 * counts / counts.max(), color=BLUE, clip_on=False)
    return figure


def coverage_curve(result: Evaluation) -> Figure:
    """Accuracy on the most confident samples, against their share."""
    figure, axes = _square("Inputs that get a label (%)", "Accuracy on those (%)")
    correct = result.correct[np.argsort(-result.confidences, kind="stable")]
    answered = _thinned(len(correct))[1:] + 1
    axes.plot(
        100 * answered / len(correct), 100 * np.cumsum(correct)[answered - 1] / answered, color=BLUE, clip_on=False
    )
    return figure


def stream_chart(tasks: Sequence[dict[str, Any]], title: str = "") -> Figure:
    """A continual benchmark's ``tasks``: each metric after each task."""
    figure = Figure(figsize=(7.5, 4), layout="constrained")
    axes = styled(figure.subplots(), "Task", "Percent", title)
    names = {
        "seen": "seen (S)",
        "unseen": "unseen (U)",
        "harmonic": "harmonic mean (H)",
        "ausuc": "AUSUC",
        "joint": "joint accuracy",
    }
    for key, name in names.items():
        values = np.array([task[key] for task in tasks], float)
        axes.plot(
            [task["task"] for task in tasks], values, ".-", label=name, linewidth=2.5 if key == "harmonic" else 1.2
        )
    axes.set_ylim(0, 100)
    axes.locator_params("x", integer=True)
    figure.legend(frameon=False, loc="outside right center")
    return figure


def _square(x: str, y: str) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(3.6, 3.3))
    figure.subplots_adjust(left=0.18, bottom=0.16, right=0.95, top=0.95)
    axes = styled(figure.subplots(), x, y)
    axes.set(xlim=(0, 100), ylim=(0, 100))
    return figure, axes


def _thinned(points: int) -> Any:
    return np.unique(np.linspace(0, points - 1, 300).astype(int))


def variance_chart(result: dict[str, Any]) -> Figure:
    """A variance benchmark: measured against predicted variance, and the two studies of the attributes."""
    figure = Figure(figsize=(11, 3.6), layout="constrained")
    agreement, normality, correlation = figure.subplots(1, 3)
    styled(agreement, "Predicted variance", "Measured variance", "Statements 1 to 3 (stars: real features)").loglog()
    for statement in (1, 2, 3):
        for features, marker, size in (("synthetic", "o", 30), ("real", "*", 130)):
            rows = [row for row in result["statements"] if (row["statement"], row["features"]) == (statement, features)]
            label = f"Statement {statement}" if features == "synthetic" else None
            points = ([row[key] for row in rows] for key in ("predicted", "measured"))
            agreement.scatter(*points, s=size, c=f"C{statement - 1}", marker=marker, alpha=0.7, label=label)
    agreement.axline((1, 1), (10, 10), color=GREY, linewidth=1, linestyle="--")
    attributes = result["attributes"]
    styled(normality, "Normality test statistic", "Attributes", "Are attributes normal?").hist(
        attributes["chi_squared"], 30, color=BLUE
    )
    normality.axvline(5.99, color=ORANGE, label="95% of normal ones lie below")
    styled(correlation, "Mean absolute correlation with the others", "Attributes", "Are they independent?").hist(
        attributes["correlations"], 30, color=BLUE
    )
    correlation.axvline(attributes["correlation_if_independent"], color=ORANGE, label="if independent")
    for axes in (agreement, normality, correlation):
        axes.legend(fontsize="small")
    return figure
