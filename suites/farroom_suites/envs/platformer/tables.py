"""Several levels' tables joined end to end on a device, so that a body also tells its level."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from farroom_suites.envs.platformer.courses import Course
from farroom_suites.envs.platformer.graph import Graph
from farroom_suites.envs.platformer.levels import PERIOD, ROWS, SCREEN, Level
from farroom_suites.envs.platformer.observations import ObservationTables

CELLS_PER_ROOM = SCREEN * ROWS


class Tables:
    """Dynamics, observations and the expert's plan. Tables indexed by phase too are flattened."""

    def __init__(
        self,
        courses: Sequence[Course],
        tabulate: Callable[[Level, Graph], ObservationTables],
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
        views = list(map(tabulate, levels, graphs))
        self._firsts = firsts = _offsets([len(graph.won) for graph in graphs])

        self.start = join([np.array([graph.start], np.int32) for graph in graphs], firsts)
        self.level = join([np.full(len(graph.won), i, np.int32) for i, graph in enumerate(graphs)])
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

        self.terrain = join([view.terrain for view in views])
        self.enemies = join([view.enemies for view in views])
        self.player = join([view.player for view in views])
        places = _offsets([len(view.terrain) for view in views])
        poses = _offsets([len(view.player) for view in views])
        self.place = join([view.place for view in views], places).int()
        self.pose = join([view.pose for view in views], poses)

    def locate(self, body: int) -> tuple[int, int]:
        """The level that a body belongs to, and its number in that level's graph."""
        level = int(self.level[body])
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
