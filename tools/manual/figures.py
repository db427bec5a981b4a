"""Figures and tables from results/. Lists of tasks, agents and metrics are written `a,b`."""

from functools import cache

import pandas as pd

import farroom
from farroom.reporting.boards import rank
from farroom.reporting.formats import figure
from farroom.results.history import read_history
from farroom.results.load import Results
from tools.manual import RESULTS
from tools.manual.markdown import code, pipe_table

SHARES = ("success", "tv_share", "validity", "diversity")
SHARES += ("agent_farmed", "agent_probe_accuracy", "agent_trail_share")
DIGITS = {"rooms": 1, "cells": 0, "steps": 0, "steps_per_s": 0, "point_rate": 4}


@cache
def published(suite: str) -> Results:
    return farroom.load(RESULTS / suite)


def trials_of(suite: str, tasks: str) -> pd.DataFrame:
    trials = published(suite).trials.query("status == 'done'")
    return trials.set_index("task", drop=False).loc[tasks.split(",")].reset_index(drop=True)


def _shown(value: float, metric: str) -> str:
    if pd.isna(value):
        return ""
    if metric in SHARES:
        return f"{value:.0%}"
    digits = 0 if abs(value) >= 100 else DIGITS.get(metric, 2)
    return f"{round(value, digits) + 0.0:,.{digits}f}" if value or metric != "score" else "0"


def _means(trials: pd.DataFrame, metrics: str) -> list[str]:
    return [_shown(trials[metric].mean(), metric) for metric in metrics.split(",")]


def _values(suite: str, tasks: str, agent: str, metric: str) -> "pd.Series[float]":
    return trials_of(suite, tasks).sort_values("seed").set_index("agent").loc[[agent], metric]


def mean(suite: str, tasks: str, agent: str, metric: str) -> str:
    return _shown(_values(suite, tasks, agent, metric).mean(), metric)


def each(suite: str, task: str, agent: str, metric: str) -> str:
    """One figure for each seed."""
    form = ".0%" if metric in SHARES else ",.0f" if metric == "wall_s" else ",g"
    return "; ".join(format(value, form) for value in _values(suite, task, agent, metric))


def grid(suite: str, tasks: str, metrics: str, agents: str = "") -> str:
    """Agents by tasks."""
    trials, columns = trials_of(suite, tasks), tasks.split(",")
    cells = {key: ", ".join(_means(own, metrics)) for key, own in trials.groupby(["agent", "task"])}
    names = agents.split(",") if agents else trials["agent"].unique()
    rows = [[f"`{name}`", *(cells.get((name, task), "") for task in columns)] for name in names]
    return pipe_table(["Agent", *code(columns)], rows)


def table(suite: str, task: str, metrics: str) -> str:
    """Agents by metrics."""
    agents = trials_of(suite, task).groupby("agent", sort=False)
    header = [metric.replace("_", " ").capitalize() for metric in metrics.split(",")]
    return pipe_table(["Agent", *header], ([f"`{a}`", *_means(t, metrics)] for a, t in agents))


def seeds(suite: str, task: str, metrics: str) -> str:
    """Agents by metrics, with one figure for each seed."""
    columns, agents = metrics.split(","), trials_of(suite, task)["agent"].unique()
    rows = ([f"`{a}`", *(each(suite, task, a, metric) for metric in columns)] for a in agents)
    return pipe_table(["Each seed", *map(str.capitalize, columns)], rows, words=1 + len(columns))


def outcomes(suite: str, tasks: str, metric: str) -> str:
    """A row for each task, for tasks that have few agents in common."""
    rows = []
    for task, trials in trials_of(suite, tasks).groupby("task", sort=False):
        means = trials.groupby("agent", sort=False)[metric].mean().sort_values(kind="stable")
        listed = ", ".join(f"`{agent}` {_shown(value, metric)}" for agent, value in means.items())
        rows.append([f"`{task}`", listed])
    return pipe_table(["Task", metric.capitalize()], rows, words=2)


def leaderboard(suite: str, tasks: str, track: str) -> str:
    results = farroom.load(RESULTS / suite, tasks=tasks)
    rooms = results.trials.groupby("agent")["rooms"].mean()
    rows = [
        [
            rank(row).text,
            f"`{row['agent']}`",
            *(str(figure(row[n], row[f"{n}_low"], row[f"{n}_high"])) for n in ("iqm", "mean")),
            _shown(rooms[row["agent"]], "rooms"),
        ]
        for row in results.leaderboard().to_dict("records")
        if row["track"] == track
    ]
    return pipe_table(["Rank", "Agent", "IQM", "Mean", "Rooms"], rows, words=2)


def verdicts(suite: str) -> str:
    counts = published(suite).claims()["verdict"].value_counts()
    return f"{counts.get('holds', 0)} of {counts.sum()}"


def doubts(suite: str) -> str:
    """The claims that were tested and do not hold."""
    claims = published(suite).claims().query("verdict != 'holds'").sort_values("verdict")
    claims = claims[~claims["evidence"].str.endswith("was not run")]
    rows = claims[["verdict", "text", "evidence"]].to_numpy().tolist()
    return pipe_table(["Verdict", "Claim", "Evidence"], rows, words=3) if rows else "\nAll hold."


def run(suite: str, what: str) -> str:
    """The commit, or the minutes that the trials took in all."""
    trials = published(suite).trials.query("status == 'done'")
    if what == "minutes":
        return f"{trials['wall_s'].sum() / 60:.0f}"
    commits = trials["commit"].unique()
    return f"`{commits[0]}`" if len(commits) == 1 else "several"


def speed(benchmark: str, what: str) -> str:
    """A benchmark's latest figure in the speed history."""
    history = read_history(RESULTS / "history.csv")
    value = history.set_index("name").loc[[f"{benchmark} {what}"], "value"].iloc[-1]
    return f"{value:,.{2 if value < 10 else 1 if value < 100 else 0}f}"
