"""The section ``cache``, key by key: what a solver derived. Only the solver version that wrote it reads it.

A change to a generator's keys therefore needs no migration, only a higher ``solver_version`` in its method.
"""

from typing import Any

from fieldguide.methods.calibration import Calibration
from fieldguide.methods.estimate import HeldOutOutcomes
from fieldguide.methods.eszsl import Bilinear
from fieldguide.methods.factory import METHODS
from fieldguide.methods.gaussian.prototypes import PrototypeModel
from fieldguide.methods.gaussian.regression import DescriptorSpace, Regression
from fieldguide.methods.gaussian.shared_space import SharedSpace
from fieldguide.methods.gaussian.zero_shot import GaussianGenerator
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
        "held_out": _write_outcomes(solution.outcomes),
    }


def read_solution(record: Record | None, training_state: Any) -> Solution | None:
    """From the section ``cache``; ``None`` unless this version of its solver wrote it."""
    if record is None or record["solver_version"] != METHODS[record["solver"]].solver_version:
        return None
    return Solution(
        solver=METHODS[record["solver"]](),
        generator=_read_generator(record["generator"], training_state),
        calibration=Calibration(offset=record["offset"], temperature=record["temperature"]),
        outcomes=_read_outcomes(record["held_out"]),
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
    model = generator.prototypes
    space, shared = model.space, model.shared
    return {
        "weights": generator.weights,
        "origin": model.origin,
        "radius": model.radius,
        "space": {
            "column_weights": space.column_weights,
            "centre": space.centre,
            "radius": space.radius,
            "anchors": space.anchors,
            "mean_distance": space.mean_distance,
        },
        "regressions": [
            {"sharpness": r.sharpness, "coefficients": r.coefficients, "level": r.level} for r in model.regressions
        ],
        "landmarks": model.landmarks,
        "landmark_lengths": model.landmark_lengths,
        "shared": shared
        and {"centre": shared.centre, "scale": shared.scale, "slope": shared.slope, "blank_score": shared.blank_score},
        "inverses": model.inverses,
    }


def _read_gaussian(record: Record) -> GaussianGenerator:
    space, shared = record["space"], record["shared"]
    model = PrototypeModel(
        origin=record["origin"],
        radius=record["radius"],
        space=DescriptorSpace(
            space["column_weights"], space["centre"], space["radius"], space["anchors"], space["mean_distance"]
        ),
        regressions=[Regression(r["sharpness"], r["coefficients"], r["level"]) for r in record["regressions"]],
        landmarks=record["landmarks"],
        landmark_lengths=record["landmark_lengths"],
        shared=shared and SharedSpace(shared["centre"], shared["scale"], shared["slope"], shared["blank_score"]),
        inverses=record["inverses"],
    )
    return GaussianGenerator(prototypes=model, weights=record["weights"])


def _write_outcomes(outcomes: HeldOutOutcomes | None) -> Record | None:
    if outcomes is None:
        return None
    return {
        "features": outcomes.features,
        "targets": outcomes.targets,
        "from_seen": outcomes.from_seen,
        "best_of_side": outcomes.best_of_side,
        "best_seen": outcomes.best_seen,
        "best_withheld": outcomes.best_withheld,
        "best_unseen": outcomes.best_unseen,
    }


def _read_outcomes(record: Record | None) -> HeldOutOutcomes | None:
    if record is None:
        return None
    return HeldOutOutcomes(
        features=record["features"],
        targets=record["targets"],
        from_seen=record["from_seen"],
        best_of_side=record["best_of_side"],
        best_seen=record["best_seen"],
        best_withheld=record["best_withheld"],
        best_unseen=record["best_unseen"],
    )
