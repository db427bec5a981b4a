"""A report's charts, from the results' DataFrames."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from farroom.reporting.boards import AGGREGATES
from farroom.reporting.charts import Chart, Line, Panel, numbers
from farroom.reporting.formats import printable
from farroom.reporting.series import Series
from farroom.results.frames import on_shared_steps, with_failed_seeds
from farroom.results.scales import TaskScale
from farroom.statistics.aggregates import performance_profile
from farroom.statistics.intervals import Floats

STEPS = "Environment steps"
BUDGET_SHARES = np.linspace(0.05, 1, 20)
_SUMMARY: Any = ["mean", "min", "max"]


def _band(name: Any, summary: pd.DataFrame) -> Line:
    """The columns of `_SUMMARY` against the index."""
    mean, low, high = (numbers(summary[column]) for column in _SUMMARY)
    return Line(str(name), numbers(summary.index), mean, low, high)


def intervals(board: pd.DataFrame) -> Chart:
    """The aggregates of one track's leaderboard."""
    rows = board.to_dict("records")

    def mark(row: Mapping[Any, Any], name: str) -> Line:
        x, low, high = (numbers([row[name + end]]) for end in ("", "_low", "_high"))
        return Line(row["agent"], x, low=low, high=high)

    panels = [
        Panel(title, "", [mark(row, name) for row in rows], rows=True)
        for name, title in AGGREGATES.items()
        if board[name].notna().any()
    ]
    return Chart("intervals", [rows[0]["track"]], panels)


def profiles(track: str, scores: Mapping[str, list[Floats]], scale: str) -> Chart:
    runs = np.concatenate([values for tasks in scores.values() for values in tasks])
    low, high = runs.min(), np.quantile(runs, 0.98)
    margin = 0.04 * (high - low) or 0.5
    x = np.linspace(low - margin, high + margin, 200)
    lines = [Line(a, numbers(x), numbers(performance_profile(s, x))) for a, s in scores.items()]
    title, label = "Share of runs above a score", f"{scale.capitalize()} score"
    return Chart("profiles", [track], [Panel(title, label, lines, percent=True, stairs=True)])


def curves(task: str, points: pd.DataFrame, metrics: Sequence[str]) -> Chart:
    """One task's mean over seeds at each mark, with a band from the worst seed to the best."""
    points = with_failed_seeds(on_shared_steps(points, metrics))
    seconds = points.groupby(["agent", "step"])["training_s"].mean()
    panels = []
    for metric in metrics:
        marks = points.dropna(subset=metric).groupby(["agent", "step"])[metric].agg(_SUMMARY)
        marks["seconds"] = seconds
        lines = []
        for agent, own in marks.groupby("agent", sort=False):
            own = own.droplevel("agent")
            if list(own.index) == [0]:  # It took no steps, and is drawn as a level line.
                own = own.iloc[[0, 0]].set_axis([0, points["step"].max()])
                own["seconds"] = [own["seconds"].iloc[0], seconds.max()]
            times = numbers(own["seconds"]) if own["seconds"].notna().all() else None
            lines.append(replace(_band(agent, own), seconds=times))
        panels.append(Panel(metric.capitalize() if metric.isalpha() else metric, STEPS, lines))
    return Chart("curves", [task], panels)


def resampled(line: Line, scale: TaskScale, *, normalised: bool) -> Line:
    """A curve of scores at each of `BUDGET_SHARES`, so that tasks can be averaged."""
    steps = np.array(line.x, float)
    at = BUDGET_SHARES * steps[-1]
    scores = scale.sample(np.array(line.y, float), normalised=normalised).scores

    def interpolated(values: Any) -> Any:
        return numbers(np.where(at * (1 + 1e-3) < steps[0], np.nan, np.interp(at, steps, values)))

    seconds = line.seconds and interpolated(line.seconds)
    return Line(line.name, numbers(at), interpolated(scores), seconds=seconds)


def mean_curves(track: str, parts: Mapping[str, Sequence[Line]], scale: str) -> Chart:
    """Each agent's mean over the `resampled` curves of its tasks."""

    def mean(own: Sequence[Line], name: str) -> Any:
        values = [getattr(line, name) for line in own]
        return numbers(np.array(values, float).mean(0)) if all(values) else None

    lines = [
        Line(agent, mean(own, "x"), mean(own, "y"), seconds=mean(own, "seconds"))
        for agent, own in parts.items()
    ]
    return Chart("mean", [track], [Panel(f"Mean {scale} score", f"{STEPS} per task", lines)])


def series(found: Series) -> Chart:
    """Scores that are all negative are drawn as costs on a log scale, where growth is a slope."""
    points, costs = found.points, bool((found.points["score"] < 0).all())
    values = {"Cost": -points["score"]} if costs else {"Score": points["score"]}
    if points["success"][points["status"] == "done"].notna().all():
        values["Success"] = points["success"]
    panels = [
        Panel(
            title,
            found.across,
            [
                _band(agent, own.groupby(points["x"]).agg(_SUMMARY))
                for agent, own in value.groupby(points["agent"], sort=False)
            ],
            log_x=bool((points["x"] > 0).all()),
            log_y=title == "Cost",
            ticks=[(float(x), f"{x:g}") for x in np.unique(points["x"])],
        )
        for title, value in values.items()
    ]
    return Chart("series", [f"{found.across} on {found.title}"], panels)


def throughput(trials: pd.DataFrame) -> Chart:
    speeds = trials.groupby(["agent", "task"], sort=False)["steps_per_s"].median().reset_index()
    lines = [
        Line(str(agent), numbers(own["steps_per_s"]), tasks=list(own["task"]))
        for agent, own in speeds.groupby("agent", sort=False)
    ]
    title = "Steps per second, one mark per task"
    return Chart("throughput", [], [Panel(title, "", lines, rows=True, log_x=True)])


def trends(history: pd.DataFrame) -> list[Chart]:
    """For each machine, a panel for each series, over the commits in order of date."""
    charts = []
    for hardware, rows in history.sort_values("date", kind="stable").groupby("hardware"):
        commits = list(rows["commit"].unique())
        shown = np.unique(np.linspace(0, len(commits) - 1, 4).round().astype(int))
        ticks = [(float(place), printable(commits[place])[:7]) for place in shown]
        panels = [
            Panel(
                f"{name} ({own['unit'].iloc[0]})",
                "Commit",
                [Line("", numbers(own["commit"].map(commits.index)), numbers(own["value"]))],
                ticks=ticks,
            )
            for name, own in rows.groupby("name", sort=False)
        ]
        charts.append(Chart("trend", [str(hardware)], panels))
    return charts
