"""Plain similarity: an input belongs to the class whose description it is most like."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from fieldguide.base.errors import InputError
from fieldguide.data.descriptors import Descriptors
from fieldguide.head import Head
from fieldguide.methods.protocol import FitResult, Method, TrainingSet


@dataclass(frozen=True)
class SimilarityGenerator:
    """Scores are ``scale`` times the cosine between features and an embedded description."""

    scale: float

    def head(self, descriptors: Descriptors) -> Head:
        assert descriptors.shared is not None
        return Head.from_prototypes(np.nan_to_num(descriptors.shared) * self.scale)


class Similarity(Method):
    """The encoder's own zero-shot classifier. It needs one encoder for inputs and descriptions, and learns nothing.

    It also predicts for any other method that has too few examples to start.
    """

    name: ClassVar[str] = "similarity"
    uses_examples: ClassVar[bool] = False

    def min_seen_classes(self, shared_space: bool = False) -> int:
        return 0

    def learn(self, training_set: TrainingSet) -> FitResult:
        if training_set.similarity_scale is None:
            raise InputError(
                "Plain similarity needs an encoder that reads both the inputs and the descriptions. Name one."
            )
        generator = SimilarityGenerator(training_set.similarity_scale)
        return FitResult(
            generator.head(training_set.descriptors), np.zeros(len(training_set.descriptors)), generator, []
        )
