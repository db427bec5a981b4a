"""The rules of motion and contact, in integers. Lengths are in units and times in steps."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from farroom_suites.envs.platformer.levels import ROWS, TILE, Integers, Level, Mask

RUN_SPEED = 2
JUMP_SPEED = 3
"""The speed at a jump's start, and also the greatest speed of a fall."""
HEIGHT = ROWS * TILE


class Action(IntEnum):
    DUCK = 0
    LEFT = 1
    RIGHT = 2
    JUMP = 3
    JUMP_LEFT = 4
    JUMP_RIGHT = 5


_DIRECTION = np.array([0, -1, 1, 0, -1, 1])


class Bodies(NamedTuple):
    """The player's lower left corner and velocity, in many situations at once. Up is positive."""

    x: Integers
    y: Integers
    vx: Integers
    vy: Integers
    held: Integers
    """1 if it stands with the jump button still down, which must be let go before the next jump.

    Otherwise holding one action would finish many levels, as an untrained greedy policy may do.
    """

    def take(self, index: Integers | Mask) -> "Bodies":
        return Bodies(*(field[index] for field in self))


class Physics:
    def __init__(self, level: Level) -> None:
        self.level = level
        filled = level.solid().repeat(TILE, axis=0).repeat(TILE, axis=1)
        filled = np.pad(filled, ((0, 1), (0, 1)), constant_values=True)
        self.blocked: Mask = filled[:-1, :-1] | filled[1:, :-1] | filled[:-1, 1:] | filled[1:, 1:]
        """[x, y]: a body there would overlap something solid, or the top of the screen."""

    def grounded(self, bodies: Bodies) -> Mask:
        grounded: Mask = self.blocked[bodies.x, bodies.y - 1] & (bodies.y > 0) & (bodies.vy <= 0)
        return grounded

    def move(self, bodies: Bodies, action: Integers) -> Bodies:
        """One step among the tiles. A body rises, then moves sideways, then falls."""
        x, y, vx, vy, held = bodies
        grounded = self.grounded(bodies)
        direction, jump = _DIRECTION[action], action >= Action.JUMP

        braking = grounded & (direction == 0)
        vx = np.clip(vx + direction - braking * np.sign(vx), -RUN_SPEED, RUN_SPEED)
        in_flight = np.clip(vy - 1, -JUMP_SPEED, jump * JUMP_SPEED)
        vy = np.where(grounded, (jump & (held == 0)) * JUMP_SPEED, in_flight)

        for unit in range(JUMP_SPEED):
            vy = np.where((vy > unit) & self.blocked[x, y + 1], 0, vy)
            y = y + (vy > unit)
        for unit in range(RUN_SPEED):
            vx = np.where((abs(vx) > unit) & self.blocked[x + np.sign(vx), y], 0, vx)
            x = x + np.sign(vx) * (abs(vx) > unit)
        for unit in range(JUMP_SPEED):
            y = y - ((-vy > unit) & ~self.blocked[x, y - 1] & (y > 0))
        vy = np.where((vy < 0) & self.blocked[x, y - 1], 0, vy)

        ducking = grounded & (action == Action.DUCK)
        for warp in self.level.warps:
            offset = bodies.x - warp.column * TILE
            enters = ducking & (offset >= 0) & (offset <= TILE)
            x[enters], y[enters], vx[enters], vy[enters] = warp.x, warp.y, 0, 0
        moved = Bodies(x, y, vx, vy, held)
        return moved._replace(held=(jump & self.grounded(moved)).astype(np.int64))

    def meet(self, bodies: Bodies, fell: Mask, phase: int) -> tuple[Bodies, Mask]:
        """Meet the enemies after a move: the bodies after any bounce, and which have died.

        A body that came down (`fell`) onto a beetle bounces off it. Any other touch kills, as does
        the bottom of a pit.
        """
        stings = np.zeros_like(self.blocked)
        shells = np.zeros(self.blocked.shape, np.int64)
        for enemy in self.level.enemies:
            x, y = enemy.position(phase)
            stings[x - 1 : x + TILE, y - 1 : y + TILE] = True
            if not enemy.flies:
                shells[x - 1 : x + TILE, y : y + TILE] = y + TILE
        shell = shells[bodies.x, bodies.y]
        bounces = fell & (shell > 0)
        after = bodies._replace(
            y=np.where(bounces, shell, bodies.y),
            vy=np.where(bounces, JUMP_SPEED, bodies.vy),
            held=np.where(bounces, 0, bodies.held),
        )
        return after, stings[after.x, after.y] | (after.y == 0)

    def at_flag(self, bodies: Bodies) -> Mask:
        """The pole reaches the top of the screen: it cannot be jumped over."""
        return (bodies.x >= self.level.flag * TILE) & (bodies.x < self.level.secret * TILE)
