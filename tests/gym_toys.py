"""Users' own Gymnasium environments, registered as `toys/NAME-v0`, and an agent for them."""

import random

import gymnasium
import numpy as np
import torch
from gymnasium import spaces

from farroom.api import Agent


class Cue(gymnasium.Env):
    """Shows 10 or 11 for five steps, and pays 100 for each action that matches."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 1}  # noqa: RUF012
    observation_space = spaces.Box(0, 20, (1,))
    action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.age, self.bit = 0, int(self.np_random.integers(2))
        return np.float32([10 + self.bit]), {}

    def step(self, action):
        self.age += 1
        return np.float32([10 + self.bit]), 100.0 * (action == self.bit), self.age == 5, False, {}

    def render(self):
        return np.zeros((2, 2, 3), np.uint8)


def normalised():
    return gymnasium.wrappers.NormalizeObservation(Cue())


class Drawing(Cue):
    """Its observations and rewards come from Python's, NumPy's and torch's global generators."""

    def draw(self):
        return random.random() + np.random.rand() + float(torch.rand(()))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.first = self.draw()
        return np.float32([self.first]), {}

    def step(self, action):
        _, _, over, *_ = super().step(action)
        return np.float32([self.draw()]), self.first + self.draw(), over, False, {}


class Unbounded(Cue):
    """Pays the sum of its two actions, of which the second cannot be negative."""

    action_space = spaces.Box(np.float32([-np.inf, 0]), np.float32([np.inf, np.inf]))

    def step(self, action):
        return np.float32([10]), action.sum(), True, False, {}


class Nested(gymnasium.Env):
    """Shows the last action, in a Dict."""

    observation_space = spaces.Dict(a=spaces.Discrete(3, start=5), b=spaces.Box(0, 1, (1,)))
    action_space = spaces.MultiDiscrete([2, 3], start=[0, 5])

    def reset(self, *, seed=None, options=None):
        return {"a": 5, "b": np.float32([0])}, {}

    def step(self, action):
        return {"a": action[1], "b": np.float32(action[:1])}, 0.0, False, False, {}


class AboveAverage(Agent):
    """Takes action 1 where the observation is positive, so it solves `Cue` once that is centred."""

    saved = ("iterations",)
    iterations = 0

    def iterate(self, env):
        self.iterations += 1
        self.batch = env.collect(lambda *seen: (self.policy()(*seen), None), 50)
        return {}

    def policy(self):
        return lambda seen, first: (seen[:, 0] > 0).long()


class Offline(AboveAverage):
    needs = frozenset({"demonstrations"})
    finished = True


for _creator in (Cue, normalised, Drawing, Unbounded, Nested):
    _name = _creator.__name__
    gymnasium.register(f"toys/{_name.title()}-v0", f"{__name__}:{_name}")
