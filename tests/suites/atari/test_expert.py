import pytest
import torch

from farroom.api import Setup
from farroom_suites.envs.atari.environment import Atari, AtariConfig

LIVES = 58


def make(copies, **settings):
    return Atari(AtariConfig(observation="ram", **settings), Setup(copies, 0, torch.device("cpu")))


def follow(env, steps, wander=lambda step, action: action):
    """Play the expert, and return the rewards and rooms [T, B], and the steps."""
    env.reset()
    played = [env.step(wander(step, env.expert())) for step in range(steps)]
    rewards = torch.stack([step.reward for step in played])
    return rewards, torch.stack([step.facts.room for step in played]), played


def test_the_expert_takes_the_key_leaves_the_room_and_then_stays_safe():
    rewards, rooms, played = follow(make(6), 400)
    for copy in range(6):
        assert [reward for reward in rewards[:, copy] if reward] == [100, 300]
        assert rooms[:, copy].unique_consecutive().tolist() == [1, 0]
    assert torch.equal(torch.stack([step.facts.success for step in played]), rooms == 0)
    assert played[-1].observation[:, LIVES].tolist() == [5] * 6


def test_the_expert_recovers_from_random_play_and_lost_lives():
    copies, generator = 8, torch.Generator().manual_seed(0)
    begins = torch.linspace(0, 150, copies)
    random = torch.randint(18, (100, copies), generator=generator).repeat_interleave(5, dim=0)

    def wander(step, action):
        return torch.where((begins <= step) & (step < begins + 25), random[step], action)

    rewards, rooms, played = follow(make(copies), 350, wander)
    assert (played[-1].observation[:, LIVES] < 5).any()
    assert rewards.sum(0).tolist() == [400] * copies
    assert (rooms[-1] != 1).all()


@pytest.mark.parametrize(("frame_skip", "sticky"), [(1, 0.25), (2, 0.5), (3, 0.0), (4, 0.5)])
def test_the_expert_succeeds_at_the_edges_of_the_settings_that_offer_it(frame_skip, sticky):
    env = make(1, frame_skip=frame_skip, sticky=sticky, max_frames=1_000)
    rewards, rooms, _ = follow(env, 1_000 // frame_skip)
    assert (rewards.sum(), rooms[-1]) == (400, 0)


@pytest.mark.parametrize("settings", [{"frame_skip": 8}, {"sticky": 0.75}, {"max_frames": 500}])
def test_no_expert_is_offered_for_other_settings(settings):
    env = make(1, **settings)
    assert not Atari.blueprint(env.config).has_expert
    with pytest.raises(NotImplementedError):
        env.expert()


@pytest.mark.slow
def test_the_expert_leaves_the_room_in_at_least_four_of_five_episodes():
    rewards, rooms, played = follow(make(200), 250)
    left = (rewards.sum(0) == 400) & (rooms[-1] == 0)
    steps = (rooms == 1).sum(0)[left] + 1
    unharmed = played[-1].observation[:, LIVES] == 5
    print(f"{left.sum()} of 200 left, {unharmed.sum()} with every life;", end=" ")
    print(f"steps: least {steps.min()}, median {steps.median()}, most {steps.max()}")
    assert left.float().mean() >= 0.8
