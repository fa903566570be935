"""Why a model prefers one class to another. It needs only the head and the generator, so it serves every method."""

from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from fieldguide.base.arrays import Floats, Integers, row_blocks
from fieldguide.base.errors import InputError
from fieldguide.data.inputs import Inputs
from fieldguide.data.names import Label
from fieldguide.head import Head
from fieldguide.inspection.words import deciding_words
from fieldguide.model.state import Model
from fieldguide.prediction.predictor import Predictor

# Descriptors decide only if they alone give the winner at least this share of its margin.
DECIDING_SHARE = 0.5


@dataclass(frozen=True)
class Explanation:
    """Why one sample got its label rather than the runner-up.

    Attributes:
        label: The most likely class.
        runner_up: The next.
        margin: The difference of their scores: the log of the ratio of their probabilities.
        descriptor_margin: What it would be if both were known by their descriptors alone.
        decided_by: ``"examples"`` if either class has examples and the descriptors explain under half of the margin.
        attributes: The attributes that most favour the winner, each with how much of ``descriptor_margin``
            goes when it is set to the seen classes' average in both descriptors.
        leans_on: For classes described in words: the seen classes that make up most of the winner's score.
        words: For a text, if the model weighs words: those that most favour the winner, each with how much of
            ``margin`` goes without it.
    """

    label: Label
    runner_up: Label
    margin: float
    descriptor_margin: float
    decided_by: Literal["descriptor", "examples"]
    attributes: list[tuple[str, float]]
    leans_on: list[tuple[Label, float]]
    words: list[tuple[str, float]] = field(default_factory=list)

    def __str__(self) -> str:
        parts = [f"over {self.runner_up} by {self.margin:.1f}"]
        if self.decided_by == "examples":
            parts.append("decided by examples, not the descriptor")
        for words, items in (("words", self.words), ("favoured by", self.attributes), ("leans on", self.leans_on)):
            if items:
                parts.append(f"{words} {', '.join(f'{name} ({value:+.2f})' for name, value in items)}")
        return "; ".join(parts)

    def as_dict(self) -> dict[str, Any]:
        """Give the explanation for JSON.

        Returns:
            The attributes above, by name.
        """
        return asdict(self)


def explain(model: Model, predictor: Predictor, inputs: Inputs, top: int, texts: list[str] | None) -> list[Explanation]:
    """Explain the predictions of ``predictor``, which is the model's own or a narrowing of it, on encoded inputs.

    Their words can be named only if the ``texts`` behind them are given.
    """
    if len(predictor.labels) < 2:
        raise InputError("An explanation compares two classes, and there is only one. Allow another.")
    predictor.ready()
    explainer, best_two = _Explainer(model, predictor, top), np.empty((len(inputs), 2), np.intp)
    explanations: dict[int, Explanation] = {}
    for rows, features, scores in predictor.features_and_scores(inputs):
        samples, winners = np.arange(len(scores)), scores.argmax(1)
        best, scores[samples, winners] = scores[samples, winners], -np.inf
        best_two[rows] = np.column_stack([winners, scores.argmax(1)])
        pairs, members = np.unique(best_two[rows], axis=0, return_inverse=True)
        margins = best - scores.max(1)
        for index, pair in enumerate(pairs):
            alike = np.flatnonzero(members.ravel() == index)
            explanations.update(
                zip((rows.start + alike).tolist(), explainer(pair, features[alike], margins[alike]), strict=True)
            )
    for row, words in enumerate(deciding_words(predictor, texts, inputs, top, best_two) if texts else []):
        explanations[row] = replace(explanations[row], words=words)
    return [explanations[row] for row in range(len(inputs))]


class _Explainer:
    """Keeps the columns of altered descriptors, which cost far more than applying them."""

    MOST_CACHED_VALUES = 2**26

    def __init__(self, model: Model, predictor: Predictor, top: int) -> None:
        self.model, self.predictor, self.top = model, predictor, top
        columns = [model.predictor.names.require(label, "the model's classes") for label in predictor.labels]
        self.table_rows = model.registry.active_rows[columns]
        self.basis_rows = np.intersect1d(model.described_seen_rows(), model.registry.active_rows)
        self.neutralised: dict[int, Head] = {}

    def __call__(self, pair: Integers, features: Floats, margins: Floats) -> list[Explanation]:
        labels, classes = [self.predictor.labels[column] for column in pair], self.model.registry.table
        described = classes.described(self.table_rows[pair]).all()
        effects = np.zeros((len(features), 1))
        if described:
            effects = self._variants(pair[0])(features) - self._variants(pair[1])(features)
        descriptor_margins, effects = effects[:, 0], effects[:, :1] - effects[:, 1:]
        names = classes.attribute_names(*self.table_rows[pair])
        leaning = self._leaning(pair[0], features)
        by_examples = self.predictor.seen[pair].any() & (descriptor_margins < DECIDING_SHARE * margins)
        seen_labels = self.model.registry.labels(self.basis_rows)
        return [
            Explanation(
                labels[0], labels[1], float(margins[at]), float(descriptor_margins[at]),
                "examples" if by_examples[at] else "descriptor",
                self._largest(names, effects[at]), self._largest(seen_labels, leaning[at]),
            )
            for at in range(len(features))
        ]  # fmt: skip

    def _largest(self, names: list[Any], values: Floats) -> list[tuple[Any, float]]:
        return [(names[at], float(values[at])) for at in np.argsort(-values)[: self.top] if values[at] > 1e-4]

    def _variants(self, column: int) -> Head:
        """The class's column from its descriptor alone, then with each attribute in turn made unknown."""
        if column not in self.neutralised:
            raw = self.model.registry.table.raw(self.table_rows[[column]])
            numbers, categories = raw.numbers.shape[1], raw.categories.shape[1]
            heads = []
            for part in row_blocks(1 + numbers + categories, numbers + raw.texts.shape[1]):
                hidden = np.arange(part.start, part.stop)[:, None] - 1 == np.arange(numbers + categories)
                copies = raw[np.zeros(len(hidden), int)]
                copies = replace(
                    copies,
                    numbers=np.where(hidden[:, :numbers], np.nan, copies.numbers),
                    categories=np.where(hidden[:, numbers:], "", copies.categories),
                )
                heads.append(self.model.generated_head(copies))
            if sum(head.weight.size for head in self.neutralised.values()) > self.MOST_CACHED_VALUES:
                self.neutralised.clear()
            self.neutralised[column] = Head.join(*heads)
        return self.neutralised[column]

    @cached_property
    def _basis(self) -> tuple[Head, Floats, Floats]:
        """The described seen classes' columns less their mean, the mean weight, and the map to ridge coefficients."""
        head = self.model.generated_head(self.model.registry.table.raw(self.basis_rows))
        centre = head.weight.mean(1, dtype=np.float64)
        weights = head.weight.T - centre
        left, sizes, right = np.linalg.svd(weights, full_matrices=False)
        to_coefficients = (right.T * (sizes / (sizes**2 + 0.1 * np.mean(sizes**2) + 1e-30))) @ left.T
        return Head(weights.T, head.bias - head.bias.mean()), centre, to_coefficients

    def _leaning(self, column: int, features: Floats) -> Floats:
        """Write the winner's weight as a mix of the seen classes'; each one's part is its share times its score."""
        if len(self.basis_rows) < 2 or not self.model.registry.table.descriptions[self.table_rows[column]]:
            return np.zeros((len(features), 0))
        basis, centre, to_coefficients = self._basis
        shares = (self._variants(column).weight[:, 0] - centre) @ to_coefficients
        parts: Floats = np.maximum(shares, 0) * basis(features)
        return parts
