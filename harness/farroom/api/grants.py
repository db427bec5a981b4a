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
"""The grants that let training episodes begin elsewhere than at the true start."""


class TrueState(IntEnum):
    """The columns of the hint `true_state`, each a whole number from 0."""

    LEVEL = 0
    ROOM = 1
    CARRIED = 2
    """A set of bits, one for each item that the player has found or has yet to use up."""
    CELL = 3
    LIVES = 4
