"""A yard with a fountain to stay at, a wall that can move, and an expert who may have habits."""

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field
from torch import Tensor

from farroom.api import Atlas, Blueprint, Config, Facts, Setup, Spaces, stream_seed
from farroom_suites.envs import tiles
from farroom_suites.envs.maze.layout import MOVES, distances
from farroom_suites.envs.program import Move, Program
from farroom_suites.envs.ranges import random_to_expert

SIDE = 7
TILES = SIDE * SIDE
HORIZON = 32


class CourtyardConfig(Config):
    layout_seed: int = Field(
        0, ge=0, description="Chooses the fountain's place and the wall's gap."
    )
    gesture_bits: int = Field(0, ge=0, le=6, description="Each move comes with 2 ** this gestures.")
    habits: bool = Field(True, description="The expert's gesture follows its mood, else it is 0.")
    wall_moves_at: int | None = Field(
        None, ge=1, description="The training step from which the gap is at the wall's other end."
    )


class Courtyard(Program):
    """The state is (tile, mood, whether the wall has moved). Each step at the fountain pays 1.

    An action is a move, plus 5 times a gesture that changes nothing. The observation is a one-hot
    row and column, then the mood: random bits. It never shows the wall. A wall that moves is in its
    old place for the demonstrations, and in its new one for every evaluation.
    """

    Config = CourtyardConfig
    config: CourtyardConfig
    saved = (*Program.saved, "_steps")

    @classmethod
    def blueprint(cls, config: CourtyardConfig) -> Blueprint:
        bits = config.gesture_bits
        spaces = Spaces((2 * SIDE + bits,), torch.float32, len(MOVES) << bits)
        return Blueprint(
            spaces,
            version=1,
            horizon=HORIZON,
            tensor_program=True,
            cells=TILES,
            has_success=True,
            has_expert=True,
            score_range=random_to_expert(cls, config, spaces),
            score_bounds=(0.0, float(HORIZON)),
        )

    def __init__(self, config: CourtyardConfig, setup: Setup) -> None:
        super().__init__(config, setup, HORIZON)
        rng = np.random.default_rng(stream_seed(config.layout_seed, "courtyard"))
        self._rows, self._columns = row, column = np.indices((SIDE, SIDE)).reshape(2, -1)
        gap = rng.choice([0, 1, SIDE - 2, SIDE - 1])
        in_line = column == SIDE // 2
        self._walls = np.stack([in_line & (row != gap), in_line & (row != SIDE - 1 - gap)])
        self._goal = int(rng.integers(SIDE) * SIDE + rng.integers(SIDE - 2, SIDE))
        last = SIDE - 1
        ahead = np.stack(
            [(row + y).clip(0, last) * SIDE + (column + x).clip(0, last) for y, x in MOVES]
        )
        moves = np.stack([np.where(wall[ahead], np.arange(TILES), ahead) for wall in self._walls])
        best = np.stack([distances(each, self._goal)[each].argmin(0) for each in moves])
        best[:, self._goal] = len(MOVES) - 1
        self._moves, self._best = self.table(moves), self.table(best)
        self._starts = self.table(np.flatnonzero(~in_line))
        self._codes = self.table(
            np.hstack([np.eye(SIDE)[row], np.eye(SIDE)[column]]), torch.float32
        )
        self._bits = torch.arange(config.gesture_bits, device=setup.device)
        self._steps = torch.zeros((), dtype=torch.int64, device=setup.device)

    def _mood(self) -> Tensor:
        return self.roll(2, self.elapsed)[:, 1] % (1 << self.config.gesture_bits)

    def begin(self) -> Tensor:
        tile, setup = self._starts.take(self.roll(1)[:, 0] % len(self._starts)), self.setup
        moved = torch.zeros_like(tile)
        if self.config.wall_moves_at is not None and not setup.demonstration:
            moved += self._steps >= (0 if setup.evaluation else self.config.wall_moves_at)
        return torch.stack([tile, self._mood(), moved], 1)

    def move(self, action: Tensor) -> Move:
        self._steps += self.setup.copies
        tile, _, moved = self.state.unbind(1)
        tile = self._moves[moved, action % len(MOVES), tile]
        there = tile == self._goal
        facts = Facts(there & (self.elapsed == HORIZON), cell=tile)
        state = torch.stack([tile, self._mood(), moved], 1)
        return Move(state, there.float(), torch.zeros_like(there), facts)

    def see(self, state: Tensor) -> Tensor:
        mood = state[:, 1:2] >> self._bits & 1
        return torch.cat([self._codes.index_select(0, state[:, 0]), mood], 1)

    def expert(self) -> Tensor:
        tile, mood, moved = self.state.unbind(1)
        return self._best[moved, tile] + len(MOVES) * mood * self.config.habits

    def _draw(
        self, moved: int, marks: list[tuple[float, float, tiles.Colour]]
    ) -> NDArray[np.uint8]:
        fountain = (*divmod(self._goal, SIDE), tiles.GOLD)
        return tiles.draw(self._walls[moved].reshape(SIDE, SIDE), [fountain, *marks])

    def render(self, copy: int = 0) -> NDArray[np.uint8]:
        tile, _, moved = self.state[copy].tolist()
        return self._draw(moved, [(tile // SIDE, tile % SIDE, tiles.RED)])

    def atlas(self) -> Atlas:
        picture = self._draw(int(self.config.wall_moves_at is not None), [])
        calm = torch.cat([self._codes, self._codes.new_zeros(TILES, len(self._bits))], 1)
        return Atlas(picture, tiles.boxes(self._rows, self._columns), calm)
