"""The speed gate: the same trial under the old and the new code, in turns, on one machine.

A shared machine's speed drifts within minutes, so only the ratio within a round counts.
"""

import json
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from farroom.errors import InputError
from farroom.gate.checkouts import checkouts
from farroom.gate.timers import Timer, timer
from farroom.gate.verdict import Finding, Outcome, Verdict
from farroom.results.pooling import protocol_differences
from farroom.results.records import TrialRecord
from farroom.statistics.slowdown import FEWEST_ROUNDS, SLOWDOWN, judge_speed, log_speed_ratio

COLUMNS = ["task", "agent", "rounds", "baseline", "new", "ratio", "low", "high"]


@dataclass
class Race:
    """One task and agent's steps per second, round by round."""

    task: str
    agent: str
    baseline: list[float] = field(default_factory=list)
    new: list[float] = field(default_factory=list)
    finding: Finding | None = None

    @property
    def selection(self) -> list[str]:
        """The options that run this pair alone. Evaluation is not timed, so it is cut short."""
        task = json.dumps(self.task, ensure_ascii=False)
        brief = [f"--set=tasks.{task}.evaluation_{key}=1" for key in ("marks", "episodes")]
        return [f"--tasks={self.task}", f"--agents={self.agent}", *brief]

    def add(self, baseline: TrialRecord, new: TrialRecord, races: int) -> None:
        if not (baseline.figures.steps_per_s and new.figures.steps_per_s):
            self.finding = _crash(new) or Finding(
                self.task, self.agent, "undecided", f"a trial was not timed: {baseline.reason}"
            )
            return
        self.baseline.append(baseline.figures.steps_per_s)
        self.new.append(new.figures.steps_per_s)
        if len(self.new) >= FEWEST_ROUNDS:
            slower, no_slower = judge_speed(np.divide(self.new, self.baseline), races)
            if slower or no_slower:
                detail = f"runs at {self.ratio()[0]:.2f} of the baseline's speed"
                outcome: Outcome = "failed" if slower else "passed"
                self.finding = Finding(self.task, self.agent, outcome, detail)

    def ratio(self) -> list[float]:
        """New speed over old, and its 95% interval."""
        estimate = log_speed_ratio(np.divide(self.new, self.baseline))
        return [float(np.exp(each)) for each in (estimate.value, *estimate.interval())]


def check_speed(
    suite: str,
    against: str,
    *,
    tasks: Sequence[str] = (),
    agents: Sequence[str] = (),
    options: Sequence[str] = (),
    rounds: int = 60,
    progress: Callable[[str], object] = lambda line: None,
) -> Verdict:
    """Race the code in the present folder against another folder or a git revision.

    `options` are further arguments for `farroom run`, such as `--steps`.
    """
    if rounds < FEWEST_ROUNDS:
        raise InputError(f"--rounds: found {rounds}, but at least {FEWEST_ROUNDS} are needed")
    chosen = [f"--tasks={task}" for task in tasks] + [f"--agents={agent}" for agent in agents]
    with TemporaryDirectory(prefix="farroom-speed-") as folder:
        scratch = Path(folder).resolve()
        here, there = checkouts(against, scratch)
        with (
            timer("new", suite, here, here, scratch) as new,
            timer("baseline", suite, there, here, scratch) as baseline,
        ):
            return race(baseline, new, chosen, options, rounds, progress)


def race(
    baseline: Timer,
    new: Timer,
    chosen: Sequence[str],
    options: Sequence[str],
    rounds: int,
    progress: Callable[[str], object],
) -> Verdict:
    progress("Warming up")
    races, crashes, notes = _select_races(
        new.run([*chosen, *options]), baseline.run([*chosen, *options])
    )
    for number in range(rounds):
        undecided = [each for each in races if each.finding is None]
        if not undecided:
            break
        progress(f"Round {number + 1}: {len(undecided)} of {len(races)} task-agent pairs to decide")
        for each in undecided:
            words = [*each.selection, *options]
            order = (baseline, new) if number % 2 else (new, baseline)  # So drift favours neither.
            trials = {side: side.run(words)[0] for side in order}
            each.add(trials[baseline], trials[new], len(races))

    noisy = f"too noisy to decide in {rounds} rounds; raise --rounds or --steps"
    findings = [r.finding or Finding(r.task, r.agent, "undecided", noisy) for r in races]
    rows = [
        (r.task, r.agent, len(r.new), *map(statistics.median, (r.baseline, r.new)), *r.ratio())
        for r in races
        if len(r.new) >= FEWEST_ROUNDS
    ]
    notes.append(f"A pass rules out that the new code takes {SLOWDOWN - 1:.0%} longer.")
    return Verdict("Speed", findings + crashes, pd.DataFrame(rows, columns=COLUMNS), notes)


def _crash(record: TrialRecord) -> Finding | None:
    if record.status != "failed":
        return None
    return Finding(record.task, record.agent, "failed", f"crashed: {record.reason}")


def _select_races(
    new: list[TrialRecord], baseline: list[TrialRecord]
) -> tuple[list[Race], list[Finding], list[str]]:
    """From the warm-up's trials: the pairs to time, the crashes, and notes on the rest."""
    old = {(record.task, record.agent): record for record in baseline}
    races, crashes, notes, changed = [], [], [], False
    for record in new:
        name, before = f"{record.task}/{record.agent}", old.get((record.task, record.agent))
        if crash := _crash(record):
            crashes.append(crash)
        elif record.status == "not_applicable":
            continue
        elif not record.figures.steps_per_s:
            notes.append(f"{name} is not timed: it takes no environment steps.")
        elif before is None or not before.figures.steps_per_s:
            notes.append(f"{name} is not timed: the baseline has no finished trial of it.")
        elif before.protocol_id != record.protocol_id:
            changes = protocol_differences(record, before)
            notes.append(
                f"{name} is not timed: its protocol differs from the baseline's ({changes})."
            )
        else:
            races.append(Race(record.task, record.agent))
            changed |= before.run_key != record.run_key
    if not races and not crashes:
        raise InputError(" ".join(["There is nothing to time.", *notes]))
    if races and not changed:
        notes.append(
            "Both sides ran the same code and settings. If you changed a package, install it "
            "with `pip install -e`, so that each side imports its own copy."
        )
    return races, crashes, notes
