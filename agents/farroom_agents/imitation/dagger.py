"""Dataset aggregation (Ross et al., 2011): the learner acts, and the expert labels where it went.

The demonstrations are the first round, and after it the learner alone acts: the paper's
parameter-free schedule. Unlike the paper, each round trains the same network further instead of a
new one, and the last policy is kept, not the best on validation.
"""

import math
from typing import Any, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator
from torch import Tensor

from farroom.api import Blueprint, Context, Diagnostics, Spaces, TrainingEnvironment
from farroom_agents.imitation.cloning import Cloning
from farroom_agents.learners.supervised import SupervisedConfig


class DAggerConfig(SupervisedConfig):
    queries: PositiveInt = Field(50_000, description="Labels to ask for, if the budget allows.")
    rollout: int = Field(32, ge=1, le=65_536, description="Steps of each copy in a round.")
    first_updates: PositiveInt = Field(300, description="Gradient steps on the demonstrations.")
    replay_ratio: PositiveFloat = Field(32.0, description="Samples learned from per new label.")

    @model_validator(mode="after")
    def _allows_one_step(self) -> Self:
        if self.queries < self.copies:
            raise ValueError(f"queries must be at least copies, which is {self.copies}")
        return self

    @classmethod
    def defaults(cls, blueprint: Blueprint) -> dict[str, Any]:
        return super().defaults(blueprint) | {"copies": 8}


class DAgger(Cloning):
    """Clones the expert on the states that its own mistakes lead to."""

    Config = DAggerConfig
    config: DAggerConfig
    needs = frozenset({"demonstrations", "expert_queries"})
    saved = ("learner", "_steps")

    def __init__(self, config: DAggerConfig, context: Context) -> None:
        self._all_steps = min(config.queries, context.budget) // context.copies
        super().__init__(config, context, room=self._all_steps * context.copies)
        self._steps = 0

    @classmethod
    def memory_bytes(cls, config: DAggerConfig, spaces: Spaces, budget: int) -> int:
        return min(config.queries, budget) * math.prod(spaces.shape) * spaces.dtype.itemsize

    @property
    def finished(self) -> bool:
        return self._steps >= self._all_steps

    def iterate(self, env: TrainingEnvironment) -> Diagnostics:
        config, learner = self.config, self.learner
        if not self._steps:
            learner.fit(config.first_updates, 0)

        def act_and_ask(observation: Tensor, first: Tensor) -> tuple[Tensor, Tensor]:
            return learner.act(observation, first), env.expert()

        batch = env.collect(act_and_ask, min(config.rollout, self._all_steps - self._steps))
        assert batch.note is not None
        learner.add(batch.observation.flatten(0, 1), batch.note.flatten(0, 1))
        progress = self._steps / self._all_steps
        self._steps += len(batch.action)
        updates = math.ceil(config.replay_ratio * batch.reward.numel() / config.batch_size)
        return learner.fit(updates, progress)
