import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.utils.env_checker import check_env

from farroom.api import Facts, Setup
from farroom_suites.envs.gym_wrapper import GymWrapper
from farroom_suites.envs.maze.environment import Maze, MazeConfig
from tests.trials import Clock


def make(name, **settings):
    return gymnasium.make(f"farroom_suites.gym:farroom/{name}-v0", **settings)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("observation", ["vector", "pixels"])
@pytest.mark.parametrize(("name", "settings"), [("Maze", {"tv": "static"}), ("Platformer", {})])
def test_gymnasiums_checks_pass_and_play_stays_in_the_space(name, settings, observation):
    env = make(name, observation=observation, sticky=0.25, render_mode="rgb_array", **settings)
    check_env(env.unwrapped)
    env.reset(seed=0)
    env.action_space.seed(0)
    for _ in range(300):
        seen, _, terminated, truncated, _ = env.step(env.action_space.sample())
        assert seen in env.observation_space
        if terminated or truncated:
            env.reset()


def test_an_episode_ends_on_its_final_observation_and_reset_gives_the_next_start():
    env = make("Maze", layout_seed=2)
    twin = Maze(MazeConfig(layout_seed=2), Setup(1, 0, torch.device("cpu")))
    start = twin.reset()[0]
    assert np.array_equal(env.reset(seed=0)[0], start)
    terminated = False
    while not terminated:
        action = twin.expert()
        expected = twin.step(action)
        seen, reward, terminated, truncated, info = env.step(action.item())
        assert np.array_equal(seen, expected.final_observation[0])
    assert (reward, truncated, info["is_success"]) == (1, False, True)
    assert info["room"] == expected.facts.room
    assert np.array_equal(env.reset()[0], start)


def test_a_seed_fixes_the_random_stream_of_every_later_episode():
    env = make("Maze", sticky=0.5)

    def episodes(seed):
        env.reset(seed=seed)
        played = []
        for _ in range(3):
            played.append(tuple(env.step(step % 4)[4]["cell"] for step in range(40)))
            env.reset()
        return played

    first = episodes(seed=1)
    assert episodes(seed=1) == first != episodes(seed=2)
    assert len(set(first)) == 3


def test_an_episode_that_succeeded_midway_says_so_at_its_last_step():
    class Early(Clock):
        def step(self, action):
            step = super().step(action)
            return step._replace(facts=Facts(success=step.facts.room == 1))

    env = GymWrapper(Early)
    env.reset()
    *_, terminated, _, info = [env.step(0) for _ in range(2)][-1]
    assert (terminated, info["is_success"]) == (True, True)


def test_wrong_settings_and_actions_are_refused():
    with pytest.raises(ValueError, match="layout_sed"):
        make("Maze", layout_sed=1)
    env = make("Maze").unwrapped
    env.reset()
    with pytest.raises(ValueError, match="not in Discrete"):
        env.step(99)
