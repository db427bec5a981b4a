"""Several levels' tables joined end to end on a device, so that a body also tells its level."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from farroom_suites.envs.platformer.courses import Course
from farroom_suites.envs.platformer.graph import Graph
from farroom_suites.envs.platformer.levels import PERIOD, ROWS, SCREEN, Level
from farroom_suites.envs.platformer.observations import Sight

CELLS_PER_ROOM = SCREEN * ROWS


class Tables:
    """The tables of `Graph`, `Sight` and the plan. Those indexed by phase too are flattened."""

    def __init__(
        self,
        courses: Sequence[Course],
        see: Callable[[Level, Graph], Sight],
        first_room: int,
        device: torch.device,
        counted: int,
    ) -> None:
        """Only the first `counted` courses have rooms and cells."""

        def join(parts: Sequence[NDArray[Any]], offsets: Sequence[int] = ()) -> Tensor:
            if offsets:
                parts = [part + offset for part, offset in zip(parts, offsets, strict=True)]
            return torch.from_numpy(np.concatenate(parts)).to(device)

        levels, graphs, plans = zip(*courses, strict=True)
        sights = list(map(see, levels, graphs))
        self._firsts = firsts = _offsets([len(graph.won) for graph in graphs])

        self.start = join([np.array([graph.start], np.int32) for graph in graphs], firsts)
        self.arrival = join([graph.arrival for graph in graphs], [2 * n for n in firsts])
        self.settled = join([graph.settled.ravel() for graph in graphs], firsts)
        self.died = join([graph.died.ravel() for graph in graphs])
        self.won = join([graph.won for graph in graphs])
        self.plan = join([plan.ravel() for plan in plans])

        rooms = _offsets([level.screens + 1 for level in levels])
        self.cell = join(
            [level.cell(graph.bodies.x, graph.bodies.y) for level, graph, _ in courses],
            [(first_room + room) * CELLS_PER_ROOM for room in rooms],
        )
        self.cell[sum(len(graph.won) for graph in graphs[:counted]) :] = -1
        self.room = self.cell // CELLS_PER_ROOM

        self.terrain = join([sight.terrain for sight in sights])
        self.enemies = join([sight.enemies for sight in sights])
        self.player = join([sight.player for sight in sights])
        places = _offsets([len(sight.terrain) for sight in sights])
        poses = _offsets([len(sight.player) for sight in sights])
        self.place = join([sight.place for sight in sights], places)
        self.pose = join([sight.pose for sight in sights], poses)

    def locate(self, body: int) -> tuple[int, int]:
        """The level that a body belongs to, and its number in that level's graph."""
        level = bisect_right(self._firsts, body) - 1
        return level, body - self._firsts[level]

    def observe(self, body: Tensor, phase: Tensor) -> Tensor:
        """[B], [B] -> [B, ...]."""
        place = self.place.index_select(0, body)
        parts = (
            self.terrain.index_select(0, place),
            self.enemies.index_select(0, torch.add(phase, place, alpha=PERIOD)),
            self.player.index_select(0, self.pose.index_select(0, body)),
        )
        return torch.cat(parts, dim=1)


def _offsets(sizes: Sequence[int]) -> list[int]:
    return [sum(sizes[:index]) for index in range(len(sizes))]
