"""Where Montezuma's Revenge keeps things in RAM, and the cells that its rooms are cut into."""

import numpy as np
from numpy.typing import NDArray

ROOM, X, Y, LEVEL, LIVES, INVENTORY = 3, 42, 43, 57, 58, 65
KEYS = 0x1E
DOORS, SHUT = [67, 69, 75], 0x0C
"""The bytes of the three rooms with doors, and the bits that are set while those are shut."""

ROOMS = 24
FIRST_ROOM = 1

CELL_WIDTH, CELL_HEIGHT = 8, 16
COLUMNS, ROWS = 20, 8
CELLS = ROOMS * ROWS * COLUMNS

# x grows to the right and y upwards, to 255 at the ceiling. Rows count down from there.
_COLUMN_OF_X = np.minimum(np.arange(256) // CELL_WIDTH, COLUMNS - 1)
_ROW_OF_Y = np.minimum((255 - np.arange(256)) // CELL_HEIGHT, ROWS - 1)


def cell(ram: NDArray[np.uint8]) -> NDArray[np.int64]:
    """[B, 128] -> [B]: the index of (room, row, column)."""
    room = ram[:, ROOM].astype(np.int64)
    return (room * ROWS + _ROW_OF_Y[ram[:, Y]]) * COLUMNS + _COLUMN_OF_X[ram[:, X]]


def true_state(ram: NDArray[np.uint8]) -> NDArray[np.int64]:
    """[B, 128] -> [B, TrueState]. What is carried is the keys, and how many doors are still shut.

    Keys alone would not tell a player who has wasted one from a player who has yet to find it.
    """
    shut = np.bitwise_count(ram[:, DOORS] & SHUT).sum(1, dtype=np.int64)
    carried = 256 * shut + (ram[:, INVENTORY] & KEYS)
    return np.stack([ram[:, LEVEL], ram[:, ROOM], carried, cell(ram), ram[:, LIVES]], 1)
