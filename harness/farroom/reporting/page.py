"""report.html: one offline file, and its figures as files of their own."""

import base64
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
from matplotlib.figure import Figure

from farroom.reporting import answer, diagnostics, figures, published_curves, sheets
from farroom.reporting.formats import Sheet
from farroom.reporting.maps import draw_maps
from farroom.reporting.outputs import FIGURES, PAGE, figure_name
from farroom.reporting.published import published_sheet
from farroom.reporting.series import find_series
from farroom.reporting.settings import settings_sheet, tuning_sheet
from farroom.reporting.styles import assign_styles
from farroom.reporting.tables import READING, Tables
from farroom.results.frames import metric_columns
from farroom.results.summaries import tracks

MOST_PLOTTED_TASKS = 60
"""Further tasks get their tables only, which bounds the page's size and the time to draw it."""


@dataclass
class TaskSection:
    name: str
    sheet: Sheet
    protocol: dict[str, Any]
    curves: str | None = None
    published: str | None = None
    diagnostics: str | None = None
    maps: dict[str, list[dict[str, Any]]] = field(default_factory=dict)


class Page:
    def __init__(self, tables: Tables, out: Path, figure_format: str) -> None:
        self.tables = tables
        self.out = out
        self.figure_format = figure_format
        self.styles = assign_styles(tables.trials["agent"].unique())

    def write(self, history: pd.DataFrame | None) -> None:
        tables, trials = self.tables, self.tables.trials
        (self.out / FIGURES).mkdir(exist_ok=True)
        with figures.theme():
            drawn = {
                "tracks": self._tracks(),
                "tasks": self._tasks(),
                "series": self._series(),
                "throughput": self._throughput(),
                "trends": self._trends(history) if history is not None else [],
            }
        templates = jinja2.Environment(
            loader=jinja2.PackageLoader("farroom.reporting"),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        page = templates.get_template("report.html").render(
            title=tables.title,
            descriptions=dict.fromkeys(s.description for s in tables.results.sources),
            scope=answer.scope(trials),
            reading=READING,
            notes=tables.results.notes,
            claims=sheets.claims_sheet(tables.claims),
            claims_answer=answer.claims_answer(tables.claims),
            lost=int(tables.tasks[["failed", "missing"]].to_numpy().sum()),
            unfinished=sheets.unfinished_sheet(trials),
            settings=settings_sheet(tables.results.entries),
            tuning=tuning_sheet(tables.results.entries),
            grids=sheets.grid_sheets(tables.tasks, list(tables.leaderboard["agent"].unique())),
            published=published_sheet(entry.record for entry in tables.results.entries),
            provenance=sheets.provenance_sheet(trials),
            most_plotted=MOST_PLOTTED_TASKS,
            styles=self.styles,
            **drawn,
        )
        (self.out / PAGE).write_text(page, encoding="utf-8")

    def _save_figure(self, figure: Figure, kind: str, *subjects: str) -> str:
        """Write a figure's file, and return it as a data URL for the page."""
        svg = figures.render(figure, "svg")
        other = self.figure_format != "svg"
        file = self.out / figure_name(kind, subjects, self.figure_format)
        file.write_bytes(figures.render(figure, self.figure_format) if other else svg)
        return _data_url("svg+xml", svg)

    def _tracks(self) -> list[dict[str, Any]]:
        tables, sections = self.tables, []
        for track in tracks(tables.trials):
            board = tables.leaderboard[tables.leaderboard["track"] == track.name]
            pairs = tables.improvement[tables.improvement["track"] == track.name]
            scored, ranked = board[board["tasks"] > 0], board[board["rank"].notna()]["agent"]
            section: dict[str, Any] = {
                "name": sheets.track_name(track.name),
                "meaning": sheets.TRACK_MEANINGS.get(track.name),
                "answer": answer.track_answer(board, tables.shared_leaderboard),
                "boards": tables.boards[track.name],
            }
            if len(scored) > 1:
                plot = figures.intervals(scored, self.styles)
                section["intervals"] = self._save_figure(plot, "intervals", track.name)
            if len(ranked) > 1 or (len(ranked) and len(tables.boards) == 1):
                scores = {agent: list(track.scores[agent].values()) for agent in ranked}
                plot = figures.profiles(scores, self.styles, board["scale"].iloc[0])
                section["profiles"] = self._save_figure(plot, "profiles", track.name)
            if len(pairs):
                section["pairs"] = sheets.improvement_sheet(pairs, list(board["agent"]))
            sections.append(section)
        return sections

    def _tasks(self) -> list[TaskSection]:
        results = self.tables.results
        records = {entry.task: entry.record for entry in results.entries}
        records |= {e.task: e.record for e in results.entries if e.record.protocol}
        sections = {
            task: TaskSection(task, sheet, records[task].protocol)
            for task, sheet in self.tables.task_sheets.items()
        }
        plotted = list(sections)[:MOST_PLOTTED_TASKS]
        wanted = ["score", "rooms", "cells", *metric_columns(results.trials)]
        for task, points in results.curves.groupby("task", sort=False):
            if task in plotted:
                metrics = [m for m in wanted if m in points and points[m].notna().any()][:4]
                plot = figures.curves(points, metrics, self.styles)
                sections[str(task)].curves = self._save_figure(plot, "curves", str(task))
                if beside := published_curves.figure(records[str(task)], points, self.styles):
                    sections[str(task)].published = self._save_figure(beside, "frames", str(task))
        for task, rows in results.diagnostics.groupby("task", sort=False):
            if task in plotted and (panels := diagnostics.figure(rows, self.styles)):
                sections[str(task)].diagnostics = self._save_figure(
                    panels, "diagnostics", str(task)
                )
        for drawn in draw_maps(results, plotted):
            name = figure_name(drawn.kind, [drawn.task, drawn.agent], "png")
            (self.out / name).write_bytes(drawn.png)
            shown = {"agent": drawn.agent, "wide": drawn.wide, "src": _data_url("png", drawn.png)}
            sections[drawn.task].maps.setdefault(drawn.kind, []).append(shown)
        return list(sections.values())

    def _series(self) -> list[tuple[str, str]]:
        drawn = []
        for each in islice(find_series(self.tables.results), MOST_PLOTTED_TASKS):
            title = f"{each.across} on {each.title}"
            plot = figures.series(each.points, each.across)
            drawn.append((title, self._save_figure(plot, "series", title)))
        return drawn

    def _throughput(self) -> str | None:
        timed = self.tables.trials[self.tables.trials["steps_per_s"] > 0]
        if timed.empty:
            return None
        return self._save_figure(figures.throughput(timed, self.styles), "throughput")

    def _trends(self, history: pd.DataFrame) -> list[tuple[str, str]]:
        return [
            (str(hardware), self._save_figure(figures.trend(rows), "trend", str(hardware)))
            for hardware, rows in history.groupby("hardware", sort=False)
        ]


def _data_url(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
