"""What PPO and DQN have in common: settings for a network, and reward streams."""

from typing import Any, ClassVar

from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor, nn

from farroom.api import Agent, AgentConfig, Blueprint, Context, Diagnostics, Transitions
from farroom_agents.parts.kinds import kind_of
from farroom_agents.parts.rewards import Stream, task_stream


class NetworkConfig(AgentConfig):
    width: int = Field(128, ge=1, le=16_384, description="Units in each hidden layer.")
    learning_rate: PositiveFloat = Field(1e-3, description="Adam's step size.")
    batch_size: PositiveInt = Field(256, description="Samples in one gradient step.")
    bfloat16: bool = Field(False, description="Run the policy's network in bfloat16.")

    @classmethod
    def defaults(cls, blueprint: Blueprint) -> dict[str, Any]:
        return super().defaults(blueprint) | (
            {"width": 512} if kind_of(blueprint) == "screen" else {}
        )


class Learner(Agent):
    """An agent that maximises weighted reward streams; by default, only the task's."""

    keeps_streams_apart: ClassVar[bool]
    """Whether each stream has its own value, and so its own discount and episodic flag."""
    bonus_weight: ClassVar[float]
    """The weight that suits a normalised bonus on this learner."""
    model: nn.Module

    def __init__(self, config: Any, context: Context, streams: list[Stream] | None = None) -> None:
        super().__init__(config, context)
        self.streams = streams or [task_stream(config, context)]

    def take_in(self, batch: Transitions) -> tuple[list[Tensor], Diagnostics]:
        """Each stream's rewards for a new batch."""
        results = [stream.learn(batch) for stream in self.streams]
        notes = {name: value for _, noted in results for name, value in noted.items()}
        return [reward for reward, _ in results], notes

    def policy_state(self) -> dict[str, Any]:
        sources = [stream.source.state_dict() for stream in self.streams]
        return {"model": self.model.state_dict(), "sources": sources}

    def load_policy_state(self, state: dict[str, Any]) -> None:
        self.model.load_state_dict(state["model"])
        for stream, source in zip(self.streams, state["sources"], strict=True):
            stream.source.load_state_dict(source)
