"""Emulator states, whose lengths can differ by a few bytes, as rows of one width."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

WIDTH = 12_288
"""States take about 8,000 bytes, most of them a random number generator's, as text."""


def pack(states: Sequence[bytes]) -> NDArray[np.uint8]:
    """[N, WIDTH]: a length in two bytes, the state, then zeros."""
    rows = np.zeros((len(states), WIDTH), np.uint8)
    for row, state in zip(rows, states, strict=True):
        row[: 2 + len(state)] = np.frombuffer(len(state).to_bytes(2) + state, np.uint8)
    return rows


def unpack(rows: NDArray[np.uint8]) -> list[bytes]:
    return [row[2 : 2 + int.from_bytes(row[:2].tobytes())].tobytes() for row in rows]
