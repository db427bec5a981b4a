"""What the agent sees from every tile, with the TV's screen still dark."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from farroom_suites.envs.maze.layout import WALLPAPER_BITS, Layout

SIGHT = 2
WINDOW = 2 * SIGHT + 1
TILE = 4

VECTOR_SCREEN = 16
VECTOR_SHAPE = (VECTOR_SCREEN + WINDOW**2 + WALLPAPER_BITS,)
PIXEL_SCREEN = (TILE, WINDOW * TILE)
PIXEL_SHAPE = (3, TILE + WINDOW * TILE, WINDOW * TILE)

_WALL, _GOAL, _AGENT = (24, 26, 36), (255, 215, 0), (255, 255, 255)


def vector_views(layout: Layout) -> NDArray[np.float32]:
    """[tiles, D]: the screen, then the window (wall 1, floor 0, goal -1), then the wallpaper."""
    tiles = (layout.room < 0).astype(np.float32)
    tiles.flat[layout.goal] = -1
    windows = sliding_window_view(np.pad(tiles, SIGHT, constant_values=1), (WINDOW, WINDOW))
    screen = np.zeros((tiles.size, VECTOR_SCREEN))
    wallpaper = layout.wallpaper[layout.room.ravel()]
    return np.hstack([screen, windows.reshape(tiles.size, -1), wallpaper]).astype(np.float32)


def pixel_views(layout: Layout) -> NDArray[np.uint8]:
    """[tiles, 3, H, W]: a strip for the screen, above the window with the agent at its centre."""
    room = np.pad(layout.room, SIGHT, constant_values=-1)
    pattern = layout.wallpaper[:, : TILE * TILE].reshape(-1, TILE, TILE, 1)
    floors = (layout.colours[:, None, None] * (1 - 0.4 * pattern)).astype(np.uint8)
    tiles = floors[room]  # [rows, columns, TILE, TILE, 3]
    tiles[room < 0] = _WALL
    goal_row, goal_column = divmod(layout.goal, layout.room.shape[1])
    tiles[goal_row + SIGHT, goal_column + SIGHT] = _GOAL
    world = tiles.transpose(4, 0, 2, 1, 3).reshape(3, len(room) * TILE, -1)

    side = WINDOW * TILE
    windows = sliding_window_view(world, (3, side, side))[0, ::TILE, ::TILE]
    views = np.zeros((layout.room.size, *PIXEL_SHAPE), np.uint8)
    views[:, :, TILE:] = windows.reshape(-1, 3, side, side)
    dot = slice(side // 2 - 1, side // 2 + 1)
    views[:, :, TILE:][:, :, dot, dot] = np.array(_AGENT)[:, None, None]
    return views
