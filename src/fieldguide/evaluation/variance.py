"""The class-normalization paper's three statements about variance, and its study of attributes (Appendix G)."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from scipy.stats import normaltest
from torch import Tensor
from torch.nn import functional as F

from fieldguide.base.arrays import Floats
from fieldguide.base.devices import seeded
from fieldguide.data.xlsa17 import Benchmark
from fieldguide.nn import Embedder, cosine_similarities

SYNTHETIC_SIZES = (32, 128, 512, 2048, 8192)
SAMPLES = 1024
HIDDEN_SIZE = 512


def check_statements(features: Floats, descriptors: Floats, networks: int = 20, seed: int = 0) -> list[dict[str, Any]]:
    """The predicted and the measured variance of the logits of untrained networks.

    The statements assume features of mean zero. For others the mean square takes the variance's place, which is
    what the derivation gives.
    """
    z, attributes = (torch.tensor(array, dtype=torch.float32) for array in (features, descriptors))
    size, moment, unit = z.shape[1], float(z.square().mean()), F.normalize(attributes)
    length = float(attributes.square().sum(1).mean())

    def prototypes(rows: Tensor, **settings: Any) -> Tensor:
        network = Embedder(rows.shape[1], size, hidden_size=HIDDEN_SIZE, **settings)
        network[-1].register_parameter("bias", None)  # the statements are about the matrix alone
        result: Tensor = network(rows)
        return result

    def check(statement: int, case: str, predicted: float, logits: Callable[[], Tensor]) -> dict[str, Any]:
        # Over the random weights a logit's mean is zero, so its variance is its mean square.
        measured = float(np.mean([float(logits().square().mean()) for _ in range(networks)]))
        return {
            "statement": statement,
            "case": case,
            "feature_size": size,
            "predicted": predicted,
            "measured": measured,
        }

    linear, deep = partial(prototypes, architecture="linear"), partial(prototypes, architecture="preprint")
    longer = unit * unit.shape[1] ** 0.5  # keeps the layer's epsilon negligible; standardization removes the scale
    with seeded(seed, torch.device("cpu")), torch.no_grad():
        return [
            check(
                1,
                "cosine logits",
                size / (size - 2) ** 2,
                lambda: cosine_similarities(z, deep(attributes, class_norm="none")),
            ),
            check(2, "linear embedder, attributes as given", moment * length, lambda: z @ linear(attributes).T),
            check(2, "linear embedder, unit attributes", moment, lambda: z @ linear(unit).T),
            check(3, "deep embedder, class normalization", moment, lambda: z @ deep(longer).T),
        ]


def study_attributes(descriptors: Floats) -> dict[str, Any]:
    """Each varying attribute's D'Agostino-Pearson normality test, and its mean absolute correlation with the others."""
    values = descriptors[:, descriptors.std(0) > 0]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that there are few classes is plain from the result
        statistics, p_values = normaltest(values)
    correlations = np.abs(np.atleast_2d(np.corrcoef(values.T)))
    return {
        "attributes": values.shape[1],
        "chi_squared": statistics[np.isfinite(statistics)].tolist(),
        "not_normal": 100 * float(np.mean(p_values < 0.05)) if np.isfinite(p_values).all() else None,
        "correlations": ((correlations.sum(1) - 1) / max(len(correlations) - 1, 1)).tolist(),
        "correlation_if_independent": float(np.sqrt(2 / np.pi / (len(values) - 1))),
    }


def bench_variance(data: Benchmark, seed: int = 0) -> dict[str, Any]:
    """The statements on Gaussian features of several sizes and on the training features; and the attributes."""
    rng = np.random.default_rng(seed)
    synthetic = rng.gamma(2.0, size=(100, 64))  # skewed and of non-zero mean, as attributes are
    sources: list[tuple[str, Floats, Floats]] = [
        ("synthetic", rng.normal(size=(SAMPLES, size)), synthetic) for size in SYNTHETIC_SIZES
    ]
    sources.append(("real", data.features[rng.permutation(data.train)[:SAMPLES]], data.descriptors))
    rows = [
        {"features": name, **row}
        for name, z, attributes in sources
        for row in check_statements(z, attributes, seed=seed)
    ]
    return {"statements": rows, "attributes": study_attributes(data.descriptors)}
