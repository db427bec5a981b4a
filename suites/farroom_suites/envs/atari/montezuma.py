"""Where Montezuma's Revenge keeps things in RAM, and the cells that its rooms are cut into."""

import numpy as np
from numpy.typing import NDArray

ROOM, X, Y = 3, 42, 43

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
