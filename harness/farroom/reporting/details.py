"""What stands behind a row of a report: its settings, seeds, versions, hardware and command."""

import shlex
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from farroom.planning.suite_file import written
from farroom.results.names import spans
from farroom.results.pooling import Entry
from farroom.results.records import About, TrialRecord

GRANTED = ("demonstrations", "expert_queries")
"""The keys of a protocol that matter only to agents with the privilege of that name."""


@dataclass(frozen=True)
class PairDetails:
    task: str
    agent: str
    facts: dict[str, str]
    changed: list[str]
    settings: list[str]
    commands: list[str]
    complete: bool
    """Whether the commands are known to have every change that was made to the suite."""


def pair_details(entries: Sequence[Entry]) -> list[PairDetails]:
    pairs = defaultdict(list)
    for entry in entries:
        if entry.record.status != "not_applicable":
            pairs[entry.task, entry.agent].append(entry.record)
    return [_details(*labels, records) for labels, records in pairs.items()]


def _details(task: str, agent: str, records: list[TrialRecord]) -> PairDetails:
    first = records[0]
    ran = [record for record in records if record.status == "done"]
    facts = {
        "Seeds": spans(record.seed for record in records),
        "Versions": "; ".join(dict.fromkeys(filter(None, map(_versions, ran)))),
        "Hardware": "; ".join(dict.fromkeys(filter(None, map(_hardware, ran)))),
    }
    defaults = first.agent_defaults or {}
    settings = {name: f"{name} = {written(value)}" for name, value in first.agent_settings.items()}
    return PairDetails(
        task,
        agent,
        {name: text or "not recorded" for name, text in facts.items()},
        [f"{settings[name]} (default {written(value)})" for name, value in defaults.items()],
        [text for name, text in settings.items() if name not in defaults],
        commands(records),
        complete=all(record.about for record in records),
    )


def _versions(record: TrialRecord) -> str:
    own = record.provenance
    parts = [own.version and f"farroom {own.version}", own.commit and f"commit {own.commit}"]
    parts += [f"{name} {version}" for name, version in (record.code | record.libraries).items()]
    return ", ".join(filter(None, parts))


def _hardware(record: TrialRecord) -> str:
    own = record.provenance
    cores = f"{own.cores} core{'s' * (own.cores > 1)}" if own.cores else None
    return ", ".join(filter(None, [own.cpu, cores, own.gpu]))


def commands(records: Sequence[TrialRecord]) -> list[str]:
    """One `farroom run` for each stretch of seeds of one task and agent.

    Scores from a CSV, and a suite that was given as a dictionary, have none.
    """
    seeds: dict[tuple[str, ...], list[int]] = defaultdict(list)
    known = next((record.about for record in records if record.about), None)
    for record in records:
        suite, *changes = known.arguments or [""] if known else [record.suite]
        if suite and record.recipe:
            words = [suite, "--tasks", record.task, "--agents", record.agent, *changes]
            words += ["--steps", str(record.protocol.get("steps")), "--device", record.device]
            seeds[tuple(words)].append(record.seed)
    found = []
    for options, own in seeds.items():
        for first, _, last in (span.partition("-") for span in spans(own).split(",")):
            count = str(int(last or first) - int(first) + 1)
            stretch = ["--first-seed", first, "--seeds", count]
            found.append(shlex.join(["farroom", "run", *options, *stretch]))
    return found


def task_about(records: Iterable[TrialRecord]) -> About:
    """What the first of a task's records that says anything says of it, with all their metrics."""
    known = [record.about for record in records if record.about] or [About()]
    metrics = {name: text for about in known for name, text in about.metrics.items()}
    return known[0].model_copy(update={"metrics": metrics})


def used_protocol(protocol: Mapping[str, Any], records: Sequence[TrialRecord]) -> dict[str, Any]:
    """A task's protocol, without the privileges that none of its agents used."""
    ran = [record for record in records if record.status != "not_applicable"]
    unused = set(GRANTED).difference(*(record.grants for record in ran))
    return {key: value for key, value in protocol.items() if key not in unused}
