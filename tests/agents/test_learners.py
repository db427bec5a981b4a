import pytest
import torch
from torch import tensor

from farroom.api import Spaces
from farroom_agents.learners.dqn import DQN, DQNConfig
from farroom_agents.learners.learner import Learner
from farroom_agents.learners.ppo import PPO, PPOConfig
from farroom_agents.parts.replay import Replay, SampleIndices
from farroom_agents.parts.rewards import Stream, TaskReward
from farroom_suites.envs.gym_task import GymTask
from tests.trials import (
    CPU,
    OUTSIDE,
    Clock,
    Signs,
    brief,
    context_for,
    on_signs,
    start,
    train,
    transitions,
)

SPACES = Spaces((1,), torch.float32, 2)
ONE = torch.ones(1, 1)


def ppo_advantages(reward, **ends):
    """Three steps, an episodic stream and an endless one. A state's value is its observation."""
    context = context_for(SPACES, copies=1)
    streams = [
        Stream("r", TaskReward(), context, weight=1, discount=0.5, episodic=flag, scaling="raw")
        for flag in (True, False)
    ]
    ppo = PPO(PPOConfig(gae_lambda=1.0), context, streams)
    ppo.model.forward = lambda observation: (None, observation.expand(-1, 2))
    before, after = tensor([0.0, 0, 0]).view(3, 1, 1), tensor([0.0, 8, 0]).view(3, 1, 1)
    flags = {name: tensor(value)[:, None] for name, value in ends.items()}
    batch = transitions(before, after, extras={"values": before.expand(3, 1, 2)}, **flags)
    return ppo.advantages(batch, tensor(reward).view(3, 1, 1).expand(3, 1, 2), 0 * ONE)[:, 0].T


@pytest.mark.parametrize("as_on_a_gpu", [False, True])
def test_ppo_bootstraps_from_the_final_observation_at_a_time_limit_but_not_at_an_end(
    monkeypatch, as_on_a_gpu
):
    monkeypatch.setattr(torch.Tensor, "is_cpu", not as_on_a_gpu)
    assert ppo_advantages([0.0, 1, 0], truncated=[False, True, False])[0].tolist() == [2.5, 5, 0]
    assert ppo_advantages([0.0, 1, 0], terminated=[False, True, False])[0].tolist() == [0.5, 1, 0]


@pytest.mark.parametrize("end", ["terminated", "truncated"])
def test_the_next_episodes_reward_reaches_back_only_in_an_endless_stream(end):
    quiet, paid = (ppo_advantages([0.0, 0, pay], **{end: [False, True, False]}) for pay in (0, 4))
    assert (paid - quiet).tolist() == [[0, 0, 4], [1, 2, 4]]


def fitted_value(rewards, end, **settings):
    """DQN's value of an episode's first step, when the target network values everything at 8."""
    steps = len(rewards)
    config = DQNConfig(
        discount=0.5, n_step=1, rollout=steps, replay_ratio=4000 / steps, batch_size=16,
        learning_rate=0.02, sequence_length=2, **settings,
    )  # fmt: skip
    dqn = DQN(config, context_for(SPACES, copies=1))
    dqn.target = lambda observation: torch.full((len(observation), 2), 8.0)
    time = torch.arange(steps)[:, None]
    before = time[..., None].float()
    fields = {"reward": tensor(rewards)[:, None], end: time == steps - 1}
    dqn.store(transitions(before, before + 1, **fields))
    for share in (1, 1, 0.1, 0.02):
        dqn.optimiser.scale_rate(share)
        dqn.learn()
    return dqn.model(0 * ONE)[0, 0].item()


def test_dqn_bootstraps_at_a_time_limit_but_not_at_an_end():
    assert fitted_value([1.0], "truncated") == pytest.approx(1 + 0.5 * 8, abs=0.05)
    assert fitted_value([1.0], "terminated") == pytest.approx(1, abs=0.05)


def test_dqns_memory_has_the_environments_episode_boundaries():
    trial = start("dqn", 3 * 35, Clock, settings={"copies": 3, "rollout": 5})
    trial.agent.replay = Replay(trial.agent.context.spaces, 3, 100, CPU)
    while trial.advance():
        pass
    replay = trial.agent.replay
    at = SampleIndices(torch.arange(3), torch.ones(3, dtype=torch.int64))
    seen, valid = replay.observations(at, 60), replay.steps(at, 60).valid
    assert valid.sum() == 3 * 35
    assert ((seen[1:] - seen[:-1])[valid] == tensor([0.0, 1])).all()
    assert replay.begins.sum() == 18 + 12 + 9


def test_the_monte_carlo_return_is_mixed_into_dqns_target():
    expected = 0.75 * (0.5 * 8) + 0.25 * (0.25 * 32)
    value = fitted_value([0.0, 0, 32], "terminated", monte_carlo=0.25)
    assert value == pytest.approx(expected, abs=0.05)


def test_the_monte_carlo_return_bootstraps_at_a_time_limit():
    value = fitted_value([0.0, 0, 32], "truncated", monte_carlo=1.0)
    assert value == pytest.approx(0.25 * 32 + 0.125 * 8, abs=0.05)


def test_what_a_best_episode_earned_is_a_lower_bound_on_its_targets():
    """Half of the samples have the one-step target of 4, and half what was earned."""
    assert 6 < fitted_value([0.0, 0, 64], "terminated", best_share=0.5) < 15
    assert fitted_value([0.0, 0, 8], "terminated", best_share=0.5) == pytest.approx(4, abs=0.05)


@pytest.mark.parametrize(
    ("name", "own"),
    [
        ("ppo-rnd", {"approx_kl", "clip_fraction", "policy_loss", "explained_variance", "entropy"}),
        ("dqn-rnd", {"q_value", "td_error"}),
    ],
)
def test_a_learner_reports_what_it_is_debugged_with(name, own):
    settings = brief(name) | {"bonus_scaling": "raw", "bonus_weight": 3.0, "bonus_fade": 0.0}
    found = train(name, 512, settings=settings).curve[-1].diagnostics
    assert found.keys() >= own | {"gradient_norm", "value_loss"}
    assert found["bonus_weighted"] == pytest.approx(3 * found["bonus_reward"])


@pytest.mark.parametrize("name", ["ppo", "dqn"])
def test_the_score_is_raw_while_learning_is_clipped(name, monkeypatch):
    learned_from, compute_rewards = set(), Learner.compute_rewards

    def watched(learner, batch):
        rewards, diagnostics = compute_rewards(learner, batch)
        learned_from.update(rewards.flatten().tolist())
        return rewards, diagnostics

    monkeypatch.setattr(Learner, "compute_rewards", watched)
    outcome = train(name, 64, Clock, settings={"copies": 2, "reward_scaling": "clipped"})
    assert outcome.figures.score == 400
    assert learned_from == {0, 1}


@pytest.mark.parametrize("pixels", [False, True])
@pytest.mark.parametrize("name", ["ppo", "dqn", "bc", "dagger", "gail"])
def test_each_learner_solves_a_small_task(name, pixels):
    assert on_signs(name, {"pixels": pixels}).success >= 0.9


@pytest.mark.parametrize("name", ["ppo", "bc", "dagger", "dart", "gail", "airl"])
def test_continuous_actions_are_learned(name):
    settings = {"learning_rate": 3e-3}
    assert on_signs(name, {"continuous": True}, settings, steps=36_000).success >= 0.9


def test_bfloat16_learns_too():
    assert on_signs("ppo", settings={"bfloat16": True}).success >= 0.9


@pytest.mark.parametrize("name", ["ppo", "dqn"])
def test_cartpole_is_solved(name):
    assert train(name, 100_000, GymTask, {"id": "CartPole-v1"}).figures.score >= 475


@pytest.mark.parametrize("name", OUTSIDE)
def test_stable_baselines3_learns_on_the_meter_and_stops_at_the_budget(name):
    pytest.importorskip("stable_baselines3")
    outcome = train(
        name, 12_010, Signs, settings={"rollout": 16, "batch_size": 128}, episodes=64, marks=2
    )
    assert outcome.figures.steps == 12_000
    assert [point.step for point in outcome.curve] == [6005, 12_010]
    assert outcome.figures.success >= 0.9
