"""The inputs under review, and what one version of the model makes of them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from fieldguide.base.arrays import Booleans, Floats, Integers, are_among, positions_in
from fieldguide.base.errors import InputError
from fieldguide.base.fingerprints import Keys
from fieldguide.classifier.core import Classifier
from fieldguide.data.dataset import Dataset
from fieldguide.data.inputs import Inputs
from fieldguide.data.names import NONE
from fieldguide.encoders import encode
from fieldguide.inspection.suggestion import suggest
from fieldguide.model.state import Model
from fieldguide.persistence.model_file import AnyPredictor
from fieldguide.prediction.predictions import Predictions
from fieldguide.prediction.predictor import Predictor

CANDIDATES, SUGGESTIONS = 5, 60


@dataclass(frozen=True)
class ReviewPool:
    """Photo files or texts, with their features. Copies of an input share the decision about the first of them.

    The words of texts are four fifths of the bulk, so ``features`` may lack them. They are then fetched when needed.
    """

    data: Dataset
    features: Inputs
    device: str = "auto"

    def with_words(self, rows: Integers) -> Inputs:
        """The features of some rows, to learn from."""
        return self._with_words(self.features[rows], self.data.inputs[rows])

    def as_scored_by(self, predictor: AnyPredictor) -> Inputs:
        return self._all_with_words if scores_words(predictor) else self.features

    @cached_property
    def _all_with_words(self) -> Inputs:
        return self._with_words(self.features, self.data.inputs)

    def _with_words(self, features: Inputs, given: Inputs) -> Inputs:
        if features.words is not None or features.made_by is None or features.made_by[0].word_layer is None:
            return features
        return replace(features, words=encode(features.made_by[0], given, self.device).words)

    @cached_property
    def keys(self) -> Keys:
        return self.features.fingerprints()

    @cached_property
    def originals(self) -> Integers:
        """For each row, the first one with the same content. An unreadable row is its own."""
        rows, originals = self.features.readable_rows, np.arange(len(self.keys))
        _, firsts, copies = np.unique(self.keys[rows], return_index=True, return_inverse=True)
        originals[rows] = rows[firsts[copies]]
        return originals

    @cached_property
    def is_offered(self) -> Booleans:
        """Which rows are readable, and not copies."""
        is_offered: Booleans = self.originals == np.arange(len(self.keys))
        is_offered[list(self.features.unreadable)] = False
        return is_offered

    @cached_property
    def random_order(self) -> Integers:
        """The offered rows, where an input with copies has a chance for each. It is fixed, so none can be dodged."""
        drawn = self.originals[np.random.default_rng(0).permutation(self.features.readable_rows)]
        return np.asarray(drawn[np.sort(np.unique(drawn, return_index=True)[1])])

    @cached_property
    def rows_by_key(self) -> dict[int, int]:
        """The offered rows, by their fingerprints."""
        rows = np.flatnonzero(self.is_offered)
        return dict(zip(self.keys[rows].tolist(), rows.tolist(), strict=True))


def scores_words(predictor: AnyPredictor) -> bool:
    return (predictor.words if isinstance(predictor, Predictor) else predictor.with_words) is not None


def learned_labels(model: Model, keys: Collection[int], even_removed: bool = False) -> dict[int, str]:
    """The label under which the model has learned each of these fingerprints, or an empty string."""
    labels, active = model.registry.table.labels, set(model.registry.active_rows.tolist())
    rows = np.append(model.index.table_rows, -1)[model.index.find(np.fromiter(keys, np.uint64))].tolist()
    shown = [str(labels[row]) if row in active or (even_removed and row >= 0) else "" for row in rows]
    marked = set(model.strangers.keys.tolist())
    return {key: NONE if key in marked else label for key, label in zip(keys, shown, strict=True)}


def require_viewable(inputs: Inputs) -> None:
    """Refuse inputs that the page could not show, or a labels file could not name."""
    if inputs.are_encoded:
        raise InputError(f"{inputs.prefix}Features give nothing to look at. Give photos or texts, or use `suggest`.")
    if inputs.kind == "images" and not all(image is None or isinstance(image, Path) for image in inputs.items):
        raise InputError(f"{inputs.prefix}A labels file can name only photo files. Save them so, or use `suggest`.")


@dataclass(frozen=True)
class Snapshot:
    """What one version of the model makes of the pool.

    Attributes:
        learned: The column of the class that each row has been learned under, or -1.
        suggested: The rows to label next, best first.
    """

    classifier: Classifier
    pool: ReviewPool
    predictions: Predictions
    learned: Integers
    suggested: Integers

    @classmethod
    def of(cls, classifier: Classifier, pool: ReviewPool, skipped: Sequence[int]) -> "Snapshot":
        """The like of the rows that were ``skipped`` need not be shown again."""
        model = classifier.model_
        predictions = model.predictor.predictions(pool.as_scored_by(model.predictor), CANDIDATES)
        columns = np.append(positions_in(model.registry.active_rows, model.index.table_rows), -1)
        suggested = suggest(model, pool.features, SUGGESTIONS, skipped, predictions)
        return cls(classifier, pool, predictions, columns[model.index.find(pool.keys)], suggested)

    @cached_property
    def labels(self) -> list[str]:
        """The classes, by column."""
        return list(map(str, self.classifier.predictor_.labels))

    @cached_property
    def is_learned(self) -> Booleans:
        """For each row, whether it was learned under a class or as ``(none)``."""
        return (self.learned >= 0) | are_among(self.pool.keys, self.classifier.model_.strangers.keys)

    @cached_property
    def confidence(self) -> Floats:
        """In each row's label, or NaN where the model gives none."""
        return np.where(self.predictions.status == "ok", self.predictions.confidence, np.nan)

    @cached_property
    def guessed(self) -> Integers:
        """The column of each row's guess, or -1."""
        columns = {label: column for column, label in enumerate(self.classifier.predictor_.labels)}
        return np.array([columns.get(guess, -1) for guess in self.predictions.guess.tolist()])

    @cached_property
    def suspects(self) -> list[tuple[int, str, float]]:
        """The learned rows whose labels are likely wrong, with the label to give instead and the probability."""
        rows = np.flatnonzero(self.pool.is_offered & (self.learned >= 0))
        if len(np.unique(self.learned[rows])) < 2:
            return []
        audit = self.classifier.audit(self.pool.with_words(rows), self.classifier.classes_[self.learned[rows]])
        return list(zip(rows[audit.rows].tolist(), map(str, audit.suggested), audit.probability.tolist(), strict=True))
