"""Generates candidate levels from a seed, by laying obstacles along a strip of ground."""

import random
from typing import NamedTuple

import numpy as np

from farroom_suites.envs.platformer.levels import (
    MARGIN,
    PERIOD,
    ROWS,
    SCREEN,
    TILE,
    Enemy,
    Level,
    Warp,
)

Span = tuple[int, int]


class Difficulty(NamedTuple):
    screens: int
    """The default length of a level."""
    rest: Span
    """Columns of flat ground after each obstacle."""
    pit: Span
    pipe: Span
    deck: str
    """Obstacles, dealt in shuffled rounds so that seeds of one difficulty are about as hard."""


DIFFICULTIES = {
    1: Difficulty(2, (3, 3), (3, 3), (2, 2), "pit beetle"),
    2: Difficulty(4, (3, 4), (3, 3), (2, 2), "pit pit pit beetle ledge"),
    3: Difficulty(5, (3, 4), (3, 4), (2, 2), "pit pit pit pit beetle beetle pipe ledge"),
    4: Difficulty(6, (3, 4), (3, 4), (2, 3), "pit pit pit wasp beetle beetle pipe ledge"),
    5: Difficulty(7, (3, 4), (3, 4), (2, 3), "pit pit wasp wasp beetle pipe bricks ledge bridge"),
    6: Difficulty(8, (2, 4), (4, 4), (2, 3), "pit wasp wasp beetle tunnel pipe ledge bridge"),
    7: Difficulty(10, (2, 3), (4, 4), (3, 3), "pit wasp wasp tunnel pipe ledge bridge islands"),
    8: Difficulty(12, (2, 3), (4, 5), (3, 3), "wasp wasp tunnel tunnel pipe ledge bridge islands"),
}

_LOWEST_GROUND, _HIGHEST_GROUND = 2, 4
_RUN_UP = 5


class _Column(NamedTuple):
    floor: int
    pipe: int = 0
    brick: int = 0


class _Builder:
    """Lays columns from left to right."""

    def __init__(self, difficulty: Difficulty, name: str) -> None:
        self.difficulty = difficulty
        self.random = random.Random(name)
        self.ground = _LOWEST_GROUND
        self.columns: list[_Column] = []
        self.enemies: list[Enemy] = []
        self.deck: list[str] = []

    def between(self, low: int, high: int) -> int:
        # Of Python's and NumPy's samplers, only random() promises the same stream in every release.
        return low + int(self.random.random() * (high - low + 1))

    def wall(self, width: int) -> None:
        self.columns += [_Column(ROWS)] * width

    def flat(self, width: int, brick: int = 0) -> None:
        self.columns += [_Column(self.ground, brick=brick)] * width

    def gap(self, width: int, brick: int = 0) -> None:
        self.columns += [_Column(0, brick=brick)] * width

    def enemy(self, x: int, y: int, *, flies: bool) -> None:
        self.enemies.append(Enemy(x, y, flies, self.between(0, PERIOD - 1)))

    def pit(self) -> None:
        self.gap(self.between(*self.difficulty.pit))

    def pipe(self, height: int = 0) -> None:
        height = height or self.between(*self.difficulty.pipe)
        self.columns += [_Column(self.ground + height, pipe=height)] * 2

    def ledge(self) -> None:
        others = [row for row in range(_LOWEST_GROUND, _HIGHEST_GROUND + 1) if row != self.ground]
        self.ground = others[self.between(0, len(others) - 1)]
        self.flat(1)

    def bricks(self) -> None:
        self.flat(self.between(2, 3), brick=self.ground + 2)

    def beetle(self, brick: int = 0) -> None:
        self.enemy(len(self.columns) * TILE, self.ground * TILE, flies=False)
        self.flat(4, brick)

    def tunnel(self) -> None:
        self.beetle(brick=self.ground + 3)

    def wasp(self) -> None:
        left = len(self.columns)
        self.pit()
        self.enemy((left + len(self.columns) - 1) * TILE // 2, self.ground * TILE + 1, flies=True)

    def bridge(self) -> None:
        self.gap(2)
        self.gap(self.between(3, 4), brick=self.ground)
        self.gap(2)

    def islands(self) -> None:
        self.gap(3)
        self.flat(2)
        self.gap(3)

    def obstacles(self, end: int) -> None:
        """Deal obstacles until one would pass column `end`. That one stays on top of the deck."""
        while True:
            self.deck = self.deck or sorted(
                self.difficulty.deck.split(), key=lambda _: self.random.random()
            )
            columns, enemies, ground = len(self.columns), len(self.enemies), self.ground
            getattr(self, self.deck[-1])()
            self.flat(self.between(*self.difficulty.rest))
            if len(self.columns) > end:
                del self.columns[columns:], self.enemies[enemies:]
                self.ground = ground
                return
            self.deck.pop()

    def course(self, screens: int) -> int:
        """Lay the way to the flag and return the column of the pipe to the secret room."""
        end = len(self.columns) + screens * SCREEN
        self.flat(_RUN_UP)
        self.obstacles(self.between(len(self.columns), end - SCREEN // 2))
        entrance = len(self.columns)
        self.pipe(2)
        self.flat(3)
        self.obstacles(end - 1)
        self.flat(end - len(self.columns))
        return entrance

    def secret_room(self) -> int:
        """Lay the room and return the column of the pipe that leads out."""
        self.ground = _LOWEST_GROUND
        self.wall(1)
        self.flat(4)
        self.flat(2, brick=self.ground + self.between(1, 2))
        self.flat(3, brick=self.ground + self.between(3, 4))
        self.flat(3)
        self.pipe(1)
        self.wall(1)
        return len(self.columns) - 3

    def skyline(self) -> list[int]:
        heights = [self.between(8, 18)]
        while len(heights) < len(self.columns):
            last, peak, width = heights[-1], self.between(6, 20), self.between(3, 6)
            heights += [last + (peak - last) * step // width for step in range(1, width + 1)]
        return heights[: len(self.columns)]

    def plants(self) -> list[int]:
        return [
            max(0, self.between(-5, 6)) if 0 < floor < ROWS and not pipe and not brick else 0
            for floor, pipe, brick in self.columns
        ]


def draft(name: str, difficulty: int, screens: int) -> Level:
    """The level that these arguments stand for. It has not been shown to be solvable."""
    builder = _Builder(DIFFICULTIES[difficulty], f"{name}/{difficulty}/{screens}")
    builder.wall(MARGIN)
    entrance = builder.course(screens)
    builder.wall(MARGIN)
    secret = len(builder.columns)
    way_out = builder.secret_room()
    builder.wall(MARGIN)

    floor, pipe, brick = np.array(builder.columns).T
    hills = np.array(builder.skyline())
    hills[secret - MARGIN :] = hills[:MARGIN] = 0
    warps = (
        Warp(entrance, (secret + 2) * TILE, (_LOWEST_GROUND + 3) * TILE),
        Warp(way_out, entrance * TILE + 1, int(floor[entrance] + 1) * TILE),
    )
    trees = np.array(builder.plants())
    return Level(screens, floor, pipe, brick, hills, trees, tuple(builder.enemies), warps)
