"""Sources made of other sources' trials, for a suite that is run in parts or shares its trials."""

from pathlib import Path

import pandas as pd

from farroom.errors import InputError
from farroom.results.records import Claim, TrialRecord
from farroom.results.sources import ExportedRun, Source


class Gathered(Source):
    """`parts` gives the positions in each source of the trials that `records` describes."""

    def __init__(
        self,
        path: Path,
        parts: list[tuple[Source, list[int]]],
        records: list[TrialRecord],
        claims: list[Claim],
        description: str,
    ) -> None:
        super().__init__(path, records, claims, description)
        self._parts = parts

    def _renumbered(self, table: str) -> pd.DataFrame:
        frames: list[pd.DataFrame] = []
        start = 0
        for source, trials in self._parts:
            numbers = {trial: start + place for place, trial in enumerate(trials)}
            frame: pd.DataFrame = getattr(source, table)()
            frame = frame[frame["trial"].isin(trials)]
            frames.append(frame.assign(trial=frame["trial"].map(numbers)))
            start += len(trials)
        return pd.concat([frame for frame in frames if len(frame)] or frames[:1], ignore_index=True)

    def episodes(self) -> pd.DataFrame:
        return self._renumbered("episodes")

    def visits(self) -> pd.DataFrame:
        return self._renumbered("visits")

    def atlas(self, task: str) -> bytes | None:
        origins = [(source, trial) for source, trials in self._parts for trial in trials]
        own = zip(self.records, origins, strict=True)
        names = [(s, s.records[trial].task) for record, (s, trial) in own if record.task == task]
        return next(filter(None, (source.atlas(name) for source, name in names[::-1])), None)


def joined(new: Source, earlier: ExportedRun | None) -> Source:
    """An export with a later run's finished trials added.

    A pair whose protocol, settings or code has changed loses its earlier trials.
    """
    added = [trial for trial, r in enumerate(new.records) if r.status != "interrupted"]
    records = [new.records[trial] for trial in added]
    if earlier and records and records[0].suite != earlier.index.suite:
        raise InputError(f"{earlier.path} holds another suite, {earlier.index.suite!r}.")
    protocols = {r.task: r.protocol_id for r in records}
    agents = {(r.task, r.agent): r.agent_id for r in records}
    seeds = {(r.task, r.agent, r.seed) for r in records}
    parts = [(new, added)]
    if earlier:
        kept = [
            trial
            for trial, r in enumerate(earlier.records)
            if protocols.get(r.task, r.protocol_id) == r.protocol_id
            and agents.get((r.task, r.agent), r.agent_id) == r.agent_id
            and (r.task, r.agent, r.seed) not in seeds
        ]
        parts.insert(0, (earlier, kept))
    records = [source.records[trial] for source, trials in parts for trial in trials]
    return Gathered(new.path, parts, records, new.claims, new.description)


def shared(
    source: Source, planned: list[TrialRecord], claims: list[Claim], description: str
) -> Source:
    """The source's trials that another suite plans too, under that suite's names.

    They have the same protocol, settings, code and seed, so running them again would add nothing.
    """
    known = {(r.protocol_id, r.agent_id, r.seed): trial for trial, r in enumerate(source.records)}
    trials, records = [], []
    for wanted in planned:
        if (trial := known.get((wanted.protocol_id, wanted.agent_id, wanted.seed))) is not None:
            labels = ("suite", "task", "agent", "about", "score_range")
            names = {label: getattr(wanted, label) for label in labels}
            trials.append(trial)
            records.append(source.records[trial].model_copy(update=names))
    if not records:
        raise InputError(
            f"{source.path} has no trial that {planned[0].suite!r} plans: none has the same "
            "protocol, settings, code and seed."
        )
    return Gathered(source.path, [(source, trials)], records, claims, description)
