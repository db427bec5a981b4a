"""A language as tables: which tokens may follow which, and what the expert would say."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

END = 0
"""The token that ends a sentence."""
BLANK = -1
"""No token."""
START, INVALID = 0, 1
"""States of the language's automaton. INVALID is absorbing."""


@dataclass(frozen=True)
class Language:
    words: list[str]
    follows: NDArray[np.int64]
    """[states, tokens]: the state after each token. A valid sentence never meets INVALID."""
    prompts: NDArray[np.int64]
    """[N, P] tokens, the last first. P is 0 where there are no prompts."""
    openings: NDArray[np.int64]
    """[N]: the state in which each prompt's reply begins."""
    replies: NDArray[np.int64]
    """[N, L]: the expert's reply to each prompt, up to END. BLANK leaves it free to choose."""


def padded(rows: list[list[int]]) -> NDArray[np.int64]:
    width = max(map(len, rows))
    return np.array([row + [BLANK] * (width - len(row)) for row in rows], np.int64)
