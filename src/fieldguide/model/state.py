"""Everything a trained model consists of. Changes make a new one, so a failure alters nothing."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fieldguide.base.arrays import Booleans, Floats, Integers, are_among, row_blocks
from fieldguide.base.errors import InputError
from fieldguide.base.fingerprints import Keys
from fieldguide.data.descriptors import Descriptors, DescriptorScaler, RawDescriptors
from fieldguide.head import NEVER, Head
from fieldguide.methods.protocol import FitResult, Method
from fieldguide.model.actions import ActionLog
from fieldguide.model.check_sample import CheckSample
from fieldguide.model.class_prior import ClassPrior
from fieldguide.model.registry import ClassRegistry
from fieldguide.model.strangers import Strangers
from fieldguide.prediction.predictor import Predictor
from fieldguide.prediction.sample_index import SampleIndex
from fieldguide.validation.calibration import Calibration, calibrate
from fieldguide.validation.estimate import MOST_RIVALS
from fieldguide.words.fitting import RetainedWords

# A few names are usually broad ones, and often wrong. With this many and no example, their scores count half.
HALF_TRUSTED_NAMES = 4


@dataclass(frozen=True)
class Solution:
    """What a solver derived from the training state. It can always be derived again.

    Attributes:
        solver: The method that made it: the model's own, or plain similarity until that can start.
        result: Its columns for the classes with examples, its generator of the others, and its held-out scores.
        calibration: Applies to every column.
        as_unseen: The generator's columns for the targets of the validation, if any, and then the ``rivals``.
        rivals: Some of the other targets, which compete for the held-out samples.
    """

    solver: Method
    result: FitResult
    calibration: Calibration
    as_unseen: Head | None
    rivals: Integers

    @classmethod
    def of(cls, solver: Method, result: FitResult, descriptors: Descriptors) -> "Solution":
        calibration, as_unseen, rivals = result.calibration or calibrate(result.validation), None, np.arange(0)
        if result.validation:
            rivals = np.setdiff1d(np.flatnonzero(descriptors.described), result.validation[0].classes)
            rivals = rivals[:: 1 + len(rivals) // MOST_RIVALS]
            as_unseen = result.generator.head(descriptors[np.append(result.validation[0].classes, rivals)])
            as_unseen /= calibration.temperature
        return cls(solver, replace(result, training_state=None), calibration, as_unseen, rivals)


@dataclass(frozen=True)
class Pool:
    """A sample of unlabelled inputs: their features as given, their fingerprints, and which are long texts."""

    features: Floats
    keys: Keys
    is_long: Booleans

    @property
    def is_mostly_long(self) -> bool:
        return 2 * int(self.is_long.sum()) > len(self)

    def __len__(self) -> int:
        return len(self.keys)

    def without(self, keys: Keys) -> "Pool":
        stays = ~are_among(self.keys, keys)
        return self if stays.all() else Pool(self.features[stays], self.keys[stays], self.is_long[stays])


@dataclass(frozen=True)
class Model:
    """What a model was given, and what :mod:`~fieldguide.model.refresh` derives from that.

    Attributes:
        index: The samples learned.
        method: ``None`` in a stored model of a user's own method.
        class_prior: How common each class is expected to be.
        target_rows: ``(targets,)``: the table row of each class that has had examples.
        warm_up: The features of all the index's samples as given, for as long as every update starts from scratch.
        scaler: Prepares descriptors for the method.
        training_state: What the method keeps of the samples, once they are no longer in ``warm_up``.
        solution: ``None`` if there is no head yet, or if the head came from another version of the solver.
        pool: The unlabelled inputs that it adapts to after every change, if it was given any.
        chosen: The fingerprints of the inputs that it asked to have labelled, which are no random sample.
        actions: Kept once it has met a review or a labels file.
        words: Of some of the samples. ``None`` if the model goes by the average of a text alone, or takes no texts.
        strangers: The inputs that were labelled ``(none)``. They are no samples.
        check: Its check sample.
    """

    predictor: Predictor
    registry: ClassRegistry
    index: SampleIndex
    method: Method | None
    class_prior: ClassPrior
    target_rows: Integers
    warm_up: Floats | None
    scaler: DescriptorScaler | None = None
    training_state: Any = None
    solution: Solution | None = None
    pool: Pool | None = None
    chosen: Keys = field(default_factory=lambda: np.zeros(0, np.uint64))
    actions: ActionLog | None = None
    words: RetainedWords | None = None
    strangers: Strangers = field(default_factory=Strangers.empty)
    check: CheckSample | None = None

    @property
    def row_hash(self) -> str:
        return self.index.row_hash

    @property
    def learned_keys(self) -> Keys:
        return np.append(self.index.keys, self.strangers.keys)

    def with_chosen(self, keys: Keys) -> "Model":
        """The model that has asked for these inputs too. It takes effect when they are learned."""
        return replace(self, chosen=np.union1d(self.chosen, keys[self.index.find(keys) < 0]))

    def with_command(self, keys: Keys) -> "Model":
        """The model that knows these inputs to have been learned or forgotten just now."""
        return self if self.actions is None else replace(self, actions=self.actions.with_command(keys))

    def is_seen(self) -> Booleans:
        """For each table row, whether the class has examples."""
        seen = np.zeros(len(self.registry.table), bool)
        seen[self.index.table_rows] = True
        return seen

    def described_seen_rows(self) -> Integers:
        rows = np.flatnonzero(self.is_seen())
        return rows[self.registry.table.described(rows)]

    def names_share_the_space(self) -> bool:
        """Whether the embedded descriptions can be compared with the features as the head takes them."""
        transform = self.predictor.transform
        return self.registry.shared_space and transform is not None and transform.keeps_directions

    def needs_solving(self) -> bool:
        """Whether it has a head but no solution, as when another version of the solver saved it."""
        return self.solution is None and self.predictor.head is not None

    def can_continue(self) -> bool:
        """Whether enough is kept of the samples to learn more."""
        return self.warm_up is not None or self.training_state is not None

    def own_method(self) -> Method:
        """The method, for work that cannot be done without it."""
        if self.method is None:
            raise InputError(
                "This model was trained with custom code, which a model file never holds, so it can only predict. "
                "Train it again from Python."
            )
        return self.method

    def prepared(self, raw: RawDescriptors) -> Descriptors:
        assert self.scaler is not None
        return self.scaler(raw, self.registry.shared_space)

    def generated_head(self, raw: RawDescriptors) -> Head:
        """Calibrated columns for classes known by these descriptors alone. A blank one is never predicted."""
        assert self.solution is not None
        descriptors, size = self.prepared(raw), self.predictor.transformed_size
        classes = np.arange(len(descriptors))
        blocks = row_blocks(len(classes), max(8 * size, len(self.target_rows)))
        empty = Head.from_prototypes(np.zeros((0, size), np.float32))
        head = Head.join(empty, *(self.solution.result.generator.head(descriptors[classes[block]]) for block in blocks))
        head /= self.solution.calibration.temperature
        if len(self.index) == 0:
            head *= len(self.registry.active_rows) / (len(self.registry.active_rows) + HALF_TRUSTED_NAMES)
        head.bias[~raw.described] = NEVER
        return head
