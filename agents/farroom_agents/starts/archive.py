"""Go-Explore's memory: the best known way to each cell, and every step that was taken."""

import zlib
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from farroom.api import Stateful, TrueState

Key = tuple[int, int, int]
"""The level, what is carried, and the environment's cell."""

ROOT = -1
ENTRY = np.dtype(
    [
        *((name, np.int64) for name in ("level", "carried", "cell", "lives")),
        *((name, np.int64) for name in ("steps", "node", "seen")),
        ("score", np.float64),
    ]
)
OLDER_LEVEL = 0.1


def key_of(state: list[int]) -> Key:
    return state[TrueState.LEVEL], state[TrueState.CARRIED], state[TrueState.CELL]


def selection_weights(entries: NDArray[np.void]) -> NDArray[np.float64]:
    """0.1 ** (levels behind) / (rank * sqrt((1 + seen) * (1 + seen at its place))).

    Entries that differ only in what is carried share a place, and rank there by score from 1.
    """
    order = np.lexsort((-entries["score"], entries["cell"], entries["level"]))
    ranked = entries[order]
    begins = np.r_[True, (np.diff(ranked["cell"]) != 0) | (np.diff(ranked["level"]) != 0)]
    place = begins.cumsum() - 1
    rank = 1 + np.arange(len(order)) - np.flatnonzero(begins)[place]
    seen_there = np.bincount(place, ranked["seen"])[place]
    weights = np.empty(len(order))
    weights[order] = 1 / (rank * np.sqrt((1 + ranked["seen"]) * (1 + seen_there)))
    return np.asarray(weights * OLDER_LEVEL ** (entries["level"].max() - entries["level"]))


def _bytes(snapshots: Tensor) -> Tensor:
    return snapshots.cpu().contiguous().view(torch.uint8)


class Archive:
    """A snapshot is kept as its compressed difference from the first."""

    def __init__(self) -> None:
        self._table = np.zeros(0, ENTRY)
        self._rows: dict[Key, int] = {}
        self._packed: list[bytes] = []
        self._first = torch.empty(0)

    @property
    def entries(self) -> NDArray[np.void]:
        return self._table[: len(self._rows)]

    def offer(self, state: list[int], score: float, steps: int, node: int) -> tuple[int, bool]:
        """The cell's row, and whether this way to it is the best yet and needs its snapshot."""
        row = self._rows.setdefault(key := key_of(state), len(self._rows))
        if row == len(self._packed):
            self._packed.append(b"")
            if row == len(self._table):
                self._table = np.concatenate([self._table, np.zeros(1 + row, ENTRY)])
        elif (score, -steps) <= (self._table["score"][row], -self._table["steps"][row]):
            return row, False
        self._table[row] = (*key, state[TrueState.LIVES], steps, node, 0, score)
        return row, True

    def keep(self, rows: list[int], snapshots: Tensor) -> None:
        if not len(self._first):
            self._first = snapshots[0].cpu().clone()
        for row, change in zip(rows, _bytes(snapshots) ^ _bytes(self._first), strict=True):
            self._packed[row] = zlib.compress(change.numpy().tobytes(), 1)

    def snapshots(self, rows: list[int]) -> Tensor:
        content = bytearray().join(zlib.decompress(self._packed[row]) for row in rows)
        changes = torch.frombuffer(content, dtype=torch.uint8).view(len(rows), -1)
        return (changes ^ _bytes(self._first)).view(self._first.dtype)

    def state_dict(self) -> dict[str, Any]:
        return {
            "entries": torch.from_numpy(self.entries.view(np.uint8).copy()),
            "packed": torch.from_numpy(np.frombuffer(b"".join(self._packed), np.uint8).copy()),
            "ends": torch.from_numpy(np.cumsum([0, *map(len, self._packed)])),
            "first": self._first,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._table = state["entries"].cpu().numpy().copy().view(ENTRY)
        keys = self._table[["level", "carried", "cell"]].tolist()
        self._rows = {key: row for row, key in enumerate(keys)}
        packed, ends = state["packed"].cpu().numpy(), state["ends"].tolist()
        self._packed = [packed[a:b].tobytes() for a, b in pairwise(ends)]
        self._first = state["first"].cpu()


class Trails(Stateful):
    """A tree of steps. Each has its parent, its action and a fingerprint of where it led."""

    saved = ("steps", "size")
    BYTES_PER_STEP = 24

    def __init__(self) -> None:
        self.steps = torch.zeros(0, 3, dtype=torch.int64)
        self.size = 0

    def add(self, parents: Tensor, actions: Tensor, prints: Tensor) -> Tensor:
        """[B] each. Returns the new steps' nodes."""
        nodes = torch.arange(self.size, self.size + len(parents))
        self.size += len(parents)
        if self.size > len(self.steps):
            self.steps = torch.cat(
                [self.steps, self.steps.new_zeros(self.size // 4 + len(nodes), 3)]
            )
        self.steps[nodes] = torch.stack([parents, actions, prints], 1)
        return nodes

    def path(self, node: int) -> tuple[Tensor, Tensor]:
        """The actions and fingerprints from the true start to a node."""
        nodes, parents = [], self.steps[:, 0].numpy()
        while node != ROOT:
            nodes.append(node)
            node = int(parents[node])
        steps = self.steps[nodes[::-1]]
        return steps[:, 1], steps[:, 2]
