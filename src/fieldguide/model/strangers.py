"""The inputs that a model was told fit no class."""

from dataclasses import dataclass

import numpy as np

from fieldguide.base.arrays import Floats, are_among
from fieldguide.base.fingerprints import Keys, shuffled

MOST_RETAINED = 2**11


@dataclass(frozen=True)
class Strangers:
    """The fingerprints of all, in a random order that depends on them alone, and the features of the first ones."""

    keys: Keys
    features: Floats

    @classmethod
    def empty(cls) -> "Strangers":
        return cls(np.zeros(0, np.uint64), np.zeros((0, 0), np.float32))

    def __len__(self) -> int:
        return len(self.keys)

    def without(self, keys: Keys) -> "Strangers":
        stays = ~are_among(self.keys, keys)
        return self if stays.all() else Strangers(self.keys[stays], self.features[stays[: len(self.features)]])

    def with_more(self, keys: Keys, features: Floats) -> "Strangers":
        """None of these may be here already."""
        if len(keys) == 0:
            return self
        kept, held = len(self.features), np.vstack([self.features, features]) if len(self.features) else features
        all_keys = np.concatenate([self.keys[:kept], keys, self.keys[kept:]])
        order = np.argsort(shuffled(all_keys, 0))
        first = order[np.cumsum(order >= len(held)) == 0][:MOST_RETAINED]
        return Strangers(all_keys[order], np.asarray(held[first]))
