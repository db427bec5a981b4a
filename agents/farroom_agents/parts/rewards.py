"""Reward streams: where rewards come from, and how each is weighted, discounted and scaled."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Literal

from pydantic import Field, PositiveInt
from torch import Tensor

from farroom.api import (
    AgentConfig,
    Blueprint,
    Context,
    Diagnostics,
    Fraction,
    Spaces,
    Stateful,
    Transitions,
)
from farroom_agents.parts.kinds import kind_of
from farroom_agents.parts.moments import ReturnScale

Scaling = Literal["raw", "clipped", "normalised"]
"""As given; clipped to [-1, 1]; or divided by the deviation of the running return."""


class RewardSource(Stateful, ABC):
    """Learners call `observe`, `reward` and `update`, in that order, on each new batch."""

    def observe(self, batch: Transitions) -> None:
        """Note new transitions, each exactly once."""

    @abstractmethod
    def reward(self, batch: Transitions) -> Tensor:
        """[T, B], with no side effects."""

    def update(self, batch: Transitions) -> Diagnostics:
        """Take gradient steps."""
        return {}


class Stream(Stateful):
    """A non-episodic stream's return runs on through the end of an episode into the next."""

    saved = ("source", "scale")

    def __init__(
        self,
        name: str,
        source: RewardSource,
        context: Context,
        *,
        weight: float,
        discount: float,
        episodic: bool,
        scaling: Scaling,
        memory: int | None = None,
    ) -> None:
        self.name = name
        self.source = source
        self.weight = weight
        self.discount = discount
        self.episodic = episodic
        self.scaling = scaling
        self.scale = ReturnScale(discount, context.copies, context.device, memory)

    def learn(self, batch: Transitions) -> tuple[Tensor, Diagnostics]:
        """Take in a new batch. Returns its scaled, unweighted rewards [T, B]."""
        self.source.observe(batch)
        reward = self.source.reward(batch)
        diagnostics = {f"{self.name}_reward": reward.mean(), **self.source.update(batch)}
        if self.scaling == "normalised":
            self.scale.add(reward, batch.done if self.episodic else None)
            reward = self.scale.scaled(reward)
        elif self.scaling == "clipped":
            reward = reward.clamp(-1, 1)
        return reward, diagnostics


class TaskRewardConfig(AgentConfig):
    discount: Fraction = Field(0.99, description="Discount of the task's reward.")
    reward_weight: float = Field(1.0, ge=0, description="Weight of the task's reward.")
    reward_scaling: Scaling = Field("raw", description="How the task's reward is scaled to learn.")

    @classmethod
    def defaults(cls, blueprint: Blueprint) -> dict[str, Any]:
        clipped = kind_of(blueprint) in ("ram", "screen")
        return super().defaults(blueprint) | ({"reward_scaling": "clipped"} if clipped else {})


class TaskReward(RewardSource):
    def reward(self, batch: Transitions) -> Tensor:
        return batch.reward


def task_stream(config: TaskRewardConfig, context: Context) -> Stream:
    return Stream(
        "task",
        TaskReward(),
        context,
        weight=config.reward_weight,
        discount=config.discount,
        episodic=True,
        scaling=config.reward_scaling,
    )


class BonusConfig(AgentConfig):
    bonus_weight: float = Field(1.0, description="Weight of the bonus beside the task's reward.")
    bonus_scaling: Scaling = Field("normalised", description="How the bonus is scaled.")
    bonus_memory: PositiveInt | None = Field(
        None, description="Steps that normalising looks back, roughly; all if unset."
    )


class Bonus(RewardSource):
    """An exploration bonus. `with_bonus` puts it on a learner."""

    Config: ClassVar[type[BonusConfig]] = BonusConfig

    def __init__(self, config: Any, context: Context) -> None:
        self.config = config
        self.context = context

    @classmethod
    def unsuitable(cls, config: Any, spaces: Spaces) -> str | None:
        """Why this bonus cannot work on these spaces, if it cannot."""
        return None

    @classmethod
    def memory_bytes(cls, config: Any, spaces: Spaces) -> int:
        """A rough size of its large tables."""
        return 0
