"""An export with the finished trials of a later run added, for a suite that is run in parts."""

import pandas as pd

from farroom.errors import InputError
from farroom.results.sources import ExportedRun, Source


class Joined(Source):
    """A pair whose protocol, settings or code has changed loses its earlier trials."""

    def __init__(self, new: Source, earlier: ExportedRun | None) -> None:
        added = [trial for trial, r in enumerate(new.records) if r.status != "interrupted"]
        records = [new.records[trial] for trial in added]
        if earlier and records and records[0].suite != earlier.index.suite:
            raise InputError(f"{earlier.path} holds another suite, {earlier.index.suite!r}.")
        protocols = {r.task: r.protocol_id for r in records}
        agents = {(r.task, r.agent): r.agent_id for r in records}
        seeds = {(r.task, r.agent, r.seed) for r in records}
        self._parts = [(new, added)]
        if earlier:
            kept = [
                trial
                for trial, r in enumerate(earlier.records)
                if protocols.get(r.task, r.protocol_id) == r.protocol_id
                and agents.get((r.task, r.agent), r.agent_id) == r.agent_id
                and (r.task, r.agent, r.seed) not in seeds
            ]
            self._parts.insert(0, (earlier, kept))
        joined = [source.records[trial] for source, trials in self._parts for trial in trials]
        super().__init__(new.path, joined, new.claims, new.description)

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
        return next(filter(None, (source.atlas(task) for source, _ in self._parts[::-1])), None)
