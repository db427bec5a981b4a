"""A track's leaderboards. Only agents that ran the same tasks share a ranking."""

from dataclasses import dataclass, replace

import pandas as pd

from farroom.errors import listed
from farroom.reporting.formats import DASH, Cell, Sheet, figure, number, share
from farroom.reporting.glossary import PRIVILEGES
from farroom.reporting.sheets import Row, failure_note, interval, seeds_cell, track_name
from farroom.results.scales import TaskScale
from farroom.results.summaries import leaderboard, shared_trials, successful
from farroom.results.tracks import EXPLORATION, OUTSIDE, grants_of
from farroom.statistics.intervals import MINIMUM_SEEDS

AGGREGATES = {"iqm": "IQM", "mean": "Mean", "median": "Median", "optimality_gap": "Optimality gap"}


@dataclass(frozen=True)
class Board:
    rows: pd.DataFrame
    """In order of IQM, and then of the mean."""
    tasks: list[str]
    sheet: Sheet

    @property
    def ranked(self) -> pd.DataFrame:
        return self.rows[self.rows["rank"].notna()]


def track_meaning(track: str) -> str:
    if track == EXPLORATION:
        return "agents with no privileges"
    if track == OUTSIDE:
        return "scores from CSV files, whose privileges are not known"
    given = [PRIVILEGES.get(grant, track_name(grant)) for grant in grants_of(track)]
    return f"agents with {'a privilege' if len(given) == 1 else 'privileges'}: {listed(given)}"


def rank(row: Row) -> Cell:
    if pd.isna(row["rank"]):
        return Cell()
    tied = row["rank"] != row["rank_worst"]
    text = f"{row['rank']}{DASH}{row['rank_worst']}" if tied else str(row["rank"])
    return Cell(text, value=(row["rank"] + row["rank_worst"]) / 2)


def track_boards(
    whole: pd.DataFrame, trials: pd.DataFrame, scales: dict[str, TaskScale]
) -> dict[str, list[Board]]:
    """Each track's boards, beginning with the one that ranks the most agents.

    Where agents ran different tasks, one board is on the tasks that they all ran, one ranks those
    that ran the most tasks, and one lists the rest.
    """
    shared, boards = shared_trials(trials), {}
    on_shared = leaderboard(shared) if len(shared) else whole.iloc[:0]
    for track, rows in whole.groupby("track", sort=False):
        common = on_shared[(on_shared["track"] == track) & on_shared["rank"].notna()]
        parts = [
            (rows[rows["rank"].notna()], trials, ""),
            (common, shared, ", on the tasks that all its agents ran"),
            (rows[rows["rank"].isna()], trials, ", not ranked"),
        ]
        found = [_board(*part, scales) for part in parts if len(part[0])]
        boards[str(track)] = sorted(found, key=lambda board: -len(board.ranked))
    return boards


def _board(
    rows: pd.DataFrame, trials: pd.DataFrame, suffix: str, scales: dict[str, TaskScale]
) -> Board:
    track, first = rows["track"].iloc[0], rows.iloc[0]
    trials = trials[(trials["track"] == track) & trials["agent"].isin(rows["agent"])]
    ran = trials[trials["status"].isin(["done", "failed"])]
    tasks = list(ran["task"].unique())
    cells = [
        [
            rank(row),
            Cell(row["agent"], agent=row["agent"]),
            Cell(f"{row['tasks']} of {row['track_tasks']}", value=row["tasks"]),
            seeds_cell(row),
            *(figure(*interval(row, name)) for name in AGGREGATES),
            share(*interval(row, "successful_seeds")),
        ]
        for row in rows.to_dict("records")
    ]
    header = ["Rank", "Agent", "Tasks", "Seeds", *AGGREGATES.values(), "Successful seeds"]
    sheet = Sheet(f"Track: {track_name(track)}{suffix}", header, cells).without_empty_columns()
    ranked = pd.notna(first["rank"])
    on = f"on {listed(tasks, 12)}" if ranked else "each on its own tasks"
    scaled = ", with each task's range scaled to 0 to 1" * (first["scale"] == "normalised")
    caption = (
        f"Final scores {on}{scaled}, of {track_meaning(track)}. Rows are in order of the "
        "interquartile mean (IQM), and then of the mean. Brackets hold 95% intervals over seeds."
        + " A range of ranks is a tie that the seeds cannot break."
        * ranked
    )
    notes, hints = _notes(rows, ran, scales)
    return Board(rows, tasks, replace(sheet, caption=caption, notes=notes, hints=hints))


def _notes(
    rows: pd.DataFrame, ran: pd.DataFrame, scales: dict[str, TaskScale]
) -> tuple[list[str], list[str]]:
    """What any reader must know, and what farroom's user can do about it."""
    notes, hints = failure_note(ran.assign(failed=ran["status"] == "failed"), scales), []
    relative = [task for task in ran["task"].unique() if scales[task].relative]
    if raw := rows["scale"].iloc[0] == "raw":
        notes.append("These are raw scores: no task has a score range.")
    elif relative:
        ranges = [f"{t} ({' to '.join(map(number, scales[t].reference))})" for t in relative]
        notes.append(f"With no score range, the best run counts as 1 on {listed(ranges)}.")
    hints += ["--reference gives a task a range."] * bool(raw or relative)
    done = ran[ran["status"] == "done"]
    if len(undefined := done[done["success"].isna() & successful(done).notna()]["task"].unique()):
        notes.append(
            f"No success is defined for {listed(list(undefined))}, so there a seed is successful "
            "if it beats the low score (0 if none is given)."
        )
    if (rows["rank"].isna() & (rows["tasks"] > 0)).any():
        notes.append("No agent is ranked here: each figure covers its own tasks.")
        hints.append("With --tasks, a report ranks on the tasks that you choose.")
    if (rows["mean"].notna() & rows["mean_low"].isna()).any():
        notes.append(f"No interval is given under {MINIMUM_SEEDS} seeds.")
    return notes, hints
