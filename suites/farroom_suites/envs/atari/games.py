"""Which games exist, and what is known of each."""

import difflib
import functools
import hashlib
from dataclasses import dataclass
from pathlib import Path

from ale_py import ALEInterface, LoggerMode, roms

MONTEZUMA = "montezuma_revenge"

ROOM_BYTE = {MONTEZUMA: 3, "pitfall": 1, "private_eye": 92, "venture": 90}

RANDOM_AND_HUMAN_SCORES = {
    "gravitar": (173.0, 3_351.4),
    MONTEZUMA: (0.0, 4_753.3),
    "pitfall": (-229.4, 6_463.7),
    "private_eye": (24.9, 69_571.3),
    "solaris": (1_236.3, 12_326.7),
    "venture": (0.0, 1_187.5),
}


@dataclass(frozen=True)
class Cartridge:
    path: Path
    sha256: str
    actions: int
    """The size of the game's minimal action set."""


def power_on(rom: Path) -> ALEInterface:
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
def cartridge(game: str) -> Cartridge:
    """Find a game's ROM, or raise ValueError."""
    games = roms.get_all_rom_ids()
    path = roms.get_rom_path(game) if game in games else None
    if path is None:
        nearest = difflib.get_close_matches(game.lower(), games, n=1, cutoff=0)[0]
        raise ValueError(f"game: there is no game {game!r}; the nearest is {nearest!r}")
    # Loading an unsupported ROM would end the process.
    if ALEInterface.isSupportedROM(str(path)) is None:
        raise ValueError(f"game: ale-py cannot run {game!r} for a single player")
    actions = len(power_on(path).getMinimalActionSet())
    return Cartridge(path, hashlib.sha256(path.read_bytes()).hexdigest(), actions)
