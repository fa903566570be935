"""The papers' ablations. Every row is a few changed settings of the one network."""

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from fieldguide import __version__
from fieldguide.base.errors import InputError, listing
from fieldguide.base.files import PathLike, replacing
from fieldguide.base.progress import progress_bar
from fieldguide.data.xlsa17 import Benchmark
from fieldguide.evaluation.runs import over_runs, seeds_of
from fieldguide.evaluation.zsl import FIGURES, bench_zsl
from fieldguide.methods import Method, make_method

# The preprint's model and inputs, on the preset's schedule.
_PREPRINT = {
    "architecture": "preprint",
    "class_norm": "std",
    "descriptor_norm": "unit",
    "prepare_inputs": False,
    "scale": 5.0,
}
_INITS = {
    "Xavier": "xavier",
    "Xavier fan-in": "xavier-in",
    "Xavier fan-out": "xavier-out",
    "Kaiming fan-in": "kaiming-in",
    "Kaiming fan-out": "kaiming-out",
}
_NORMS = {"": "none", " + batch norm": "batch", " + standardization": "std"}

# For each study: the method, the settings that its rows share, and each row's own.
STUDIES: dict[str, tuple[str, dict[str, Any], dict[str, dict[str, Any]]]] = {
    "classnorm": (  # Tables 1 and 7
        "classnorm",
        _PREPRINT,
        {
            "class normalization": {},
            "without normalize + scale": {"cosine": False},
            "without attribute normalization": {"descriptor_norm": "zscore"},
            "without either": {"cosine": False, "descriptor_norm": "zscore"},
            "without standardization": {"class_norm": "none"},
            "dynamic normalization": {"class_norm": "dynamic", "init": "xavier-out"},
            **{
                f"{name}{plus}": {"init": init, "class_norm": norm}
                for plus, norm in _NORMS.items()
                for name, init in _INITS.items()
            },
        },
    ),
    "carnet": (  # Table 4
        "carnet",
        {},
        {
            "cross-entropy only": {"blocks": 0, "circle_weight": 0.0},
            "with refinement": {"circle_weight": 0.0},
            "with circle loss": {"blocks": 0},
            "with both, dot product": {"cosine": False},
            "CARNet": {},
        },
    ),
    "sweep": (  # Figure 3
        "carnet",
        {"circle_weight": 0.8},
        {f"margin {m}, gamma {g}": {"margin": m, "gamma": g} for m in (0.1, 0.4, 0.7) for g in (0.3, 0.6, 0.9)},
    ),
}


def bench_ablation(
    data: Benchmark,
    studies: Sequence[str] = tuple(STUDIES),
    seeds: int | Sequence[int] = 3,
    settings: dict[str, Any] | None = None,
    journal: PathLike | None = None,
    device: str = "auto",
) -> list[dict[str, Any]]:
    """One result for each row of the studies, with means and deviations over seeds in percent.

    ``seeds`` is a count, or the seeds. ``settings`` change every row, but a row's own take precedence. ``journal`` is
    a folder that keeps each finished run, so that an interrupted study resumes.
    """
    if unknown := [study for study in studies if study not in STUDIES]:
        raise InputError(f"There is no study {listing(unknown)}. Choose from {listing(STUDIES)}.")
    methods = {
        (study, row): make_method(STUDIES[study][0], STUDIES[study][1] | (settings or {}) | changes)
        for study in studies
        for row, changes in STUDIES[study][2].items()
    }
    digest, rows = _digest(data), []
    with progress_bar(len(methods) * len(seeds_of(seeds)), "Training", "runs") as bar:
        for (study, row), method in methods.items():
            runs = []
            for seed in seeds_of(seeds):
                runs.append(_run(data, digest, method, seed, device, journal))
                bar.update()
            rows.append({"study": study, "row": row, **over_runs(runs, FIGURES), "runs": runs})
    return rows


def _digest(data: Benchmark) -> str:
    digest = hashlib.sha256(repr(data.names).encode())
    for array in (data.features, data.targets, data.descriptors, data.train, data.test):
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


def _run(data: Benchmark, digest: str, method: Method, seed: int, device: str, journal: PathLike | None) -> Any:
    """One run's figures, from the journal if it has them."""
    if journal is None:
        return bench_zsl(data, method, [seed], device)["runs"][0]
    identity = json.dumps([__version__, digest, method.name, method.settings(), seed, device], sort_keys=True)
    entry = Path(journal, hashlib.sha256(identity.encode()).hexdigest()[:32] + ".json")
    with suppress(OSError, ValueError):
        return json.loads(entry.read_bytes())
    run = bench_zsl(data, method, [seed], device)["runs"][0]
    entry.parent.mkdir(parents=True, exist_ok=True)
    with replacing(entry) as scratch:
        scratch.write_text(json.dumps(run), encoding="utf-8")
    return run
