"""A group of consoles that read their actions from a board and write their results to it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from farroom_suites.envs.atari.camera import SIZE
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
        self._actions, self._rewards = board["action"], board["reward"]
        self._terminated, self._truncated = board["terminated"], board["truncated"]
        self._finals = list(zip(board["final_ram"], board["final_picture"], strict=True))
        self._firsts = list(zip(board["first_ram"], board["first_picture"], strict=True))

    def reset(self) -> None:
        for console, first in zip(self._consoles, self._firsts, strict=True):
            console.begin(episode=0)
            console.observe(*first)

    def step(self) -> None:
        for i, action in enumerate(self._actions.tolist()):
            console = self._consoles[i]
            reward, terminated, truncated = console.play(action)
            self._rewards[i], self._terminated[i], self._truncated[i] = (
                reward,
                terminated,
                truncated,
            )
            console.observe(*self._finals[i])
            if terminated or truncated:
                console.begin_next()
                console.observe(*self._firsts[i])

    def screen(self, index: int) -> NDArray[np.uint8]:
        return self._consoles[index].screen()

    def save(self) -> list[Snapshot]:
        return [console.save() for console in self._consoles]

    def load(self, snapshots: Sequence[Snapshot]) -> None:
        for console, snapshot in zip(self._consoles, snapshots, strict=True):
            console.load(snapshot)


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
