"""The time that a sweep has left, from the pace of its trials so far."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from datetime import timedelta
from statistics import fmean

from farroom.running.folder import Job


def duration(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds < 60 else str(timedelta(seconds=round(seconds)))


def makespan(seconds: Iterable[float], lanes: Sequence[float]) -> float:
    """When the last trial ends, if each takes the lane that is free soonest, longest first."""
    free = sorted(lanes)
    for length in sorted(seconds, reverse=True):
        heapq.heapreplace(free, free[0] + length)
    return max(free)


class Forecast:
    """A pair that has not started is judged by its agent's other pairs, or else by its effort."""

    def __init__(self, jobs: Sequence[Job]) -> None:
        self._pairs = {_key(job): job.pair for job in jobs}
        self._unfinished = Counter(map(_key, jobs))
        self._taken: defaultdict[tuple[str, str], list[float]] = defaultdict(list)

    def finished(self, job: Job, seconds: float | None) -> None:
        self._unfinished[_key(job)] -= 1
        if seconds:
            self._taken[_key(job)].append(seconds)

    def seconds_left(self, running: Sequence[tuple[Job, float, float]]) -> float | None:
        """`running` has each trial's progress from 0 to 1, and how long all of it takes, or 0."""
        known = {_key(job): total for job, _, total in running if total}
        known |= {key: fmean(seconds) for key, seconds in self._taken.items()}
        if not known or not running:
            return None
        paces = defaultdict(list)
        for key, seconds in known.items():
            for agent in (key[1], None):
                paces[agent].append(seconds / self._pairs[key].effort)
        expected = {
            key: known.get(key) or pair.effort * fmean(paces.get(key[1]) or paces[None])
            for key, pair in self._pairs.items()
        }
        lanes = [(total or expected[_key(job)]) * (1 - done) for job, done, total in running]
        waiting = self._unfinished - Counter(_key(job) for job, _, _ in running)
        return makespan(map(expected.__getitem__, waiting.elements()), lanes)


def _key(job: Job) -> tuple[str, str]:
    return job.pair.record.task, job.pair.record.agent
