"""Tracks: agents are ranked only against those with the same privileges."""

from collections.abc import Sequence

EXPLORATION = "exploration"
OUTSIDE = "outside"
"""Scores from a CSV file that does not say which privileges its agents had."""


def track_of(grants: Sequence[str]) -> str:
    return "+".join(grants) or EXPLORATION


def grants_of(track: str) -> list[str]:
    return [] if track == EXPLORATION else track.split("+")
