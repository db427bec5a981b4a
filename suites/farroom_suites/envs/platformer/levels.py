"""What a level is made of. Lengths are in tiles, or in units of half a tile where stated."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]
Mask = NDArray[np.bool_]

TILE = 2
"""Units in a tile. The player and the enemies are one tile square."""
SCREEN = 16
ROWS = 12
MARGIN = 16
"""Columns of wall around the course and the secret room, so that neither sees the other."""
PATROL = 6
"""Steps, of one unit each, that an enemy takes before it turns round."""
PERIOD = 2 * PATROL
"""Every enemy is back where it began after this many steps; a phase is a step modulo this."""


class Enemy(NamedTuple):
    """A beetle walks right from (x, y) and back; a wasp flies up and back. In units."""

    x: int
    y: int
    flies: bool = False
    head_start: int = 0

    def progress(self, phase: int) -> int:
        """Steps since it last left (x, y)."""
        return (phase + self.head_start) % PERIOD

    def position(self, phase: int) -> tuple[int, int]:
        away = PATROL - abs(PATROL - self.progress(phase))
        return (self.x, self.y + away) if self.flies else (self.x + away, self.y)


class Warp(NamedTuple):
    """The left column of a pipe that can be entered, and where it drops the player, in units."""

    column: int
    x: int
    y: int


@dataclass(frozen=True, eq=False)
class Level:
    """One strip of columns: margin, course, margin, secret room, margin. Row 0 is the lowest."""

    screens: int
    floor: Integers
    """Solid tiles at the bottom of each column, pipes included; 0 is a pit."""
    pipe: Integers
    """How many of those are pipe. Pipes are two columns wide."""
    brick: Integers
    """The row of each column's floating brick, or 0."""
    hills: Integers
    """Scenery: the height of the skyline, in units."""
    trees: Integers
    """Scenery: the height of the plant on each column, in units, or 0."""
    enemies: tuple[Enemy, ...] = ()
    warps: tuple[Warp, ...] = ()

    @property
    def start(self) -> tuple[int, int]:
        """The player's lower left corner, in units."""
        return (MARGIN + 1) * TILE, int(self.floor[MARGIN + 1]) * TILE

    @property
    def flag(self) -> int:
        """The flag's column."""
        return MARGIN + self.screens * SCREEN - 2

    @property
    def secret(self) -> int:
        """The secret room's first column."""
        return 2 * MARGIN + self.screens * SCREEN

    def solid(self) -> Mask:
        """[columns, ROWS]."""
        rows, brick = np.arange(ROWS), self.brick[:, None]
        solid: Mask = (rows < self.floor[:, None]) | ((rows == brick) & (brick > 0))
        return solid

    def cell(self, x: Integers, y: Integers) -> Integers:
        """The tile under the player's centre, numbered by column with the secret room last."""
        column = (x + TILE // 2) // TILE
        column = np.where(column < self.secret, column - MARGIN, column - 2 * MARGIN)
        return column * ROWS + y // TILE
