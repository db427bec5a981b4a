"""The regression gate: each task and agent against a baseline, over seeds.

Pairs match on task, protocol and agent name, never on the agent's settings or code.
"""

import math
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from farroom.errors import InputError, listed
from farroom.gate.verdict import Finding, Outcome, Verdict
from farroom.results.frames import trials_frame
from farroom.results.pooling import Entry, protocol_differences
from farroom.results.records import TrialRecord
from farroom.results.sources import read_source
from farroom.results.staleness import with_outdated_marked
from farroom.statistics import regression
from farroom.statistics.intervals import Floats, mean_of
from farroom.statistics.permutation import p_of_drop, smallest_p

METRICS = ("score", "auc", "rooms")
CHANGE_COLUMNS = [
    *("task", "agent", "metric", "baseline_seeds", "seeds", "baseline", "new", "change"),
    *("low", "high", "detectable", "p_value", "regressed"),
]

Key = tuple[str, str]


@dataclass(frozen=True)
class Side:
    """One source's trials of one task and agent."""

    records: list[TrialRecord]
    done: pd.DataFrame

    def seeds(self, status: str) -> str:
        return ", ".join(str(record.seed) for record in self.records if record.status == status)


@dataclass(frozen=True)
class Comparison:
    finding: Finding
    changes: list[tuple[object, ...]]
    guarded: bool = True
    """Whether a collapse would have been detected."""
    seeds_needed: int = 0


def check(
    new: Path | str, against: Path | str, *, only_shared: bool = False, as_stored: bool = False
) -> Verdict:
    """Compare two sources.

    `only_shared` leaves out the task-agent pairs that one of them lacks. `as_stored` judges the
    new trials even if their code has changed since, to compare two past runs.
    """
    before, after = _sides(against, as_stored=True), _sides(new, as_stored=as_stored)
    shared = [key for key in after if key in before and len(before[key].done)]
    unknown = [key for key in after if key not in shared]
    absent = [key for key in before if key not in after]
    if not shared:
        raise InputError(
            f"{against} has no baseline for anything in {new}. It has finished trials of "
            f"{_names([k for k in before if len(before[k].done)]) or 'nothing'}, "
            f"and {new} has {_names(list(after)) or 'none'}."
        )
    if unknown and not only_shared:
        raise InputError(
            f"{against} has no baseline for {_names(unknown)}. Renew it with `farroom export`, "
            "or pass --only-shared to compare the rest."
        )
    notes = _check_protocols(shared, before, after)
    if any(side.records[0].outdated for side in after.values()):
        notes.append(
            "To judge today's code, run the suite again. To judge the stored trials whatever "
            "their code, pass --as-stored."
        )

    level = regression.pair_level(len(shared))
    comparisons = [_compare(key, before[key], after[key], level) for key in shared]
    findings = [comparison.finding for comparison in comparisons]
    if not any(comparison.guarded for comparison in comparisons):
        findings = [
            replace(f, outcome="undecided") if f.outcome == "passed" else f for f in findings
        ]
        notes.append("No score could have fallen. The baseline needs agents that score.")
    elif idle := [key for key, c in zip(shared, comparisons, strict=True) if not c.guarded]:
        notes.append(
            f"Not guarded, as the baseline's score is too low for a drop to show: {_names(idle)}."
        )

    if only_shared:
        findings += [crash for key in unknown if (crash := _crash(key, after[key]))]
        if unknown or absent:
            notes.append(f"Left out, as one side lacks them: {_names(unknown + absent)}.")
    else:
        detail = "in the baseline but not run; pass --only-shared if that is meant"
        findings += [Finding(*key, "undecided", detail) for key in absent]
    if partial := [key for key in shared if len(before[key].done) < len(before[key].records)]:
        notes.append(f"The baseline has unfinished seeds in {_names(partial)}.")
    notes.append(
        f"A pair fails at p <= {level:.2g}: {regression.FALSE_ALARMS:.1%} false alarms, shared "
        f"among {len(shared)}. 'Detectable' is the drop that would be caught 9 times in 10."
    )
    changes = pd.DataFrame([row for c in comparisons for row in c.changes], columns=CHANGE_COLUMNS)
    needed = max(comparison.seeds_needed for comparison in comparisons)
    return Verdict("Regression", findings, changes, notes, needed or None)


def _sides(path: Path | str, *, as_stored: bool) -> dict[Key, Side]:
    source = read_source(path)
    if as_stored:
        source.records = [record.model_copy(update={"outdated": None}) for record in source.records]
    else:
        source.records = with_outdated_marked(source)
    entries = [
        Entry(source, position, record, record.task, record.agent)
        for position, record in enumerate(source.records)
        if record.status != "not_applicable"
    ]
    sides = {}
    for (task, agent), rows in trials_frame(entries, {}).groupby(["task", "agent"], sort=False):
        for column, what in (("protocol_id", "protocols"), ("agent_id", "versions of the agent")):
            if rows[column].nunique() > 1:
                raise InputError(f"{path}: {task}/{agent} mixes {what}, which are never pooled")
        records = [entries[position].record for position in rows.index]
        sides[str(task), str(agent)] = Side(records, rows[rows["status"] == "done"])
    return sides


def _names(keys: list[Key]) -> str:
    return listed(["/".join(key) for key in keys], 12)


def _check_protocols(keys: list[Key], before: dict[Key, Side], after: dict[Key, Side]) -> list[str]:
    differences, unverified = {}, False
    for key in keys:
        old, new = before[key].records[0], after[key].records[0]
        if not (old.protocol_id and new.protocol_id):
            unverified = True
        elif old.protocol_id != new.protocol_id:
            differences[key[0]] = protocol_differences(new, old)
    if differences:
        lines = "".join(f"\n  {task}: {text}" for task, text in differences.items())
        raise InputError(
            f"The baseline was run under another protocol (new against baseline):{lines}\n"
            "Run with the baseline's settings, or renew it with `farroom export`."
        )
    return ["A CSV carries no protocol, so tasks were matched by name alone."] * unverified


def _crash(key: Key, side: Side) -> Finding | None:
    failed = [record for record in side.records if record.status == "failed"]
    if not failed:
        return None
    reason = (failed[0].reason or "").strip().rpartition("\n")[2] or "no reason recorded"
    return Finding(*key, "failed", f"seed {side.seeds('failed')} crashed: {reason}")


def _compare(key: Key, old: Side, new: Side, level: float) -> Comparison:
    if outdated := new.records[0].outdated:
        return Comparison(Finding(*key, "undecided", f"not run since {outdated}"), [])
    crash = _crash(key, new)
    interrupted = new.seeds("interrupted") and f"seed {new.seeds('interrupted')} did not finish"
    if new.done.empty:
        return Comparison(crash or Finding(*key, "undecided", interrupted), [])

    metrics = [m for m in METRICS if old.done[m].notna().all() and new.done[m].notna().all()]
    before, after = old.done[metrics].to_numpy(float), new.done[metrics].to_numpy(float)
    low, high = old.records[0].score_range or new.records[0].score_range or (None, None)
    better = -1 if low is not None and high is not None and high < low else 1
    signs = np.array([1 if metric == "rooms" else better for metric in metrics])
    p_values = p_of_drop(signs * before, signs * after, level)
    changes, drops = [], []
    for metric, was, now, p in zip(metrics, before.T, after.T, p_values, strict=True):
        change = mean_of([now]).minus(mean_of([was]))
        least, most = new.records[0].score_bounds or (None, None)
        span = math.inf if metric == "rooms" or least is None or most is None else most - least
        interval = np.clip(change.interval(), -span, span)
        figures = (was.mean(), now.mean(), *map(float, (change.value, *interval)))
        detectable = regression.detectable_drop(was, now, level)
        changes.append((*key, metric, len(was), len(now), *figures, detectable, p, p <= level))
        if p <= level:
            moved = f"{'fell' if now.mean() < was.mean() else 'rose'} from {was.mean():.4g}"
            drops.append(f"{metric} {moved} to {now.mean():.4g} (p = {p:.2g})")

    before = signs * before
    floor = _floor(before[:, 0], None if low is None else better * low)
    guarded, needed = regression.sees_collapse(before, floor, len(after), level), 0
    if drops:
        guarded = True
    elif not guarded and (before[:, 0] > floor).any():
        guarded, needed = True, regression.seeds_to_see_collapse(before, floor, level)
    elif smallest_p(len(before), len(after)) > level:
        guarded, needed = True, regression.seeds_to_decide(level)

    outcome: Outcome = "undecided" if needed or interrupted else "passed"
    detail = "no regression" if guarded else "the baseline's score is at the floor already"
    if drops:
        outcome, detail = "failed", "; ".join(drops)
    elif needed:
        detail = (
            f"{len(after)} seeds against {len(before)} could not have shown the score falling to "
            f"its floor; {needed} seeds a side are needed"
        )
    finding = Finding(*key, outcome, detail if drops else interrupted or detail)
    return Comparison(crash or finding, changes, guarded, needed)


def _floor(scores: Floats, low: float | None) -> float:
    """Where a collapse would leave the score: at the task's low score, if it has one.

    Otherwise that is 0 or, for negative scores, far below the worst seed.
    """
    worst = float(scores.min())
    if low is not None:
        return min(low, worst)
    return 0 if worst >= 0 else 2 * worst - float(np.ptp(scores))
