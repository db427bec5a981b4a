"""What a sweep shows while it runs: live bars on a terminal, plain lines anywhere else."""

import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from time import monotonic

from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table

from farroom.results import store
from farroom.results.records import Figures, TrialRecord
from farroom.running.folder import Job
from farroom.running.forecast import Forecast, duration
from farroom.running.pool import Attempt

SECONDS_BETWEEN_FRAMES = 0.25
SECONDS_BETWEEN_LINES = 30
MOST_BARS = 16


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Continue without output: Ctrl-C ends a `tee` before the checkpoints are written."""
        self.quiet = True
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def plain_console() -> Console:
    """A console without markup or wrapping, so that names are printed as they are."""
    return _Console(markup=False, highlight=False, emoji=False, soft_wrap=True)


def figures_text(figures: Figures) -> str:
    shown = [
        (figures.score, "score {:,.6g}"),
        (figures.success, "success {:.0%}"),
        (figures.rooms, "rooms {}"),
        (figures.cells, "cells {:,}"),
        (figures.steps_per_s, "{:,.0f} steps/s"),
        (figures.wall_s, "{:,.1f} s"),
    ]
    return ", ".join(form.format(value) for value, form in shown if value is not None)


class Progress:
    """Progress output. It has no thread of its own, which could hold a lock across a fork."""

    def __init__(self, console: Console, jobs: Sequence[Job]) -> None:
        self._console = console
        self._total, self._forecast = len(jobs), Forecast(jobs)
        self._finished = 0
        self._started = self._shown = monotonic()
        self._live: Live | None = None
        if console.is_terminal and not console.is_dumb_terminal:
            self._live = Live(
                console=console,
                auto_refresh=False,
                transient=True,
                redirect_stdout=False,
                redirect_stderr=False,
            )
            self._live.start()

    def say(self, text: str) -> None:
        with suppress(OSError):  # A terminal that has gone must not stop the checkpoints.
            self._console.print(text)

    def finished(self, job: Job, record: TrialRecord) -> None:
        self._finished += 1
        self._forecast.finished(job, record.figures.wall_s)
        count = f"[{self._finished:>{len(str(self._total))}}/{self._total}]"
        if record.status == "failed":
            self.say(f"{count} {job.name} FAILED: {record.reason}\n    {job.work / store.LOG}")
            return
        self.say(f"{count} {job.name}: {figures_text(record.figures)}")

    def show(self, attempts: Sequence[Attempt]) -> None:
        now = monotonic()
        if now - self._shown < (SECONDS_BETWEEN_FRAMES if self._live else SECONDS_BETWEEN_LINES):
            return
        self._shown = now
        elapsed = timedelta(seconds=round(now - self._started))
        summary = f"{self._finished} of {self._total} trials, {elapsed}"
        paces = [(a.job, a.heartbeat.progress, a.heartbeat.seconds) for a in attempts]
        if (left := self._forecast.seconds_left(paces)) is not None:
            summary += f", about {duration(left)} left"
        rows = [(a.job.name, a.heartbeat.steps, a.job.pair.task.steps or 1) for a in attempts]
        if self._live is None:
            shares = [f"{name} at {steps / total:.0%}" for name, steps, total in rows[:4]]
            self.say(f"{summary}; running {len(rows)}: {', '.join(shares)}")
            return
        table = Table.grid(padding=(0, 2))
        table.add_row(summary, ProgressBar(self._total, self._finished, width=30))
        for name, steps, total in rows[:MOST_BARS]:
            table.add_row(name, ProgressBar(total, steps, width=30), f"{steps:,} / {total:,}")
        if len(rows) > MOST_BARS:
            table.add_row(f"and {len(rows) - MOST_BARS} more")
        with suppress(OSError):
            self._live.update(table, refresh=True)

    def close(self) -> None:
        if self._live is not None:
            with suppress(OSError):
                self._live.stop()
