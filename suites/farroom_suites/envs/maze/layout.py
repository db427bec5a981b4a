"""Seeded floor plans: a grid of rooms joined into a tree, with a start, a TV and a far goal."""

import colorsys
from collections import deque
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from farroom.api import stream_seed

MOVES = ((-1, 0), (0, 1), (1, 0), (0, -1), (0, 0))
"""Up, right, down, left, and pressing the remote, as (rows, columns)."""
REMOTE = 4
WALLPAPER_BITS = 23


@dataclass(frozen=True)
class Layout:
    """Tiles are numbered row by row. A doorway belongs to the room nearer the start."""

    room: NDArray[np.int64]
    """[H, W]: each tile's room, or -1 for a wall."""
    route: tuple[int, ...]
    """The rooms from the start's to the goal's."""
    start: int
    goal: int
    tv: int
    """The wall tile that holds the TV."""
    tv_room: int
    moves: NDArray[np.int64]
    """[actions, tiles]: where each action leads."""
    distance: NDArray[np.int64]
    """[tiles]: steps to the goal."""
    wallpaper: NDArray[np.int64]
    """[rooms, WALLPAPER_BITS] of zeros and ones."""
    colours: NDArray[np.uint8]
    """[rooms, 3]."""

    def best_actions(self) -> NDArray[np.int64]:
        """[tiles]: the first step of a shortest path to the goal."""
        return np.asarray(self.distance[self.moves].argmin(0))


@cache
def make_layout(seed: int, rows: int, columns: int, room_size: int) -> Layout:
    rng = np.random.default_rng(stream_seed(seed, "maze layout"))
    parent, route = _branching_tree(rng, rows, columns)
    pitch = room_size + 1
    room = np.full((rows * pitch + 1, columns * pitch + 1), -1)
    width = room.shape[1]

    def corner(index: int) -> tuple[int, int]:
        return index // columns * pitch + 1, index % columns * pitch + 1

    def centre(index: int) -> int:
        top, left = corner(index)
        return (top + room_size // 2) * width + left + room_size // 2

    for index in range(rows * columns):
        top, left = corner(index)
        room[top : top + room_size, left : left + room_size] = index
    for child, owner in parent.items():
        (top, left), along = corner(max(child, owner)), int(rng.integers(room_size))
        side_by_side = child // columns == owner // columns
        room[(top + along, left - 1) if side_by_side else (top - 1, left + along)] = owner

    # In the first half of the route, so that being held there costs most of the maze.
    tv_room = route[rng.integers(1, len(route) // 2)]
    top, left = corner(tv_room)
    tv = (top - 1) * width + left + rng.choice(np.flatnonzero(room[top - 1, left:][:room_size] < 0))

    tiles, floor = np.arange(room.size), room.ravel() >= 0
    ahead = np.clip([tiles + down * width + right for down, right in MOVES], 0, room.size - 1)
    moves = np.where(floor & floor[ahead], ahead, tiles)
    hues = rng.permutation(rows * columns)
    colours = [
        colorsys.hsv_to_rgb(hue / len(hues), 0.3 + 0.2 * (hue % 2), 0.95 - 0.15 * (hue % 3))
        for hue in hues
    ]
    return Layout(
        room=room,
        route=route,
        start=centre(route[0]),
        goal=centre(route[-1]),
        tv=int(tv),
        tv_room=tv_room,
        moves=moves,
        distance=distances(moves, centre(route[-1])),
        wallpaper=rng.integers(2, size=(rows * columns, WALLPAPER_BITS)),
        colours=(np.array(colours) * 255).astype(np.uint8),
    )


def _branching_tree(
    rng: np.random.Generator, rows: int, columns: int
) -> tuple[dict[int, int], tuple[int, ...]]:
    """Each room's parent, and a route through two thirds of the rooms with two forks or more.

    The route is a random walk that never crosses itself; the other rooms grow off it.
    """
    count = rows * columns
    length = min(2 * count // 3, 2 * (rows + columns))

    def free_neighbours(index: int, taken: list[int]) -> list[int]:
        row, column = divmod(index, columns)
        beside = [(row + down, column + right) for down, right in MOVES[:REMOTE]]
        inside = [r * columns + c for r, c in beside if 0 <= r < rows and 0 <= c < columns]
        return [neighbour for neighbour in inside if neighbour not in taken]

    while True:
        route = [int(rng.integers(count))]
        while len(route) < length and (onward := free_neighbours(route[-1], route)):
            route.append(int(rng.choice(onward)))
        parent, taken = dict(zip(route[1:], route, strict=False)), list(route)
        # Nothing lies behind the goal: reaching it ends the episode.
        while edges := [(a, b) for a in taken if a != route[-1] for b in free_neighbours(a, taken)]:
            owner, child = edges[rng.integers(len(edges))]
            parent[child] = owner
            taken.append(child)
        forks = {owner for child, owner in parent.items() if child not in route and owner in route}
        if len(route) == length and len(taken) == count and len(forks) >= 2:
            return parent, tuple(route)


def distances(moves: NDArray[np.int64], goal: int) -> NDArray[np.int64]:
    """Breadth-first search from the goal, which is enough as every move can be undone."""
    unreached = moves.shape[1]
    distance = np.full(unreached, unreached)
    distance[goal] = 0
    queue = deque([goal])
    while queue:
        tile = queue.popleft()
        for neighbour in moves[:, tile]:
            if distance[neighbour] == unreached:
                distance[neighbour] = distance[tile] + 1
                queue.append(neighbour)
    return distance
