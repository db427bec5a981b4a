"""report.html: one offline file, and its figures as files of their own."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path

import pandas as pd

from farroom.reporting import answer, figures, plots, sheets
from farroom.reporting.contrasts import Contrast, find_contrasts
from farroom.reporting.details import pair_details
from farroom.reporting.formats import Sheet
from farroom.reporting.html import render_page, styles_for
from farroom.reporting.outputs import FIGURES, PAGE, figure_name
from farroom.reporting.published import published_sheet
from farroom.reporting.sections import MOST_PLOTTED_TASKS, task_sections, track_sections
from farroom.reporting.series import find_series
from farroom.reporting.settings import settings_sheet, tuning_sheet
from farroom.reporting.standings import standings_sheet
from farroom.reporting.tables import Tables


class Page:
    def __init__(
        self,
        tables: Tables,
        history: pd.DataFrame | None = None,
        verification: Mapping[str, str] | None = None,
    ) -> None:
        """A site gives `verification`: by agent, whether its results were verified."""
        self.tables, self._verification = tables, verification
        self.tasks = task_sections(tables)
        self.tracks = track_sections(tables, self.tasks)
        found = islice(find_series(tables), MOST_PLOTTED_TASKS)
        self.series = [plots.series(each) for each in found]
        timed = tables.trials[tables.trials["steps_per_s"] > 0]
        self.throughput = plots.throughput(timed) if len(timed) else None
        self.trends = [] if history is None else plots.trends(history)
        self.charts = [
            *(chart for track in self.tracks for chart in track.charts.values()),
            *(chart for task in self.tasks.values() for chart in task.charts.values()),
            *filter(None, [*self.series, self.throughput, *self.trends]),
        ]
        self.styles = styles_for(tables.trials["agent"].unique(), self.charts)

    @cached_property
    def standings(self) -> Sheet:
        return standings_sheet(self.tables, self._verification)

    def write(self, out: Path, figure_format: str) -> None:
        (out / FIGURES).mkdir(exist_ok=True)
        for chart in (chart for chart in self.charts if chart.lines):
            content = figures.render(chart, self.styles, figure_format)
            (out / figure_name(chart.kind, chart.subjects, figure_format)).write_bytes(content)
        for drawn in (m for task in self.tasks.values() for own in task.maps.values() for m in own):
            (out / figure_name(drawn.kind, [drawn.task, drawn.agent], "png")).write_bytes(drawn.png)
        (out / PAGE).write_text(self.html(), encoding="utf-8")

    def html(self, links: Sequence[tuple[str, str]] = ()) -> str:
        """A site gives its `links`, each a label and a file."""
        tables, trials, entries = self.tables, self.tables.trials, self.tables.results.entries
        terms = {k: v for about in tables.about.values() for k, v in about.metrics.items()}
        contrasts = list(islice(find_contrasts(tables, terms), MOST_PLOTTED_TASKS))
        switches: dict[str, list[Contrast]] = defaultdict(list)
        for contrast in sorted(contrasts, key=lambda each: each.effects[0].change):
            switches[contrast.switch].append(contrast)
        has_families = any(task.about.family for task in self.tasks.values())
        return render_page(
            "report.html",
            self.styles,
            title=tables.title,
            links=links,
            tables=tables,
            answer=answer,
            descriptions=dict.fromkeys(source.description for source in tables.results.sources),
            tracks=self.tracks,
            tasks=self.tasks,
            agents={entry.agent: entry.record.agent for entry in entries},
            standings=self.standings if has_families or self._verification else None,
            has_families=has_families,
            switches=switches,
            claims=sheets.claims_sheet(tables.claims),
            lost=int(tables.tasks[["failed", "missing"]].to_numpy().sum()),
            unfinished=sheets.unfinished_sheet(trials),
            setups=[settings_sheet(entries), tuning_sheet(entries)],
            grids=sheets.grid_sheets(tables.tasks, list(tables.leaderboard["agent"].unique())),
            series=self.series,
            throughput=self.throughput,
            times=sheets.time_sheet(trials),
            trends=self.trends,
            published=published_sheet(tables.tasks, tables.protocols),
            provenance=sheets.provenance_sheet(trials),
            details=pair_details(entries),
            most_plotted=MOST_PLOTTED_TASKS,
        )
