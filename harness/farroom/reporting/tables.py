"""A report's tables, and their CSV, Markdown and LaTeX files."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from farroom.errors import require_known
from farroom.reporting import sheets
from farroom.reporting.boards import Board, track_boards
from farroom.reporting.details import task_about
from farroom.reporting.formats import Sheet, markdown, markdown_text, write_csv
from farroom.reporting.latex import latex
from farroom.reporting.outputs import CSV_FILES, LATEX_FILES, MARKDOWN
from farroom.reporting.settings import settings_sheet, tuning_sheet
from farroom.results.load import Results
from farroom.results.records import About, TrialRecord
from farroom.results.scales import TaskScale, task_scales


@dataclass(frozen=True)
class Tables:
    results: Results
    leaderboard: pd.DataFrame
    claims: pd.DataFrame
    tasks: pd.DataFrame
    improvement: pd.DataFrame
    columns: Collection[str] | None = None
    """The columns that leaderboards and tasks' tables keep beside the agent; all if None."""

    @classmethod
    def of(cls, results: Results, columns: Sequence[str] | None = None) -> "Tables":
        tables = results.leaderboard(), results.claims(), results.tasks(), results.improvement()
        whole = cls(results, *tables)
        if columns is None:
            return whole
        known = {name.casefold(): name for name in whole.column_names}
        chosen = [known.get(name.casefold(), name) for name in columns]
        require_known("--columns: the tables have no", chosen, ["Agent", *known.values()])
        return replace(whole, columns={"Agent", *chosen})

    @property
    def trials(self) -> pd.DataFrame:
        return self.results.trials

    @property
    def title(self) -> str:
        return ", ".join(self.trials["suite"].unique())

    @property
    def column_names(self) -> list[str]:
        headers = (sheet.header for sheet in (*self._every_board, *self.task_sheets.values()))
        return list(dict.fromkeys(n for header in headers for n in header if n != "Agent"))

    @cached_property
    def records(self) -> dict[str, list[TrialRecord]]:
        """By task."""
        records = defaultdict(list)
        for entry in self.results.entries:
            records[entry.task].append(entry.record)
        return dict(records)

    @cached_property
    def about(self) -> dict[str, About]:
        return {task: task_about(records) for task, records in self.records.items()}

    @cached_property
    def protocols(self) -> dict[str, dict[str, Any]]:
        """By task. Scores from a CSV have none."""
        entries = self.results.entries
        return {entry.task: entry.record.protocol for entry in entries if entry.record.protocol}

    @cached_property
    def scales(self) -> dict[str, TaskScale]:
        return task_scales(self.trials)

    def _narrowed(self, sheet: Sheet) -> Sheet:
        return sheet if self.columns is None else sheet.with_columns(self.columns)

    @cached_property
    def boards(self) -> dict[str, list[Board]]:
        return {
            track: [replace(board, sheet=self._narrowed(board.sheet)) for board in boards]
            for track, boards in track_boards(self.leaderboard, self.trials, self.scales).items()
        }

    @property
    def _every_board(self) -> list[Sheet]:
        return [board.sheet for each in self.boards.values() for board in each]

    @cached_property
    def task_sheets(self) -> dict[str, Sheet]:
        return {
            task: replace(self._narrowed(sheet), terms=self.about[task].metrics)
            for task, sheet in sheets.task_sheets(self.tasks, self.trials, self.scales).items()
        }

    def summary(self, claims: Collection[str] | None = None) -> list[Sheet]:
        """The leaderboards, the settings, the claims with these texts and what did not finish."""
        shown = self.claims if claims is None else self.claims[self.claims["text"].isin(claims)]
        others = (
            settings_sheet(self.results.entries),
            tuning_sheet(self.results.entries),
            sheets.claims_sheet(shown),
            sheets.unfinished_sheet(self.trials),
        )
        return [sheet for sheet in (*self._every_board, *others) if sheet.rows]

    def latex(self, sheet: Sheet, task: str | None = None) -> str:
        """With the notes on protocols and pooling that concern its task, or all if it has none."""
        notes = self.results.notes
        if task:
            concerns = re.compile(
                rf"^Agent |(?<![\w-]){re.escape(self.records[task][0].task)}(?![\w-])"
            )
            notes = list(filter(concerns.search, notes))
        return latex(sheet, notes)

    def write(self, out: Path, *, latex_too: bool = True) -> None:
        out.mkdir(parents=True, exist_ok=True)
        for name in CSV_FILES:
            write_csv(getattr(self, name), out / f"{name}.csv")
        per_task = {task: sheet for task, sheet in self.task_sheets.items() if sheet.rows}
        notes = map(markdown_text, self.results.notes)
        parts = [f"{line}\n" for line in (f"# {markdown_text(self.title)}", *notes)]
        parts += map(markdown, [*self.summary(), *per_task.values()])
        (out / MARKDOWN).write_text("\n".join(parts), encoding="utf-8")
        if latex_too:
            setups = (make(self.results.entries) for make in (settings_sheet, tuning_sheet))
            boards = [*map(self.latex, self._every_board), *(latex(s) for s in setups if s.rows)]
            tasks = [self.latex(sheet, task) for task, sheet in per_task.items()]
            for name, tables in zip(LATEX_FILES, (boards, tasks), strict=True):
                (out / name).write_text("\n".join(tables), encoding="utf-8")
