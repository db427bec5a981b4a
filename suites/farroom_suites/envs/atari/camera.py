"""Screens to 84x84 pictures, as in Mnih et al. (2015)."""

import cv2
import numpy as np
from ale_py import ALEInterface
from numpy.typing import NDArray

SIZE = 84


class Camera:
    """Shrinks the maximum of a step's last two grey screens, since sprites flicker."""

    def __init__(self, ale: ALEInterface) -> None:
        self._ale = ale
        self._screens = list(np.zeros((2, *ale.getScreenDims()), np.uint8))
        self._exposures = 0
        self._picture = np.zeros((SIZE, SIZE), np.uint8)

    def expose(self) -> None:
        """Record the emulator's screen; at most twice before each `develop`."""
        self._ale.getScreenGrayscale(self._screens[self._exposures])
        self._exposures += 1

    def show(self, grey: NDArray[np.uint8]) -> None:
        """Record this screen in place of the emulator's, which is stale after a restore."""
        self._screens[0][:] = grey
        self._exposures = 1

    def develop(self) -> NDArray[np.uint8]:
        """The picture of what was recorded. The next call overwrites it."""
        screen, second = self._screens
        if self._exposures == 2:
            np.maximum(screen, second, out=screen)
        self._exposures = 0
        cv2.resize(screen, (SIZE, SIZE), dst=self._picture, interpolation=cv2.INTER_AREA)
        return self._picture
