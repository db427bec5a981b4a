"""Rounds of asking the expert for labels, and fitting to all labels so far."""

import math
from abc import abstractmethod
from typing import ClassVar, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator
from torch import Tensor

from farroom.api import (
    Context,
    Diagnostics,
    Extras,
    Spaces,
    Stateful,
    TrainingEnvironment,
)
from farroom_agents.imitation.cloning import Cloning, CloningConfig


class QueryingConfig(CloningConfig):
    preset = "querying"
    queries: PositiveInt = Field(
        50_000, description="Expert labels to ask for, if the budget allows."
    )
    rollout: int = Field(32, ge=1, le=65_536, description="Steps of each copy in a round.")
    first_updates: PositiveInt = Field(
        300, description="Gradient steps on the demonstrations before the first round."
    )
    replay_ratio: PositiveFloat = Field(32.0, description="Samples learned from per new label.")

    @model_validator(mode="after")
    def _allows_one_step(self) -> Self:
        if self.queries < self.copies:
            raise ValueError(f"queries must be at least copies, which is {self.copies}")
        return self


class Querying(Cloning):
    """A subclass says who acts while the expert labels."""

    config: QueryingConfig
    needs = frozenset({"demonstrations", "expert_queries"})
    saved: ClassVar[tuple[str, ...]] = ("learner", "_steps", "_memory")

    def __init__(self, config: QueryingConfig, context: Context) -> None:
        self._all_steps = min(config.queries, context.budget) // context.copies
        super().__init__(config, context, room=self._all_steps * context.copies)
        self._steps = 0
        self._policy = self.policy()
        self._memory = self._policy if isinstance(self._policy, Stateful) else None

    @classmethod
    def memory_bytes(cls, config: QueryingConfig, spaces: Spaces, budget: int) -> int:
        return min(config.queries, budget) * math.prod(spaces.shape) * spaces.dtype.itemsize

    @property
    def finished(self) -> bool:
        return self._steps >= self._all_steps

    @property
    def progress(self) -> float:
        return self._steps / self._all_steps

    @abstractmethod
    def choose(self, own: Tensor, label: Tensor) -> Tensor:
        """The action to take, given the learner's and the expert's."""

    def iterate(self, env: TrainingEnvironment) -> Diagnostics:
        config, learner = self.config, self.learner
        if not self._steps:
            learner.fit(config.first_updates, 0)

        def act_and_ask(observation: Tensor, first: Tensor) -> tuple[Tensor, Extras]:
            own, label = self._policy(observation, first), env.expert()
            return self.choose(own, label), {"label": label}

        batch = env.collect(act_and_ask, min(config.rollout, self._all_steps - self._steps))
        learner.add(batch.observation, batch.extras["label"], batch.first)
        progress = self.progress
        self._steps += len(batch.action)
        updates = math.ceil(config.replay_ratio * batch.reward.numel() / config.batch_size)
        return learner.fit(updates, progress)
