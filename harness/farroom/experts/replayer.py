"""Building a task's environment at the start that a recording names."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from farroom.api import Blueprint, Config, Environment
from farroom.api.environment import Statistics
from farroom.experts.episodes import Episode
from farroom.measuring.generators import own_streams
from farroom.measuring.trajectory import playback_setup


@dataclass(frozen=True)
class Start:
    trial_seed: int
    """The episode is the first of a trial with this seed."""
    recorded_seed: int | None = None
    """A simulator with seeds of its own, such as Gymnasium's, is given this one instead."""

    @classmethod
    def recorded(cls, seed: int) -> Self:
        return cls(seed, seed)


@dataclass(frozen=True)
class Replayer:
    kind: type[Environment]
    config: Config
    blueprint: Blueprint
    statistics: Statistics | None = None
    """Frozen statistics to normalise observations by, if the environment uses any."""

    @contextmanager
    def environment(
        self, start: Start, copies: int = 1, *, rendering: bool = False
    ) -> Iterator[Environment]:
        """An environment that has yet to be reset. The global generators are seeded for it."""
        setup = replace(
            playback_setup(start.trial_seed),
            copies=copies,
            statistics=self.statistics,
            recorded_seed=start.recorded_seed,
            rendering=rendering,
        )
        with own_streams(start.trial_seed), closing(self.kind(self.config, setup)) as env:
            yield env

    def with_statistics(
        self, episodes: list[Episode], seeds: Sequence[int | None]
    ) -> list[Episode]:
        """A recorder's statistics are not in its data, but its actions lead to them again."""
        if not self.blueprint.has_statistics:
            return episodes
        starts = [
            Start(n) if seed is None else Start.recorded(seed) for n, seed in enumerate(seeds)
        ]
        statistics = self.statistics_of(starts, [each.actions for each in episodes])
        return [replace(each, statistics=statistics) for each in episodes]

    def statistics_of(self, starts: Sequence[Start], actions: Sequence[Tensor]) -> Statistics:
        """The running statistics that these episodes build up, each as one copy's."""
        gathered = []
        for start, episode in zip(starts, actions, strict=True):
            with replace(self, statistics=None).environment(start) as env:
                env.reset()
                for action in episode:
                    env.step(action[None])
                gathered.append(env.statistics())
        return {name: torch.cat([each[name] for each in gathered]) for name in gathered[0]}
