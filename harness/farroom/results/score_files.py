"""CSV files of scores, and of the reference scores that normalise them."""

import math
from dataclasses import replace
from pathlib import Path
from typing import cast, get_args

from farroom.errors import InputError
from farroom.results.columns import BOUND_COLUMNS
from farroom.results.records import CurvePoint, Figures, Status, TrialRecord
from farroom.results.table_file import Table, read_table
from farroom.results.tracks import OUTSIDE, grants_of, spelt_alike
from farroom.results.wide_tables import read_wide

WHOLE = ("steps", "rooms", "cells", "first_reward_step")
REAL = ("success", "steps_per_s", "wall_s")
DIFFER = "expected a poor score as the low one and a good score as the high one"


def read_scores(path: Path) -> list[TrialRecord]:
    """One record per row, or with a column `step`, per curve. Wide tables are read too.

    The further columns of farroom's own trials.csv are understood.
    """
    try:
        table = read_table(path, ["agent", "task", "seed", "score"])
    except InputError:
        if (wide := read_wide(path)) is None:
            raise
        table = wide
    steps = table.integers("step") if any(table.optional_texts("step")) else None
    agents, tasks, seeds = table.texts("agent"), table.texts("task"), table.integers("seed")
    statuses = [status.lower() or "done" for status in table.optional_texts("status")]
    # A trial that did not finish has no score, whatever stands in its place, such as NaN.
    written = [x * (s == "done") for x, s in zip(table.columns["score"], statuses, strict=True)]
    scores = replace(table, columns={"score": written}).optional_numbers("score")
    text = {
        name: table.optional_texts(name)
        for name in ("suite", "track", "device", "reason", "protocol_id", "agent_id", "run_key")
    }
    figures = {name: table.optional_integers(name) for name in WHOLE}
    reals = {name: table.optional_numbers(name) for name in REAL}
    areas, lows, highs = map(table.optional_numbers, ("auc", "score_low", "score_high"))
    bounds = list(zip(*map(table.optional_numbers, BOUND_COLUMNS), strict=True))
    tracks = spelt_alike([track or OUTSIDE for track in text["track"]])

    keys = list(zip(agents, tasks, seeds, *[steps] if steps else [], strict=True))
    problems = _repeats(table, list(keys), f"agent, task{', step' * bool(steps)} and seed")
    problems += [
        (r, f"step is {s}; expected 0 or more") for r, s in enumerate(steps or ()) if s < 0
    ]
    for row, (status, success) in enumerate(zip(statuses, reals["success"], strict=True)):
        if status not in get_args(Status):
            expected = ", ".join(get_args(Status))
            problems.append((row, f"status is {status!r}; expected {expected}, or another header"))
        elif status == "done" and scores[row] is None:
            problems.append((row, "score is empty; give it, or put 'failed' in a status column"))
        if success is not None and not 0 <= success <= 1:
            problems.append((row, f"success is {success:g}; expected a share from 0 to 1"))
        if (lows[row] is None) != (highs[row] is None):
            problems.append((row, "only one of score_low and score_high is given; give both"))
        elif lows[row] is not None and lows[row] == highs[row]:
            problems.append((row, f"score_low and score_high are both {lows[row]:g}; {DIFFER}"))
        if problem := _out_of_bounds(scores[row], *bounds[row]):
            problems.append((row, problem))
    table.refuse(sorted(problems))

    trials: dict[tuple[str, str, int], list[int]] = {}
    for row, key in enumerate(zip(agents, tasks, seeds, strict=True)):
        trials.setdefault(key, []).append(row)
    records, columns = [], figures | reals
    for rows in trials.values():
        curve = []
        if steps:
            rows.sort(key=steps.__getitem__)
            curve = [
                CurvePoint.model_validate(
                    {"step": steps[row], "score": scores[row]}
                    | {name: columns[name][row] for name in ("success", "rooms", "cells")}
                )
                for row in rows
                if scores[row] is not None
            ]
        row = next((row for row in rows if statuses[row] != "done"), rows[-1])
        area, low, high = areas[row], lows[row], highs[row]
        measured = {name: column[row] for name, column in columns.items()}
        if steps and measured["steps"] is None:
            measured["steps"] = steps[row]
        metrics = {} if area is None else {"auc": area}
        records.append(
            TrialRecord(
                suite=text["suite"][row] or path.stem,
                task=tasks[row],
                agent=agents[row],
                seed=seeds[row],
                status=cast(Status, statuses[row]),
                reason=text["reason"][row] or None,
                device=text["device"][row],
                grants=grants_of(tracks[row]),
                protocol_id=text["protocol_id"][row],
                protocol={},
                agent_id=text["agent_id"][row],
                run_key=text["run_key"][row],
                score_range=None if low is None or high is None else (low, high),
                score_bounds=bounds[row],
                curve=curve if len(curve) > 1 else [],
                figures=Figures.model_validate(
                    {"score": scores[row], "metrics": metrics, **measured}
                ),
            )
        )
    return records


def read_reference(path: Path) -> dict[str, tuple[float, float]]:
    """For each task, the scores that normalise to 0 and 1. If 1's is less, lower is better."""
    table = read_table(path, ["task", "low", "high"])
    tasks = table.texts("task")
    ranges = list(zip(table.numbers("low"), table.numbers("high"), strict=True))
    problems = _repeats(table, list(tasks), "task") + [
        (row, f"low and high are both {low:g}; {DIFFER}")
        for row, (low, high) in enumerate(ranges)
        if high == low
    ]
    table.refuse(sorted(problems))
    return dict(zip(tasks, ranges, strict=True))


def _out_of_bounds(score: float | None, least: float | None, most: float | None) -> str | None:
    """A score may pass its bound by the rounding error of summed float32 rewards."""
    for name, bound, sign in zip(BOUND_COLUMNS, (least, most), (1, -1), strict=True):
        if score is None or bound is None or math.isclose(score, bound, rel_tol=1e-4):
            continue
        if sign * (score - bound) < 0:
            return f"score is {score:g}, but {name} is {bound:g}"
    return None


def _repeats(table: Table, keys: list[object], what: str) -> list[tuple[int, str]]:
    first: dict[object, int] = {}
    return [
        (row, f"duplicate of line {table.lines[first[key]]}: the same {what}, {key!r}")
        for row, key in enumerate(keys)
        if first.setdefault(key, row) != row
    ]
