import os

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces

from farroom.api import Setup
from farroom_agents.parts.networks import Network
from farroom_suites.envs.gym_task import GymTask
from tests.trials import CPU, brief, train


class Lamp(gymnasium.Env):
    """The right action is the side on which the picture is lit, flipped if `flip` is 1."""

    observation_space = spaces.Dict(
        flip=spaces.Discrete(2),
        image=spaces.Box(0, 255, (10, 12, 3), np.uint8),
        process=spaces.Box(0, 1, (1,)),
    )
    action_space = spaces.Discrete(2)

    def __init__(self, parent=None, breaks=False):
        self.parent, self.breaks = parent, breaks

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.side, self.flip = self.np_random.integers(2, size=2)
        image = np.zeros((10, 12, 3), np.uint8)
        image[self.np_random.integers(10), 6 * self.side + self.np_random.integers(6), 1] = 255
        self.forked = self.parent not in (None, os.getpid())
        self.seen = {"flip": self.flip, "image": image, "process": [self.forked]}
        return self.seen, {}

    def step(self, action):
        if self.breaks and self.forked:
            raise ZeroDivisionError("the lamp fell")
        return self.seen, float(action == self.side ^ self.flip), True, False, {}


gymnasium.register("Lamp-v0", Lamp)
TASK = {"id": "Lamp-v0"}


def test_a_dicts_picture_reaches_the_convolutions_as_it_was_drawn():
    env = GymTask(GymTask.Config(**TASK), Setup(1, 0, CPU))
    network, given = Network(env.blueprint(env.config).spaces, 8, 2), []
    first = next(m for m in network.modules() if isinstance(m, torch.nn.Conv2d))
    first.register_forward_pre_hook(lambda _, inputs: given.append(inputs[0]))
    network(env.reset())
    image = env._own.envs[0].unwrapped.seen["image"]
    assert torch.equal(given[0][0], torch.tensor(image).movedim(-1, 0) / 255)


def test_an_agent_learns_from_a_dicts_picture_and_its_other_entries_together():
    settings = {"rollout": 32, "epochs": 6, "width": 32, "learning_rate": 3e-3, "batch_size": 64}
    assert train("ppo", 10_000, GymTask, TASK, settings, episodes=100).figures.score > 0.9


@pytest.mark.parametrize("name", ["dqn-rnd", "ppo-icm", "ppo-count", "ppo-recurrent"])
def test_other_agents_convolve_it_too(name):
    state = train(name, 256, GymTask, TASK, brief(name)).policy_state["model"]
    assert any(weight.dim() == 4 for weight in state.values())


def rollout(cores, **task):
    env = GymTask(GymTask.Config(**task), Setup(5, 3, CPU, cores=cores))
    try:
        seen = [env.reset()]
        seen += [env.step(torch.arange(5) * t % 2).observation for t in range(30)]
        env.load_state_dict(env.state_dict())
        return torch.stack([*seen, env.reset()])
    finally:
        env.close()


def test_cores_share_the_copies_and_change_no_result():
    assert torch.equal(rollout(1, id="CartPole-v1"), rollout(3, id="CartPole-v1"))
    forked = rollout(2, **TASK, options={"parent": os.getpid()})[-1, :, -1]
    assert forked.tolist() == [0, 0, 1, 1, 1]


def test_an_error_on_another_core_is_raised_with_its_message():
    with pytest.raises(RuntimeError, match="ZeroDivisionError: the lamp fell"):
        rollout(2, **TASK, options={"parent": os.getpid(), "breaks": True})
