"""Privileges. A task gives them, an agent declares those it uses, and they decide its track."""

from enum import IntEnum
from typing import Literal

Grant = Literal[
    "curriculum",
    "demonstrations",
    "expert_queries",
    "goal_state",
    "goals",
    "shaping",
    "side_views",
    "state_resets",
    "true_state",
    "videos",
]

PLACING: frozenset[Grant] = frozenset({"curriculum", "state_resets"})
"""With either, episodes may begin elsewhere than at the true start."""


class TrueState(IntEnum):
    """The columns of the hint `true_state`, each a whole number from 0."""

    LEVEL = 0
    ROOM = 1
    CARRIED = 2
    CELL = 3
    LIVES = 4
