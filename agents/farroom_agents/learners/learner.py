"""What PPO and DQN have in common: a policy module, and the reward streams that it maximises."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

import torch
from pydantic import Field
from torch import Tensor

from farroom.api import Agent, Context, Diagnostics, Policy, Spaces, Transitions
from farroom_agents.parts.contingency import Contingency
from farroom_agents.parts.encoders import calibrate_encoders, calibrated_encoders
from farroom_agents.parts.networks import NetworkConfig, set_precision
from farroom_agents.parts.policies import PolicyModule
from farroom_agents.parts.rewards import Stream, TaskRewardConfig, task_stream
from farroom_agents.presets import Preset


class LearnerConfig(NetworkConfig, TaskRewardConfig):
    calibrate_ram: bool = Field(
        False, description="On RAM, learn from the first steps how to encode each byte."
    )


def mean_of(updates: Sequence[dict[str, Tensor]]) -> dict[str, Tensor]:
    """Each diagnostic's mean over an iteration's gradient steps."""
    return {name: torch.stack([each[name] for each in updates]).mean() for name in updates[0]}


class Learner(Agent):
    """An agent that maximises weighted reward streams; by default, only the task's."""

    keeps_streams_apart: ClassVar[bool]
    """Whether each stream has its own value, and so its own discount and episodic flag."""
    bonus_defaults: ClassVar[Preset]
    """The settings that suit a normalised bonus on this learner."""
    model: PolicyModule
    saved: ClassVar[tuple[str, ...]] = ("model", "optimiser", "streams", "_contingency")

    def __init__(self, config: Any, context: Context, streams: list[Stream] | None = None) -> None:
        super().__init__(config, context)
        self.streams = streams or [task_stream(config, context)]
        self._weights = torch.tensor([s.weight for s in self.streams], device=context.device)
        self.model = self.new_model(config, context.spaces, len(self.streams)).to(context.device)
        set_precision(self.model, config, context)
        calibrates = calibrated_encoders(self.model)
        self._contingency = Contingency(context.spaces, context.device) if calibrates else None

    @classmethod
    @abstractmethod
    def new_model(cls, config: Any, spaces: Spaces, streams: int) -> PolicyModule: ...

    def schedule_weights(self, progress: float) -> None:
        for index, stream in enumerate(self.streams):
            if stream.fade:
                self._weights[index].fill_(stream.weight_at(progress))

    def calibrate(self, batch: Transitions) -> bool:
        """Returns whether this batch completed the calibration of the model's input."""
        if not (self._contingency and self._contingency.observe(batch)):
            return False
        calibrate_encoders(self.model, self._contingency)
        return True

    def compute_rewards(self, batch: Transitions) -> tuple[Tensor, Diagnostics]:
        """Show each stream a new batch. Returns their scaled, unweighted rewards [T, B, S]."""
        results = [stream.learn(batch) for stream in self.streams]
        rewards = torch.stack([reward for reward, _ in results], -1)
        diagnostics = {name: value for _, own in results for name, value in own.items()}
        weighted = zip(self.streams, rewards.mean((0, 1)) * self._weights, strict=True)
        return rewards, {**diagnostics, **{f"{s.name}_weighted": mean for s, mean in weighted}}

    def policy(self) -> Policy:
        return self.model.policy()

    def policy_state(self) -> dict[str, Any]:
        sources = [stream.source.state_dict() for stream in self.streams]
        return {"model": self.model.state_dict(), "sources": sources}

    def load_policy_state(self, state: dict[str, Any]) -> None:
        self.model.load_state_dict(state["model"])
        for stream, source in zip(self.streams, state["sources"], strict=True):
            stream.source.load_state_dict(source)

    @classmethod
    def load_policy(
        cls, config: Any, spaces: Spaces, state: dict[str, Any], device: torch.device
    ) -> Policy:
        model = cls.new_model(config, spaces, len(state["sources"]))
        return model.loaded(state["model"], device)
