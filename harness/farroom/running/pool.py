"""What the scheduler needs from a place where trials run."""

from typing import Protocol

from farroom.running.folder import Job
from farroom.running.heartbeat import Heartbeat


class Attempt(Protocol):
    """One process at work on one trial. It leaves its files in the job's unfinished folder."""

    job: Job
    heartbeat: Heartbeat

    @property
    def waiting(self) -> bool:
        """It has no machine yet, so its silence is no hang."""

    @property
    def lost(self) -> bool:
        """It ended because its machine did, so it deserves another try."""

    def poll(self) -> str | None:
        """None while it runs; then how its process ended."""

    def kill(self, *, hung: bool = False) -> None: ...


class Pool(Protocol):
    def start(self, job: Job) -> Attempt | None:
        """None if there is no room for it yet."""

    def wait(self, seconds: float) -> None:
        """Sleep, but no longer than until a trial ends."""

    def close(self) -> None:
        """Kill whatever still runs."""
