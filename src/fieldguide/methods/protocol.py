"""The protocol that every method follows, including a researcher's own."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from fieldguide.base.arrays import Booleans, Floats
from fieldguide.base.settings import Settings
from fieldguide.data.descriptors import DescriptorScaler, RawDescriptors
from fieldguide.head import Head
from fieldguide.statistics.samples import Samples, StoredSamples, select_preferred
from fieldguide.statistics.training_set import HeadGenerator, TrainingSet
from fieldguide.statistics.transform import FeatureTransform
from fieldguide.statistics.transform_selection import Survey, select_transform
from fieldguide.validation.calibration import Calibration, ValidationScores
from fieldguide.validation.holdout import Holdout
from fieldguide.words.weights import WordResult

__all__ = ["FitResult", "HeadGenerator", "Method", "TrainingSet"]


@dataclass(frozen=True)
class FitResult:
    """What a method makes of a training set.

    Attributes:
        head: An uncalibrated column for each target.
        seenness: ``(targets,)``: how much of the seen/unseen offset applies to each, from 0 to 1.
        generator: Makes the columns of all other classes.
        validation: Held-out scores to calibrate and estimate on.
        training_state: What further learning needs. Without it, the method cannot continue.
        calibration: Given by a method that calibrates itself.
        well_known: ``(targets,)``: given with ``reference`` by a method whose other columns are gated by these.
        reference: The well-known classes' columns on the scale of the others and of the generator's.
        words: What the words of a text add, from a method that ``reads_words``.
    """

    head: Head
    seenness: Floats
    generator: HeadGenerator
    validation: list[ValidationScores]
    training_state: Any = None
    calibration: Calibration | None = None
    well_known: Booleans | None = None
    reference: Head | None = None
    words: WordResult | None = None


class Method(Settings):
    """A way to turn descriptors and examples into a head. An instance holds settings and nothing learned.

    To add one, subclass this and write :meth:`train`. Calibration, metrics and benchmarks then work as they are.

    Attributes:
        name: What results call it. By default, the name of its class.
        solver_version: Stamped on what a model file caches of its work. Raise it whenever the same stored values
            would give other columns, or the same training state should give another head.
        accepts_blank: Whether a class with examples may be left without a descriptor.
        uses_examples: Whether it learns from examples at all.
        can_forget: Whether it can take samples out again.
        can_merge: Whether it can learn from shards of the samples on several machines.
        solves_anew: Whether every update solves from the training state alone, so that descriptors may change.
        reads_words: Whether it scores the words of a text beside their average.
    """

    name: ClassVar[str]
    solver_version: ClassVar[int] = 1
    accepts_blank: ClassVar[bool] = False
    uses_examples: ClassVar[bool] = True
    can_forget: ClassVar[bool] = False
    can_merge: ClassVar[bool] = False
    solves_anew: ClassVar[bool] = False
    reads_words: ClassVar[bool] = False

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "name" not in vars(cls):
            cls.name = cls.__name__

    @property
    def storable(self) -> bool:
        """Whether a model file can hold more than the head. It never holds code, so a user's own cannot be rebuilt."""
        return type(self).__module__.startswith("fieldguide.")

    def settings(self) -> dict[str, Any]:
        """Check the settings.

        Returns:
            Every setting in force, by name.
        """
        return dict(self.get_params(deep=False))

    def min_seen_classes(self, shared_space: bool = False) -> int:
        """Say how many classes must have examples before the method can start.

        Args:
            shared_space: Whether the embedded descriptions live in the features' space.

        Returns:
            By default 3: one to hold out, and two to tell apart.
        """
        return 3

    def feature_transform(self, samples: Samples, shared_space: bool) -> FeatureTransform:
        """Choose the feature transform, when learning starts from scratch.

        Args:
            samples: At least one. Their ``source`` holds the features as given.
            shared_space: Whether the embedded descriptions live in the features' space.

        Returns:
            The transform through which the method reads all samples from now on.
        """
        return select_transform(Survey.of(samples))

    def descriptor_scaler(self, seen: RawDescriptors) -> DescriptorScaler:
        """Choose how descriptors are prepared.

        Args:
            seen: The descriptors of the described seen classes.

        Returns:
            What turns any class's descriptor into a vector.
        """
        return DescriptorScaler.fit(seen)

    def is_warming_up(self, samples: int, feature_size: int, can_start: bool) -> bool:
        """Say whether the model should buffer its samples as given, so that the next update starts from scratch.

        Args:
            samples: How many there are so far.
            feature_size: Their columns.
            can_start: Whether enough classes have examples.

        Returns:
            Whether to buffer them.
        """
        return not can_start

    def accumulate(self, training_set: TrainingSet) -> Any:
        """Take samples in after the warm-up, while too few classes have any to learn from.

        Args:
            training_set: The samples.

        Returns:
            The training state, or ``None`` from a method whose warm-up lasts until it can start.
        """
        return None

    def train(self, training_set: TrainingSet) -> HeadGenerator:
        """Learn from all of a training set.

        Args:
            training_set: The samples, and their classes' descriptors.

        Returns:
            An object whose ``head(descriptors)`` gives a column for any descriptor.
        """
        raise NotImplementedError(f"{type(self).__name__} must define train(training_set).")

    def learn(self, training_set: TrainingSet) -> FitResult:
        """Train without some classes and samples, for calibration, up to five times; and then on everything.

        Args:
            training_set: The samples, and their classes' descriptors.

        Returns:
            The head, its generator and the held-out scores.
        """
        descriptors, validation = training_set.descriptors, []
        for holdout in Holdout.in_turn(training_set):
            held_out = select_preferred(holdout.preference(training_set), training_set.samples)
            validation += holdout.scores(self.train(holdout.reduced(training_set)), descriptors, held_out)
        generator = self.train(training_set)
        return FitResult(generator.head(descriptors), np.ones(len(descriptors)), generator, validation)

    def stored_samples(self, training_state: Any) -> list[StoredSamples]:
        """Offer the samples that a training state holds, for novelty, adapting and audits.

        Args:
            training_state: From :meth:`learn`.

        Returns:
            Any number of sets of transformed samples.
        """
        return []

    def merged(self, training_state: Any, source: int, destination: int) -> Any:
        """Move all the samples of one class into another, for a method that ``solves_anew``.

        Args:
            training_state: From :meth:`learn`.
            source: The target that they have.
            destination: The target that they get.

        Returns:
            The new training state.
        """
        raise NotImplementedError

    def retained_samples(self, training_state: Any) -> dict[str, int]:
        """Count the real samples whose features a training state holds.

        Args:
            training_state: From :meth:`learn`.

        Returns:
            The counts, by purpose.
        """
        return {}

    def retained_statistics(self) -> list[str]:
        """Say what else the training state holds of the data.

        Returns:
            A few words for each thing.
        """
        return []
