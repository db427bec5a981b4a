"""Making an agent of a learner and a reward source."""

from collections.abc import Mapping
from typing import Any, ClassVar

from pydantic import Field
from torch import Tensor

from farroom.api import (
    Agent,
    AgentConfig,
    Blueprint,
    Context,
    Diagnostics,
    Fraction,
    Policy,
    Spaces,
    TrainingEnvironment,
    Transitions,
)
from farroom_agents.learners.learner import Learner
from farroom_agents.parts.kinds import Kind, kind_of
from farroom_agents.parts.rewards import Bonus, Stream, task_stream


class Composed(Agent):
    """A learner on streams of the subclass's making. The last stream is the agent's own reward."""

    Learner: ClassVar[type[Learner]]
    saved: ClassVar[tuple[str, ...]] = ("learner",)

    def __init__(self, config: Any, context: Context, streams: list[Stream]) -> None:
        super().__init__(config, context)
        self.learner = self.Learner(config, context, streams)

    @classmethod
    def unsuitable(cls, config: Any, spaces: Spaces) -> str | None:
        return cls.Learner.unsuitable(config, spaces)

    @classmethod
    def memory_bytes(cls, config: Any, spaces: Spaces, budget: int) -> int:
        return cls.Learner.memory_bytes(config, spaces, budget)

    def iterate(self, env: TrainingEnvironment) -> Diagnostics:
        return self.learner.iterate(env)

    def policy(self) -> Policy:
        return self.learner.policy()

    def intrinsic_reward(self, batch: Transitions) -> Tensor | None:
        return self.learner.streams[-1].source.reward(batch)

    def policy_state(self) -> dict[str, Any]:
        return self.learner.policy_state()

    def load_policy_state(self, state: dict[str, Any]) -> None:
        self.learner.load_policy_state(state)


class BonusReturnConfig(AgentConfig):
    """For a learner that keeps a value for each stream."""

    bonus_discount: Fraction = Field(0.99, description="Discount of the bonus.")
    bonus_episodic: bool = Field(False, description="The bonus's return stops at an episode's end.")


def with_bonus(
    learner: type[Learner],
    bonus: type[Bonus],
    tuned: Mapping[Kind, Mapping[str, Any]] | None = None,
    *,
    alone: bool = False,
) -> type[Agent]:
    """The agent that learns from the task's reward and this bonus. It takes both's settings.

    `tuned` gives the pair defaults of its own, by kind of environment. With `alone`, the meter
    hides the task's reward from it.
    """
    apart = learner.keeps_streams_apart
    bases = (bonus.Config, *([BonusReturnConfig] if apart else []), learner.Config)

    class PairConfig(*bases):  # type: ignore[misc]
        @classmethod
        def defaults(cls, blueprint: Blueprint) -> dict[str, Any]:
            own = (tuned or {}).get(kind_of(blueprint), {})
            return {**super().defaults(blueprint), "bonus_weight": learner.bonus_weight, **own}

    class Pair(Composed):
        Config = PairConfig
        Learner = learner
        sees_reward = not alone

        @classmethod
        def unsuitable(cls, config: Any, spaces: Spaces) -> str | None:
            return learner.unsuitable(config, spaces) or bonus.unsuitable(config, spaces)

        @classmethod
        def memory_bytes(cls, config: Any, spaces: Spaces, budget: int) -> int:
            return learner.memory_bytes(config, spaces, budget) + bonus.memory_bytes(config, spaces)

        def __init__(self, config: Any, context: Context) -> None:
            stream = Stream(
                "bonus",
                bonus(config, context),
                context,
                weight=config.bonus_weight,
                discount=config.bonus_discount if apart else config.discount,
                episodic=apart and config.bonus_episodic,
                scaling=config.bonus_scaling,
                memory=config.bonus_memory,
            )
            super().__init__(config, context, [task_stream(config, context), stream])

    Pair.__name__ = Pair.__qualname__ = learner.__name__ + bonus.__name__
    given = "a bonus, and without the task's reward" if alone else "a bonus"
    Pair.__doc__ = f"{learner.__name__} with {given}. {bonus.__doc__ or ''}"
    return Pair
