"""What every agent that is shown demonstrations shares."""

from typing import Any

from pydantic import Field, PositiveInt

from farroom.api import Agent, AgentConfig


class ShownConfig(AgentConfig):
    demonstrations: PositiveInt | None = Field(
        None, description="Take at most this many of the task's demonstrations."
    )


class Shown(Agent):
    """An imitator. It never sees the task's reward."""

    sees_reward = False

    @classmethod
    def demonstrations_taken(cls, config: Any, granted: int) -> int:
        return min(granted, config.demonstrations or granted)
