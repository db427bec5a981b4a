"""A page's sections for each track and for each task."""

from dataclasses import dataclass, field
from typing import Any

from markupsafe import Markup

from farroom.reporting import answer, diagnostics, plots, published_curves, sheets
from farroom.reporting.boards import Board, track_meaning
from farroom.reporting.charts import Chart, Line
from farroom.reporting.details import used_protocol
from farroom.reporting.formats import Sheet
from farroom.reporting.maps import Map, draw_maps
from farroom.reporting.tables import Tables
from farroom.results.frames import metric_columns
from farroom.results.records import About
from farroom.results.summaries import Track, tracks

MOST_PLOTTED_TASKS = 60
"""Further tasks get their tables only, which bounds the page's size and the time to draw it."""


@dataclass
class TaskSection:
    name: str
    sheet: Sheet
    about: About
    protocol: dict[str, Any]
    score_range: str
    charts: dict[str, Chart] = field(default_factory=dict)
    """By kind."""
    maps: dict[str, list[Map]] = field(default_factory=dict)


@dataclass
class TrackSection:
    name: str
    meaning: str
    answer: Markup
    boards: list[Board]
    pairs: Sheet | None
    charts: dict[str, Chart]
    scale: str
    scores: dict[str, dict[str, list[float]]]
    """By agent and task. From these and `curves`, the page follows a choice of tasks."""
    curves: dict[str, dict[str, Line]]


def task_sections(tables: Tables) -> dict[str, TaskSection]:
    results, sections = tables.results, {}
    ranges = tables.trials.groupby("task")[["score_low", "score_high"]].first()
    for task, sheet in tables.task_sheets.items():
        protocol = used_protocol(tables.protocols.get(task, {}), tables.records[task])
        ends = " to ".join(f"{end:,g}" for end in ranges.loc[task].dropna())
        sections[task] = TaskSection(task, sheet, tables.about[task], protocol, ends)
    plotted = list(sections)[:MOST_PLOTTED_TASKS]
    wanted = ["score", "rooms", "cells", *metric_columns(results.trials)]
    charts: list[Chart | None] = []
    for name, points in results.curves.groupby("task", sort=False):
        if (task := str(name)) in plotted:
            metrics = [m for m in wanted if m in points and points[m].notna().any()][:4]
            charts.append(plots.curves(task, points, metrics))
            charts.append(published_curves.chart(task, sections[task].protocol, points))
    for name, rows in results.diagnostics.groupby("task", sort=False):
        charts.append(diagnostics.chart(str(name), rows) if name in plotted else None)
    for chart in filter(None, charts):
        sections[chart.subjects[0]].charts[chart.kind] = chart
    for drawn in draw_maps(results, plotted):
        sections[drawn.task].maps.setdefault(drawn.kind, []).append(drawn)
    return sections


def _agents(boards: list[Board]) -> list[str]:
    return list(dict.fromkeys(agent for board in boards for agent in board.rows["agent"]))


def track_answer(boards: list[Board]) -> Markup:
    main = boards[0]
    others = [agent for agent in _agents(boards) if agent not in set(main.ranked["agent"])]
    scored = any(board.rows["tasks"].any() for board in boards)
    return answer.track_answer(main.ranked, main.tasks, others if scored else [])


def track_sections(tables: Tables, tasks: dict[str, TaskSection]) -> list[TrackSection]:
    return [_track_section(tables, track, tasks) for track in tracks(tables.trials)]


def _track_section(tables: Tables, track: Track, tasks: dict[str, TaskSection]) -> TrackSection:
    boards, scales = tables.boards[track.name], tables.scales
    main, scale = boards[0], "normalised" if track.normalised else "raw"
    ranked = list(main.ranked["agent"])
    curves: dict[str, dict[str, Line]] = {agent: {} for agent in track.samples}
    for task, section in tasks.items():
        for line in section.charts["curves"].panels[0].lines if "curves" in section.charts else ():
            if line.name in curves:
                resampled = plots.resampled(line, scales[task], normalised=track.normalised)
                curves[line.name][task] = resampled
    charts = []
    if len(ranked) > 1:
        charts.append(plots.intervals(main.ranked))
    if any(curves.values()):
        whole = [agent for agent in ranked if curves[agent].keys() >= set(main.tasks)]
        parts = {agent: [curves[agent][task] for task in main.tasks] for agent in whole}
        charts.append(plots.mean_curves(track.name, parts, scale))
    if len(ranked) > 1 or (ranked and len(tables.boards) == 1):
        scores = {agent: [track.scores[agent][task] for task in main.tasks] for agent in ranked}
        charts.append(plots.profiles(track.name, scores, scale))
    pairs = tables.improvement[tables.improvement["track"] == track.name]
    return TrackSection(
        sheets.track_name(track.name),
        track_meaning(track.name),
        track_answer(boards),
        boards,
        sheets.improvement_sheet(pairs, _agents(boards)) if len(pairs) else None,
        {chart.kind: chart for chart in charts},
        scale,
        {a: {task: s.tolist() for task, s in own.items()} for a, own in track.scores.items()},
        curves,
    )
