"""The report's plots. They never touch pyplot, so they need no display and leave no state."""

import io
import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from farroom.reporting.formats import printable
from farroom.reporting.styles import Style, assign_styles
from farroom.results.frames import on_shared_steps, with_failed_seeds
from farroom.statistics.aggregates import performance_profile
from farroom.statistics.intervals import Floats

Styles = Mapping[str, Style]

WIDTH = 11.0
"""Inches. Margins are set in inches too, as automatic layout would double the drawing time."""
CHARACTER = 0.075
ROW = 0.26
_SUMMARY: Any = ["mean", "min", "max"]
PHASES = {"environment_s": "#2b4a6f", "acting_s": "#7fa3c7", "learning_s": "#d5dde6"}


@contextmanager
def theme() -> Iterator[None]:
    settings: dict[Any, Any] = {
        **sns.axes_style("whitegrid", {"grid.color": "#e8eaed", "axes.edgecolor": "#c4c9d0"}),
        "font.size": 9.5,
        "font.sans-serif": ["Helvetica", "Arial", "Liberation Sans", "DejaVu Sans"],
        "axes.titlesize": 10.5,
        "axes.titleweight": "bold",
        "axes.titlelocation": "left",
        "axes.titley": 1.0,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.formatter.useoffset": False,
        "text.parse_math": False,
        "svg.fonttype": "none",
        "svg.hashsalt": "farroom",
    }
    with matplotlib.rc_context(settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # A browser brings its own fonts.
        yield


def render(figure: Figure, kind: str) -> bytes:
    buffer = io.BytesIO()
    undated = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(kind)
    figure.savefig(buffer, format=kind, dpi=200, metadata=undated)
    return buffer.getvalue()


def short(name: str) -> str:
    name = printable(name)
    return name if len(name) <= 36 else f"{name[:20]}…{name[-15:]}"


def _panels(
    columns: int, height: float, left: float, bottom: float, gap: float
) -> tuple[Figure, list[Axes]]:
    total = height + bottom + 0.35
    figure = Figure(figsize=(WIDTH, total))
    width = min((WIDTH - left - 0.3 - gap * (columns - 1)) / columns, 6.5)
    lefts = [(left + column * (width + gap)) / WIDTH for column in range(columns)]
    return figure, [
        figure.add_axes((x, bottom / total, width / WIDTH, height / total)) for x in lefts
    ]


def _agent_rows(columns: int, labels: Sequence[str]) -> tuple[Figure, list[Axes]]:
    """Panels that share one row per label."""
    left = 0.35 + CHARACTER * max(map(len, labels))
    figure, panels = _panels(columns, ROW * len(labels) + 0.1, left, bottom=0.4, gap=0.4)
    for axes in panels:
        axes.set_ylim(len(labels) - 0.4, -0.6)
        axes.set_yticks([])
    panels[0].set_yticks(range(len(labels)), labels)
    panels[0].grid(axis="y", visible=False)
    return figure, panels


def _line_panels(columns: int, agents: Sequence[str], styles: Styles) -> tuple[Figure, list[Axes]]:
    """Panels above a legend of the agents."""
    labels = [short(agent) for agent in agents]
    per_row = max(1, int((WIDTH - 0.7) / (0.65 + CHARACTER * max(map(len, labels)))))
    bottom = 0.65 + 0.22 * math.ceil(len(labels) / per_row)
    figure, panels = _panels(columns, 2.3, left=0.65, bottom=bottom, gap=0.6)
    handles = [Line2D([], [], **line_style(styles[agent])) for agent in agents]
    spacing: dict[str, Any] = {"ncols": per_row, "handlelength": 2.6, "columnspacing": 1.3}
    figure.legend(
        handles, labels, loc="lower left", bbox_to_anchor=(0.04, 0), frameon=False, **spacing
    )
    return figure, panels


def line_style(style: Style) -> dict[str, Any]:
    dashes = (0, style.dashes) if style.dashes else "-"
    return {"color": style.colour, "marker": style.marker, "linestyle": dashes, "markersize": 5}


def _band(axes: Axes, line: pd.DataFrame, style: Style, alpha: float, **options: Any) -> None:
    """Plot the column `mean` against the index, shaded from `min` to `max`."""
    axes.fill_between(line.index, line["min"], line["max"], color=style.colour, alpha=alpha, lw=0)
    axes.plot(line.index, line["mean"], **line_style(style), **options)


def intervals(board: pd.DataFrame, styles: Styles) -> Figure:
    """One track's aggregates. An agent without a rank is drawn hollow."""
    titles = {"iqm": "IQM", "mean": "Mean", "median": "Median"}
    if board["optimality_gap"].notna().any():
        titles["optimality_gap"] = "Optimality gap"
    rows = board.to_dict("records")
    labels = [
        short(row["agent"])
        + f" ({row['tasks']} of {row['track_tasks']})" * (row["tasks"] < row["track_tasks"])
        for row in rows
    ]
    figure, panels = _agent_rows(len(titles), labels)
    for axes, (name, title) in zip(panels, titles.items(), strict=True):
        axes.set_title(title)
        axes.xaxis.set_major_locator(ticker.MaxNLocator(4, steps=[1, 2, 2.5, 5, 10]))
        for y, row in enumerate(rows):
            style = styles[row["agent"]]
            ends = [row[f"{name}_low"], row[f"{name}_high"]]
            axes.plot(ends, [y, y], color=style.colour, lw=7, alpha=0.35, solid_capstyle="butt")
            face = "white" if pd.isna(row["rank"]) else style.colour
            axes.plot(row[name], y, marker=style.marker, color=style.colour, markerfacecolor=face)
    return figure


def profiles(scores: Mapping[str, list[Floats]], styles: Styles, scale: str) -> Figure:
    runs = np.concatenate([values for tasks in scores.values() for values in tasks])
    low, high = runs.min(), np.quantile(runs, 0.98)
    margin = 0.04 * (high - low) or 0.5
    thresholds = np.linspace(low - margin, high + margin, 200)
    figure, (axes,) = _line_panels(1, list(scores), styles)
    for number, (agent, tasks) in enumerate(scores.items()):
        shares = performance_profile(tasks, thresholds)
        every = (7 * number % 40, 40)
        axes.plot(
            thresholds, shares, drawstyle="steps-post", markevery=every, **line_style(styles[agent])
        )
    axes.set(title="Share of runs above a score", xlabel=f"{scale.capitalize()} score")
    axes.set_ylim(-0.03, 1.03)
    axes.yaxis.set_major_formatter(ticker.PercentFormatter(1))
    return figure


def curves(points: pd.DataFrame, metrics: Sequence[str], styles: Styles) -> Figure:
    """One task's mean over seeds at each mark, shaded from the worst seed to the best."""
    points = with_failed_seeds(on_shared_steps(points, metrics))
    agents = list(points["agent"].unique())
    figure, panels = _line_panels(len(metrics), agents, styles)
    haze = min(0.15, 0.3 / len(agents))  # Many bands would otherwise add up and hide the lines.
    for axes, metric in zip(panels, metrics, strict=True):
        marks = points.dropna(subset=metric).groupby(["agent", "step"])[metric]
        summary = marks.agg(_SUMMARY).reset_index()
        for number, (agent, line) in enumerate(summary.groupby("agent")):
            if len(line) == 1 and line["step"].iloc[0] == 0:  # It took no steps: draw a level line.
                line = pd.concat([line, line.assign(step=points["step"].max())])
            stride = max(1, len(line) // 4)
            every = (number % stride, stride)
            _band(axes, line.set_index("step"), styles[str(agent)], haze, markevery=every)
        title = metric.capitalize() if metric.isalpha() else short(metric)
        axes.set(title=title, xlabel="Environment steps")
        axes.set_xlim(left=0)
        axes.xaxis.set_major_locator(ticker.MaxNLocator(4, steps=[1, 2, 2.5, 5, 10], integer=True))
        axes.xaxis.set_major_formatter(ticker.EngFormatter(sep=""))
        whole = metric in ("rooms", "cells")
        if whole:
            axes.set_ylim(0, 1.08 * summary["max"].max() + 0.1)
        elif not summary[["min", "max"]].to_numpy().any():
            axes.set_ylim(-0.05, 1.05)
        axes.yaxis.set_major_locator(ticker.MaxNLocator(5, steps=[1, 2, 5, 10], integer=whole))
    return figure


def series(points: pd.DataFrame, across: str) -> Figure:
    """Mean over seeds against `x`, shaded from the worst to the best.

    Scores that are all negative are drawn as costs on a log scale, where growth shows as a slope.
    """
    agents = list(points["agent"].unique())
    styles, costs = assign_styles(agents), bool((points["score"] < 0).all())
    values = {"Cost": -points["score"]} if costs else {"Score": points["score"]}
    if points["success"][points["status"] == "done"].notna().all():
        values["Success"] = points["success"]
    figure, panels = _line_panels(len(values), agents, styles)
    for axes, (title, value) in zip(panels, values.items(), strict=True):
        for agent, own in value.groupby(points["agent"]):
            _band(axes, own.groupby(points["x"]).agg(_SUMMARY), styles[str(agent)], 0.12)
        axes.set(title=title, xlabel=short(across), yscale="log" if title == "Cost" else "linear")
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_formatter(ticker.NullFormatter())
        if (points["x"] > 0).all():
            axes.set_xscale("log")
            axes.xaxis.set_minor_locator(ticker.NullLocator())
        ticks = np.unique(points["x"])
        axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    return figure


def throughput(trials: pd.DataFrame, styles: Styles) -> Figure:
    """Each agent's speed on each task, and where its training time went."""
    agents = list(trials["agent"].unique())
    seconds = trials.groupby("agent")[list(PHASES)].sum().loc[agents]
    timed = bool(seconds.to_numpy().any())
    figure, panels = _agent_rows(1 + timed, [short(agent) for agent in agents])
    speeds = trials.groupby(["agent", "task"])["steps_per_s"].median()
    for y, agent in enumerate(agents):
        own, style = speeds.loc[agent].to_numpy(), styles[agent]
        panels[0].plot(own, [y] * len(own), style.marker, color=style.colour, alpha=0.75)
    decades = math.floor(math.log10(speeds.min())), math.floor(math.log10(speeds.max())) + 1
    panels[0].set(title="Steps per second, one mark per task", xscale="log")
    panels[0].set_xlim(10.0 ** decades[0] / 1.1, 10.0 ** decades[1])
    panels[0].xaxis.set_major_formatter(ticker.EngFormatter(sep=""))
    panels[0].xaxis.set_minor_formatter(ticker.NullFormatter())
    if timed:
        shares = seconds.div(seconds.sum(axis=1), axis=0).fillna(0)
        starts = shares.cumsum(axis=1) - shares
        for phase, colour in PHASES.items():
            rows, label = range(len(agents)), phase.removesuffix("_s")
            panels[1].barh(rows, shares[phase], 0.7, starts[phase], color=colour, label=label)
        panels[1].set(title="Share of time", xlim=(0, 1))
        panels[1].xaxis.set_major_formatter(ticker.PercentFormatter(1))
        panels[1].legend(
            loc="lower right", bbox_to_anchor=(1, 1), ncols=3, frameon=False, borderaxespad=0
        )
    return figure


def trend(history: pd.DataFrame) -> Figure:
    """One small panel per series of one machine's history, over its commits in order of date."""
    commits = list(history.sort_values("date", kind="stable")["commit"].unique())
    series = list(history.groupby("name", sort=False))
    rows = math.ceil(len(series) / 3)
    height = 1.7 * rows
    figure = Figure(figsize=(WIDTH, height))
    margins = {"left": 0.06, "right": 0.97, "top": 1 - 0.3 / height, "bottom": 0.3 / height}
    grid = figure.add_gridspec(rows, 3, hspace=0.6, wspace=0.22, **margins)
    for number, (name, points) in enumerate(series):
        axes = figure.add_subplot(grid[divmod(number, 3)])
        x = points["commit"].map(commits.index)
        sns.lineplot(x=x, y=points["value"], ax=axes, marker="o", color="#2b4a6f", errorbar=None)
        axes.set_title(f"{short(str(name))} ({printable(points['unit'].iloc[0])})", size=9)
        axes.set(xlabel="", ylabel="", xlim=(-0.5, len(commits) - 0.5))
        axes.set_ylim(0, 1.15 * points["value"].max())
        ticks = np.unique(np.linspace(0, len(commits) - 1, 4).round().astype(int))
        axes.set_xticks(ticks, [printable(commits[tick])[:7] for tick in ticks])
        if points["value"].max() >= 1000:
            axes.yaxis.set_major_formatter(ticker.EngFormatter(sep=""))
    return figure
