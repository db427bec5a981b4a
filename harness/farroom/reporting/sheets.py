"""A report's tables as formatted text, built from the results' DataFrames."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from farroom.errors import listed
from farroom.reporting.formats import DASH, Cell, Sheet, count, figure, number, share
from farroom.results.frames import metric_columns
from farroom.results.scales import TaskScale, task_scales
from farroom.results.summaries import GPU_COSTS, GRANT_COSTS, successful
from farroom.results.tracks import EXPLORATION
from farroom.statistics.intervals import MINIMUM_SEEDS

Row = Mapping[Any, Any]

TRACK_MEANINGS = {
    "exploration": "agents with no privileges",
    "demonstrations": "agents that are given an expert's episodes",
    "expert_queries": "agents that may ask an expert",
    "demonstrations+expert_queries": "agents that have an expert's episodes and may ask for more",
    "curriculum": "agents that may train on easier levels",
    "goals": "agents that know which part of an observation is the goal",
    "shaping": "agents that are given a hand-made potential",
    "goal_state+state_resets": "agents that may start anywhere they have been, or at the goal",
    "state_resets+true_state": "agents that may return to a state, and are told where they are",
    "demonstrations+state_resets": "agents that may start anywhere on an expert's episode",
    "demonstrations+side_views": "agents whose demonstrations were filmed from the sides too",
    "videos": "agents that see an expert from another viewpoint, without its actions",
    "outside": "scores from CSV files, whose privileges are not known",
}


def track_name(track: str) -> str:
    return track.replace("_", " ").replace("+", " and ")


def _agent(name: str) -> Cell:
    return Cell(name, agent=name)


def _seeds(row: Row) -> Cell:
    lost = [f"{row[kind]} {kind}" for kind in ("failed", "missing") if row[kind]]
    aside = f"({', '.join(lost)})" if lost else ""
    fewest, most = row["seeds"], row.get("most_seeds", row["seeds"])
    text = f"{fewest}{DASH}{most}" if fewest < most else str(fewest)
    return Cell(text, aside, fewest, alert=bool(lost))


def _interval(row: Row, name: str) -> tuple[float, float, float]:
    return row[name], row[f"{name}_low"], row[f"{name}_high"]


def rank(row: Row) -> Cell:
    if pd.isna(row["rank"]):
        return Cell(DASH)
    tied = row["rank"] != row["rank_worst"]
    text = f"{row['rank']}{DASH}{row['rank_worst']}" if tied else str(row["rank"])
    return Cell(text, value=(row["rank"] + row["rank_worst"]) / 2)


def leaderboard_sheets(board: pd.DataFrame, trials: pd.DataFrame) -> dict[str, Sheet]:
    sheets, scales = {}, task_scales(trials)
    for track, agents in board.groupby("track", sort=False):
        rows = [
            [
                rank(row),
                _agent(row["agent"]),
                Cell(f"{row['tasks']} of {row['track_tasks']}", value=row["tasks"]),
                _seeds(row),
                *(figure(*_interval(row, n)) for n in ("iqm", "mean", "median", "optimality_gap")),
                share(*_interval(row, "successful_seeds")),
            ]
            for row in agents.to_dict("records")
        ]
        header = ["Rank", "Agent", "Tasks", "Seeds", "IQM", "Mean", "Median", "Optimality gap"]
        notes = _track_notes(agents, trials[trials["track"] == track], scales)
        sheet = Sheet(
            f"Track: {track_name(str(track))}", [*header, "Successful seeds"], rows, notes
        )
        sheets[str(track)] = sheet.without_empty_columns()
    return sheets


def _failure_note(pairs: pd.DataFrame, scales: dict[str, TaskScale]) -> list[str]:
    """What the failed seeds count as. `pairs` has a row for each task and agent, or each trial."""
    tasks = pairs[pairs["failed"] > 0]["task"].unique()
    worst = [f"{number(scales[task].sign * scales[task].failed)} on {task}" for task in tasks]
    note = "A failed seed counts as unsuccessful, with a score of {}."
    return [note.format(listed(worst))] if worst else []


def _track_notes(
    agents: pd.DataFrame, trials: pd.DataFrame, scales: dict[str, TaskScale]
) -> list[str]:
    ran = trials[trials["status"].isin(["done", "failed"])]
    notes = _failure_note(ran.assign(failed=ran["status"] == "failed"), scales)
    if agents["scale"].iloc[0] == "raw":
        notes.append("These are raw scores: no task has a score range. --reference gives one.")
    elif relative := [task for task in ran["task"].unique() if scales[task].relative]:
        ranges = [
            f"{task} ({' to '.join(map(number, scales[task].reference))})" for task in relative
        ]
        notes.append(
            f"With no score range, the best run counts as 1 on {listed(ranges)}. "
            "--reference gives a range."
        )
    done = trials[trials["status"] == "done"]
    if len(undefined := done[done["success"].isna() & successful(done).notna()]["task"].unique()):
        notes.append(
            f"No success is defined for {listed(list(undefined))}, so there a seed is successful "
            "if it beats the low score (0 if none is given)."
        )
    unranked = (agents["rank"].isna() & (agents["tasks"] > 0)).any()
    if unranked and agents["rank"].isna().all():
        notes.append(
            "No agent is ranked here: their tasks differ, and each one's figures cover its own. "
            "With --tasks, a report ranks on the tasks that you choose."
        )
    elif unranked:
        tasks = ran[ran["agent"].isin(agents[agents["rank"].notna()]["agent"])]
        notes.append(
            f"Ranks are on {listed(list(tasks['task'].unique()))}. An agent without a rank lacks "
            "some of those, and its figures cover its own tasks. With --tasks, a report ranks "
            "on others."
        )
    if (agents["mean"].notna() & agents["mean_low"].isna()).any():
        notes.append(f"No interval is given under {MINIMUM_SEEDS} seeds.")
    return notes


def task_sheets(tasks: pd.DataFrame, trials: pd.DataFrame) -> dict[str, Sheet]:
    metrics = metric_columns(trials)
    header = ["Agent", "Seeds", "Score", "Best trajectory", "Success", "Successful seeds", "Rooms"]
    header += ["Cells", "Curve area", "First reward", "Solved at", *metrics, "Steps/s", "Wall s"]
    header += ["GPU utilisation %", "GPU memory MB", "GPU energy J"]
    header += ["Demonstrated steps", "Expert queries", "State resets"]
    sheets, scales = {}, task_scales(trials)
    for task, agents in tasks.groupby("task", sort=False):
        applies = agents[["seeds", "failed", "missing"]].any(axis=1)
        ran, unfit = agents[applies], agents[~applies].to_dict("records")
        notes = [
            f"Track {track_name(str(track))}: {', '.join(members)}."
            for track, members in ran.groupby("track", sort=False)["agent"]
            if track != EXPLORATION and ran["track"].nunique() > 1
        ]
        notes += [f"{row['agent']} is not applicable: {row['reason']}" for row in unfit]
        lower_is_better = scales[str(task)].sign < 0
        notes += ["A lower score is better."] * lower_is_better
        notes += _failure_note(ran[ran["seeds"] > 0], scales)
        ran = ran.sort_values(
            ["score", "rooms", "cells"], ascending=[lower_is_better, False, False]
        )
        rows = [_task_row(row, metrics) for row in ran.to_dict("records")]
        sheets[str(task)] = Sheet(f"Task: {task}", header, rows, notes).without_empty_columns()
    return sheets


def _task_row(row: Row, metrics: list[str]) -> list[Cell]:
    return [
        _agent(row["agent"]),
        _seeds(row),
        figure(*_interval(row, "score"), "(all seeds)" * (row["all_same"] is True)),
        figure(row["trajectory_score"]),
        share(*_interval(row, "success")),
        *(count(row[name]) for name in ("successful_seeds", "rooms", "cells")),
        figure(row["auc"]),
        *(count(row[name]) for name in ("first_reward_step", "solved_step")),
        *(figure(row[name]) for name in (*metrics, "steps_per_s", "wall_s", *GPU_COSTS)),
        *(count(row[name]) for name in GRANT_COSTS),
    ]


def claims_sheet(claims: pd.DataFrame) -> Sheet:
    rows = [
        [
            Cell(row["verdict"], alert=row["verdict"] == "contradicted"),
            Cell(row["text"]),
            Cell(f"{row['metric']}: {row['evidence']}"),
            figure(row["p_value"]),
        ]
        for row in claims.to_dict("records")
    ]
    return Sheet("Claims", ["Verdict", "Claim", "Evidence", "p"], rows).without_empty_columns()


def unfinished_sheet(trials: pd.DataFrame) -> Sheet:
    lost = trials[trials["status"].isin(["failed", "interrupted"])].fillna({"reason": ""})
    rows = [
        [
            Cell(str(task)),
            _agent(str(agent)),
            Cell(", ".join(map(str, group["seed"]))),
            Cell(str(status), alert=True),
            Cell(group["reason"].iloc[0].strip().rpartition("\n")[2]),
        ]
        for (task, agent, status), group in lost.groupby(["task", "agent", "status"], sort=False)
    ]
    header = ["Task", "Agent", "Seeds", "Status", "Reason"]
    return Sheet("Trials that did not finish", header, rows).without_empty_columns()


def improvement_sheet(pairs: pd.DataFrame, agents: list[str]) -> Sheet:
    """A matrix: how often the row's agent beats the column's."""
    cells = {
        (row["agent"], row["over"]): replace(
            share(row["probability"], row["low"], row["high"]),
            shade=max(2 * row["probability"] - 1, 0),
        )
        for row in pairs.to_dict("records")
    }
    rows = [[_agent(a), *(cells.get((a, b), Cell()) for b in agents)] for a in agents]
    return Sheet("Probability of improvement", ["Agent", *agents], rows)


def grid_sheets(tasks: pd.DataFrame, agents: list[str]) -> dict[str, Sheet]:
    """Tasks by agents, for the score and for how far each agent explored."""
    grids = {}
    for metric in ("score", "rooms", "cells"):
        if tasks[metric].isna().all():
            continue
        rows = []
        for task, own in tasks.groupby("task", sort=False):
            best = own[metric].max()
            cells = {r["agent"]: _grid_cell(r, metric, best) for r in own.to_dict("records")}
            rows.append([Cell(str(task)), *(cells.get(agent, Cell()) for agent in agents)])
        grids[metric] = Sheet(metric.capitalize(), ["Task", *agents], rows)
    return grids


def _grid_cell(row: Row, metric: str, best: float) -> Cell:
    lost = bool(row["failed"] or row["missing"])
    if not row["seeds"]:
        return Cell("failed" if row["failed"] else "missing" if lost else "n/a", alert=lost)
    value = row[metric]
    if pd.isna(value):
        return Cell(DASH)
    shade = row["normalised"] if metric == "score" else value / best if best else 0
    text = number(value) if metric == "score" else count(value).text
    shade = 0 if pd.isna(shade) else min(max(shade, 0), 1)
    return Cell(text, "*" * lost, value, alert=lost, shade=shade)


def provenance_sheet(trials: pd.DataFrame) -> Sheet:
    keys = ["suite", "commit", "device", "cpu", "gpu"]
    done = trials[trials["status"] == "done"].fillna(dict.fromkeys([*keys, "started"], ""))
    rows = [
        [
            *(Cell(str(part)) for part in key),
            Cell(group["started"].min()[:10]),
            count(len(group)),
            count(group["trials_on_machine"].max() if group["cpu"].iloc[0] else None),
        ]
        for key, group in done.groupby(keys, sort=False)
    ]
    header = ["Suite", "Commit", "Device", "CPU", "GPU", "Started", "Trials", "Most at once"]
    return Sheet("Provenance", header, rows).without_empty_columns()
