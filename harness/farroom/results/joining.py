"""Sources made of other sources' trials, for a suite that is run in parts or shares its trials."""

from pathlib import Path

import pandas as pd

from farroom.errors import InputError
from farroom.results.records import Claim, TrialRecord
from farroom.results.sources import ExportedRun, Source

Location = tuple[Source, int]
"""A trial, by its position in a source."""


class Gathered(Source):
    """`locations` says where each of `records` is stored."""

    def __init__(
        self,
        path: Path,
        locations: list[Location],
        records: list[TrialRecord],
        claims: list[Claim],
        description: str,
    ) -> None:
        super().__init__(path, records, claims, description)
        self._locations = locations

    def _renumbered(self, table: str) -> pd.DataFrame:
        frames: list[pd.DataFrame] = []
        for source in {id(source): source for source, _ in self._locations}.values():
            numbers = {t: place for place, (s, t) in enumerate(self._locations) if s is source}
            frame: pd.DataFrame = getattr(source, table)()
            frame = frame[frame["trial"].isin(numbers)]
            frames.append(frame.assign(trial=frame["trial"].map(numbers)))
        rows = pd.concat([frame for frame in frames if len(frame)] or frames[:1])
        return rows.sort_values("trial", kind="stable", ignore_index=True)

    def episodes(self) -> pd.DataFrame:
        return self._renumbered("episodes")

    def visits(self) -> pd.DataFrame:
        return self._renumbered("visits")

    def atlas(self, task: str) -> bytes | None:
        """The picture of the source at `path`, the newest, if it has one."""
        own = zip(self.records, self._locations, strict=True)
        names = [(s, s.records[trial].task) for record, (s, trial) in own if record.task == task]
        names.sort(key=lambda found: found[0].path != self.path)
        return next(filter(None, (source.atlas(name) for source, name in names)), None)


def joined(new: Source, earlier: ExportedRun | None) -> Source:
    """An export with a later run's finished trials added.

    A pair whose protocol, settings or code has changed loses its earlier trials. Tasks and agents
    keep their places, and new ones follow them.
    """
    added = [trial for trial, r in enumerate(new.records) if r.status != "interrupted"]
    records = [new.records[trial] for trial in added]
    if earlier and records and records[0].suite != earlier.index.suite:
        raise InputError(f"{earlier.path} holds another suite, {earlier.index.suite!r}.")
    protocols = {r.task: r.protocol_id for r in records}
    agents = {(r.task, r.agent): r.agent_id for r in records}
    seeds = {(r.task, r.agent, r.seed) for r in records}
    locations: list[Location] = [(new, trial) for trial in added]
    if earlier:
        locations += [
            (earlier, trial)
            for trial, r in enumerate(earlier.records)
            if protocols.get(r.task, r.protocol_id) == r.protocol_id
            and agents.get((r.task, r.agent), r.agent_id) == r.agent_id
            and (r.task, r.agent, r.seed) not in seeds
        ]
    every = [*(earlier.records if earlier else ()), *records]
    tasks = list(dict.fromkeys(r.task for r in every))
    pairs = list(dict.fromkeys((r.task, r.agent) for r in every))

    def order(location: Location) -> tuple[int, int, int]:
        record = location[0].records[location[1]]
        return tasks.index(record.task), pairs.index((record.task, record.agent)), record.seed

    locations.sort(key=order)
    records = [source.records[trial] for source, trial in locations]
    return Gathered(new.path, locations, records, new.claims, new.description)


def shared(
    source: Source, planned: list[TrialRecord], claims: list[Claim], description: str
) -> Source:
    """The source's trials that another suite plans too, under that suite's names.

    They have the same protocol, settings, code and seed, so running them again would add nothing.
    """
    known = {(r.protocol_id, r.agent_id, r.seed): trial for trial, r in enumerate(source.records)}
    locations, records = [], []
    for wanted in planned:
        if (trial := known.get((wanted.protocol_id, wanted.agent_id, wanted.seed))) is not None:
            labels = ("suite", "task", "agent", "about", "score_range")
            names = {label: getattr(wanted, label) for label in labels}
            locations.append((source, trial))
            records.append(source.records[trial].model_copy(update=names))
    if not records:
        raise InputError(
            f"{source.path} has no trial that {planned[0].suite!r} plans: none has the same "
            "protocol, settings, code and seed."
        )
    return Gathered(source.path, locations, records, claims, description)
