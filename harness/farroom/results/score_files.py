"""CSV files of scores, and of the reference scores that normalise them."""

from pathlib import Path
from typing import cast, get_args

from farroom.results.records import Figures, Status, TrialRecord
from farroom.results.table_file import Table, read_table
from farroom.results.tracks import OUTSIDE, grants_of

WHOLE = ("steps", "rooms", "cells", "first_reward_step")
REAL = ("success", "steps_per_s", "wall_s")


def read_scores(path: Path) -> list[TrialRecord]:
    """One record per row. The further columns of farroom's own trials.csv are understood."""
    table = read_table(path, ["agent", "task", "seed", "score"])
    agents, tasks, seeds = table.texts("agent"), table.texts("task"), table.integers("seed")
    scores = table.optional_numbers("score")
    statuses = [status.lower() or "done" for status in table.optional_texts("status")]
    text = {
        name: table.optional_texts(name)
        for name in ("suite", "track", "device", "reason", "protocol_id", "agent_id", "run_key")
    }
    figures = {name: table.optional_integers(name) for name in WHOLE}
    reals = {name: table.optional_numbers(name) for name in REAL}
    areas, lows, highs = map(table.optional_numbers, ("auc", "score_low", "score_high"))

    problems = _repeats(table, list(zip(agents, tasks, seeds, strict=True)), "agent, task and seed")
    for row, (status, success) in enumerate(zip(statuses, reals["success"], strict=True)):
        if status not in get_args(Status):
            expected = ", ".join(get_args(Status))
            problems.append((row, f"status is {status!r}; expected {expected}, or another header"))
        elif status == "done" and scores[row] is None:
            problems.append((row, "score is empty; give it, or put 'failed' in a status column"))
        if success is not None and not 0 <= success <= 1:
            problems.append((row, f"success is {success:g}; expected a share from 0 to 1"))
    table.refuse(sorted(problems))

    records = []
    for row, (area, low, high) in enumerate(zip(areas, lows, highs, strict=True)):
        measured = {name: column[row] for name, column in (figures | reals).items()}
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
                grants=grants_of(text["track"][row] or OUTSIDE),
                protocol_id=text["protocol_id"][row],
                protocol={},
                agent_id=text["agent_id"][row],
                run_key=text["run_key"][row],
                score_range=None if low is None or high is None or high <= low else (low, high),
                figures=Figures.model_validate(
                    {"score": scores[row], "metrics": metrics, **measured}
                ),
            )
        )
    return records


def read_reference(path: Path) -> dict[str, tuple[float, float]]:
    """For each task, the scores that normalise to 0 and 1."""
    table = read_table(path, ["task", "low", "high"])
    tasks = table.texts("task")
    ranges = list(zip(table.numbers("low"), table.numbers("high"), strict=True))
    problems = _repeats(table, list(tasks), "task") + [
        (row, f"high is {high:g} and low is {low:g}; high must be the greater")
        for row, (low, high) in enumerate(ranges)
        if high <= low
    ]
    table.refuse(sorted(problems))
    return dict(zip(tasks, ranges, strict=True))


def _repeats(table: Table, keys: list[object], what: str) -> list[tuple[int, str]]:
    first: dict[object, int] = {}
    return [
        (row, f"duplicate of line {table.lines[first[key]]}: the same {what}, {key!r}")
        for row, key in enumerate(keys)
        if first.setdefault(key, row) != row
    ]
