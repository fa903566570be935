"""What a model takes, and how other inputs are brought into that form or refused."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fieldguide.base.errors import InputError
from fieldguide.data.dataset import as_dataset
from fieldguide.data.encoder_spec import EncoderSpec, Kind
from fieldguide.data.inputs import Inputs
from fieldguide.data.names import Names
from fieldguide.data.skipping import require_readable


@dataclass(frozen=True)
class InputFormat:
    """What a model takes, so that features are never made differently for prediction than for training.

    Attributes:
        kind: What it was trained on. A matrix of ready features is accepted in any case.
        feature_size: Columns of the features.
        feature_names: Their headers, if it was trained on a table of numbers.
        encoder: What makes the features, unless they came ready.
        text_columns: The headers of the columns that its first texts were made of, if there was a choice.
    """

    kind: Kind
    feature_size: int
    feature_names: list[str] | None = None
    encoder: EncoderSpec | None = None
    text_columns: list[str] | None = field(default=None, compare=False)

    def encoded(self, given: Any, device: str = "auto") -> Inputs:
        """The inputs as features in this format, if all of them can be read."""
        data = as_dataset(given, strings_are=self.kind)
        inputs = self.features_of(data.inputs, device)
        require_readable(data, inputs)
        return inputs

    def encoded_as_far_as_readable(self, given: Any, device: str = "auto", needs_words: bool = True) -> Inputs:
        """The inputs as features in this format, with every row that cannot be used marked as unreadable."""
        inputs = as_dataset(given, strings_are=self.kind).inputs
        features = self.features_of(inputs, device, needs_words)
        return features.with_unusable_rows() if inputs.are_encoded else features

    def features_of(self, inputs: Inputs, device: str, needs_words: bool = True) -> Inputs:
        """The inputs as features in this format. Rows of features that came ready are not looked into."""
        if not inputs.are_encoded:
            if self.encoder is None or inputs.kind != self.kind:
                raise InputError(
                    f"{inputs.prefix}The model takes {self.kind}, not {inputs.kind}. Give it what it was trained on."
                )
            from fieldguide.encoders import encode, warn_of_language

            warn_of_language(self.encoder, inputs)
            inputs = encode(self.encoder, inputs, device, needs_words)
        if inputs.made_by and self.encoder:
            theirs, kind = inputs.made_by
            if not theirs.same_as(self.encoder) or kind != self.kind:
                ours = f"{self.kind} by {self.encoder.id} ({self.encoder.revision[:8]})"
                prepared = ", prepared in another way" if theirs.revision == self.encoder.revision else ""
                raise InputError(
                    f"{inputs.prefix}These features are of {kind} by {theirs.id} ({theirs.revision[:8]}), "
                    f"but the model's are of {ours}{prepared}. Give the {self.kind} themselves."
                )
        if self.feature_names and inputs.feature_names and inputs.feature_names != self.feature_names:
            names = Names(inputs.feature_names)
            columns = [names.require(name, "the columns of the features") for name in self.feature_names]
            return replace(inputs, items=inputs.items[:, columns], feature_names=self.feature_names)
        if len(inputs) == len(inputs.unreadable):  # then nothing has shown how wide they are
            return replace(inputs, items=np.broadcast_to(np.float32(np.nan), (len(inputs), self.feature_size)))
        if inputs.items.shape[1] != self.feature_size:
            raise InputError(
                f"{inputs.prefix}The features have {inputs.items.shape[1]} columns, "
                f"but the model takes {self.feature_size}. "
                "Make them in the same way as for training."
            )
        return inputs
