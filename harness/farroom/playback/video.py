"""Frames to a GIF that stays small however long the episode is."""

import io
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from farroom.api import Environment
from farroom.errors import InputError
from farroom.writing.signed import GIF

MOST_FRAMES = 1024
LEAST_WIDTH = 320


class Film:
    """Keeps every step's picture until there are too many, then every second one, and so on."""

    def __init__(self, path: Path) -> None:
        if path.suffix.lower() != ".gif":
            raise InputError(f"--video {path}: the name should end in .gif.")
        GIF.check(path)
        self.path = path
        self.frames: dict[int, NDArray[np.uint8]] = {}
        """By step."""
        self._stride = 1

    def shoot(self, env: Environment, step: int) -> None:
        if step % self._stride:
            return
        try:
            self.frames[step] = env.render(0).copy()
        except NotImplementedError as error:
            raise InputError(f"--video: {error}") from None
        if len(self.frames) > MOST_FRAMES:
            self._stride *= 2
            self.frames = {k: frame for k, frame in self.frames.items() if k % self._stride == 0}

    def pictures(self) -> dict[int, Image.Image]:
        """The frames, enlarged by a whole factor if they are small."""
        pictures = {}
        for step, frame in self.frames.items():
            scale = -(-LEAST_WIDTH // frame.shape[1])
            pictures[step] = Image.fromarray(frame.repeat(scale, 0).repeat(scale, 1))
        return pictures

    def write(self, pictures: list[Image.Image]) -> None:
        content = io.BytesIO()
        durations = [70] * (len(pictures) - 1) + [1000]
        pictures[0].save(
            content, "GIF", save_all=True, append_images=pictures[1:], duration=durations, loop=0
        )
        GIF.write(self.path, content.getvalue())
