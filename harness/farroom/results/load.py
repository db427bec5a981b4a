"""Results as pandas tables."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path

import pandas as pd

from farroom.errors import InputError, nearest, require_known
from farroom.results import frames, summaries
from farroom.results.choice import EVERYTHING, Choice, Seeds
from farroom.results.claims import judge_claims
from farroom.results.pooling import Entry, pool
from farroom.results.score_files import read_reference
from farroom.results.sources import Source, read_sources
from farroom.results.tracks import near_misses


class Results:
    """The trials of one or more sources. `notes` says which were not pooled, and why."""

    def __init__(
        self,
        sources: Sequence[Source],
        reference: Path | None = None,
        choice: Choice = EVERYTHING,
        rename: Mapping[str, str] | None = None,
    ) -> None:
        self.sources = sources
        self._choice = choice
        self._all_entries, self.notes = pool(choice.entries(sources))
        _rename(self._all_entries, rename or {})
        self.entries = [entry for entry in self._all_entries if not entry.repeat]
        if not self.entries:
            raise InputError(f"{', '.join(str(s.path) for s in sources)}: holds no trials")
        self.trials = frames.trials_frame(self.entries, self._ranges(reference))
        """One row per trial, finished or not."""
        self.notes += near_misses(self.trials["track"].unique())

    @cached_property
    def curves(self) -> pd.DataFrame:
        """One row per finished trial and evaluation mark."""
        return frames.curves_frame(self.entries, self.trials)

    @cached_property
    def episodes(self) -> pd.DataFrame:
        """One row per episode. An exported run keeps only those of the final evaluation."""
        return self._labelled(lambda source: source.episodes())

    @cached_property
    def diagnostics(self) -> pd.DataFrame:
        """Up to 256 rows per trial, each a mean over iterations. An exported run has none."""
        return self._labelled(lambda source: source.diagnostics())

    @cached_property
    def visits(self) -> pd.DataFrame:
        """One row per trial and cell that it entered."""
        return self._labelled(lambda source: source.visits())

    def leaderboard(self) -> pd.DataFrame:
        """One row per track and agent: aggregates of normalised scores, intervals and ranks."""
        return summaries.leaderboard(self.trials)

    def tasks(self) -> pd.DataFrame:
        """One row per task and agent: raw figures, as means over seeds."""
        return summaries.task_table(self.trials)

    def improvement(self) -> pd.DataFrame:
        """For two agents of a track, how often a run of one beats a run of the other."""
        return summaries.improvement(self.trials)

    def claims(self) -> pd.DataFrame:
        """Each suite's claims, with a verdict and the evidence."""
        return judge_claims(self.sources, self._all_entries, self.trials, self._choice)

    def _labelled(self, read: Callable[[Source], pd.DataFrame]) -> pd.DataFrame:
        parts = []
        for source in self.sources:
            labels = pd.DataFrame(
                [
                    (entry.position, entry.task, entry.agent, entry.record.seed)
                    for entry in self.entries
                    if entry.source is source
                ],
                columns=["trial", "task", "agent", "seed"],
            )
            parts.append(labels.merge(read(source), on="trial").drop(columns="trial"))
        return pd.concat([part for part in parts if len(part)] or parts[:1], ignore_index=True)

    def _ranges(self, reference: Path | None) -> dict[str, tuple[float, float]]:
        """One range per task, so that all its agents are on one scale."""
        given = read_reference(reference) if reference else {}
        ranges: dict[str, tuple[float, float]] = {}
        origins: dict[str, Path] = {}
        for entry in self.entries:
            found = given.get(entry.record.task, entry.record.score_range)
            if found and found[0] != found[1]:
                origin = origins.setdefault(entry.task, entry.source.path)
                if (first := ranges.setdefault(entry.task, found)) != found:
                    raise InputError(
                        f"task {entry.task!r} has (low, high) = {first} in {origin}, and {found} "
                        f"in {entry.source.path}. Give one range for it with --reference."
                    )
        tasks = list(dict.fromkeys(entry.record.task for entry in self.entries))
        missing = list(dict.fromkeys(e.record.task for e in self.entries if e.task not in ranges))
        if given.keys().isdisjoint(tasks):
            missing = tasks
        if reference and missing:
            names, hint = ", ".join(map(repr, missing)), nearest(missing[0], given)
            raise InputError(f"{reference}: no row for task {names}. {hint}")
        return ranges


def _rename(entries: Sequence[Entry], names: Mapping[str, str]) -> None:
    agents = list(dict.fromkeys(entry.agent for entry in entries))
    require_known("--rename: the results have no", names, agents)
    shown = [names.get(agent, agent) for agent in agents]
    for old, new in names.items():
        if not new.strip() or shown.count(new) > 1:
            raise InputError(
                f"--rename: {old!r} needs a name that no other agent has, not {new!r}."
            )
    for entry in entries:
        entry.agent = names.get(entry.agent, entry.agent)


def load(
    path: Path | str,
    *more: Path | str,
    reference: Path | str | None = None,
    tasks: str | Sequence[str] | None = None,
    agents: str | Sequence[str] | None = None,
    seeds: Seeds = None,
    rename: Mapping[str, str] | None = None,
) -> Results:
    """Read run folders, exported runs and CSVs of scores.

    `reference` is a CSV of task, low and high, which replaces the tasks' own normalisation.
    `tasks`, `agents` and `seeds` leave out all others. A run folder's seeds are by default those
    that its last sweep asked for; `seeds` can name earlier ones, as in "0-4,1000" or "all".
    `rename` maps agents' names to those that the tables are to show.
    """
    sources = read_sources([path, *more], earlier_seeds=seeds is not None)
    choice = Choice.of(sources, tasks, agents, seeds)
    return Results(sources, Path(reference) if reference else None, choice, rename)
