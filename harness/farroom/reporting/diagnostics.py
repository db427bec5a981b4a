"""The plot of a task's diagnostics through training."""

import math
from typing import Any

import pandas as pd
from matplotlib import ticker
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from farroom.reporting.figures import WIDTH, Styles, line_style, short

COLUMNS, MOST_PANELS, POINTS = 5, 40, 50
LABELS = ["task", "agent", "seed", "step", "iteration"]
WIDE_RANGE = 300
"""A positive diagnostic whose values differ by this factor gets a log scale."""


def figure(rows: pd.DataFrame, styles: Styles) -> Figure | None:
    """A panel for each diagnostic, with each agent's mean over its seeds."""
    values = rows.drop(columns=LABELS).dropna(axis=1, how="all").astype(float)
    values = values[sorted(values, key=lambda name: name != "training_score")[:MOST_PANELS]]
    if values.empty:
        return None
    last = max(1, rows["step"].max())
    by_agent = rows.groupby("agent")
    spread = rows["iteration"] / by_agent["iteration"].transform("max")
    share = (rows["step"] / last).where(by_agent["step"].transform("max") > 0, spread)
    steps = (share.astype(float) * POINTS).map(math.ceil) * last / POINTS
    means = values.groupby([rows["agent"], steps], sort=True).mean()

    agents, count = list(rows["agent"].unique()), math.ceil(values.shape[1] / COLUMNS)
    legend = 0.45 + 0.22 * math.ceil(len(agents) / 4)
    height = 1.7 * count + legend
    drawn = Figure(figsize=(WIDTH, height))
    margins = {"left": 0.06, "right": 0.98, "top": 1 - 0.3 / height, "bottom": legend / height}
    grid = drawn.add_gridspec(count, COLUMNS, hspace=0.55, wspace=0.4, **margins)
    lines: dict[str, Any] = {agent: line_style(styles[agent]) | {"marker": ""} for agent in agents}
    for number, name in enumerate(values):
        axes = drawn.add_subplot(grid[divmod(number, COLUMNS)])
        for agent, line in means[name].dropna().groupby(level=0):
            axes.plot(line.index.get_level_values(1), line, linewidth=1.2, **lines[str(agent)])
        axes.set_title(short(str(name)), size=9)
        axes.set_xticks([0, last])
        axes.xaxis.set_major_formatter(ticker.EngFormatter(sep="", places=0))
        if 0 < WIDE_RANGE * means[name].min() < means[name].max():
            axes.set_yscale("log")
            axes.yaxis.set_major_locator(ticker.LogLocator(numticks=4))
            axes.yaxis.set_minor_locator(ticker.NullLocator())
        else:
            axes.yaxis.set_major_locator(ticker.MaxNLocator(3))
        axes.yaxis.set_major_formatter("{x:g}")
    handles = [Line2D([], [], **lines[agent]) for agent in agents]
    drawn.legend(handles, list(map(short, agents)), loc="lower left", ncols=4, frameon=False)
    return drawn
