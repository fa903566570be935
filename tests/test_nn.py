import math

import pytest
import torch

from fieldguide import nn


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


@pytest.mark.parametrize(("divisor", "expected"), [("std", 1.0), ("variance", 0.5)])
def test_class_norm_works_across_classes(divisor, expected):
    layer = nn.ClassNorm(1, divisor)
    assert layer(torch.tensor([[0.0], [2.0], [4.0]])).ravel().tolist() == pytest.approx(
        [-expected, 0, expected], abs=1e-4
    )
    assert (layer.running_mean.item(), layer.running_var.item()) == pytest.approx((0.2, 1.3))
    assert layer.eval()(torch.tensor([[1.5]])).item() == pytest.approx(1.3**0.5 if divisor == "std" else 1, abs=1e-4)


def test_dynamic_norm_gives_a_mean_squared_length_of_one():
    assert nn.DynamicNorm()(torch.randn(7, 5) * 9).square().sum(1).mean().item() == pytest.approx(1)


def test_circle_loss_matches_equation_8_and_its_weights_carry_no_gradient():
    cosines = torch.tensor([[0.5, 0.2, -0.9]], requires_grad=True)
    loss = nn.CircleLoss(margin=0.4, gamma=2)(cosines, torch.tensor([0]))
    product = math.exp(-2 * 0.9 * (0.5 - 0.6)) * (math.exp(2 * 0.6 * (0.2 - 0.4)) + 1)
    assert loss.item() == pytest.approx(math.log(1 + product))
    loss.backward()
    assert cosines.grad[0, 0].item() == pytest.approx(-2 * 0.9 * product / (1 + product))
    assert cosines.grad[0, 2] == 0


def test_softmax_loss_smooths_labels_and_rewards_entropy():
    p = [0.5, 0.3, 0.2]
    loss = nn.SoftmaxLoss(true_class_weight=0.9, entropy_weight=0.1)(torch.tensor([p]).log(), torch.tensor([0]))
    cross_entropy = -0.9 * math.log(0.5) - 0.05 * math.log(0.3) - 0.05 * math.log(0.2)
    assert loss.item() == pytest.approx(cross_entropy + 0.1 * sum(x * math.log(x) for x in p))


def test_refinement_starts_with_an_open_gate_and_never_mixes_classes():
    block, rows = nn.RefinementBlock(6, 4), torch.randn(5, 6)
    assert torch.equal(block.gate(torch.randn(5, 4)), torch.ones(5, 4))
    torch.nn.init.normal_(block.gate[1].weight)
    assert torch.allclose(block(rows)[2], block(rows[2:3])[0], atol=1e-6)


@pytest.mark.parametrize("distribution", ["uniform", "normal"])
@pytest.mark.parametrize(
    ("init", "variance"),
    [("classnorm", 1 / 30000), ("xavier", 2 / 400), ("kaiming-in", 2 / 100), ("kaiming-out", 2 / 300)],
)
def test_last_layer_variance(init, variance, distribution):
    embedder = nn.Embedder(5, 300, hidden_size=100, init=init, init_distribution=distribution)
    assert embedder[-1].weight.var().item() == pytest.approx(variance, rel=0.03)


def test_equation_6_gives_the_variance_asked_for():
    logits = nn.scale_for_variance(256, 3) ** 2 * nn.cosine_similarities(torch.randn(400, 256), torch.randn(400, 256))
    assert logits.var().item() == pytest.approx(3, rel=0.05)
