"""Reward streams: where rewards come from, and how each is weighted, discounted and scaled."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Literal

from pydantic import Field, PositiveInt
from torch import Tensor

from farroom.api import (
    Backend,
    Context,
    Diagnostics,
    Fraction,
    Spaces,
    Stateful,
    Transitions,
)
from farroom_agents.parts.episodic import FirstVisitGate
from farroom_agents.parts.normalisation import ReturnScale
from farroom_agents.presets import PresetConfig

Scaling = Literal["raw", "clipped", "sqrt", "normalised"]
"""As given; clipped to [-1, 1]; its signed square root; or divided by the deviation of the running
return."""


def squashed(reward: Tensor, scaling: Scaling) -> Tensor:
    """The scalings that need no statistics."""
    if scaling == "sqrt":
        return reward.sign() * reward.abs().sqrt()
    return reward.clamp(-1, 1) if scaling == "clipped" else reward


class RewardSource(Stateful, ABC):
    """Learners call `observe`, `reward` and `update`, in that order, on each new batch."""

    memoryless = True
    """A step's reward does not depend on the steps before it, so replay can ask for it again."""
    capturable = True
    """None of the three calls has a host sync, so they can run in a CUDA graph."""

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

    saved = ("source", "scale", "gate")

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
        gate: FirstVisitGate | None = None,
        fade: float = 0.0,
    ) -> None:
        self.name = name
        self.source = source
        self.weight = weight
        self.discount = discount
        self.episodic = episodic
        self.scaling = scaling
        self.gate = gate
        self.fade = fade
        self.scale = ReturnScale(discount, context.copies, context.device, memory)

    @property
    def capturable(self) -> bool:
        return self.source.capturable and not (self.gate and self.gate.cells)

    def weight_at(self, progress: float) -> float:
        """It falls to 0 over the first two thirds of the budget's last share `fade`."""
        return self.weight * min(1, max(0, 1.5 * (1 - progress) / self.fade - 0.5))

    def learn(self, batch: Transitions) -> tuple[Tensor, Diagnostics]:
        """Take in a new batch. Returns its scaled, unweighted rewards [T, B]."""
        self.source.observe(batch)
        reward = self.source.reward(batch)
        if self.gate:
            reward = reward * self.gate(batch)
        losses = self.source.update(batch)
        if self.scaling == "normalised":
            self.scale.add(reward, batch.done if self.episodic else None)
        return self.scaled(reward), {f"{self.name}_reward": reward.mean(), **losses}

    def recomputed(self, batch: Transitions, stored: Tensor) -> Tensor:
        """What old steps would be paid now, given what they were paid then. Both [T, B]."""
        reward = self.scaled(self.source.reward(batch))
        return reward * (stored != 0) if self.gate else reward

    def scaled(self, reward: Tensor) -> Tensor:
        if self.scaling == "normalised":
            return self.scale.scaled(reward)
        return squashed(reward, self.scaling)


def reward_backend(streams: Sequence[Stream], context: Context) -> Backend:
    """How to run a step that calls these streams. It is long, and on a CPU not worth compiling."""
    captured = context.backend == "cuda_graph" and all(stream.capturable for stream in streams)
    return "cuda_graph" if captured else "eager"


class TaskRewardConfig(PresetConfig):
    preset = "task reward"
    discount: Fraction = Field(0.99, description="Discount of the task's reward (gamma).")
    reward_weight: float = Field(1.0, ge=0, description="Weight of the task's reward.")
    reward_scaling: Scaling = Field(
        "raw", description="How the task's reward is scaled for learning."
    )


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


class BonusConfig(PresetConfig):
    preset = "bonus"
    bonus_weight: float = Field(1.0, description="Weight of the bonus beside the task's reward.")
    bonus_fade: Fraction = Field(
        0.0, description="Share of the budget, at its end, in which the bonus fades to 0."
    )
    bonus_scaling: Scaling = Field("normalised", description="How the bonus is scaled.")
    bonus_memory: PositiveInt | None = Field(
        None, description="Normalise the bonus over about this many recent steps; all if unset."
    )
    bonus_input: Literal["observation", "cell"] = Field(
        "observation",
        description='"cell": on RAM, the bonus sees only the position and steady bytes.',
    )
    first_visit_memory: int | None = Field(
        None,
        ge=1,
        le=8192,
        description="Pay no bonus for a state that the episode saw within this many steps.",
    )
    cell_size: Literal[1, 2, 4, 8, 16, 32] = Field(
        8, description="The side of a RAM cell, in units of the agent's position."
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
