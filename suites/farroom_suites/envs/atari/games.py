"""Which games exist, and what is known of each."""

import difflib
import functools
import hashlib
from dataclasses import dataclass
from pathlib import Path

from ale_py import ALEInterface, LoggerMode, roms

MONTEZUMA, PONG = "montezuma_revenge", "pong"

ROOM_BYTE = {MONTEZUMA: 3, "pitfall": 1, "private_eye": 92, "venture": 90}

RANDOM_AND_HUMAN_SCORES = {
    "gravitar": (173.0, 3_351.4),
    MONTEZUMA: (0.0, 4_753.3),
    "pitfall": (-229.4, 6_463.7),
    "private_eye": (24.9, 69_571.3),
    "solaris": (1_236.3, 12_326.7),
    "venture": (0.0, 1_187.5),
}

# A score is the change in the game's own counter, which cannot go below 0. It starts at 2,000 in
# Pitfall and at 1,000 in Private Eye. Pong's score is the difference between two counters.
SCORE_BOUNDS: dict[str, tuple[float | None, float | None]] = {
    "bowling": (0, 300),
    "breakout": (0, None),
    "freeway": (0, None),
    "gravitar": (0, None),
    MONTEZUMA: (0, None),
    "pitfall": (-2_000, None),
    "pong": (-21, 21),
    "private_eye": (-1_000, None),
    "solaris": (0, None),
    "venture": (0, None),
}

VARYING_STARTS = frozenset(
    {
        *("assault", "backgammon", "beam_rider", "berzerk", "boxing", "chopper_command"),
        *("crossbow", "demon_attack", "elevator_action", "fishing_derby", "freeway", "frostbite"),
        *("hangman", "haunted_house", "hero", "ice_hockey", "kaboom", "krull", "kung_fu_master"),
        *("miniature_golf", "pitfall2", "pooyan", "private_eye", "seaquest", "sir_lancelot"),
        *("solaris", "space_war", "surround", "tennis", "time_pilot", "yars_revenge"),
    }
)
"""Games in which ALE's reset keeps some of the previous episode's state, so their starts differ."""


@dataclass(frozen=True)
class Rom:
    path: Path
    sha256: str
    actions: int
    """The size of the game's minimal action set."""


def load_emulator(rom: Path) -> ALEInterface:
    """A deterministic emulator that plays one frame per action."""
    ALEInterface.setLoggerMode(LoggerMode.Error)
    ale = ALEInterface()
    ale.setInt("random_seed", 0)
    ale.setInt("frame_skip", 1)
    # The emulator's own sticky actions cannot be restored: its state omits the previous action.
    ale.setFloat("repeat_action_probability", 0.0)
    ale.loadROM(str(rom))
    return ale


@functools.cache
def rom(game: str) -> Rom:
    """Find a game's ROM, or raise ValueError."""
    games = roms.get_all_rom_ids()
    path = roms.get_rom_path(game) if game in games else None
    if path is None:
        nearest = difflib.get_close_matches(game.lower(), games, n=1, cutoff=0)[0]
        raise ValueError(f"game: there is no game {game!r}; the nearest is {nearest!r}")
    # Loading an unsupported ROM would end the process.
    if ALEInterface.isSupportedROM(str(path)) is None:
        raise ValueError(f"game: ale-py cannot run {game!r} for a single player")
    actions = len(load_emulator(path).getMinimalActionSet())
    return Rom(path, hashlib.sha256(path.read_bytes()).hexdigest(), actions)
