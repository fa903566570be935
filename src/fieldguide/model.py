"""Everything a trained model consists of, and how it is stored. Changes make a new one, so a failure alters nothing."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fieldguide.arrays import Booleans, Floats, Integers, row_blocks
from fieldguide.catalogue import Catalogue
from fieldguide.descriptors import RawDescriptors
from fieldguide.errors import InputError
from fieldguide.files import PathLike
from fieldguide.head import NEVER, Head
from fieldguide.ledger import Ledger
from fieldguide.methods import Describer, Method, make_method
from fieldguide.predictor import Predictor
from fieldguide.storage import open_model, write_model


@dataclass(frozen=True)
class History:
    """What has been learned.

    Attributes:
        ledger: Which samples.
        taught: The rows of the classes that have had examples, in the order that the method numbers them.
        opening: The features of all the ledger's samples, for as long as they are too few to settle anything.
    """

    ledger: Ledger
    taught: Integers
    opening: Floats | None


@dataclass(frozen=True)
class Model:
    """A predictor with what it needs to change. ``method`` is ``None`` in a stored model of a user's own method."""

    predictor: Predictor
    catalogue: Catalogue
    history: History
    method: Method | None
    describer: Describer | None = None
    memory: Any = None

    def seen(self) -> Booleans:
        """Which rows of the class table have examples."""
        seen = np.zeros(len(self.catalogue.classes), bool)
        seen[self.history.ledger.classes] = True
        return seen

    def own_method(self) -> Method:
        """The method, for work that cannot be done without it."""
        if self.method is None:
            raise InputError(
                "This model was trained with custom code, which a model file never holds, so it can only predict. "
                "Train it again from Python."
            )
        return self.method

    def columns_for(self, raw: RawDescriptors, seenness: Floats | float = 0.0) -> Head:
        """Calibrated columns for classes known by these descriptors alone."""
        catalogue, size = self.catalogue, self.predictor.inputs.feature_size
        self.own_method()
        if self.describer is None:
            # Plain similarity, at about the temperature that such encoders are trained with.
            sharpness = 20 if catalogue.text_encoder and catalogue.text_encoder.family == "sentence" else 100
            head = Head.from_prototypes(np.nan_to_num(raw.texts) * sharpness)
        else:
            descriptors, rows = catalogue.prepared(raw), np.arange(len(raw.texts))
            parts = row_blocks(len(rows), max(8 * size, len(self.history.taught)))
            nothing = Head.from_prototypes(np.zeros((0, size), np.float32))
            head = Head.join(nothing, *(self.describer.head(descriptors[rows[part]]) for part in parts))
        return catalogue.calibration.apply(head, seenness)

    def described_columns(self, rows: Integers, seenness: Floats | float = 0.0) -> Head:
        """Calibrated columns for these rows of the class table. A class with a blank descriptor is never predicted."""
        head = self.columns_for(self.catalogue.classes.raw(rows), seenness)
        head.bias[~self.catalogue.classes.described(rows)] = NEVER
        return head

    def save(self, path: PathLike) -> None:
        """Write the model file, atomically."""
        sections = {"predict": self.predictor, "describe": self.catalogue, "learn": self.history}
        if self.method is not None and self.method.storable:
            sections |= {"describe.method": self.describer, "learn.method": self.memory}
        write_model(path, sections)

    @classmethod
    def load(cls, path: PathLike) -> "Model":
        """Read all of a model file."""
        with open_model(path) as file:
            predictor = file.read("predict", Predictor)
            parts = predictor, file.read("describe", Catalogue), file.read("learn", History)
            if "describe.method" not in file.metadata:
                return cls(*parts, method=None)
            method = make_method(predictor.about.method, predictor.about.settings)
            assert method.describer_type is not None
            assert method.memory_type is not None
            describer: Describer | None = file.read("describe.method", method.describer_type)
            return cls(*parts, method, describer, file.read("learn.method", method.memory_type))
