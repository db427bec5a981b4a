"""Which trials may be pooled.

A task run under two protocols becomes two tasks, and an agent run with two sets of settings or code
becomes two agents, each with a label that tells them apart.
"""

import unicodedata
from collections import defaultdict
from dataclasses import dataclass, field

from farroom.errors import InputError, differences, listed
from farroom.results.names import spans
from farroom.results.records import TrialRecord
from farroom.results.sources import Source

_AGAINST = "{}: {} against {}"


@dataclass
class Entry:
    """A trial, its place in its source and the labels under which it is pooled."""

    source: Source
    position: int
    record: TrialRecord
    task: str
    agent: str
    repeat: bool = False
    """This trial duplicates another entry, and is not counted."""


@dataclass
class Variant:
    """Trials of one agent name whose settings and code are not known to differ."""

    entries: list[Entry] = field(default_factory=list)
    ids: dict[str, str] = field(default_factory=dict)
    modules: dict[str, str] = field(default_factory=dict)
    runs: dict[tuple[str, int], Entry] = field(default_factory=dict)

    def accepts(self, pair: list[Entry]) -> bool:
        first, own = pair[0].record, self.entries[0].record
        if first.grants != own.grants or bool(first.agent_id) != bool(own.agent_id):
            return False
        # Neither 0.3.0 nor a CSV has `code`, so only an equal id can show that the code is equal.
        if bool(first.code) != bool(own.code) and first.agent_id not in self.ids.values():
            return False
        if self.ids.get(pair[0].task, first.agent_id) != first.agent_id:
            return False
        for entry in pair:  # The same seed on another device is not a further sample.
            twin = self.runs.get((entry.task, entry.record.seed))
            if twin and _both_done(twin, entry) and not _same_trial(twin.record, entry.record):
                return False
        # Defaults differ by task, so on a new task a new id does not prove new code.
        return first.agent_id in self.ids.values() or all(
            self.modules.get(name, digest) == digest for name, digest in _modules(pair).items()
        )

    def add(self, pair: list[Entry]) -> None:
        self.ids[pair[0].task] = pair[0].record.agent_id
        self.modules |= _modules(pair)
        self.entries += pair
        for entry in pair:
            key = (entry.task, entry.record.seed)
            twin = self.runs.setdefault(key, entry)
            if twin is entry:
                continue
            if not entry.record.run_key:
                raise InputError(
                    f"duplicate: {twin.source.path} and {entry.source.path} both hold agent "
                    f"{entry.record.agent!r}, task {entry.task!r}, seed {entry.record.seed}. "
                    "Remove one, or give the agents different names."
                )
            if entry.record.status == "done" and twin.record.status != "done":
                twin.repeat, self.runs[key] = True, entry
            else:
                entry.repeat = True


def pool(entries: list[Entry]) -> tuple[list[Entry], list[str]]:
    """Label every trial. Also returns a note on each task or agent that was split."""
    notes = _lookalikes("task", [entry.task for entry in entries])
    notes += _lookalikes("agent", [entry.agent for entry in entries])
    notes += dict.fromkeys(
        f"{entry.task}/{entry.agent} has not been run since {entry.record.outdated}."
        for entry in entries
        if entry.record.outdated
    )
    notes += _unequal_seeds(entries)
    return entries, notes + _label_tasks(entries) + _label_agents(entries)


def protocol_differences(first: TrialRecord, second: TrialRecord) -> str:
    """Such as "steps: 1000 against 2000"."""
    named = differences(first.protocol, second.protocol, _AGAINST)
    return "; ".join(named) or f"protocol id: {first.protocol_id} against {second.protocol_id}"


def _lookalikes(kind: str, names: list[str]) -> list[str]:
    """A name that was typed in two ways splits its seeds, which is easy to overlook."""
    spellings: dict[str, list[str]] = defaultdict(list)
    for name in dict.fromkeys(names):
        plain = unicodedata.normalize("NFKC", name).casefold().rstrip(".")
        spellings["".join(c for c in plain if c.isprintable() and c not in " _-")].append(name)
    return [
        f"The {kind} names {' and '.join(map(repr, found))} look alike, but count as different."
        for found in spellings.values()
        if len(found) > 1
    ]


def _unequal_seeds(entries: list[Entry]) -> list[str]:
    """Agents that a later sweep left out keep the seeds of their own sweep."""
    tasks: dict[tuple[int, str], dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for entry in entries:
        if entry.record.run_key and entry.record.status != "not_applicable":
            tasks[id(entry.source), entry.task][entry.agent].append(entry.record.seed)
    mixed: dict[str, list[str]] = defaultdict(list)
    for (_, task), agents in tasks.items():
        groups: dict[str, list[str]] = defaultdict(list)
        for agent, seeds in agents.items():
            groups[spans(seeds)].append(agent)
        if len(groups) > 1:
            sets = (f"{seeds} for {listed(names, 4)}" for seeds, names in groups.items())
            mixed["; ".join(sets)].append(task)
    return [
        f"The agents on {listed(names, 4)} have different seeds: {sets}."
        for sets, names in mixed.items()
    ]


def _both_done(first: Entry, second: Entry) -> bool:
    return first.record.status == second.record.status == "done"


def _same_trial(first: TrialRecord, second: TrialRecord) -> bool:
    """The same run key or, as after a refactoring within one version, the same results."""
    results = [
        (record.device, record.figures.cells, [point.score for point in record.curve])
        for record in (first, second)
    ]
    return first.run_key == second.run_key or (bool(first.code) and results[0] == results[1])


def _modules(pair: list[Entry]) -> dict[str, str]:
    for record in (entry.record for entry in pair if entry.record.status == "done"):
        used = record.sources.items()
        return record.code or {name: code for name, code in used if name.split(".")[0] != "farroom"}
    return {}


def _suffixes(groups: list[list[Entry]]) -> list[str]:
    """The shortest description that differs between all the groups."""
    firsts = [group[0] for group in groups]
    for suffixes in (
        [entry.record.suite for entry in firsts],
        [entry.source.path.resolve().name for entry in firsts],
        [str(entry.source.path) for entry in firsts],
    ):
        if len(set(suffixes)) == len(groups):
            return suffixes
    return [f"version {number + 1}" for number in range(len(groups))]


def _label_tasks(entries: list[Entry]) -> list[str]:
    tasks: dict[str, dict[str, list[Entry]]] = defaultdict(lambda: defaultdict(list))
    for entry in entries:
        tasks[entry.record.task][entry.record.protocol_id].append(entry)
    notes, trusted = [], []
    for task, protocols in tasks.items():
        if len(protocols) == 2 and "" in protocols:
            trusted.append(task)
        elif len(protocols) > 1:
            groups = list(protocols.values())
            for group, suffix in zip(groups, _suffixes(groups), strict=True):
                for entry in group:
                    entry.task = f"{task} ({suffix})"
            known = [group[0].record for group in groups if group[0].record.protocol_id]
            notes.append(
                f"Task {task} was run under different protocols, which are not pooled "
                f"({protocol_differences(*known[:2])})."
            )
    if trusted:
        notes.append(
            f"The CSV scores for {', '.join(trusted)} carry no protocol. They are matched to the "
            "runs by task name alone, so their budget and evaluation may differ."
        )
    return notes


def _label_agents(entries: list[Entry]) -> list[str]:
    pairs: dict[tuple[str, int, str, str], list[Entry]] = defaultdict(list)
    for entry in entries:
        pairs[entry.agent, id(entry.source), entry.task, entry.record.agent_id].append(entry)
    agents: dict[str, list[Variant]] = defaultdict(list)
    # Pairs that did not apply come last: they have no results that could set a variant apart.
    for pair in sorted(pairs.values(), key=lambda c: c[0].record.status == "not_applicable"):
        first, variants = pair[0], agents[pair[0].agent]
        fitting = [variant for variant in variants if variant.accepts(pair)]
        if first.record.status == "not_applicable":
            fitting = variants
        if not fitting:
            variants.append(Variant())
            fitting = variants[-1:]
        max(
            fitting,
            key=lambda variant: (
                any(entry.source is first.source for entry in variant.entries),
                first.record.agent_id in variant.ids.values(),
            ),
        ).add(pair)
    notes = []
    for agent, variants in agents.items():
        if len(variants) > 1:
            groups = [variant.entries for variant in variants]
            for group, suffix in zip(groups, _suffixes(groups), strict=True):
                for entry in group:
                    entry.agent = f"{agent} ({suffix})"
            notes.append(
                f"Agent {agent} was run with different settings, code or devices"
                f"{_agent_differences(*variants[:2])}. Its {len(variants)} versions are not pooled."
            )
    return notes


def _agent_differences(first: Variant, second: Variant) -> str:
    """Such as " (epochs: 2 against 4)", on a task that both ran if there is one."""
    task = next((task for task in first.ids if task in second.ids), None)
    a, b = (
        next(entry.record for entry in variant.entries if task in (None, entry.task))
        for variant in (first, second)
    )
    if not (a.agent_id and b.agent_id):  # A CSV's settings are unknown.
        return ""
    settings = [{"device": r.device, **(r.agent_settings if task else {})} for r in (a, b)]
    named = differences(settings[0], settings[1], _AGAINST)
    named += [
        f"{code} against {other}" if code.startswith("version") else f"the source of {name}"
        for name, code in first.modules.items()
        if (other := second.modules.get(name, code)) != code
    ]
    more = f"; and {len(named) - 3} more" * (len(named) > 3)
    return f" ({'; '.join(named[:3])}{more})" if named else ""
