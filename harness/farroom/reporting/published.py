"""Published Atari figures, shown beside a report's own and never ranked with them."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from farroom.reporting.formats import Cell, Sheet, count
from farroom.results.records import TrialRecord

BELLEMARE = "Bellemare et al. 2016, quoted"
BURDA = "Burda et al. 2018, quoted"
MONTEZUMA = "montezuma_revenge"


class Published(NamedTuple):
    game: str
    agent: str
    score: float | None
    rooms: int | None
    frames: str
    source: str


PUBLISHED = [
    Published(MONTEZUMA, "DQN, sticky actions, 5 runs", 0, None, "200M", "Dopamine baselines"),
    Published(MONTEZUMA, "DQN", None, 2, "50M", BELLEMARE),
    Published(MONTEZUMA, "DQN with CTS pseudo-counts", 2461, 15, "50M", BELLEMARE),
    Published(MONTEZUMA, "DQN with CTS pseudo-counts", 3439, None, "100M", BELLEMARE),
    Published(MONTEZUMA, "PPO", 2497, None, "1.97B", BURDA),
    Published(MONTEZUMA, "PPO with RND (rooms: the best agent's)", 8152, 22, "1.97B", BURDA),
    Published(MONTEZUMA, "CleanRL's RND, 1 seed", 7100, None, "8B", "CleanRL docs"),
    Published(
        MONTEZUMA, "Go-Explore, robustified", 43791, None, "12B", "Ecoffet et al. 2021, quoted"
    ),
    *(
        Published(game, agent, score, None, "1.97B", BURDA)
        for game, scores in {
            "gravitar": (3426, 3906),
            "pitfall": (0, -3),
            "private_eye": (105, 8666),
            "solaris": (3387, 3282),
            "venture": (0, 1859),
        }.items()
        for agent, score in zip(("PPO", "PPO with RND"), scores, strict=True)
    ),
]


def _letters(name: str) -> str:
    return re.sub("[^a-z]", "", name.lower())


def published_sheet(records: Iterable[TrialRecord]) -> Sheet:
    """The figures for the games that the records played."""
    games = {
        _letters(str(r.recipe.environment_settings.get("game", "")) if r.recipe else r.task)
        for r in records
    }
    rows = [
        [
            Cell(p.game),
            Cell(p.agent),
            count(p.score),
            count(p.rooms),
            Cell(p.frames),
            Cell(p.source),
        ]
        for p in PUBLISHED
        if _letters(p.game) in games
    ]
    notes = [
        "Other people measured these, with the budgets shown and their own protocols. They enter "
        "no ranking here. 'Quoted' figures come from a third party's account of the paper."
    ]
    header = ["Game", "Agent", "Score", "Rooms", "Frames", "Source"]
    return Sheet("Published figures", header, rows, notes).without_empty_columns()
