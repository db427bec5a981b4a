"""One emulator under the evaluation protocol of Machado et al. (2018).

Nothing here imports torch, so a worker process starts quickly and stays small.
"""

import struct
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from ale_py import Action, ALEState
from numpy.typing import NDArray

from farroom_suites.envs.atari.camera import Camera, shrink
from farroom_suites.envs.atari.games import power_on

RAM_BYTES = 128

_COUNTERS = struct.Struct("<qq")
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
    varying_starts: bool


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
        self._start_picture = shrink(ale.getScreenGrayscale())
        self._camera: Camera | None = None
        self._film: list[NDArray[np.uint8]] = []
        self._restored_screen: NDArray[np.uint8] | None = None
        self.episode = self._frame = 0
        self._held = Action.NOOP
        self._sticks: list[bool] = []

    @property
    def dimensions(self) -> tuple[int, ...]:
        return tuple(self._ale.getScreenDims())

    def attach(self, camera: Camera, copy: int) -> None:
        """From now on, record each step's last two screens on this copy's film."""
        self._camera, self._film = camera, list(camera.film[copy])

    def begin(self, episode: int) -> NDArray[np.uint8]:
        """Start an episode and return its first picture.

        ALE's reset costs about 65 frames, so where it always gives one state, that is restored.
        """
        varying = self._rules.varying_starts
        if episode == 0 or not varying:
            self._ale.restoreState(self._start)
        if varying:
            self._ale.reset_game()
        self.episode, self._frame, self._held = episode, 0, Action.NOOP
        noops = int(self._draw(_NOOP_STREAM, 0, 1)[0]) % (self._rules.start_noops + 1)
        for _ in range(noops):
            self._ale.act(Action.NOOP)
        # The emulator's screen is stale from a restore until the next frame.
        drawn = varying or noops > 0
        self._restored_screen = None if drawn else self._start_screen
        return shrink(self._ale.getScreenGrayscale()) if drawn else self._start_picture

    def play(self, action: int) -> tuple[int, bool, bool]:
        """Play one step and return the reward, terminated and truncated."""
        rules, ale, camera = self._rules, self._ale, self._camera
        chosen = self._actions[action]
        reward, over, recorded = 0, False, 0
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
            if camera and (remaining < 2 or over):
                camera.record(ale, self._film[recorded])
                recorded += 1
            if over:
                break
        if camera and recorded == 1:
            camera.record(ale, self._film[1])
        self._restored_screen = None
        return reward, over, not over and self._frame >= rules.max_frames

    def read_ram(self, ram: NDArray[np.uint8]) -> None:
        self._ale.getRAM(ram)

    def screen(self) -> NDArray[np.uint8]:
        restored = self._restored_screen
        return self._ale.getScreenRGB() if restored is None else restored.copy()

    def save(self) -> Snapshot:
        emulator = self._ale.cloneState().serialize()
        screen = zlib.compress(self.screen().tobytes(), 1)
        return Snapshot(emulator, screen, self.episode, self._frame, self._held.value)

    def load(self, snapshot: Snapshot) -> None:
        self._ale.restoreState(ALEState(snapshot.emulator))
        screen = np.frombuffer(zlib.decompress(snapshot.screen), np.uint8)
        self._restored_screen = screen.reshape(self._start_screen.shape)
        self.episode, self._frame = snapshot.episode, snapshot.frame
        self._held = Action(snapshot.held)
        self._draw_sticks()

    def freeze(self) -> bytes:
        """What `thaw` needs to go on from here: much less than `save` keeps."""
        return _COUNTERS.pack(self._frame, self._held.value) + self._ale.cloneState().serialize()

    def thaw(self, frozen: bytes, *, anew: bool) -> None:
        """Go on as another episode, with a new random stream. The screen is stale for a frame."""
        frame, held = _COUNTERS.unpack_from(frozen)
        self._ale.restoreState(ALEState(frozen[_COUNTERS.size :]))
        self.episode += 1
        self._frame, self._held = 0 if anew else frame, Action(held)
        self._draw_sticks()

    def _draw_sticks(self) -> None:
        draws = self._draw(_STICKY_STREAM, self._frame // _FRAMES_PER_DRAW, _FRAMES_PER_DRAW)
        self._sticks = (draws < int(self._rules.sticky * 2**32)).tolist()

    def _draw(self, stream: int, block: int, count: int) -> NDArray[np.uint64]:
        """Uniform 32-bit integers. NumPy keeps a bit generator's raw output fixed for good."""
        philox = np.random.Philox(key=[self._key, self.episode], counter=[0, block, stream, 0])
        return philox.random_raw(count) >> np.uint64(32)
