"""The scheduler's interface to local processes and to a Ray cluster."""

from typing import Protocol

from farroom.running.folder import Job
from farroom.running.heartbeat import Heartbeat


class Attempt(Protocol):
    """One process at work on one trial. It leaves its files in the job's unfinished folder."""

    job: Job
    heartbeat: Heartbeat

    @property
    def waiting(self) -> bool:
        """Whether it is still waiting for a node, in which case it cannot hang."""

    @property
    def lost(self) -> bool:
        """Whether it ended because its node died, in which case it is retried."""

    def poll(self) -> str | None:
        """None while it runs; then how its process ended."""

    def kill(self, *, hung: bool = False) -> None: ...


class Pool(Protocol):
    def start(self, job: Job) -> Attempt | None:
        """Start the job, or return None if its resources are not free yet."""

    def wait(self, seconds: float) -> None:
        """Sleep, but no longer than until a trial ends."""

    def close(self) -> None:
        """Kill whatever still runs."""
