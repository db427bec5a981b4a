"""One emulator under the evaluation protocol of Machado et al. (2018).

Nothing here imports torch, so a worker process starts quickly and stays small.
"""

import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from ale_py import Action, ALEState
from numpy.typing import NDArray

from farroom_suites.envs.atari.camera import Camera
from farroom_suites.envs.atari.games import power_on

RAM_BYTES = 128

_FRAMES_PER_DRAW = 1024
_STICKY_STREAM, _NOOP_STREAM = 0, 1


@dataclass(frozen=True)
class Rules:
    rom: Path
    pixels: bool
    frame_skip: int
    sticky: float
    max_frames: int
    start_noops: int
    all_actions: bool


class Snapshot(NamedTuple):
    emulator: bytes
    screen: bytes
    """Compressed RGB, since the emulator's state leaves the screen out."""
    episode: int
    frame: int
    held: int


class Console:
    """Its randomness is a function of `key`, the episode and the frame, and so has no state."""

    def __init__(self, rules: Rules, key: int) -> None:
        self._rules = rules
        self._key = key
        self._ale = ale = power_on(rules.rom)
        self._actions = ale.getLegalActionSet() if rules.all_actions else ale.getMinimalActionSet()
        self._start = ale.cloneState()
        self._start_screen = ale.getScreenRGB()
        self._start_grey = ale.getScreenGrayscale()
        self._camera = Camera(ale)
        self._restored_screen: NDArray[np.uint8] | None = None
        self._episode = self._frame = 0
        self._held = Action.NOOP
        self._sticks: list[bool] = []

    def begin(self, episode: int) -> None:
        """Start an episode, by restoring the start: a real reset costs about 65 frames."""
        self._ale.restoreState(self._start)
        self._episode, self._frame, self._held = episode, 0, Action.NOOP
        noops = int(self._draw(_NOOP_STREAM, 0, 1)[0]) % (self._rules.start_noops + 1)
        for _ in range(noops):
            self._ale.act(Action.NOOP)
        self._restored_screen = None if noops else self._start_screen
        if self._rules.pixels:
            self._camera.show(self._ale.getScreenGrayscale() if noops else self._start_grey)

    def begin_next(self) -> None:
        self.begin(self._episode + 1)

    def play(self, action: int) -> tuple[int, bool, bool]:
        """Play one step and return the reward, terminated and truncated."""
        rules, ale = self._rules, self._ale
        chosen = self._actions[action]
        reward, over = 0, False
        frames = min(rules.frame_skip, rules.max_frames - self._frame)
        for remaining in range(frames - 1, -1, -1):
            offset = self._frame % _FRAMES_PER_DRAW
            if offset == 0:
                self._draw_sticks()
            if not self._sticks[offset]:
                self._held = chosen
            reward += ale.act(self._held)
            self._frame += 1
            over = ale.game_over()
            if rules.pixels and (remaining < 2 or over):
                self._camera.expose()
            if over:
                break
        self._restored_screen = None
        return reward, over, not over and self._frame >= rules.max_frames

    def observe(self, ram: NDArray[np.uint8], picture: NDArray[np.uint8]) -> None:
        """Write out what `begin` or `play` led to."""
        self._ale.getRAM(ram)
        if self._rules.pixels:
            picture[:] = self._camera.develop()

    def screen(self) -> NDArray[np.uint8]:
        restored = self._restored_screen
        return self._ale.getScreenRGB() if restored is None else restored.copy()

    def save(self) -> Snapshot:
        emulator = self._ale.cloneState().serialize()
        screen = zlib.compress(self.screen().tobytes(), 1)
        return Snapshot(emulator, screen, self._episode, self._frame, self._held.value)

    def load(self, snapshot: Snapshot) -> None:
        self._ale.restoreState(ALEState(snapshot.emulator))
        screen = np.frombuffer(zlib.decompress(snapshot.screen), np.uint8)
        self._restored_screen = screen.reshape(self._start_screen.shape)
        self._episode, self._frame = snapshot.episode, snapshot.frame
        self._held = Action(snapshot.held)
        self._draw_sticks()

    def _draw_sticks(self) -> None:
        draws = self._draw(_STICKY_STREAM, self._frame // _FRAMES_PER_DRAW, _FRAMES_PER_DRAW)
        self._sticks = (draws < int(self._rules.sticky * 2**32)).tolist()

    def _draw(self, stream: int, block: int, count: int) -> NDArray[np.uint64]:
        """Uniform 32-bit integers. NumPy keeps a bit generator's raw output fixed for good."""
        philox = np.random.Philox(key=[self._key, self._episode], counter=[0, block, stream, 0])
        return philox.random_raw(count) >> np.uint64(32)
