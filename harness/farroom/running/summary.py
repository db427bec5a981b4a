"""Printing a sweep's plan, before it starts or for `--dry-run`."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path

from rich.console import Console

from farroom.planning.plan import Plan
from farroom.results import store
from farroom.results.names import spans
from farroom.running.folder import Job, Survey
from farroom.running.machine import Capacity, size

STATES = ("reused", "resume", "run")


def print_start(console: Console, plan: Plan, found: Survey, run: Path) -> None:
    console.print(f"{_counts(plan, found)}, in {run}")
    _print_notes(console, plan, found)


def print_plan(
    console: Console, plan: Plan, found: Survey, capacity: Capacity, workers: int | None
) -> None:
    seeds: defaultdict[tuple[str, str, str], list[int]] = defaultdict(list)
    for state, job in _states(found):
        seeds[job.pair.record.task, job.pair.record.agent, state].append(job.seed)
    header = ["task", "agent", "device", "steps", "cores", "memory"]
    rows = [[*header, "seeds reused", "seeds to resume", "seeds to run"]]
    for pair in plan.pairs:
        task, agent = pair.record.task, pair.record.agent
        if pair.selected and pair.record.status != "not_applicable":
            needs = [f"{pair.task.steps:,}", str(pair.cores), size(pair.memory_bytes)]
            states = [spans(seeds[task, agent, state]) or "-" for state in STATES]
            rows.append([task, agent, pair.record.device, *needs, *states])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        console.print("  ".join(map(str.ljust, row, widths)).rstrip())
    _print_notes(console, plan, found)
    console.print(f"{_counts(plan, found)}.")
    largest = sorted((job.pair.memory_bytes for job in found.jobs), reverse=True)
    at_once = largest[: workers or capacity.cores]
    if at_once:
        fewer = "; fewer will run at once" if sum(at_once) > capacity.memory_bytes else ""
        console.print(
            f"Memory: up to {size(sum(at_once))} for {len(at_once)} at once, "
            f"of {size(capacity.memory_bytes)}{fewer}."
        )


def _states(found: Survey) -> Iterable[tuple[str, Job]]:
    yield from (("reused", job) for job in found.reused)
    for job in found.jobs:
        yield "resume" if (job.work / store.CHECKPOINT).exists() else "run", job


def _counts(plan: Plan, found: Survey) -> str:
    counts = Counter(state for state, _ in _states(found))
    resuming = f" ({counts['resume']:,} from checkpoints)" if counts["resume"] else ""
    devices = sorted({job.pair.record.device for job in found.jobs or found.reused}) or ["cpu"]
    return (
        f"{plan.suite.settings.name}: {len(found.jobs):,} to run{resuming} "
        f"on {' and '.join(devices)}, {counts['reused']:,} reused"
    )


def _print_notes(console: Console, plan: Plan, found: Survey) -> None:
    for pair in plan.pairs:
        record = pair.record
        if pair.selected and record.status == "not_applicable":
            console.print(f"{record.task}/{record.agent} is not applicable: {record.reason}.")
    for note in found.notes:
        console.print(f"{note}.")
