"""Verifying a submission: an export, and the code of its agents.

The suite is the verifier's own. Only the agents and their settings come from the submission.
"""

import importlib.metadata
import random
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import pandas as pd

from farroom.errors import InputError, listed
from farroom.gate.check import CHANGE_COLUMNS, check
from farroom.gate.consistency import inconsistencies, require_unedited_tables
from farroom.gate.verdict import Finding, Verdict
from farroom.planning.catalogue import catalogue
from farroom.planning.suite_file import Key, Selection, Suite, read_suite
from farroom.results import store
from farroom.results.names import spans
from farroom.results.pooling import protocol_differences
from farroom.results.receipts import Receipt, export_checksum
from farroom.results.records import TrialRecord
from farroom.results.sources import ExportedRun, Source, read_source
from farroom.running.launch import launch
from farroom.running.request import BAD_INPUT, INTERRUPTED, Request

Name = tuple[str, str]
Pairs = Mapping[Name, list[TrialRecord]]


class Outcome(NamedTuple):
    results: Any = None
    visits: Any = None
    """To each cell, where the task has cells."""


def verify(
    path: Path,
    *,
    suite: str | None = None,
    overrides: Iterable[tuple[Key, Any]] = (),
    code: Path | None = None,
    rerun: int = 3,
    device: str = "auto",
) -> tuple[Verdict, Receipt | None]:
    """The verdict and, if it passed, a receipt. `rerun` task-agent pairs are drawn at random."""
    if not (path / store.EXPORT_INDEX).is_file():
        raise InputError(f"{path}: has no {store.EXPORT_INDEX}. `farroom export` writes an export.")
    try:
        export = ExportedRun(path)
        require_unedited_tables(export)
    except store.DamagedError as error:
        return _verdict([Finding("all", "all", "failed", str(error))]), None
    trusted = _trusted_suite(export, suite, overrides)
    trusted = replace(trusted, code_folder=(code or path.resolve().parent).resolve())
    pairs = defaultdict(list)
    for record in export.records:
        pairs[record.task, record.agent].append(record)
    problems = [*inconsistencies(export), *_holes(trusted, pairs)]
    if problems := problems or list(_departures(trusted, pairs)):
        return _verdict(problems, pairs), None

    ran = [name for name, records in pairs.items() if any(r.status == "done" for r in records)]
    if not ran:
        raise InputError(f"{path}: holds no finished trial.")
    chosen = random.SystemRandom().sample(ran, min(rerun, len(ran)))
    findings, changes = _rerun(export, _with_agents(trusted, pairs, chosen), device)
    names = sorted(map("/".join, chosen))
    note = f"Run again, on all their seeds: {listed(names, 12)}. The baseline is the submission."
    verdict = _verdict(findings, pairs, changes, [note])
    receipt = Receipt(
        export_sha256=export_checksum(export),
        suite=trusted.settings.name,
        rerun=names,
        date=datetime.now(UTC).date().isoformat(),
        version=importlib.metadata.version("farroom"),
    )
    return verdict, receipt if verdict else None


def _verdict(
    findings: list[Finding],
    pairs: Collection[Name] = (),
    changes: pd.DataFrame | None = None,
    notes: Iterable[str] = (),
) -> Verdict:
    """One finding for each pair: its first, or else that it passed."""
    every = {name: Finding(*name, "passed", "consistent") for name in pairs}
    every |= {(finding.task, finding.agent): finding for finding in reversed(findings)}
    changes = pd.DataFrame(columns=CHANGE_COLUMNS) if changes is None else changes
    return Verdict("Submission", list(every.values()), changes, list(notes))


def _trusted_suite(
    export: ExportedRun, suite: str | None, overrides: Iterable[tuple[Key, Any]]
) -> Suite:
    names = {export.index.suite, *(record.suite for record in export.records)}
    if suite is None and export.index.suite not in catalogue("suites"):
        raise InputError(f"{export.index.suite!r} is no built-in suite. Give its file as --suite.")
    trusted = read_suite(suite or export.index.suite, overrides)
    if others := sorted(names - {trusted.settings.name}):
        raise InputError(f"{export.path} holds {others[0]!r}, not {trusted.settings.name!r}.")
    return trusted


def _holes(suite: Suite, pairs: Pairs) -> Iterator[Finding]:
    """An agent must have every task, or those that list it if the suite has it."""
    settings = suite.settings
    for agent in dict.fromkeys(agent for _, agent in pairs):
        table = agent.partition("[")[0]
        for task, own in settings.tasks.items():
            wanted = table not in settings.agents or table in own.get("agents", [table])
            if wanted and (task, agent) not in pairs:
                yield Finding(task, agent, "failed", "the suite has this task, and it was not run")
    for (task, agent), records in pairs.items():
        if task not in settings.tasks:
            yield Finding(task, agent, "failed", "the suite has no such task")
        elif records[0].recipe is None:
            yield Finding(task, agent, "failed", "its records do not name the agent's code")


def _with_agents(suite: Suite, pairs: Pairs, chosen: Collection[Name]) -> Suite:
    """The suite's own tasks, with these of the submitted pairs in place of its agents."""
    agents: dict[str, dict[str, Any]] = {}
    for task, agent in chosen:
        record = pairs[task, agent][0]
        assert record.recipe is not None
        table = agents.setdefault(agent, {"use": record.recipe.agent, "tasks": {}})
        table["tasks"][task] = record.agent_settings
    tasks = {
        task: {**table, "agents": [agent for own, agent in chosen if own == task]}
        for task, table in suite.settings.tasks.items()
    }
    changes = {"tasks": tasks, "agents": agents, "learners": {}, "claims": []}
    return replace(suite, settings=suite.settings.model_copy(update=changes), file=None)


def _departures(suite: Suite, pairs: Pairs) -> Iterator[Finding]:
    """Compare each record with what the suite plans. From here on the submitter's code runs."""
    from farroom.planning.plan import make_plan

    plan = make_plan(_with_agents(suite, pairs, pairs), Selection(), "cpu", 1)
    planned = {(pair.record.task, pair.record.agent): pair for pair in plan.pairs}
    for name, records in pairs.items():
        if (pair := planned.get(name)) is None:
            yield Finding(*name, "failed", "its settings are those of several agents")
            continue
        problems = [_departure(record, pair.record) for record in records]
        if (seeds := {record.seed for record in records}) != set(pair.seeds):
            problems.append(f"it has the seeds {spans(seeds)}, and the suite {spans(pair.seeds)}")
        yield from (Finding(*name, "failed", problem) for problem in problems if problem)


def _departure(record: TrialRecord, planned: TrialRecord) -> str | None:
    if (record.protocol, record.protocol_id) != (planned.protocol, planned.protocol_id):
        return f"its protocol is not the suite's ({protocol_differences(record, planned)})"
    if (record.status == "not_applicable") != (planned.status == "not_applicable"):
        return planned.reason or "the agent applies to this task, and was not run"
    # The id covers the settings that differ from the defaults, so it comes last and says least.
    for name in ("grants", "score_range", "score_bounds", "code", "agent_defaults", "agent_id"):
        if (stated := getattr(record, name)) != (true := getattr(planned, name)):
            return f"it records {name} = {stated}, but the suite and the submitted code give {true}"
    return None


def _rerun(export: ExportedRun, suite: Suite, device: str) -> tuple[list[Finding], pd.DataFrame]:
    with TemporaryDirectory(prefix="farroom-verify-") as scratch:
        run = Path(scratch, "run")
        status, error = launch(Request(suite, run, device, report=False))
        if status == INTERRUPTED:
            raise KeyboardInterrupt
        if status == BAD_INPUT:
            raise InputError(error)
        tested = check(run, export.path, only_shared=True, as_stored=True)
        submitted, again = _outcomes(export), _outcomes(read_source(run))
    findings, flattered = [], _flattered(export, tested.changes)
    for finding in tested.findings:
        name = finding.task, finding.agent
        ours, theirs = again[name], submitted[name]
        differing = [s for s in theirs if ours.get(s, Outcome()).results != theirs[s].results]
        # A trial that made the very same visits was the same trial, whatever the hardware.
        visited = [s for s in differing if s in ours and ours[s].visits]
        if edited := [s for s in visited if ours[s].visits == theirs[s].visits]:
            detail = f"seed {spans(edited)} took the same steps again, and had other results"
            finding = Finding(*name, "failed", detail)
        elif not differing:
            finding = Finding(*name, "passed", "every seed repeated exactly")
        elif finding.outcome == "undecided" and name not in flattered:
            finding = Finding(*name, "passed", "it scored no less when it was run again")
        findings.append(finding)
    return findings, tested.changes


def _flattered(export: ExportedRun, changes: pd.DataFrame) -> set[Name]:
    """The pairs whose submitted mean score is better than the rerun's."""
    ranges = {record.task: record.score_range or (0, 1) for record in export.records}
    return {
        (row["task"], row["agent"])
        for row in changes[changes["metric"] == "score"].to_dict("records")
        if row["change"] * (ranges[row["task"]][1] - ranges[row["task"]][0]) < 0
    }


def _outcomes(source: Source) -> dict[Name, dict[int, Outcome]]:
    """Of each finished trial, by seed."""
    visits = {
        trial: own[["cell", "count"]].to_numpy().tolist()
        for trial, own in source.visits().groupby("trial")
    }
    found: dict[Name, dict[int, Outcome]] = defaultdict(dict)
    for trial, record in enumerate(source.records):
        if record.status == "done":
            figures = record.figures.model_dump(include={"score", "success", "rooms", "cells"})
            curve = [(point.step, point.score, point.rooms) for point in record.curve]
            found[record.task, record.agent][record.seed] = Outcome(
                (figures, curve), visits.get(trial)
            )
    return found
