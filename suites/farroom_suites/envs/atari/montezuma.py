"""Where Montezuma's Revenge keeps things in RAM, and the cells that its rooms are cut into."""

import numpy as np
from numpy.typing import NDArray

ROOM, X, Y, LEVEL, LIVES, INVENTORY = 3, 42, 43, 57, 58, 65
KEYS = 0x1E
"""The inventory's bits for keys."""
OBJECTS = 67
"""From this byte on, each room has four bits for the objects still in it, high bits first."""
DOOR_ROOMS, DOOR_BITS = [1, 5, 17], 0b1100
DOORS = 2 * len(DOOR_ROOMS)
KEY_ROOMS = ([1, 7, 8, 14], [1, 10, 14, 21])
"""The rooms of the first two levels whose lowest object bit is a key."""
TREASURE_CLOCK, STOPPED = 105, 255
"""It counts down the time left in a level's last room, which is full of jewels."""

ROOMS = 24
FIRST_ROOM = 1

CELL_WIDTH, CELL_HEIGHT = 8, 16
COLUMNS, ROWS = 20, 8
CELLS = ROOMS * ROWS * COLUMNS

# x grows to the right and y upwards, to 255 at the ceiling. Rows count down from there.
_COLUMN_OF_X = np.minimum(np.arange(256) // CELL_WIDTH, COLUMNS - 1)
_ROW_OF_Y = np.minimum((255 - np.arange(256)) // CELL_HEIGHT, ROWS - 1)

_ROOM_BITS = 1 << np.arange(ROOMS)
_KEY_ROOM_BITS = np.zeros(256, np.int64)  # By level.
_KEY_ROOM_BITS[: len(KEY_ROOMS)] = [_ROOM_BITS[rooms].sum() for rooms in KEY_ROOMS]


def cell(ram: NDArray[np.uint8]) -> NDArray[np.int64]:
    """[B, 128] -> [B]: the index of (room, row, column)."""
    room = ram[:, ROOM].astype(np.int64)
    return (room * ROWS + _ROW_OF_Y[ram[:, Y]]) * COLUMNS + _COLUMN_OF_X[ram[:, X]]


def true_state(ram: NDArray[np.uint8]) -> NDArray[np.int64]:
    """[B, 128] -> [B, TrueState].

    `CARRIED` has a bit for each door still shut and for each key found, so finding a key sets a
    bit and using one clears a bit. The level's last room needs two keys at once, so it matters
    which keys can still be fetched: in the levels of `KEY_ROOMS`, a key's bit is that of its room.

    One more bit is set while the treasure room's clock runs. The clock can run out without ending
    the level, which then never ends: a dead end with jewels for ever, so it needs its own cells.
    """
    packed = ram[:, OBJECTS : OBJECTS + ROOMS // 2]
    objects = np.stack([packed >> 4, packed & 0xF], 2).reshape(-1, ROOMS)
    shut = np.bitwise_count(objects[:, DOOR_ROOMS] & DOOR_BITS).sum(1, dtype=np.int64)
    count = np.bitwise_count(ram[:, INVENTORY] & KEYS) + DOORS - shut
    key_rooms = _KEY_ROOM_BITS[ram[:, LEVEL]]
    found = np.where(key_rooms, (~objects & 1) @ _ROOM_BITS & key_rooms, (1 << count) - 1)
    found |= (ram[:, TREASURE_CLOCK] != STOPPED).astype(np.int64) << ROOMS
    carried = found << DOORS | (1 << shut) - 1
    return np.stack([ram[:, LEVEL], ram[:, ROOM], carried, cell(ram), ram[:, LIVES]], 1)
