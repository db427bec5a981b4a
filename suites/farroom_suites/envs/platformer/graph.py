"""A level's physics as lookup tables over every body that can occur in it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from farroom_suites.envs.platformer.levels import PATROL, PERIOD, TILE, Integers, Level, Mask
from farroom_suites.envs.platformer.physics import JUMP_SPEED, RUN_SPEED, Action, Bodies, Physics

Indices = NDArray[np.int32]


@dataclass(frozen=True, eq=False)
class Graph:
    """A step takes a body and an action to an arrival, which the enemies' phase then settles.

    An arrival is 2 * body + 1 if the body came down in that step, and 2 * body otherwise. Keeping
    the two stages apart makes the tables a third of the size of one over body, action and phase.
    """

    bodies: Bodies
    grounded: Mask
    start: int
    arrival: Indices
    """[bodies, actions]."""
    settled: Indices
    """[arrivals, PERIOD]: the body after any bounce."""
    died: Mask
    """[arrivals, PERIOD]."""
    won: Mask
    """[bodies]."""


def tabulate(level: Level) -> Graph:
    physics = Physics(level)
    grid = _Grid(physics)
    codes, moved = _explore(physics, grid)
    bodies = grid.decode(codes)
    number = np.zeros(grid.size, np.int32)
    number[codes] = np.arange(len(codes))
    following = number[moved]
    arrival = 2 * following + (bodies.y[following] < bodies.y[:, None])

    arrivals = np.arange(2 * len(codes))
    settled = np.repeat(arrivals[:, None] // 2, PERIOD, axis=1).astype(np.int32)
    died = np.zeros(settled.shape, np.bool_)
    # Most bodies are too far from any enemy, and from the bottom of a pit, to need the rules.
    near = np.flatnonzero(_hazards(physics)[bodies.x, bodies.y].repeat(2))
    exposed, fell = bodies.take(near // 2), near % 2 == 1
    for phase in range(PERIOD):
        after, died[near, phase] = physics.meet(exposed, fell, phase)
        settled[near, phase] = number[grid.encode(after)]

    x, y = level.start
    start = int(number[grid.encode(Bodies(*np.array([[x], [y], [0], [0], [0]])))[0]])
    won = physics.at_flag(bodies)
    return Graph(bodies, physics.grounded(bodies), start, arrival, settled, died, won)


class _Grid:
    """Numbers every combination of a body's fields."""

    def __init__(self, physics: Physics) -> None:
        self.shape = (*physics.blocked.shape, 2 * RUN_SPEED + 1, 2 * JUMP_SPEED + 1, 2)
        self.size = int(np.prod(self.shape))

    def encode(self, bodies: Bodies) -> Integers:
        x, y, vx, vy, held = bodies
        index = (x, y, vx + RUN_SPEED, vy + JUMP_SPEED, held)
        return np.asarray(np.ravel_multi_index(index, self.shape))

    def decode(self, codes: Integers) -> Bodies:
        x, y, vx, vy, held = np.unravel_index(codes, self.shape)
        return Bodies(x, y, vx - RUN_SPEED, vy - JUMP_SPEED, held)


def _hazards(physics: Physics) -> Mask:
    """[x, y]: a body there may touch an enemy in some phase, or is at the bottom of a pit."""
    hazards = np.zeros_like(physics.blocked)
    hazards[:, 0] = True
    for enemy in physics.level.enemies:
        for x, y in map(enemy.position, range(PERIOD)):
            hazards[x - 1 : x + TILE, y - 1 : y + TILE] = True
    return hazards


def _footholds(physics: Physics) -> Bodies:
    """Every way to stand on a tile or bounce off a beetle, from which all flights begin."""
    x, y = np.nonzero(~physics.blocked[:, 1:] & physics.blocked[:, :-1])
    holds = [(column, row + 1, 0) for column, row in zip(x.tolist(), y.tolist(), strict=True)]
    for enemy in physics.level.enemies:
        if not enemy.flies:
            reach = range(enemy.x - 1, enemy.x + PATROL + TILE)
            holds += [(column, enemy.y + TILE, JUMP_SPEED) for column in reach]
    speeds = np.arange(-RUN_SPEED, RUN_SPEED + 1)
    x, y, vy = np.array(holds).repeat(len(speeds), axis=0).T
    return Bodies(x, y, np.tile(speeds, len(holds)), vy, np.zeros_like(vy))


def _explore(physics: Physics, grid: _Grid) -> tuple[Integers, Integers]:
    """The codes [N] of all bodies that follow from a foothold, and of their moves [N, actions]."""
    seen = np.zeros(grid.size, np.bool_)
    frontier = np.unique(grid.encode(_footholds(physics)))
    codes, moves = [], []
    while len(frontier):
        seen[frontier] = True
        actions = np.tile(np.arange(len(Action)), len(frontier))
        moved = grid.encode(physics.move(grid.decode(frontier.repeat(len(Action))), actions))
        codes.append(frontier)
        moves.append(moved.reshape(-1, len(Action)))
        frontier = np.unique(moved[~seen[moved]])
    order = np.argsort(np.concatenate(codes))
    return np.concatenate(codes)[order], np.concatenate(moves)[order]
