"""Tracks: agents are ranked only against those with the same privileges."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from difflib import get_close_matches

EXPLORATION = "exploration"
OUTSIDE = "outside"
"""Scores from a CSV file that does not say which privileges its agents had."""
GRANTS = (
    *("curriculum", "demonstrations", "expert_queries", "goal_state", "goals", "shaping"),
    *("side_views", "state_resets", "true_state", "videos"),
)
"""The values of `farroom.api.Grant`, which cannot be imported without torch."""
BUILT_IN = (EXPLORATION, OUTSIDE, *GRANTS)


def track_of(grants: Sequence[str]) -> str:
    return "+".join(grants) or EXPLORATION


def grants_of(track: str) -> list[str]:
    return [] if track == EXPLORATION else track.split("+")


def spelt_alike(tracks: Sequence[str]) -> list[str]:
    """Each track in one spelling: farroom's own for a built-in track, and otherwise the first."""
    spellings: dict[str, str] = {}
    for track in dict.fromkeys(tracks):
        key = _key(track)
        spellings.setdefault(key, key if _is_built_in(key) else track)
    return [spellings[_key(track)] for track in tracks]


def near_misses(tracks: Iterable[str]) -> list[str]:
    """A sentence for each track that looks like a misspelling of a built-in or an earlier one."""
    notes = []
    # Names with different numbers in them, such as budget-10 and budget-100, are meant to differ.
    seen: dict[tuple[str, ...], dict[str, str]] = defaultdict(dict)
    for track in tracks:
        key = _key(track)
        if _is_built_in(key):
            continue
        others = seen[tuple(re.findall(r"\d+", key))]
        meant = [get_close_matches(part, BUILT_IN, n=1, cutoff=0.75) for part in key.split("+")]
        close = [others[name] for name in get_close_matches(key, others, n=1, cutoff=0.85)]
        if all(meant):
            close = [track_of(sorted(match[0] for match in meant))]
        if close:
            notes.append(f"Track {track!r} is ranked by itself. Did you mean {close[0]!r}?")
        others[key] = track
    return notes


def _key(track: str) -> str:
    """A track's name without its case, its spacing or the order of its privileges."""
    parts = re.split(r"\+|\sand\s", track.casefold())
    return "+".join(sorted("_".join(re.split(r"[\s_-]+", part.strip())) for part in parts))


def _is_built_in(key: str) -> bool:
    return set(key.split("+")) <= set(BUILT_IN)
