"""Rendering of grid worlds."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

TILE = 16
Colour = tuple[int, int, int]
WALL, FLOOR, GOLD, RED, BROWN = (
    (43, 48, 66),
    (232, 228, 216),
    (255, 196, 37),
    (226, 62, 72),
    (150, 96, 54),
)


def draw(
    walls: NDArray[np.bool_], marks: Iterable[tuple[float, float, Colour]]
) -> NDArray[np.uint8]:
    """[H, W, 3], with a disc for each (row, column, colour)."""
    colours = np.where(walls[..., None], WALL, FLOOR).astype(np.uint8)
    picture = Image.fromarray(colours.repeat(TILE, 0).repeat(TILE, 1))
    pen = ImageDraw.Draw(picture)
    for row, column, colour in marks:
        pen.circle(((column + 0.5) * TILE, (row + 0.5) * TILE), 0.38 * TILE, colour)
    return np.array(picture)


def boxes(row: NDArray[np.int64], column: NDArray[np.int64]) -> NDArray[np.int64]:
    """An atlas's boxes for these tiles."""
    size = np.full_like(row, TILE)
    return np.stack([column * TILE, row * TILE, size, size], 1)
