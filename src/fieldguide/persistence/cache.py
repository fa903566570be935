"""The section ``cache``: what a solver derived, field by field as it lies in memory.

It can always be derived again, so it has no schema and no migrations. One that another version of the solver wrote,
or whose fields no longer fit, is left unread.
"""

from contextlib import suppress
from dataclasses import fields, is_dataclass
from typing import Any

from fieldguide.head import Head
from fieldguide.methods.eszsl import Bilinear
from fieldguide.methods.factory import METHODS
from fieldguide.methods.gaussian.prototypes import PrototypeModel
from fieldguide.methods.gaussian.regression import DescriptorSpace, Regression
from fieldguide.methods.gaussian.shared_space import SharedSpace
from fieldguide.methods.gaussian.zero_shot import GaussianGenerator
from fieldguide.methods.networks.generator import NetworkGenerator
from fieldguide.methods.protocol import FitResult
from fieldguide.methods.similarity import SimilarityGenerator
from fieldguide.model.state import Solution
from fieldguide.persistence.container import Record
from fieldguide.validation.calibration import Calibration, ValidationScores
from fieldguide.words.scorer import WordHead
from fieldguide.words.tfidf import TfidfHead
from fieldguide.words.weights import WordResult

# A file can name only these, so reading it imports and runs nothing else.
TYPES = {
    kind.__name__: kind
    for kind in (
        *(FitResult, Head, Calibration, ValidationScores, SimilarityGenerator, Bilinear, GaussianGenerator),
        *(PrototypeModel, DescriptorSpace, Regression, SharedSpace, WordResult, WordHead, TfidfHead),
    )
}


def write_solution(solution: Solution) -> Record:
    """The section ``cache``."""
    solver = solution.solver
    return {
        "solver": solver.name,
        "solver_version": solver.solver_version,
        "derived": _as_record([solution.result, solution.calibration, solution.as_unseen, solution.rivals]),
    }


def read_solution(record: Record | None, training_state: Any) -> Solution | None:
    """From the section ``cache``, if it can still be used."""
    with suppress(KeyError, TypeError):
        if record is not None and record["solver_version"] == METHODS[record["solver"]].solver_version:
            return Solution(METHODS[record["solver"]](), *_from_record(record["derived"], training_state))
    return None


def _as_record(value: Any) -> Any:
    if isinstance(value, NetworkGenerator):  # its weights cannot be derived again, so they are in the training state
        return {"type": "network"}
    if is_dataclass(value):
        parts = {field.name: _as_record(getattr(value, field.name)) for field in fields(value)}
        return {"type": type(value).__name__, "fields": parts}
    return list(map(_as_record, value)) if isinstance(value, list) else value


def _from_record(record: Any, training_state: Any) -> Any:
    if isinstance(record, list):
        return [_from_record(item, training_state) for item in record]
    if not isinstance(record, dict):
        return record
    if record["type"] == "network":
        return training_state.network
    return TYPES[record["type"]](**{key: _from_record(item, training_state) for key, item in record["fields"].items()})
