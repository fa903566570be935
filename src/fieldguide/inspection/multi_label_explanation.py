"""Why a multi-label model gives an input its labels."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any, Literal

import numpy as np

from fieldguide.base.arrays import Integers, row_blocks, row_dots
from fieldguide.data.inputs import Inputs
from fieldguide.data.label_sets import PRESENT, UNKNOWN
from fieldguide.data.names import Label
from fieldguide.inspection.words import words_for_class
from fieldguide.multilabel.predictor import MultiLabelPredictor
from fieldguide.multilabel.state import MultiLabelModel

# So many neighbours are sought among so many of the samples.
NEIGHBOURS, MOST_SAMPLES = 5, 2**14


@dataclass(frozen=True)
class LabelExplanation:
    """What speaks for one class.

    Attributes:
        label: The class.
        probability: Its probability.
        cut: Above this it is given.
        decided_by: ``"examples"`` if the class has any, and otherwise ``"descriptor"``.
        neighbours: Of the five learned samples nearest to the input, how many have the label, and for how many that
            is known.
        words: For a text: those that most favour it, each with how much of its log odds goes without it.
    """

    label: Label
    probability: float
    cut: float
    decided_by: Literal["descriptor", "examples"]
    neighbours: tuple[int, int]
    words: list[tuple[str, float]]

    def __str__(self) -> str:
        parts = [
            f"{self.label} {self.probability:.2f}, {'above' if self.probability > self.cut else 'below'} {self.cut:.2f}"
        ]
        if self.words:
            parts.append(f"words {', '.join(f'{word} ({effect:+.2f})' for word, effect in self.words)}")
        if self.decided_by == "descriptor":
            parts.append("by its descriptor alone")
        elif self.neighbours[1]:
            parts.append("on {} of the {} nearest examples".format(*self.neighbours))
        return "; ".join(parts)


@dataclass(frozen=True)
class MultiLabelExplanation:
    """Why one sample got its labels.

    Attributes:
        labels: One for each label, likeliest first. Without any, there is one for the class that came nearest.
    """

    labels: list[LabelExplanation]

    def __str__(self) -> str:
        return " | ".join(map(str, self.labels))

    def as_dict(self) -> dict[str, Any]:
        """Give the explanation for JSON.

        Returns:
            The attributes above, by name.
        """
        return asdict(self)


def explain_labels(
    model: MultiLabelModel, predictor: MultiLabelPredictor, inputs: Inputs, top: int, texts: list[str] | None
) -> list[MultiLabelExplanation]:
    """For ``predictor``, which is the model's own or a narrowing of it. Words are named if the ``texts`` are given."""
    explanations, neighbours, seen = list[MultiLabelExplanation](), _neighbours(model, inputs), predictor.seen
    table_rows = model.registry.active_rows[predictor.columns]
    for rows, block, cuts in predictor.probability_blocks(inputs):
        for row, own, nearest in zip(range(rows.start, rows.stop), block, neighbours, strict=False):
            given, labels = np.flatnonzero(own > cuts), []
            for at in given[np.argsort(-own[given], kind="stable")].tolist() or [int((own - cuts).argmax())]:
                marks = model.samples.marks[nearest, table_rows[at]]
                explanation = LabelExplanation(
                    label=predictor.labels[at],
                    probability=float(own[at]),
                    cut=float(cuts[at]),
                    decided_by="examples" if seen[at] else "descriptor",
                    neighbours=(int((marks == PRESENT).sum()), int((marks != UNKNOWN).sum())),
                    words=words_for_class(predictor, texts[row], inputs, row, at, top) if texts else [],
                )
                labels.append(explanation)
            explanations.append(MultiLabelExplanation(labels))
    return explanations


def _neighbours(model: MultiLabelModel, inputs: Inputs) -> Iterator[Integers]:
    """For each input, the positions of the nearest samples."""
    transform = model.predictor.transform
    samples = transform(model.samples.features[:MOST_SAMPLES])
    for rows in row_blocks(len(inputs), max(samples.shape)):
        distances = row_dots(samples, samples) - 2 * transform(inputs.items[rows]) @ samples.T
        yield from np.argsort(distances)[:, :NEIGHBOURS]
