"""Lane keeping, where a clone's errors compound (Pomerleau, 1991; Ross and Bagnell, 2010)."""

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field
from torch import Tensor

from farroom.api import Blueprint, Config, Facts, Grant, Setup, Spaces
from farroom_suites.envs import tiles
from farroom_suites.envs.program import Move, Program
from farroom_suites.envs.ranges import random_to_expert

SENSORS, REACH, BLUR = 9, 1.2, 0.3
"""A row of light sensors that sees the centre line up to REACH either way."""
SIDE_CAMERA = 0.3
SPEED, CAMBER, DRIFT, MISREADING, STIFFNESS = 0.1, 1.01, 0.5, 0.25, 3.0
SPACES = Spaces((SENSORS + 1,), torch.float32, 1, continuous=True)


class LaneConfig(Config):
    horizon: int = Field(100, ge=1, le=10_000, description="Steps in an evaluated episode.")
    lesson: int = Field(25, ge=1, le=10_000, description="Steps in any other episode.")


class Lane(Program):
    """The state is (offset, drift, the drift as it is read), positive to the right.

    The expert knows each step's drift and never leaves the centre line, so it never shows the way
    back. A learner has only the reading. Each step costs the offset, up to 1 at a verge.
    """

    Config = LaneConfig

    @classmethod
    def blueprint(cls, config: LaneConfig) -> Blueprint:
        return Blueprint(
            SPACES,
            version=1,
            horizon=max(config.horizon, config.lesson),
            tensor_program=True,
            has_expert=True,
            score_range=random_to_expert(cls, config, SPACES),
            score_bounds=(-float(config.horizon), 0.0),
            offers=frozenset({"side_views"}),
        )

    def __init__(self, config: LaneConfig, setup: Setup) -> None:
        super().__init__(config, setup, config.horizon if setup.evaluation else config.lesson)
        self._sensors = torch.linspace(-REACH, REACH, SENSORS, device=setup.device)
        self._cameras = self.table([[-SIDE_CAMERA, 0.0, 0.0], [SIDE_CAMERA, 0.0, 0.0]])

    def _with_weather(self, offset: Tensor) -> Tensor:
        drift, misreading = self.uniform(2, self.elapsed).unbind(1)
        return torch.stack([offset, DRIFT * drift, DRIFT * drift + MISREADING * misreading], 1)

    def begin(self) -> Tensor:
        return self._with_weather(torch.zeros_like(self.elapsed, dtype=torch.float32))

    def move(self, action: Tensor) -> Move:
        offset, drift, _ = self.state.unbind(1)
        offset = (CAMBER * offset + SPEED * (action[:, 0].clamp(-1, 1) + drift)).clamp(-1, 1)
        hints: dict[Grant, Tensor] = {}
        if "side_views" in self.setup.grants:
            hints["side_views"] = self.see(self.state[:, None] + self._cameras)
        never = torch.zeros_like(offset, dtype=torch.bool)
        return Move(self._with_weather(offset), -offset.abs(), never, Facts(hints=hints))

    def see(self, state: Tensor) -> Tensor:
        lit = (1 - (state[..., :1] - self._sensors).abs() / BLUR).clamp(min=0)
        return torch.cat([lit, state[..., 2:]], -1)

    def expert(self) -> Tensor:
        return (-STIFFNESS * self.state[:, :1] - self.state[:, 1:2]).clamp(-1, 1)

    def render(self, copy: int = 0) -> NDArray[np.uint8]:
        walls = np.zeros((9, 23), bool)
        walls[:, [0, -1]] = True
        line = [((row + int(self.elapsed[copy])) % 9, 11, tiles.GOLD) for row in (0, 3, 6)]
        return tiles.draw(walls, [*line, (7, 11 + 10 * float(self.state[copy, 0]), tiles.RED)])
