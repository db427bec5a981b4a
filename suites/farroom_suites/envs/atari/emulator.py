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

from farroom_suites.envs.atari.frames import FrameProcessor, downscale
from farroom_suites.envs.atari.games import load_emulator

RAM_BYTES = 128
SNAPSHOT_BYTES = 12_288
"""Snapshots are padded to this. ALE's states take about 8,000 bytes, give or take a few."""

_HEADER = struct.Struct("<qqq")  # The frame, the last action, and the length of ALE's state.
_FRAMES_PER_DRAW = 1024
_STICKY_STREAM, _NOOP_STREAM = 0, 1


@dataclass(frozen=True)
class EmulatorSettings:
    rom: Path
    pixels: bool
    frame_skip: int
    sticky: float
    max_frames: int
    start_noops: int
    all_actions: bool
    varying_starts: bool


class Checkpoint(NamedTuple):
    emulator: bytes
    screen: bytes
    """Compressed RGB, since the emulator's state leaves the screen out."""
    episode: int
    frame: int
    last_action: int


class Emulator:
    """One ALE instance. Its randomness is a function of `key`, the episode and the frame."""

    def __init__(self, settings: EmulatorSettings, key: int) -> None:
        self._settings = settings
        self._key = key
        self._ale = ale = load_emulator(settings.rom)
        every = settings.all_actions
        self._actions = ale.getLegalActionSet() if every else ale.getMinimalActionSet()
        self._start = ale.cloneState()
        self._start_screen = ale.getScreenRGB()
        self._start_picture = downscale(ale.getScreenGrayscale())
        self._processor: FrameProcessor | None = None
        self._screens: list[NDArray[np.uint8]] = []
        self._restored_screen: NDArray[np.uint8] | None = None
        self.episode = self._frame = 0
        self._last_action = Action.NOOP
        self._repeats: list[bool] = []

    @property
    def dimensions(self) -> tuple[int, ...]:
        return tuple(self._ale.getScreenDims())

    def attach(self, processor: FrameProcessor, copy: int) -> None:
        """Record each step's last two screens in this copy's row of `processor.screens`."""
        self._processor, self._screens = processor, list(processor.screens[copy])

    def reset(self, episode: int) -> NDArray[np.uint8]:
        """Start an episode and return its first 84x84 frame.

        ALE's reset costs about 65 frames, so where it always gives one state, that is restored.
        """
        varying = self._settings.varying_starts
        if episode == 0 or not varying:
            self._ale.restoreState(self._start)
        if varying:
            self._ale.reset_game()
        self.episode, self._frame, self._last_action = episode, 0, Action.NOOP
        noops = int(self._draw(_NOOP_STREAM, 0, 1)[0]) % (self._settings.start_noops + 1)
        for _ in range(noops):
            self._ale.act(Action.NOOP)
        # The emulator's screen is stale from a restore until the next frame.
        drawn = varying or noops > 0
        self._restored_screen = None if drawn else self._start_screen
        return downscale(self._ale.getScreenGrayscale()) if drawn else self._start_picture

    def step(self, action: int) -> tuple[int, bool, bool]:
        """Play one step and return the reward, terminated and truncated."""
        settings, ale, processor = self._settings, self._ale, self._processor
        chosen = self._actions[action]
        reward, over, recorded = 0, False, 0
        frames = min(settings.frame_skip, settings.max_frames - self._frame)
        for remaining in range(frames - 1, -1, -1):
            offset = self._frame % _FRAMES_PER_DRAW
            if offset == 0:
                self._draw_repeats()
            if not self._repeats[offset]:
                self._last_action = chosen
            reward += ale.act(self._last_action)
            self._frame += 1
            over = ale.game_over()
            if processor and (remaining < 2 or over):
                processor.record(ale, self._screens[recorded])
                recorded += 1
            if over:
                break
        if processor and recorded == 1:
            processor.record(ale, self._screens[1])
        self._restored_screen = None
        return reward, over, not over and self._frame >= settings.max_frames

    def read_ram(self, ram: NDArray[np.uint8]) -> None:
        self._ale.getRAM(ram)

    def screen(self) -> NDArray[np.uint8]:
        restored = self._restored_screen
        return self._ale.getScreenRGB() if restored is None else restored.copy()

    def save(self) -> Checkpoint:
        emulator = self._ale.cloneState().serialize()
        screen = zlib.compress(self.screen().tobytes(), 1)
        return Checkpoint(emulator, screen, self.episode, self._frame, self._last_action.value)

    def load(self, checkpoint: Checkpoint) -> None:
        self._ale.restoreState(ALEState(checkpoint.emulator))
        screen = np.frombuffer(zlib.decompress(checkpoint.screen), np.uint8)
        self._restored_screen = screen.reshape(self._start_screen.shape)
        self.episode, self._frame = checkpoint.episode, checkpoint.frame
        self._last_action = Action(checkpoint.last_action)
        self._draw_repeats()

    def snapshot(self) -> bytes:
        """The state for a state reset. Unlike `save`, it leaves out the screen and the episode."""
        state = self._ale.cloneState().serialize()
        padding = bytes(SNAPSHOT_BYTES - _HEADER.size - len(state))
        return _HEADER.pack(self._frame, self._last_action.value, len(state)) + state + padding

    def restore(self, snapshot: bytes, *, anew: bool) -> None:
        """Continue from a snapshot with a new random stream. The screen is stale for a frame."""
        frame, last_action, length = _HEADER.unpack_from(snapshot)
        self._ale.restoreState(ALEState(snapshot[_HEADER.size :][:length]))
        self.episode += 1
        self._frame, self._last_action = 0 if anew else frame, Action(last_action)
        self._draw_repeats()

    def _draw_repeats(self) -> None:
        draws = self._draw(_STICKY_STREAM, self._frame // _FRAMES_PER_DRAW, _FRAMES_PER_DRAW)
        self._repeats = (draws < int(self._settings.sticky * 2**32)).tolist()

    def _draw(self, stream: int, block: int, count: int) -> NDArray[np.uint64]:
        """Uniform 32-bit integers. NumPy keeps a bit generator's raw output fixed for good."""
        philox = np.random.Philox(key=[self._key, self.episode], counter=[0, block, stream, 0])
        return philox.random_raw(count) >> np.uint64(32)
