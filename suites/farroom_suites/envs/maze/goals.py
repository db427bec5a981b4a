"""The maze's floor plans, with a new start and a new goal in every episode."""

from functools import cache

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field
from torch import Tensor

from farroom.api import Atlas, Blueprint, Config, Facts, Setup, Spaces
from farroom_suites.envs import tiles
from farroom_suites.envs.maze.layout import REMOTE, Layout, distances, make_layout
from farroom_suites.envs.program import Move, Program

TIME_ALLOWED = 2
"""The time limit, in longest shortest paths."""


class GoalMazeConfig(Config):
    layout_seed: int = Field(0, ge=0, description="Chooses the floor plan.")
    rows: int = Field(3, ge=3, le=5, description="Rooms from top to bottom.")
    columns: int = Field(3, ge=3, le=5, description="Rooms from left to right.")
    room_size: int = Field(3, ge=3, le=5, description="Tiles along a room's side.")
    least_distance: int = Field(12, ge=1, description="The fewest steps from a start to its goal.")

    @property
    def layout(self) -> Layout:
        return make_layout(self.layout_seed, self.rows, self.columns, self.room_size)


@cache
def _all_distances(config: GoalMazeConfig) -> NDArray[np.int64]:
    """[goal, tile], and 0 where either is a wall."""
    layout = config.layout
    table = np.stack([distances(layout.moves, goal) for goal in range(layout.room.size)])
    return table % layout.room.size


class GoalMaze(Program):
    """The state is (tile, goal). Each is seen as a one-hot row and a one-hot column."""

    Config = GoalMazeConfig
    config: GoalMazeConfig

    @classmethod
    def blueprint(cls, config: GoalMazeConfig) -> Blueprint:
        layout, longest = config.layout, int(_all_distances(config).max())
        if config.least_distance > longest:
            raise ValueError(
                f"least_distance is {config.least_distance}, but no tiles are over {longest} apart"
            )
        code = sum(layout.room.shape)
        return Blueprint(
            Spaces((2 * code,), torch.float32, REMOTE, goal=code),
            version=1,
            horizon=TIME_ALLOWED * longest,
            tensor_program=True,
            cells=layout.room.size,
            has_success=True,
            has_expert=True,
            score_range=(0.0, 1.0),
            score_bounds=(0.0, 1.0),
            offers=frozenset({"goals"}),
        )

    def __init__(self, config: GoalMazeConfig, setup: Setup) -> None:
        super().__init__(config, setup, self.blueprint(config).horizon)
        layout, distance = config.layout, _all_distances(config)
        self._walls = layout.room < 0
        self._rows, self._columns = np.indices(layout.room.shape).reshape(2, -1)
        height, width = layout.room.shape
        codes = np.hstack([np.eye(height)[self._rows], np.eye(width)[self._columns]])
        self._codes = self.table(codes, torch.float32)
        self._moves = self.table(layout.moves[:REMOTE])
        self._best = self.table(distance[:, layout.moves[:REMOTE]].argmin(1))
        self._pairs = self.table(np.argwhere(distance >= config.least_distance))

    def begin(self) -> Tensor:
        return self._pairs.index_select(0, self.roll(1)[:, 0] % len(self._pairs))

    def move(self, action: Tensor) -> Move:
        tile, goal = self.state.unbind(1)
        tile = self._moves[action, tile]
        there = tile == goal
        return Move(torch.stack([tile, goal], 1), there.float(), there, Facts(there, cell=tile))

    def see(self, state: Tensor) -> Tensor:
        return self._codes.index_select(0, state.flatten()).view(len(state), -1)

    def expert(self) -> Tensor:
        return self._best[self.state[:, 1], self.state[:, 0]]

    def render(self, copy: int = 0) -> NDArray[np.uint8]:
        marks = zip(self.state[copy].tolist(), (tiles.RED, tiles.GOLD), strict=True)
        return tiles.draw(self._walls, [(self._rows[t], self._columns[t], c) for t, c in marks])

    def atlas(self) -> Atlas:
        return Atlas(tiles.draw(self._walls, []), tiles.boxes(self._rows, self._columns))
