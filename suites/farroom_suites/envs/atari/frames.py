"""Preprocessing of screens to 84x84 frames, as in Mnih et al. (2015).

A frame is the maximum of a step's last two grey screens, since sprites flicker, downscaled by area.
"""

import math

import cv2
import numpy as np
from ale_py import ALEInterface
from numpy.typing import NDArray

SIZE = 84

# A tile of 5x40 pixels downscales to exactly 2x21, whatever its neighbours hold.
_HEIGHT, _WIDTH = 210, 160
_TILE_HEIGHT, _TILE_WIDTH = 5, 40
_SHRUNK_HEIGHT, _SHRUNK_WIDTH = 2, 21
_TILES = _HEIGHT // _TILE_HEIGHT, _WIDTH // _TILE_WIDTH

# The emulator's grey for each of the 128 NTSC colours, which it numbers 0, 2, 4 and so on.
_NTSC_GREYS = bytes.fromhex(
    "004a6f8eaac0d6ec 405f7a94acc1d6e9 3f576e8396a7b8c7 3b556b8194a7b7c7"
    "2c445a6e8092a1b0 334a5f738495a4b2 273f556b7d8f9fae 16314960748899a9"
    "1129405568798999 203c556d8296a8ba 28455f788da2b6c8 2b4a657f97adc1d4"
    "2847627c93a9bdcf 294a68849db5cbdf 2f4f6b859db3c8dc 2f4f6b859db3c8dc"
)


def downscale(grey: NDArray[np.uint8]) -> NDArray[np.uint8]:
    return np.asarray(cv2.resize(grey, (SIZE, SIZE), interpolation=cv2.INTER_AREA), np.uint8)


class FrameProcessor:
    """Keeps `frames` [B, 84, 84] up to date with the `screens` [B, 2, H, W]."""

    def __init__(self, dimensions: tuple[int, ...], frames: NDArray[np.uint8]) -> None:
        cv2.setNumThreads(0)  # OpenCV's own threads would take other trials' cores.
        self.screens = np.zeros((len(frames), 2, *dimensions), np.uint8)
        self._frames = frames

    @staticmethod
    def record(ale: ALEInterface, screen: NDArray[np.uint8]) -> None:
        ale.getScreenGrayscale(screen)

    def update(self) -> None:
        for screens, frame in zip(self.screens, self._frames, strict=True):
            frame[:] = downscale(np.maximum(*screens))


class TiledFrameProcessor(FrameProcessor):
    """The same frames bit for bit, redoing only the tiles that changed since the last ones.

    Turning whole screens grey and downscaling them costs as much as emulating a frame.
    """

    def __init__(self, dimensions: tuple[int, ...], frames: NDArray[np.uint8]) -> None:
        super().__init__(dimensions, frames)
        copies, (rows, columns) = len(frames), _TILES
        # Screens are compared eight pixels at a time, and a tile's line is moved as one element.
        self._words = self.screens.view(np.uint64).ravel()
        self._previous = self._words.copy()
        frames[:] = 0  # As blank screens would give, since colour 0 is black.
        self._screen_lines = self.screens.view(f"V{_TILE_WIDTH}").reshape(
            copies, 2, rows, -1, columns
        )
        self._frame_lines = frames.view(f"V{_SHRUNK_WIDTH}").reshape(copies, rows, -1, columns)
        tiles = np.arange(rows * columns).reshape(1, rows, columns)
        words = tiles.repeat(2, 0).repeat(_TILE_HEIGHT, 1).repeat(_TILE_WIDTH // 8, 2)
        self._tile_of_word = words.ravel()
        self._grey_of_colour = np.frombuffer(_NTSC_GREYS, np.uint8).repeat(2)

    @staticmethod
    def record(ale: ALEInterface, screen: NDArray[np.uint8]) -> None:
        ale.getScreen(screen)

    def update(self) -> None:
        (changed,) = (self._words != self._previous).nonzero()
        if not changed.size:
            return
        self._previous[changed] = self._words[changed]
        copy, word = np.divmod(changed, len(self._tile_of_word))
        (tiles,) = np.bincount(copy * math.prod(_TILES) + self._tile_of_word[word]).nonzero()
        copy, row, column = np.unravel_index(tiles, (len(self.screens), *_TILES))
        colours = np.ascontiguousarray(self._screen_lines[copy, :, row, :, column].swapaxes(0, 1))
        greys = cv2.LUT(colours.view(np.uint8).reshape(2, -1), self._grey_of_colour)
        stacked = np.maximum(greys[0], greys[1]).reshape(-1, _TILE_WIDTH)
        size = _SHRUNK_WIDTH, _SHRUNK_HEIGHT * len(tiles)
        shrunk = cv2.resize(stacked, size, interpolation=cv2.INTER_AREA)
        lines = shrunk.view(self._frame_lines.dtype).reshape(-1, _SHRUNK_HEIGHT)
        self._frame_lines[copy, row, :, column] = lines


def frame_processor(dimensions: tuple[int, ...], frames: NDArray[np.uint8]) -> FrameProcessor:
    """Every game with 210 lines is an NTSC one. The few others are processed whole."""
    kind = TiledFrameProcessor if dimensions == (_HEIGHT, _WIDTH) else FrameProcessor
    return kind(dimensions, frames)
