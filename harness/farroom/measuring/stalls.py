"""Noticing an agent that would never end its trial."""

from farroom.api import Agent

MOST_IDLE_ITERATIONS = 10_000
"""For an agent that only the budget can stop, so it must come back to stepping."""

MOST_OFFLINE_ITERATIONS = 1_000_000
"""For an agent that defines `finished`, which may learn without ever stepping."""


class StalledError(RuntimeError):
    """An agent has stopped stepping the environment, and does not finish."""


class StallCheck:
    """Counts the iterations in a row that took no step."""

    def __init__(self, agent: type[Agent]) -> None:
        can_finish = agent.finished is not Agent.finished
        self._most = MOST_OFFLINE_ITERATIONS if can_finish else MOST_IDLE_ITERATIONS
        self._steps = self._idle = 0

    def after_iteration(self, steps: int) -> None:
        self._idle = self._idle + 1 if steps == self._steps else 0
        self._steps = steps
        if self._idle > self._most:
            raise StalledError(
                f"the agent stopped stepping at step {steps:,}: {self._most:,} calls of `iterate` "
                "in a row took no step. Call env.step or env.collect, or make `finished` true"
            )
