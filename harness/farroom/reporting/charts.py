"""A plot as plain data. The page draws it with Plotly, and `figures` with Matplotlib."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from farroom.reporting.formats import printable

Numbers = list[float | None]


@dataclass(frozen=True)
class Line:
    name: str
    """An agent's name, or any other label."""
    x: Numbers
    y: Numbers = field(default_factory=list)
    low: Numbers | None = None
    high: Numbers | None = None
    seconds: Numbers | None = None
    """The training time at each x."""
    tasks: list[str] | None = None
    """The task of each x, in a panel of rows."""


@dataclass(frozen=True)
class Panel:
    title: str
    x_label: str
    lines: list[Line]
    rows: bool = False
    """Each line is a row of marks at its x, and `low` and `high` lie along x."""
    log_x: bool = False
    log_y: bool = False
    percent: bool = False
    stairs: bool = False
    markers: bool = True
    ticks: list[tuple[float, str]] | None = None


@dataclass(frozen=True)
class Chart:
    kind: str
    subjects: list[str]
    """With `kind`, they name the figure's file."""
    panels: list[Panel]

    @property
    def lines(self) -> dict[str, Line]:
        """One line of each name, for a legend."""
        return {line.name: line for panel in self.panels for line in panel.lines}


def numbers(values: Iterable[Any]) -> Numbers:
    """Rounded to what a plot can show, with None for a gap."""
    return [float(f"{v:.6g}") if pd.notna(v) and abs(v) < float("inf") else None for v in values]


def short(name: str) -> str:
    name = printable(name)
    return name if len(name) <= 36 else f"{name[:20]}…{name[-15:]}"
