"""The shared parts, on numbers worked out by hand."""

import copy
import math

import pytest
import torch
from torch import tensor
from torch.testing import assert_close

from farroom.api import Spaces
from farroom_agents.imitation.adversarial import discriminator_loss
from farroom_agents.imitation.gail import imitation_reward
from farroom_agents.learners.dqn import Minibatch as DQNMinibatch
from farroom_agents.learners.dqn import action_gap, double_q_value, dqn_loss
from farroom_agents.learners.ppo import (
    Minibatch,
    PolicyOutputs,
    PPOConfig,
    explained_variance,
    ppo_loss,
)
from farroom_agents.parts.actions import Categorical, Gaussian
from farroom_agents.parts.batches import shuffled
from farroom_agents.parts.exploration import epsilon_greedy
from farroom_agents.parts.networks import Network
from farroom_agents.parts.normalisation import ReturnScale, RunningMeanStd
from farroom_agents.parts.optimiser import Optimiser
from farroom_agents.parts.returns import discounted_sum, gae, n_step_return, running_sum
from tests.trials import CPU


def test_advantages_sum_decayed_errors_until_the_episode_ends():
    reward, value, following, goes_on = (
        tensor(row)[:, None, None]
        for row in ([1.0, 2, 4], [1.0, 2, 2], [2.0, 0, 6], [True, False, True])
    )
    result = gae(reward, value, following, goes_on, tensor([0.5]), 0.5)
    assert result.flatten().tolist() == [1, 0, 5]
    result = gae(reward, value, following, goes_on | True, tensor([0.5]), 0.5)
    assert result.flatten().tolist() == [1 + 1.25 / 4, 1.25, 5]


@pytest.mark.parametrize("steps", [1, 2, 7, 16, 37])
def test_the_scans_agree_with_plain_loops(steps):
    torch.manual_seed(steps)
    value, decay = torch.rand(2, steps, 3)
    backward, forward = [torch.zeros(3)], [torch.ones(3)]
    for t in range(steps):
        backward.insert(0, value[-1 - t] + decay[-1 - t] * backward[0])
        forward.append(value[t] + decay[t] * forward[-1])
    assert_close(discounted_sum(value, decay), torch.stack(backward[:-1]))
    assert_close(running_sum(value, decay, forward[0]), torch.stack(forward[1:]))


def test_an_n_step_return_bootstraps_after_n_steps_or_where_its_trace_is_cut():
    reward, value = tensor([1.0, 2, 4, 8]), tensor([10.0, 20, 40, 80])
    half, whole = torch.full((4,), 0.5), torch.ones(4)
    assert n_step_return(reward, half, value, whole, 1).tolist() == [6, 12, 24, 48]
    assert n_step_return(reward, half, value, whole, 3).tolist() == [3 + 5, 6 + 10]
    assert n_step_return(reward, half, value, tensor([1.0, 0, 1, 1]), 3).tolist() == [2 + 5, 12]
    assert n_step_return(reward, half, value, half, 2)[0] == 1 + 0.5 * (10 + 12) / 2


def test_ppos_loss_takes_the_pessimistic_side_of_the_clip():
    ratio, advantage = tensor([1.5, 1.5, 0.5, 0.5, 1.0]), tensor([1.0, -1, 2, -2, 0])
    outputs = PolicyOutputs(ratio.log(), tensor(2.0), torch.zeros(5, 2))
    batch = Minibatch(None, torch.zeros(5), advantage, tensor([1.0, 3]).expand(5, 2))
    loss, found = ppo_loss(outputs, batch, PPOConfig(clip=0.2, value_weight=0.5), 0.25)
    assert_close(found["policy_loss"], -tensor((1.2 - 1.5 + 1 - 1.6) / 5))
    assert_close(loss, found["policy_loss"] + 0.5 * (1 + 9) - 0.25 * 2)
    assert_close(found["clip_fraction"], tensor(0.8))
    assert_close(found["approx_kl"], -2 * tensor(0.75).log() / 5)


def test_explained_variance_is_1_for_exact_values_and_0_for_a_constant():
    target = tensor([[1.0], [2], [6]])
    found = [explained_variance(value, target) for value in (target, 0 * target, target / 2)]
    assert_close(torch.stack(found), tensor([1, 0, 0.75]))


@pytest.mark.parametrize(("huber", "total"), [(False, 0.125 + 4.5), (True, 0.125 + 2.5)])
def test_dqns_loss_counts_only_the_chosen_actions_of_real_steps(huber, total):
    values = tensor([[1.0, 9], [9, 2], [7, 7]])
    batch = DQNMinibatch(None, tensor([0, 1, 0]), tensor([1.5, 5, 0]), tensor([1.0, 1, 0]))
    loss, found = dqn_loss(values, batch, huber=huber)
    assert_close(loss, tensor(total / 3))
    assert_close([found["q_value"], found["td_error"]], [tensor(1.5), tensor(1.75)])


def test_double_q_judges_one_networks_choice_by_the_other():
    assert double_q_value(tensor([[1.0, 2]]), tensor([[9.0, 3]])).tolist() == [3]


def test_advantage_learning_lowers_only_the_worse_actions():
    values = tensor([[1.0, 3], [1, 3]])
    assert action_gap(values, tensor([0, 1])).tolist() == [2, 0]


def test_epsilon_greedy_strays_at_its_rate():
    torch.manual_seed(0)
    actions = epsilon_greedy(tensor([0.0, 1, 0, 0]).expand(20_000, 4), 0.4)
    assert_close(actions.bincount() / 20_000, tensor([0.1, 0.7, 0.1, 0.1]), atol=0.01, rtol=0)


def test_categorical_samples_follow_the_probabilities_that_it_reports():
    torch.manual_seed(0)
    chances = tensor([0.5, 0.25, 0.25])
    logits = (chances.log() + 7).expand(20_000, 3)
    action = Categorical().sample(logits)
    log_p, entropy = Categorical().log_prob_and_entropy(logits, action)
    assert_close(action.bincount() / 20_000, chances, atol=0.01, rtol=0)
    assert_close(log_p, chances.log()[action])
    assert_close(entropy, tensor(1.5 * math.log(2)))


def test_the_gaussian_head_agrees_with_torchs_normal():
    head, mean, action = Gaussian(2), tensor([[0.0, 1]]), tensor([[0.5, -1]])
    normal = torch.distributions.Normal(mean, head.log_deviation.exp())
    log_p, entropy = head.log_prob_and_entropy(mean, action)
    assert_close(log_p, normal.log_prob(action).sum(1))
    assert_close(entropy, normal.entropy().sum())


def test_moments_of_batches_equal_those_of_all_rows():
    torch.manual_seed(0)
    rows, moments = torch.randn(50, 3) * 4 + torch.arange(50)[:, None], RunningMeanStd((3,), CPU)
    for part in rows.split([1, 30, 19]):
        moments.add(part)
    assert_close(moments.mean.float(), rows.mean(0))
    assert_close(moments.deviation(), rows.std(0, correction=0))


def test_the_return_filter_runs_along_time_and_not_across_copies():
    scale = ReturnScale(0.5, 2, CPU)
    scale.add(tensor([[4.0, 0], [0, 8], [2, 0]]))
    scale.add(tensor([[0.0, 0]]))
    sums = tensor([4.0, 2, 3, 1.5, 0, 8, 4, 2])
    assert_close(scale.scaled(tensor(1.0)), 1 / sums.std(correction=0))


def test_a_return_scale_with_a_memory_follows_the_recent_rewards():
    scale = ReturnScale(0.0, 2, CPU, memory=2)
    for size in [1000.0] * 5 + [1.0] * 40:
        scale.add(tensor([[size, -size]]))
    assert_close(scale.scaled(tensor(1.0)), tensor(1.0))


def test_an_episodic_return_filter_restarts_after_an_episode():
    scale = ReturnScale(0.5, 1, CPU)
    scale.add(tensor([[4.0], [2], [2]]), tensor([[True], [False], [True]]))
    assert (float(scale.moments.mean), float(scale.sums)) == (3, 0)


def test_the_discriminators_loss_and_reward():
    three_to_one = tensor([math.log(3)])
    assert_close(discriminator_loss(three_to_one, three_to_one), -tensor(0.75 * 0.25).log())
    assert_close(imitation_reward(three_to_one), tensor([math.log(4)]))


@pytest.mark.parametrize("shape", [(5,), (3, 11, 9)])
def test_the_optimiser_steps_as_torchs_adam_does_after_clipping(shape):
    torch.manual_seed(0)
    ours = Network(Spaces(shape, torch.float32, 1), 8, 2)
    theirs, inputs = copy.deepcopy(ours), torch.randn(4, *shape)
    optimiser = Optimiser(ours, 0.02, max_norm=0.1, epsilon=1e-3)
    optimiser.scale_rate(0.5)
    adam = torch.optim.Adam(theirs.parameters(), 0.01, eps=1e-3)
    for _ in range(5):
        optimiser.minimise(ours(inputs).square().sum())
        adam.zero_grad()
        theirs(inputs).square().sum().backward()
        torch.nn.utils.clip_grad_norm_(theirs.parameters(), 0.1)
        adam.step()
    assert_close(ours.state_dict(), theirs.state_dict())


@pytest.mark.parametrize("shape", [(1, 2, 3), (3, 24, 20), (3, 15, 17), (4, 84, 84), (1, 70, 65)])
def test_a_network_sees_every_corner_of_its_picture(shape):
    torch.manual_seed(0)
    picture = torch.rand(4, *shape, requires_grad=True)
    Network(Spaces(shape, torch.float32, 1), 16, 1)(picture).sum().backward()
    assert picture.grad.abs().sum((0, 1)).all()


def test_minibatches_take_each_row_once():
    parts = shuffled(10, 4, CPU)
    assert [len(part) for part in parts] == [4, 3, 3]
    assert sorted(torch.cat(parts).tolist()) == list(range(10))
    assert len(torch.cat(shuffled(100, 10, CPU, share=0.25)).unique()) == 25
