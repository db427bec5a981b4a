"""A corridor that forks at its end, where the way was shown only at its start (Bakker, 2001)."""

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field
from torch import Tensor

from farroom.api import Blueprint, Config, Facts, Setup, Spaces
from farroom_suites.envs import tiles
from farroom_suites.envs.program import Move, Program


class CueConfig(Config):
    length: int = Field(10, ge=2, le=1000, description="Steps from the cue to the fork, with both.")


class Cue(Program):
    """The state is (cue, lamp, steps taken). Only the last action, 0 or 1, matters.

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

    def begin(self) -> Tensor:
        cue = self.roll(1) % 2
        return torch.cat([cue, cue, torch.zeros_like(cue)], 1)

    def move(self, action: Tensor) -> Move:
        cue, over = self.state[:, 0], self.elapsed == self.horizon
        right = over & (action == cue)
        state = torch.stack([cue, self.roll(1, self.elapsed)[:, 0] % 2, self.elapsed], 1)
        return Move(state, right.float(), over, Facts(right))

    def see(self, state: Tensor) -> Tensor:
        _, lamp, steps = state.unbind(1)
        start, fork = steps == 0, steps == self.horizon - 1
        return torch.stack([lamp == 0, lamp == 1, start, ~(start | fork), fork], 1).float()

    def expert(self) -> Tensor:
        """It gives nothing away before the fork."""
        return self.state[:, 0] * (self.state[:, 2] == self.horizon - 1)

    def render(self, copy: int = 0) -> NDArray[np.uint8]:
        _, lamp, steps = self.state[copy].tolist()
        walls = np.ones((5, self.horizon + 2), bool)
        walls[2, 1:-1] = walls[1:4, -2] = False
        return tiles.draw(walls, [(1 + 2 * lamp, 1 + steps, tiles.GOLD), (2, 1 + steps, tiles.RED)])
