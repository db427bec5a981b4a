"""A report's tables as formatted text, built from the results' DataFrames."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from farroom.errors import listed
from farroom.reporting.formats import DASH, Cell, Sheet, count, figure, number, share
from farroom.results.frames import metric_columns
from farroom.results.scales import TaskScale
from farroom.results.summaries import GPU_COSTS, GRANT_COSTS
from farroom.results.tracks import EXPLORATION, OUTSIDE

Row = Mapping[Any, Any]


def track_name(track: str) -> str:
    return track.replace("_", " ").replace("+", " and ")


def privileges(track: str) -> str:
    return {EXPLORATION: "", OUTSIDE: "unknown"}.get(track, track_name(track))


def _agent(name: str) -> Cell:
    return Cell(name, agent=name)


def seeds_cell(row: Row) -> Cell:
    lost = [f"{row[kind]} {kind}" for kind in ("failed", "missing") if row[kind]]
    aside = f"({', '.join(lost)})" if lost else ""
    fewest, most = row["seeds"], row.get("most_seeds", row["seeds"])
    text = f"{fewest}{DASH}{most}" if fewest < most else str(fewest)
    return Cell(text, aside, fewest, alert=bool(lost))


def interval(row: Row, name: str) -> tuple[float, float, float]:
    return row[name], row[f"{name}_low"], row[f"{name}_high"]


def failure_note(pairs: pd.DataFrame, scales: dict[str, TaskScale]) -> list[str]:
    """What the failed seeds count as. `pairs` has a row for each task and agent, or each trial."""
    tasks = pairs[pairs["failed"] > 0]["task"].unique()
    worst = [f"{number(scales[task].sign * scales[task].failed)} on {task}" for task in tasks]
    note = "A failed seed counts as unsuccessful, with a score of {}."
    return [note.format(listed(worst))] if worst else []


def task_sheets(
    tasks: pd.DataFrame, trials: pd.DataFrame, scales: dict[str, TaskScale]
) -> dict[str, Sheet]:
    metrics = metric_columns(trials)
    header = ["Agent", "Privileges", "Seeds", "Score", "Best trajectory", "Success"]
    header += ["Successful seeds", "Rooms", "Cells", "Curve area", "First reward", "Solved at"]
    header += [*metrics, "Steps/s", "Wall s"]
    header += ["GPU utilisation %", "GPU memory MB", "GPU energy J"]
    header += ["Demonstrated steps", "Expert queries", "State resets"]
    sheets = {}
    for task, agents in tasks.groupby("task", sort=False):
        applies = agents[["seeds", "failed", "missing"]].any(axis=1)
        ran, unfit = agents[applies], agents[~applies].to_dict("records")
        notes = [f"{row['agent']} is not applicable: {row['reason']}" for row in unfit]
        lower_is_better = scales[str(task)].sign < 0
        notes += ["A lower score is better."] * lower_is_better
        notes += failure_note(ran[ran["seeds"] > 0], scales)
        ran = ran.sort_values(
            ["score", "rooms", "cells"], ascending=[lower_is_better, False, False]
        )
        rows = [_task_row(row, metrics) for row in ran.to_dict("records")]
        steps = ran["steps"].max()
        budget = f" after {steps:,.0f} environment steps" if steps > 0 else ""
        caption = (
            f"Results on {task}{budget}, as means over seeds, in order of score. Brackets hold "
            "95% intervals over seeds."
        )
        sheet = Sheet(f"Task: {task}", header, rows, notes, caption)
        sheets[str(task)] = sheet.without_empty_columns()
    return sheets


def _task_row(row: Row, metrics: list[str]) -> list[Cell]:
    return [
        _agent(row["agent"]),
        Cell(privileges(row["track"])),
        seeds_cell(row),
        figure(*interval(row, "score"), "(all seeds)" * (row["all_same"] is True)),
        figure(row["trajectory_score"]),
        share(*interval(row, "success")),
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
            Cell(str(task), task=str(task)),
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
            name = Cell(str(task), task=str(task))
            rows.append([name, *(cells.get(agent, Cell()) for agent in agents)])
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


def time_sheet(trials: pd.DataFrame) -> Sheet:
    """Where each agent's training time went, over all its tasks."""
    seconds = trials.groupby("agent", sort=False)[["environment_s", "acting_s", "learning_s"]].sum()
    rows = [
        [_agent(str(agent)), *(share(part / own.sum()) for part in own)]
        for agent, own in seconds.iterrows()
        if own.sum()
    ]
    return Sheet("Share of time", ["Agent", "Environment", "Acting", "Learning"], rows)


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
