"""Lane keeping, where a clone's errors compound (Pomerleau, 1991; Ross and Bagnell, 2010)."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field
from torch import Tensor

from farroom.api import Blueprint, Config, Facts, Grant, Setup, Spaces
from farroom_suites.envs import tiles
from farroom_suites.envs.ranges import random_to_expert
from farroom_suites.envs.tensor_environment import TensorEnvironment, Time, Transition

SENSORS, REACH, BLUR = 9, 1.2, 0.3
"""A row of light sensors that sees the centre line up to REACH either way."""
SIDE_CAMERA = 0.3
SPEED, CAMBER, DRIFT, MISREADING, STIFFNESS = 0.1, 1.01, 0.5, 0.25, 3.0
SPACES = Spaces((SENSORS + 1,), torch.float32, 1, continuous=True)


class LaneConfig(Config):
    horizon: int = Field(100, ge=1, le=10_000, description="Length of an evaluation episode.")
    lesson: int = Field(
        25, ge=1, le=10_000, description="Length of a training or demonstration episode."
    )


class State(NamedTuple):
    offset: Tensor
    drift: Tensor
    reading: Tensor
    """A noisy measurement of the drift."""


class Lane(TensorEnvironment[State]):
    """A car is pushed off the centre line by a random drift. Positive is to the right.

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
        self._cameras = self.constant([-SIDE_CAMERA, SIDE_CAMERA])

    def _with_drift(self, offset: Tensor, time: Time) -> State:
        drift, noise = self.uniform(2, *time).unbind(1)
        return State(offset, DRIFT * drift, DRIFT * drift + MISREADING * noise)

    def initial_state(self, time: Time) -> State:
        return self._with_drift(torch.zeros_like(time.step, dtype=torch.float32), time)

    def transition(self, state: State, action: Tensor, time: Time) -> Transition[State]:
        push = action[:, 0].clamp(-1, 1) + state.drift
        offset = (CAMBER * state.offset + SPEED * push).clamp(-1, 1)
        hints: dict[Grant, Tensor] = {}
        if "side_views" in self.setup.grants:
            sides = (state._replace(offset=state.offset + side) for side in self._cameras)
            hints["side_views"] = torch.stack([self.observe(side, time) for side in sides], 1)
        never = torch.zeros_like(offset, dtype=torch.bool)
        return self._with_drift(offset, time), -offset.abs(), never, Facts(hints=hints)

    def observe(self, state: State, time: Time) -> Tensor:
        lit = (1 - (state.offset[:, None] - self._sensors).abs() / BLUR).clamp(min=0)
        return torch.cat([lit, state.reading[:, None]], 1)

    def expert(self) -> Tensor:
        return (-STIFFNESS * self.state.offset - self.state.drift).clamp(-1, 1)[:, None]

    def render(self, copy: int = 0) -> NDArray[np.uint8]:
        walls = np.zeros((9, 23), bool)
        walls[:, [0, -1]] = True
        line = [((row + int(self.elapsed[copy])) % 9, 11, tiles.GOLD) for row in (0, 3, 6)]
        car = (7, 11 + 10 * float(self.state.offset[copy]), tiles.RED)
        return tiles.draw(walls, [*line, car])
