"""Reaching a beacon, seen from above by the agent and from an angle in the expert's videos."""

import math

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field
from torch import Tensor

from farroom.api import Blueprint, Config, Facts, Setup, Spaces
from farroom_suites.envs.maze.layout import MOVES, REMOTE
from farroom_suites.envs.program import Move, Program
from farroom_suites.envs.ranges import random_to_expert

PIXELS = 12
STRIDE, RADIUS, NEAR = 0.2, 0.45, 0.3
HORIZON = 16
SPACES = Spaces((3, PIXELS, PIXELS), torch.uint8, REMOTE)
OWN_FLOOR, FILMED_FLOOR = (20, 20, 30), (70, 70, 150)
WALKER, BEACON = (180, 0, 0), (0, 180, 0)


class BeaconConfig(Config):
    turn: float = Field(
        50.0, ge=-180, le=180, description="Degrees that the other camera is turned."
    )
    tilt: float = Field(
        40.0, ge=0, le=70, description="Degrees that it is tilted from the vertical."
    )


def floor_under_pixels(turn: float, tilt: float) -> Tensor:
    """[PIXELS, PIXELS, 2]: where on the floor each pixel of a pinhole camera looks."""
    side = torch.linspace(-1, 1, PIXELS)
    down, across = torch.meshgrid(side, side, indexing="ij")
    turn, tilt = math.radians(turn), math.radians(tilt)
    depth = 1 / (1 + 0.3 * math.tan(tilt) * down)
    y, x = depth * down / math.cos(tilt), depth * across
    cos, sin = math.cos(turn), math.sin(turn)
    return torch.stack([cos * y - sin * x, sin * y + cos * x], -1)


class Beacon(Program):
    """The state is the walker's place and the beacon's. Each step near the beacon pays 1."""

    Config = BeaconConfig

    @classmethod
    def blueprint(cls, config: BeaconConfig) -> Blueprint:
        return Blueprint(
            SPACES,
            version=1,
            horizon=HORIZON,
            tensor_program=True,
            has_success=True,
            has_expert=True,
            score_range=random_to_expert(cls, config, SPACES),
            score_bounds=(0.0, float(HORIZON)),
            offers=frozenset({"videos"}),
        )

    def __init__(self, config: BeaconConfig, setup: Setup) -> None:
        super().__init__(config, setup, HORIZON)
        filmed = setup.demonstration and "videos" in setup.grants
        floor = floor_under_pixels(config.turn, config.tilt) if filmed else floor_under_pixels(0, 0)
        self._floor = floor.view(-1, 2).T.contiguous().to(setup.device)
        self._ground = self.table(FILMED_FLOOR if filmed else OWN_FLOOR, torch.float32)[:, None]
        self._colours = self.table([WALKER, BEACON], torch.float32).T
        self._strides = STRIDE * self.table(MOVES[:REMOTE], torch.float32)

    def begin(self) -> Tensor:
        return 0.7 * self.uniform(4)

    def move(self, action: Tensor) -> Move:
        beacon = self.state[:, 2:]
        walker = (self.state[:, :2] + self._strides.index_select(0, action)).clamp(-0.9, 0.9)
        near = (walker - beacon).norm(dim=1) < NEAR
        facts = Facts(near & (self.elapsed == HORIZON))
        return Move(torch.cat([walker, beacon], 1), near.float(), torch.zeros_like(near), facts)

    def see(self, state: Tensor) -> Tensor:
        apart = (state.view(-1, 2, 2, 1) - self._floor).square().sum(2)  # [B, thing, pixel]
        glow = (1 - apart / RADIUS**2).clamp(min=0)
        return (self._ground + self._colours @ glow).byte().view(-1, *SPACES.shape)

    def expert(self) -> Tensor:
        return ((self.state[:, 2:] - self.state[:, :2]) @ self._strides.T).argmax(1)

    def render(self, copy: int = 0) -> NDArray[np.uint8]:
        picture = self.see(self.state)[copy].permute(1, 2, 0).cpu().numpy()
        return picture.repeat(16, 0).repeat(16, 1)
