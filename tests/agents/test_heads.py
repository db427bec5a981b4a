import math

import pytest
import torch
from torch import distributions
from torch.testing import assert_close

from farroom_agents.parts.heads import Autoregressive, Latent, Mixture, normal_divergence
from farroom_suites.envs.lessons.obstacle import Obstacle
from tests.trials import train


def test_a_mixtures_likelihood_is_torchs():
    torch.manual_seed(0)
    head = Mixture(2, 3)
    outputs, action = torch.randn(5, head.inputs), torch.randn(5, 2)
    logits, mean, deviation = head._parts(outputs)
    parts = distributions.Independent(distributions.Normal(mean, deviation), 1)
    theirs = distributions.MixtureSameFamily(distributions.Categorical(logits=logits), parts)
    assert_close(head.log_prob(outputs, action), theirs.log_prob(action))


def test_the_divergence_from_the_prior_by_hand():
    divergence = normal_divergence(torch.tensor([[0.0, 2.0]]), torch.tensor([[math.e, 1.0]]))
    assert divergence.item() == pytest.approx((math.e**2 - 1) / 2 - 1 + 2)


def test_autoregressive_chances_sum_to_1_and_are_those_of_its_samples():
    torch.manual_seed(0)
    head, outputs = Autoregressive(2, 3, 4), torch.randn(1, 4)
    grid = torch.cartesian_prod(*[torch.tensor([-1.0, 0.0, 1.0])] * 2)
    chances = head.log_prob(outputs.expand(9, -1), grid).exp()
    assert chances.sum().item() == pytest.approx(1)
    samples = head.sample(outputs.expand(20_000, -1))
    assert_close((samples[:, None] == grid).all(2).float().mean(0), chances, atol=0.015, rtol=0)


@pytest.mark.parametrize(
    "make", [lambda: Mixture(2, 3), lambda: Latent(2, 1, 8), lambda: Autoregressive(2, 5, 8)]
)
def test_a_head_never_waits_for_the_device(make):
    head = make().to("meta")
    outputs = torch.zeros(4, head.inputs, device="meta")
    for action in (head.sample(outputs), head.mode(outputs)):
        assert action.shape == (4, 2)
        assert head.log_prob(outputs, action).shape == (4,)


@pytest.mark.parametrize("head", ["plain", "mixture", "latent", "autoregressive"])
def test_only_heads_with_several_modes_pass_the_obstacle_and_by_both_sides(head):
    settings = {
        "head": head,
        "width": 48,
        "learning_rate": 5e-3,
        "updates": 1200,
        "batch_size": 128,
    }
    found = train(
        "bc", 1, Obstacle, None, settings, episodes=256, demonstrations=500
    ).figures.metrics
    assert found["hit_share"] > 0.8 if head == "plain" else found["rarer_side"] > 0.25
