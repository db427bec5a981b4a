"""A group of emulators, which read their actions from a buffer and write results to it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from farroom_suites.envs.atari.emulator import RAM_BYTES, Checkpoint, Emulator, EmulatorSettings
from farroom_suites.envs.atari.frames import SIZE, FrameProcessor, frame_processor

STEP_RECORD = np.dtype(
    [
        ("action", np.int64),
        ("reward", np.float32),
        ("terminated", np.bool_),
        ("truncated", np.bool_),
        ("final_ram", np.uint8, RAM_BYTES),
        ("final_frame", np.uint8, (SIZE, SIZE)),
        # Written only when an episode begins.
        ("first_ram", np.uint8, RAM_BYTES),
        ("first_frame", np.uint8, (SIZE, SIZE)),
    ],
    align=True,
)

StepBuffer = NDArray[np.void]
"""One `STEP_RECORD` for each copy. Worker processes share it with the trial."""


class EmulatorGroup:
    def __init__(self, settings: EmulatorSettings, keys: Sequence[int], buffer: StepBuffer) -> None:
        self._emulators = [Emulator(settings, key) for key in keys]
        self._buffer = buffer
        self._final_ram = list(buffer["final_ram"])
        self._processor: FrameProcessor | None = None
        if settings.pixels:
            self._processor = frame_processor(self._emulators[0].dimensions, buffer["final_frame"])
            for copy, emulator in enumerate(self._emulators):
                emulator.attach(self._processor, copy)

    def reset(self) -> None:
        for copy in range(len(self._emulators)):
            self._reset(copy, episode=0)

    def step(self) -> None:
        buffer, outcomes = self._buffer, []
        for copy, action in enumerate(buffer["action"].tolist()):
            emulator = self._emulators[copy]
            outcomes.append(outcome := emulator.step(action))
            emulator.read_ram(self._final_ram[copy])
            _, terminated, truncated = outcome
            if terminated or truncated:
                self._reset(copy, emulator.episode + 1)
        buffer["reward"], buffer["terminated"], buffer["truncated"] = zip(*outcomes, strict=True)
        if self._processor:
            self._processor.update()

    def screen(self, index: int) -> NDArray[np.uint8]:
        return self._emulators[index].screen()

    def save(self) -> list[Checkpoint]:
        return [emulator.save() for emulator in self._emulators]

    def load(self, checkpoints: Sequence[Checkpoint]) -> None:
        for emulator, checkpoint in zip(self._emulators, checkpoints, strict=True):
            emulator.load(checkpoint)

    def snapshot(self, indices: Sequence[int]) -> list[bytes]:
        return [self._emulators[index].snapshot() for index in indices]

    def restore(self, states: Mapping[int, bytes], anew: bool) -> None:
        for index, state in states.items():
            self._emulators[index].restore(state, anew=anew)
            self._emulators[index].read_ram(self._buffer["first_ram"][index])

    def _reset(self, copy: int, episode: int) -> None:
        self._buffer["first_frame"][copy] = self._emulators[copy].reset(episode)
        self._emulators[copy].read_ram(self._buffer["first_ram"][copy])


class LocalGroup:
    """A group in this process, with the `send` and `receive` of a `RemoteGroup`."""

    def __init__(self, settings: EmulatorSettings, keys: Sequence[int], buffer: StepBuffer) -> None:
        self.copies = range(len(keys))
        self._group = EmulatorGroup(settings, keys, buffer)

    def send(self, method: str, *arguments: Any) -> None:
        self._request = method, arguments

    def receive(self) -> Any:
        method, arguments = self._request
        return getattr(self._group, method)(*arguments)

    def close(self) -> None:
        pass
