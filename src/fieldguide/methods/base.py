"""The protocol that every method follows, including a researcher's own."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Protocol

import numpy as np
from sklearn.base import BaseEstimator

from fieldguide.arrays import Array, Booleans, Floats, Integers, rank_within
from fieldguide.calibration import Trial
from fieldguide.descriptors import Descriptors, DescriptorScaler, RawDescriptors
from fieldguide.fingerprints import Keys, shuffled
from fieldguide.head import Head
from fieldguide.methods.samples import CLASS_FOLDS, Preference, Samples, StoredSamples, keep
from fieldguide.transform import FeatureTransform

TRIAL_SAMPLES_A_SIDE = 1024


@dataclass(frozen=True)
class Lesson:
    """All that a method may learn from. Unseen classes are not in it, so they cannot affect what is learned.

    Attributes:
        samples: The examples. Their targets index ``descriptors``.
        descriptors: One for each class that has had examples.
        class_keys: A fingerprint of each of those classes' labels.
        seed: The only source of randomness.
        device: ``"auto"`` or a PyTorch device name.
        earlier: What the previous lesson left, if this one continues it. Its classes come first, in the same order.
        retracted: Samples learned earlier that are to be taken out, under the classes they had.
    """

    samples: Samples
    descriptors: Descriptors
    class_keys: Keys
    seed: int
    device: str
    earlier: "Earlier | None" = None
    retracted: Samples | None = None


class Describer(Protocol):
    """What turns descriptors into classes."""

    def head(self, descriptors: Descriptors) -> Head:
        """One uncalibrated column for each descriptor. A column must not depend on the other descriptors."""


@dataclass(frozen=True)
class Earlier:
    """The describer, if there was enough to make one, and the memory that a lesson left."""

    describer: Any
    memory: Any


@dataclass(frozen=True)
class Learned:
    """What a method makes of a lesson.

    Attributes:
        head: An uncalibrated column for each of the lesson's classes.
        seenness: For each, how much of the seen/unseen offset applies, from 0 to 1.
        describer: Makes the columns of all other classes.
        trials: Held-out scores to calibrate on.
        memory: What further learning needs. Without it, the method cannot continue.
    """

    head: Head
    seenness: Floats
    describer: Describer
    trials: list[Trial]
    memory: Any = None


class Method(BaseEstimator):  # type: ignore[misc]
    """A way to turn descriptors and examples into a head. An instance holds settings and nothing learned.

    To add one, subclass this and write :meth:`train`. Calibration, metrics and benchmarks then work as they are.
    """

    name: ClassVar[str] = "custom"
    # The dataclasses that a model file's sections are read into.
    describer_type: ClassVar[type | None] = None
    memory_type: ClassVar[type | None] = None
    # Whether a class with examples may be left without a descriptor.
    accepts_blank: ClassVar[bool] = False

    def retained(self, memory: Any) -> dict[str, int]:
        """How many real samples' features a memory holds, by purpose."""
        return {}

    @property
    def storable(self) -> bool:
        """Whether a model file can hold more than the head. It never holds code, so a user's own cannot be rebuilt."""
        return type(self).__module__.startswith("fieldguide.")

    def settings(self) -> dict[str, Any]:
        """Every setting in force, checked."""
        return dict(self.get_params(deep=False))

    def feature_transform(self, features: Array) -> FeatureTransform:
        """Choose the transform, at the first fit."""
        return FeatureTransform.suited_to(features)

    def descriptor_scaler(self, seen: RawDescriptors) -> DescriptorScaler:
        """Choose how descriptors are prepared."""
        return DescriptorScaler.fit(seen)

    def train(self, lesson: Lesson) -> Describer:
        """Learn from all of the lesson."""
        raise NotImplementedError(f"{type(self).__name__} must define train(lesson).")

    def learn(self, lesson: Lesson) -> Learned:
        """Train once without some classes and samples, for calibration, and once on everything."""
        holdout = Holdout.choose(lesson)
        rehearsal = self.train(holdout.reduced(lesson))
        trials = holdout.trials(rehearsal, lesson, keep(holdout.preference(lesson), lesson.samples))
        describer = self.train(lesson)
        return Learned(describer.head(lesson.descriptors), np.ones(len(lesson.descriptors)), describer, trials)


@dataclass(frozen=True)
class Holdout:
    """What a rehearsal of training goes without: a fifth of the classes, and one fold of the other samples.

    Attributes:
        withheld: ``(classes,)``: the classes that play unseen ones.
        fold: The fold, or -1 if none can be spared.
    """

    withheld: Booleans
    fold: int

    @classmethod
    def choose(cls, lesson: Lesson, earlier: "Holdout | None" = None) -> "Holdout":
        """Choose among the lesson's classes. Those of an earlier holdout keep their parts."""
        known = np.zeros(0, bool) if earlier is None else earlier.withheld
        wanted = max(round(len(lesson.class_keys) / CLASS_FOLDS), 1) - known.sum()
        turns = np.argsort(np.argsort(shuffled(lesson.class_keys[len(known) :], lesson.seed)))
        withheld = np.concatenate([known, turns < wanted])
        if earlier is not None:
            return cls(withheld, earlier.fold)
        others = lesson.samples[~withheld[lesson.samples.targets]]
        fold = int(others.folds.min())
        return cls(withheld, fold if len(np.unique(others.targets[others.folds != fold])) >= 2 else -1)

    def covers(self, samples: Samples | StoredSamples) -> Booleans:
        """Which samples are held out."""
        return np.asarray(self.withheld[samples.targets] | (samples.folds == self.fold))

    def allowed(self, samples: Samples) -> Samples:
        """The samples that are not held out, with their classes numbered without the withheld ones."""
        allowed = samples[~self.covers(samples)]
        return replace(allowed, targets=(np.cumsum(~self.withheld) - 1)[allowed.targets])

    def reduced(self, lesson: Lesson) -> Lesson:
        """The lesson that the rehearsal learns from."""
        descriptors, class_keys = lesson.descriptors[~self.withheld], lesson.class_keys[~self.withheld]
        return replace(lesson, samples=self.allowed(lesson.samples), descriptors=descriptors, class_keys=class_keys)

    def preference(self, lesson: Lesson) -> Preference:
        """Held-out samples to score: as many of withheld classes as of the others, taking the classes in turn."""

        def preferred(samples: Samples | StoredSamples) -> Integers:
            held = np.flatnonzero(self.covers(samples))
            held = held[np.argsort(shuffled(samples.keys[held], lesson.seed + 1))]
            held = held[np.argsort(rank_within(samples.targets[held]), kind="stable")]
            return held[rank_within(self.withheld[samples.targets[held]].astype(int)) < TRIAL_SAMPLES_A_SIDE]

        return preferred

    def trials(self, rehearsal: Describer, lesson: Lesson, held_out: StoredSamples) -> list[Trial]:
        """The rehearsal's scores of held-out samples."""
        scores = rehearsal.head(lesson.descriptors)(held_out.features)
        return [Trial(scores, held_out.targets, (~self.withheld).astype(float))] if len(held_out) else []
