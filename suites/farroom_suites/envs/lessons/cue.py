"""A corridor that forks at its end, where the way was shown only at its start (Bakker, 2001)."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field
from torch import Tensor

from farroom.api import Blueprint, Config, Facts, Setup, Spaces
from farroom_suites.envs import tiles
from farroom_suites.envs.tensor_environment import TensorEnvironment, Time, Transition


class CueConfig(Config):
    length: int = Field(10, ge=2, le=1000, description="Episode length, from the cue to the fork.")


class State(NamedTuple):
    cue: Tensor
    lamp: Tensor


class Cue(TensorEnvironment[State]):
    """A memory task: only the last action, 0 or 1, matters, and it has to match the cue.

    One of two lamps is lit at every step. At the first it is the cue, and after that it is random.
    The observation is the lamps, then whether this is the start, the corridor or the fork.
    """

    Config = CueConfig

    @classmethod
    def blueprint(cls, config: CueConfig) -> Blueprint:
        return Blueprint(
            Spaces((5,), torch.float32, 2),
            version=1,
            horizon=config.length,
            tensor_program=True,
            has_success=True,
            has_expert=True,
            score_range=(0.5, 1.0),
            score_bounds=(0.0, 1.0),
        )

    def __init__(self, config: CueConfig, setup: Setup) -> None:
        super().__init__(config, setup, config.length)

    def initial_state(self, time: Time) -> State:
        cue = self.integers(1, time.episode)[:, 0] % 2
        return State(cue, cue)

    def transition(self, state: State, action: Tensor, time: Time) -> Transition[State]:
        over = time.step == self.horizon
        right = over & (action == state.cue)
        lamp = self.integers(1, *time)[:, 0] % 2
        return State(state.cue, lamp), right.float(), over, Facts(right)

    def observe(self, state: State, time: Time) -> Tensor:
        lamp, start, fork = state.lamp, time.step == 0, time.step == self.horizon - 1
        return torch.stack([lamp == 0, lamp == 1, start, ~(start | fork), fork], 1).float()

    def expert(self) -> Tensor:
        """Action 0 until the fork, so that the expert's actions do not reveal the cue."""
        return self.state.cue * (self.elapsed == self.horizon - 1)

    def render(self, copy: int = 0) -> NDArray[np.uint8]:
        lamp, steps = int(self.state.lamp[copy]), int(self.elapsed[copy])
        walls = np.ones((5, self.horizon + 2), bool)
        walls[2, 1:-1] = walls[1:4, -2] = False
        return tiles.draw(walls, [(1 + 2 * lamp, 1 + steps, tiles.GOLD), (2, 1 + steps, tiles.RED)])
