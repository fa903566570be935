"""The class-normalization paper's three statements about variance, and its study of attributes (Appendix G)."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from scipy.stats import normaltest
from torch import Tensor, nn
from torch.nn import functional as F

from fieldguide.arrays import Floats
from fieldguide.data.xlsa17 import Benchmark
from fieldguide.devices import seeded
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

    def embedder(**settings: Any) -> nn.Module:
        network = Embedder(attributes.shape[1], size, hidden_size=HIDDEN_SIZE, **settings)
        network[-1].bias = None  # the statements are about the matrix alone
        return network

    cases: list[tuple[int, str, float, Callable[[], Tensor]]] = [
        (1, "cosine logits", size / (size - 2) ** 2, lambda: cosine_similarities(z, embedder(architecture="preprint", class_norm="none")(attributes))),
        (2, "linear embedder, attributes as given", moment * length, lambda: z @ embedder(architecture="linear")(attributes).T),
        (2, "linear embedder, unit attributes", moment, lambda: z @ embedder(architecture="linear")(unit).T),
        # Longer rows keep the layer's epsilon negligible; standardization removes their scale again.
        (3, "deep embedder, class normalization", moment, lambda: z @ embedder(architecture="preprint")(unit * unit.shape[1] ** 0.5).T),
    ]  # fmt: skip
    with seeded(seed, torch.device("cpu")), torch.no_grad():
        return [
            # Over the random weights a logit's mean is zero, so its variance is its mean square.
            {"statement": statement, "case": case, "feature_size": size, "predicted": predicted,
             "measured": float(np.mean([float(logits().square().mean()) for _ in range(networks)]))}
            for statement, case, predicted, logits in cases
        ]  # fmt: skip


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
    """The statements on Gaussian features of several sizes and on the data set's training features; and its attributes."""
    rng = np.random.default_rng(seed)
    synthetic = rng.gamma(2.0, size=(100, 64))  # skewed and of non-zero mean, as attributes are
    sources = [("synthetic", rng.normal(size=(SAMPLES, size)), synthetic) for size in SYNTHETIC_SIZES]
    sources.append(("real", data.features[rng.permutation(data.train)[:SAMPLES]], data.descriptors))
    rows = [{"features": name, **row} for name, *arrays in sources for row in check_statements(*arrays, seed=seed)]  # type: ignore[arg-type]
    return {"statements": rows, "attributes": study_attributes(data.descriptors)}
