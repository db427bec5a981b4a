"""A group of consoles that read their actions from a board and write their results to it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from farroom_suites.envs.atari.camera import SIZE, Camera, camera_for
from farroom_suites.envs.atari.console import RAM_BYTES, Console, Rules, Snapshot

SLOT = np.dtype(
    [
        ("action", np.int64),
        ("reward", np.float32),
        ("terminated", np.bool_),
        ("truncated", np.bool_),
        ("final_ram", np.uint8, RAM_BYTES),
        ("final_picture", np.uint8, (SIZE, SIZE)),
        # Written only when an episode begins.
        ("first_ram", np.uint8, RAM_BYTES),
        ("first_picture", np.uint8, (SIZE, SIZE)),
    ],
    align=True,
)

Board = NDArray[np.void]
"""One `SLOT` per copy."""


class Rack:
    def __init__(self, rules: Rules, keys: Sequence[int], board: Board) -> None:
        self._consoles = [Console(rules, key) for key in keys]
        self._board = board
        self._final_ram = list(board["final_ram"])
        self._camera: Camera | None = None
        if rules.pixels:
            self._camera = camera_for(self._consoles[0].dimensions, board["final_picture"])
            for copy, console in enumerate(self._consoles):
                console.attach(self._camera, copy)

    def reset(self) -> None:
        for copy in range(len(self._consoles)):
            self._begin(copy, episode=0)

    def step(self) -> None:
        board, outcomes = self._board, []
        for copy, action in enumerate(board["action"].tolist()):
            console = self._consoles[copy]
            outcomes.append(outcome := console.play(action))
            console.read_ram(self._final_ram[copy])
            _, terminated, truncated = outcome
            if terminated or truncated:
                self._begin(copy, console.episode + 1)
        board["reward"], board["terminated"], board["truncated"] = zip(*outcomes, strict=True)
        if self._camera:
            self._camera.develop()

    def screen(self, index: int) -> NDArray[np.uint8]:
        return self._consoles[index].screen()

    def save(self) -> list[Snapshot]:
        return [console.save() for console in self._consoles]

    def load(self, snapshots: Sequence[Snapshot]) -> None:
        for console, snapshot in zip(self._consoles, snapshots, strict=True):
            console.load(snapshot)

    def freeze(self, indices: Sequence[int]) -> list[bytes]:
        return [self._consoles[index].freeze() for index in indices]

    def thaw(self, frozen: Mapping[int, bytes], anew: bool) -> None:
        for index, state in frozen.items():
            self._consoles[index].thaw(state, anew=anew)
            self._consoles[index].read_ram(self._board["first_ram"][index])

    def _begin(self, copy: int, episode: int) -> None:
        self._board["first_picture"][copy] = self._consoles[copy].begin(episode)
        self._consoles[copy].read_ram(self._board["first_ram"][copy])


class LocalRack:
    """A rack in this process, called in the same two halves as one in a worker."""

    def __init__(self, rules: Rules, keys: Sequence[int], board: Board) -> None:
        self.copies = range(len(keys))
        self._rack = Rack(rules, keys, board)

    def send(self, method: str, *arguments: Any) -> None:
        self._request = method, arguments

    def receive(self) -> Any:
        method, arguments = self._request
        return getattr(self._rack, method)(*arguments)

    def close(self) -> None:
        pass
