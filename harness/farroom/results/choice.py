"""The tasks, agents and seeds that a report is asked to keep."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

from farroom.errors import InputError, require_known
from farroom.results.names import spans, split_names
from farroom.results.pooling import Entry
from farroom.results.sources import Source

Names = str | Sequence[str] | None
Seeds = str | int | Iterable[int] | None
"""Numbers, text such as "0-4,7", or "all"."""


@dataclass(frozen=True)
class Choice:
    """A field of None keeps everything. An agent's name also stands for its swept variants."""

    tasks: frozenset[str] | None = None
    agents: frozenset[str] | None = None
    seeds: frozenset[int] | None = None

    @classmethod
    def of(
        cls, sources: Sequence[Source], tasks: Names, agents: Names, seeds: Seeds = None
    ) -> Self:
        records = [record for source in sources for record in source.records]
        known = [name for record in records for name in _agent_names(record.agent)]
        return cls(
            _checked("--tasks", tasks, [record.task for record in records]),
            _checked("--agents", agents, known),
            _checked_seeds(seeds, {record.seed for record in records}),
        )

    def keeps(self, task: str, agent: str) -> bool:
        return (self.tasks is None or task in self.tasks) and (
            self.agents is None or not self.agents.isdisjoint(_agent_names(agent))
        )

    def entries(self, sources: Sequence[Source]) -> list[Entry]:
        entries = [
            Entry(source, position, record, record.task, record.agent)
            for source in sources
            for position, record in enumerate(source.records)
            if self.keeps(record.task, record.agent)
            and (self.seeds is None or record.seed in self.seeds)
        ]
        if not entries and self != EVERYTHING:
            raise InputError("None of the chosen agents ran any of the chosen tasks and seeds.")
        return entries


EVERYTHING = Choice()


def _agent_names(agent: str) -> tuple[str, str]:
    return agent, agent.partition("[")[0]


def _checked(option: str, given: Names, known: list[str]) -> frozenset[str] | None:
    names = split_names(given, known)
    require_known(f"{option}: the results have no", names, known)
    return None if names is None else frozenset(names)


def _checked_seeds(given: Seeds, known: set[int]) -> frozenset[int] | None:
    if given is None or (isinstance(given, str) and given.strip().lower() == "all"):
        return None
    text = str(given) if isinstance(given, str | int) else ",".join(map(str, given))
    chosen = set()
    for part in text.split(","):
        ends = re.fullmatch(r"\s*([0-9]{1,19})\s*(?:-\s*([0-9]{1,19})\s*)?", part)
        wanted = range(int(ends[1]), int(ends[2] or ends[1]) + 1) if ends else ()
        if not wanted:
            raise InputError(f"--seeds: found {part!r}, but seeds are written 0-4,7 or all.")
        for seed in wanted:
            if seed not in known:
                raise InputError(
                    f"--seeds: the results have no seed {seed}. They have {spans(known)}."
                )
            chosen.add(seed)
    return frozenset(chosen)
