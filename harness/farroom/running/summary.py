"""Printing a sweep's plan, before it starts or for `--dry-run`."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from pathlib import Path

from rich.console import Console

from farroom.planning.plan import Plan
from farroom.results import store
from farroom.results.names import spans
from farroom.running.estimates import likeness
from farroom.running.folder import Job, Survey
from farroom.running.forecast import duration, makespan
from farroom.running.machine import Capacity, size
from farroom.running.request import Request

STATES = ("reused", "resume", "run")


def print_start(console: Console, plan: Plan, found: Survey, run: Path) -> None:
    console.print(f"{_counts(plan, found)}, in {run}")
    _print_notes(console, plan, found)


def print_plan(
    console: Console,
    plan: Plan,
    found: Survey,
    capacity: Capacity,
    request: Request,
    seconds: Mapping[Hashable, float],
) -> None:
    """`seconds` has the estimates of one trial's time, by `likeness`."""
    seeds: defaultdict[tuple[str, str, str], list[int]] = defaultdict(list)
    for state, job in _states(found):
        seeds[job.pair.record.task, job.pair.record.agent, state].append(job.seed)
    header = ["task", "agent", "device", "steps", "cores", "memory"]
    rows = [[*header, "seeds reused", "seeds to resume", "seeds to run", "time a trial"]]
    for pair in plan.pairs:
        task, agent = pair.record.task, pair.record.agent
        if pair.selected and pair.record.status != "not_applicable":
            needs = [f"{pair.task.steps:,}", str(pair.cores), size(pair.memory_bytes)]
            states = [spans(seeds[task, agent, state]) or "-" for state in STATES]
            time = duration(seconds[likeness(pair)]) if likeness(pair) in seconds else "-"
            rows.append([task, agent, pair.record.device, *needs, *states, time])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        console.print("  ".join(map(str.ljust, row, widths)).rstrip())
    _print_notes(console, plan, found)
    console.print(f"{_counts(plan, found)}.")
    largest = sorted((job.pair.memory_bytes for job in found.jobs), reverse=True)
    at_once = largest[: request.workers or capacity.cores]
    if at_once:
        fewer = "; fewer will run at once" if sum(at_once) > capacity.memory_bytes else ""
        console.print(
            f"Memory: up to {size(sum(at_once))} for {len(at_once)} at once, "
            f"of {size(capacity.memory_bytes)}{fewer}."
        )
        console.print(_total_time(found.jobs, seconds, capacity, request))


def _total_time(
    jobs: Sequence[Job], seconds: Mapping[Hashable, float], capacity: Capacity, request: Request
) -> str:
    timed = [(job.pair, seconds[key]) for job in jobs if (key := likeness(job.pair)) in seconds]
    if not timed:
        return "Time: unknown, as no trial could be measured."
    work = sum(time * pair.cores for pair, time in timed)
    unknown = len(jobs) - len(timed)
    others = f", without {unknown:,} trials that could not be measured" * bool(unknown)
    if request.ray is not None:
        return f"Time: about {duration(work)} of one core like this machine's{others}."
    fitting = capacity.memory_bytes // max(pair.memory_bytes for pair, _ in timed)
    lanes = max(1, min(request.workers or capacity.cores, capacity.cores, fitting))
    total = max(makespan((time for _, time in timed), [0.0] * lanes), work / capacity.cores)
    return f"Time: about {duration(total)} on this machine{others}."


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
    capped = {p.task.name: p for p in plan.pairs if p.selected and p.cores < p.task.settings.cores}
    for task, pair in capped.items():
        wanted = pair.task.settings.cores
        console.print(
            f"{task} asks for {wanted} cores, and is capped at the {pair.cores} there are."
        )
    for note in found.notes:
        console.print(f"{note}.")
