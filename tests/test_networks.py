import numpy as np
import pytest
import torch
from worlds import SMALL

from fieldguide import CARNet, ClassNormalization
from fieldguide.methods.networks.recipe import Recipe
from fieldguide.methods.networks.training import FusedAdam

TABLE_4 = {
    "sun": (256, 5e-4, 100, 1600, 0.95, 0, 10),
    "cub": (256, 5e-3, 100, 256, 0.9, 0, 100),
    "awa1": (256, 5e-3, 50, 512, 1, 0.001, 10),
    "awa2": (128, 2e-3, 100, 1600, 1, 0, 10),
    "apy": (256, 1e-3, 50, 1024, 1, 0.01, 100),
}
TABLE_6 = {
    "sun": (0.4, 0.5, 1.2, 5e-4, 1e-3),
    "cub": (0.1, 0.9, 0.7, 5e-4, 1e-4),
    "awa1": (0.3, 1.0, 0.2, 5e-4, 1e-4),
    "awa2": (0.4, 0.5, 0.5, 5e-4, 1e-4),
    "apy": (0.2, 1.0, 1.0, 1e-3, 1e-3),
}


@pytest.mark.parametrize("name", TABLE_4)
def test_presets_are_the_papers_tables(name):
    keys = "batch_size learning_rate epochs hidden_size true_class_weight entropy_weight clip_norm"
    assert tuple(map(ClassNormalization(preset=name).settings().get, keys.split())) == TABLE_4[name]
    keys = "margin gamma circle_weight learning_rate weight_decay"
    assert tuple(map(CARNet(preset=name.upper()).settings().get, keys.split())) == TABLE_6[name]


@pytest.mark.parametrize(
    "method",
    [
        ClassNormalization(preset="cub", epochs=30),
        ClassNormalization(preset="apy", epochs=30, hidden_size=64, scale="auto"),
        CARNet(preset="notebook", epochs=30, hidden_size=64, gate_size=8, learning_rate=5e-3),
        ClassNormalization(architecture="linear", steps=100, learning_rate=0.02),
        ClassNormalization(class_norm="batch", descriptor_norm="zscore", precision="float32", **SMALL),
        CARNet(cosine=False, gate_size=8, **SMALL),
    ],
)
def test_each_variant_learns(world, method):
    assert world.score(world.fit(method)).zsl > 0.75


def test_without_calibration_the_seen_factor_multiplies_the_logits(world):
    plain, scaled = (world.fit(ClassNormalization(calibrate=False, seen_factor=factor, **SMALL)) for factor in (1, 0.5))
    ratio = scaled.decision_function(world.X_test) / plain.decision_function(world.X_test)
    assert np.median(ratio, 0) == pytest.approx(np.where(np.isin(np.sort(world.names), world.y), 0.5, 1))
    assert plain.estimate_ is None
    assert np.linalg.norm(plain.predictor_.head.weight, axis=0) == pytest.approx(4.5**2, rel=1e-4)


def test_the_fused_step_is_adam_after_clipping():
    ours, theirs = (torch.nn.Parameter(torch.tensor([3.0, -4.0])) for _ in range(2))
    fused = FusedAdam([ours], Recipe.of("classnorm", "notebook", {"clip_norm": 7.5, "weight_decay": 0.5}))
    reference = torch.optim.Adam([theirs], lr=0.3, weight_decay=0.5)
    for _ in range(5):
        fused.step([2 * ours.detach()], 0.3)
        theirs.grad = 2 * theirs.detach()
        torch.nn.utils.clip_grad_norm_([theirs], 7.5)
        reference.step()
    assert ours.tolist() == pytest.approx(theirs.tolist())


@pytest.mark.skipif(not (torch.cuda.is_available() or torch.backends.mps.is_available()), reason="needs a GPU")
def test_a_gpu_learns_as_well_as_the_cpu(world):
    on_gpu, on_cpu = (world.score(world.fit("carnet", device=device)).zsl for device in ("auto", "cpu"))
    assert on_gpu == pytest.approx(on_cpu, abs=0.1)
