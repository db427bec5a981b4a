"""A report's tables, and their CSV, Markdown and LaTeX files."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import pandas as pd

from farroom.reporting import sheets
from farroom.reporting.formats import Sheet, latex, markdown, markdown_text, write_csv
from farroom.reporting.outputs import CSV_FILES, LATEX_FILES, MARKDOWN
from farroom.reporting.settings import settings_sheet, tuning_sheet
from farroom.results.load import Results
from farroom.results.summaries import leaderboard, shared_trials

READING = (
    "Brackets hold 95% intervals over seeds. Agents are ordered by the interquartile mean (IQM) "
    "of their scores, and a range of ranks is a tie that the data cannot break."
)


@dataclass(frozen=True)
class Tables:
    results: Results
    leaderboard: pd.DataFrame
    claims: pd.DataFrame
    tasks: pd.DataFrame
    improvement: pd.DataFrame

    @classmethod
    def of(cls, results: Results) -> "Tables":
        tables = results.leaderboard(), results.claims(), results.tasks(), results.improvement()
        return cls(results, *tables)

    @property
    def trials(self) -> pd.DataFrame:
        return self.results.trials

    @property
    def title(self) -> str:
        return ", ".join(self.trials["suite"].unique())

    @cached_property
    def boards(self) -> dict[str, list[Sheet]]:
        """Each track's leaderboard and, if some agents lack tasks, one on the tasks all have."""
        whole = sheets.leaderboard_sheets(self.leaderboard, self.trials)
        boards = {track: [sheet] for track, sheet in whole.items()}
        shared = shared_trials(self.trials)
        if len(shared):
            for track, sheet in sheets.leaderboard_sheets(self.shared_leaderboard, shared).items():
                tasks = ", ".join(shared[shared["track"] == track]["task"].unique())
                title = f"{sheet.title}, on the tasks that all its agents ran"
                boards[track].append(replace(sheet, title=title, notes=[f"Tasks: {tasks}."]))
        return boards

    @cached_property
    def shared_leaderboard(self) -> pd.DataFrame:
        """For each track whose agents ran different tasks, on the tasks that they all ran."""
        shared = shared_trials(self.trials)
        return leaderboard(shared) if len(shared) else self.leaderboard.iloc[:0]

    @property
    def _every_board(self) -> list[Sheet]:
        return [sheet for each in self.boards.values() for sheet in each]

    @cached_property
    def task_sheets(self) -> dict[str, Sheet]:
        return sheets.task_sheets(self.tasks, self.trials)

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

    def write(self, out: Path, *, latex_too: bool = True) -> None:
        out.mkdir(parents=True, exist_ok=True)
        for name in CSV_FILES:
            write_csv(getattr(self, name), out / f"{name}.csv")
        per_task = [s for s in self.task_sheets.values() if s.rows]
        opening = [f"# {markdown_text(self.title)}", READING]
        parts = [f"{line}\n" for line in (*opening, *map(markdown_text, self.results.notes))]
        parts += map(markdown, self.summary() + per_task)
        (out / MARKDOWN).write_text("\n".join(parts), encoding="utf-8")
        if latex_too:
            setups = (make(self.results.entries) for make in (settings_sheet, tuning_sheet))
            boards = self._every_board + [sheet for sheet in setups if sheet.rows]
            for name, chosen in zip(LATEX_FILES, (boards, per_task), strict=True):
                (out / name).write_text("\n".join(map(latex, chosen)), encoding="utf-8")
