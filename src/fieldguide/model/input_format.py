"""What a model takes, and how other inputs are brought into that form or refused."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fieldguide.base.errors import InputError
from fieldguide.data.dataset import as_dataset
from fieldguide.data.inputs import EncoderSpec, Inputs, Kind
from fieldguide.data.names import Names


@dataclass(frozen=True)
class InputFormat:
    """What a model takes, so that features are never made differently for prediction than for training.

    Attributes:
        kind: What it was trained on. A matrix of ready features is accepted in any case.
        feature_size: Columns of the features.
        feature_names: Their headers, if it was trained on a table of numbers.
        encoder: What makes the features, unless they came ready.
    """

    kind: Kind
    feature_size: int
    feature_names: list[str] | None = None
    encoder: EncoderSpec | None = None

    def encoded(self, given: Any, device: str = "auto") -> Inputs:
        """The inputs as features in this format."""
        inputs = as_dataset(given, strings_are=self.kind).inputs
        if inputs.kind != "features":
            if self.encoder is None or inputs.kind != self.kind:
                raise InputError(
                    f"{inputs.prefix}The model takes {self.kind}, not {inputs.kind}. Give it what it was trained on."
                )
            from fieldguide.encoders import encode

            return encode(self.encoder, inputs, device)
        if (
            inputs.made_by
            and self.encoder
            and not (inputs.made_by[0].same_as(self.encoder) and inputs.made_by[1] == self.kind)
        ):
            theirs, ours = inputs.made_by[0], self.encoder
            raise InputError(
                f"{inputs.prefix}These features are of {inputs.made_by[1]} by {theirs.id} "
                f"({theirs.revision[:8]}), but the model's "
                f"are of {self.kind} by {ours.id} ({ours.revision[:8]}). Give the {self.kind} themselves."
            )
        if self.feature_names and inputs.feature_names and inputs.feature_names != self.feature_names:
            names = Names(inputs.feature_names)
            columns = [names.require(name, "the columns of the features") for name in self.feature_names]
            return replace(inputs, items=inputs.items[:, columns], feature_names=self.feature_names)
        if len(inputs) == 0:
            return replace(inputs, items=np.zeros((0, self.feature_size), np.float32))
        if inputs.items.shape[1] != self.feature_size:
            raise InputError(
                f"{inputs.prefix}The features have {inputs.items.shape[1]} columns, "
                f"but the model takes {self.feature_size}. "
                "Make them in the same way as for training."
            )
        return inputs
