"""What a method is given to learn from, and what it makes of that."""

from dataclasses import dataclass
from typing import Any, Protocol

from fieldguide.base.fingerprints import Keys
from fieldguide.data.descriptors import Descriptors
from fieldguide.head import Head
from fieldguide.statistics.samples import Samples
from fieldguide.words.weights import TrainingWords


@dataclass(frozen=True)
class TrainingSet:
    """All that a method may learn from. Unseen classes are not in it, so they cannot affect what is learned.

    A method knows a class by its *target*: its position in ``descriptors``, which never changes between updates.

    Attributes:
        samples: The examples. ``samples.features()`` is ``(samples, feature_size)``, and ``samples.targets`` is
            ``(samples,)``.
        descriptors: One for each class that has had examples. ``descriptors.vectors`` is ``(targets, size)``.
        class_keys: ``(targets,)`` fingerprints of those classes, for choosing among them at random.
        seed: The only source of randomness.
        device: ``"auto"`` or a PyTorch device name.
        previous_state: The training state that the last update left, if this one continues it.
        retracted: Samples learned earlier that are to be taken out, under the targets they had.
        similarity_scale: What turns cosines into logits, if descriptions share the features' space.
        words: For a method that ``reads_words``: those of some of all the samples so far, if they are texts.
    """

    samples: Samples
    descriptors: Descriptors
    class_keys: Keys
    seed: int
    device: str
    previous_state: Any = None
    retracted: Samples | None = None
    similarity_scale: float | None = None
    words: TrainingWords | None = None


class HeadGenerator(Protocol):
    """What turns descriptors into the columns of a head."""

    def head(self, descriptors: Descriptors) -> Head:
        """Make columns for classes that are known by their descriptors alone.

        Args:
            descriptors: Of any classes. ``descriptors.vectors`` is ``(classes, size)``.

        Returns:
            One uncalibrated column for each. A column must not depend on the other descriptors.
        """
