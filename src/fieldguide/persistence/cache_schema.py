"""The section ``cache``, key by key: what a solver derived. Only the solver version that wrote it reads it.

A change to a generator's keys therefore needs no migration, only a higher ``solver_version`` in its method.
"""

from typing import Any

from fieldguide.methods.calibration import Calibration
from fieldguide.methods.eszsl import Bilinear
from fieldguide.methods.factory import METHODS
from fieldguide.methods.gaussian.experts import Panel
from fieldguide.methods.gaussian.method import GaussianGenerator
from fieldguide.methods.gaussian.regression import DescriptorSpace, Regression
from fieldguide.methods.gaussian.shared_space import SharedSpace
from fieldguide.methods.protocol import HeadGenerator
from fieldguide.methods.similarity import SimilarityGenerator
from fieldguide.model.state import Solution
from fieldguide.persistence.container import Record


def write_solution(solution: Solution) -> Record:
    """The section ``cache``."""
    return {
        "solver": solution.solver.name,
        "solver_version": solution.solver.solver_version,
        "offset": solution.calibration.offset,
        "temperature": solution.calibration.temperature,
        "generator": _write_generator(solution.generator),
    }


def read_solution(record: Record | None, training_state: Any) -> Solution | None:
    """From the section ``cache``; ``None`` unless this version of its solver wrote it."""
    if record is None or record["solver_version"] != METHODS[record["solver"]].solver_version:
        return None
    return Solution(
        solver=METHODS[record["solver"]](),
        generator=_read_generator(record["generator"], training_state),
        calibration=Calibration(offset=record["offset"], temperature=record["temperature"]),
    )


def _write_generator(generator: HeadGenerator) -> Record:
    if isinstance(generator, SimilarityGenerator):
        return {"kind": "similarity", "scale": generator.scale}
    if isinstance(generator, Bilinear):
        return {"kind": "bilinear", "matrix": generator.matrix}
    if isinstance(generator, GaussianGenerator):
        return {"kind": "gaussian", **_write_gaussian(generator)}
    return {"kind": "network"}  # its weights cannot be derived again, so they are in the training state


def _read_generator(record: Record, training_state: Any) -> HeadGenerator:
    if record["kind"] == "similarity":
        return SimilarityGenerator(scale=record["scale"])
    if record["kind"] == "bilinear":
        return Bilinear(matrix=record["matrix"])
    if record["kind"] == "gaussian":
        return _read_gaussian(record)
    network: HeadGenerator = training_state.network
    return network


def _write_gaussian(generator: GaussianGenerator) -> Record:
    panel = generator.panel
    return {
        "weights": generator.weights,
        "origin": panel.origin,
        "space": vars(panel.space),
        "regressions": [vars(regression) for regression in panel.regressions],
        "landmarks": panel.landmarks,
        "landmark_lengths": panel.landmark_lengths,
        "shared": None if panel.shared is None else vars(panel.shared),
    }


def _read_gaussian(record: Record) -> GaussianGenerator:
    panel = Panel(
        origin=record["origin"],
        space=DescriptorSpace(**record["space"]),
        regressions=[Regression(**regression) for regression in record["regressions"]],
        landmarks=record["landmarks"],
        landmark_lengths=record["landmark_lengths"],
        shared=None if record["shared"] is None else SharedSpace(**record["shared"]),
    )
    return GaussianGenerator(panel=panel, weights=record["weights"])
