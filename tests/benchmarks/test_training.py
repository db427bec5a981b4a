"""Both sides have the same network, batch sizes and number of updates."""

import pytest
import torch

from farroom.api import Context, Setup
from farroom_agents.parts.networks import Network
from farroom_suites.envs.atari.environment import Atari
from farroom_suites.envs.maze.environment import Maze, MazeConfig
from tests.benchmarks.sides import ENDLESS, PLAIN_DQN, training
from tests.trials import CPU, agent_named

pytestmark = pytest.mark.bench

PPO = {"copies": 128, "rollout": 32, "width": 128, "epochs": 2, "batch_size": 1024}
STEPS = 8 * 4096


class Unmetered:
    """The peer gets the batched environment without paying for the meter."""

    def __init__(self, env):
        self.observation, self.step = env.reset(), env.step


def stable_baselines3(name, steps, kind, settings, own_env=None):
    pytest.importorskip("stable_baselines3")
    from farroom_agents.sb3.bridge import shared_options

    agent, task = agent_named(name), kind.Config()
    blueprint = kind.blueprint(task)
    config = agent.Config.resolve(settings | {"anneal": False}, blueprint)
    peer = agent(config, Context(blueprint.spaces, config.copies, ENDLESS, 0, CPU))
    if own_env:
        options = shared_options(config, blueprint.spaces)
        model = peer.build(env=own_env(config.copies), device=CPU, **options)
    else:
        model = peer.model
        model.env.env = Unmetered(kind(task, Setup(config.copies, 0, CPU)))

    def train():
        before = model.num_timesteps
        model.learn(steps, reset_num_timesteps=False)
        return model.num_timesteps - before

    return train


def test_ppo_with_its_defaults(race, cores):
    race(training("ppo", STEPS))


def test_ppo_against_stable_baselines3_on_our_batched_maze(race, cores):
    race(training("ppo", STEPS, settings=PPO), stable_baselines3("sb3-ppo", STEPS, Maze, PPO))


def test_ppo_against_stable_baselines3_through_make_vec_env(race, cores):
    make = pytest.importorskip("stable_baselines3.common.env_util").make_vec_env
    peer = stable_baselines3(
        "sb3-ppo",
        4096,
        Maze,
        PPO,
        lambda copies: make("farroom_suites.gym:farroom/Maze-v0", copies),
    )
    race(training("ppo", 4096, settings=PPO), peer, rounds=5)


def test_ppo_against_its_networks_passes_alone(race, cores):
    spaces = Maze.blueprint(MazeConfig()).spaces
    network = Network(spaces, PPO["width"], spaces.actions + 1)
    acted_on, learned_from = (torch.rand(PPO[n], *spaces.shape) for n in ("copies", "batch_size"))

    def passes():
        with torch.inference_mode():
            for _ in range(STEPS // PPO["copies"]):
                network(acted_on)
        for _ in range(PPO["epochs"] * STEPS // PPO["batch_size"]):
            network.zero_grad()
            network(learned_from).sum().backward()
        return STEPS

    race(training("ppo", STEPS, settings=PPO), passes, rounds=15)


@pytest.mark.parametrize(
    "own", [{"double": False, "action_gap": 0.0}, {}], ids=["plain", "default"]
)
def test_dqn_against_stable_baselines3(race, cores, own):
    """With double Q and advantage learning, ours makes two more forward passes than the peer."""
    settings = {"epsilon_share": 1e-9}
    shared = {key: PLAIN_DQN[key] for key in ("discount", "n_step", "final_epsilon")}
    race(
        training("dqn", 8192, settings=PLAIN_DQN | settings | own),
        stable_baselines3("sb3-dqn", 8192, Maze, shared | settings),
    )


def test_ppo_on_montezuma_pixels_against_stable_baselines3(race, cores):
    make = pytest.importorskip("stable_baselines3.common.env_util").make_atari_env
    stack = pytest.importorskip("stable_baselines3.common.vec_env").VecFrameStack
    settings = {"copies": 8, "rollout": 64}

    def as_people_run_it(copies):
        game, wrappers = {"frameskip": 1}, {"noop_max": 0, "terminal_on_life_loss": False}
        name = "ale_py:ALE/MontezumaRevenge-v5"
        return stack(make(name, copies, env_kwargs=game, wrapper_kwargs=wrappers), 4)

    peer = stable_baselines3("sb3-ppo", 512, Atari, settings, as_people_run_it)
    race(training("ppo", 512, Atari, settings=settings), peer, rounds=3)


@pytest.mark.parametrize("name", ["ppo-count", "ppo-rnd", "ppo-icm", "ppo-forward", "gail"])
def test_a_bonus_against_plain_ppo(race, cores, name):
    race(training(name, STEPS // 2), training("ppo", STEPS // 2))
