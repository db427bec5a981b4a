"""Making an agent of a learner and a reward source."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, ClassVar

import torch
from pydantic import Field
from torch import Tensor

from farroom.api import (
    Agent,
    AgentConfig,
    Blueprint,
    Context,
    Diagnostics,
    Fraction,
    HasReport,
    Policy,
    Spaces,
    TrainingEnvironment,
    Transitions,
)
from farroom_agents.learners.learner import Learner
from farroom_agents.parts.cell_counts import CellCounter
from farroom_agents.parts.cell_inputs import OnCells, code_spaces
from farroom_agents.parts.episodic import FirstVisitGate
from farroom_agents.parts.rewards import Bonus, BonusConfig, RewardSource, Stream, task_stream
from farroom_agents.presets import PRESETS, Preset, PresetConfig, kind_of, settings_for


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

    @classmethod
    def load_policy(
        cls, config: Any, spaces: Spaces, state: dict[str, Any], device: torch.device
    ) -> Policy:
        return cls.Learner.load_policy(config, spaces, state, device)

    def report(self) -> Mapping[str, float]:
        return self.learner.report() if isinstance(self.learner, HasReport) else {}


class BonusReturnConfig(PresetConfig):
    """For a learner that keeps a value for each stream."""

    preset = "bonus return"
    bonus_discount: Fraction = Field(0.99, description="Discount of the bonus (intrinsic gamma).")
    bonus_episodic: bool = Field(False, description="The bonus's return stops at an episode's end.")


def with_bonus(
    learner: type[Learner],
    bonus: type[Bonus],
    tuned: Preset | None = None,
    *,
    alone: bool = False,
) -> type[Agent]:
    """The agent that learns from the task's reward and this bonus. It takes both's settings.

    `tuned` gives the pair defaults of its own, by kind of observation. With `alone`, the meter
    hides the task's reward from it.
    """
    apart = learner.keeps_streams_apart
    bases: tuple[Any, ...] = (bonus.Config, *([BonusReturnConfig] if apart else []), learner.Config)
    _refuse_shared_names(bases, learner, bonus)

    class PairConfig(*bases):  # type: ignore[misc]
        @classmethod
        def defaults(cls, blueprint: Blueprint) -> dict[str, Any]:
            found: dict[str, Any] = super().defaults(blueprint)
            for preset in (learner.bonus_defaults, tuned or {}, PRESETS["alone"] if alone else {}):
                found |= settings_for(preset, blueprint.spaces)
            return found

    class Pair(Composed):
        Config = PairConfig
        Learner = learner
        sees_reward = not alone

        @classmethod
        def unsuitable(cls, config: Any, spaces: Spaces) -> str | None:
            if config.bonus_input == "cell" and kind_of(spaces) != "ram":
                return 'bonus_input = "cell" needs RAM'
            shown = code_spaces(spaces) if config.bonus_input == "cell" else spaces
            return learner.unsuitable(config, spaces) or bonus.unsuitable(config, shown)

        @classmethod
        def memory_bytes(cls, config: Any, spaces: Spaces, budget: int) -> int:
            return learner.memory_bytes(config, spaces, budget) + bonus.memory_bytes(config, spaces)

        def __init__(self, config: Any, context: Context) -> None:
            source: RewardSource
            if config.bonus_input == "cell":
                source = OnCells(partial(bonus, config), context, config.cell_size)
            else:
                source = bonus(config, context)
            stream = Stream(
                "bonus",
                source,
                context,
                weight=config.bonus_weight,
                discount=config.bonus_discount if apart else config.discount,
                episodic=apart and config.bonus_episodic,
                scaling=config.bonus_scaling,
                memory=config.bonus_memory,
                gate=_gate(config, context),
                fade=config.bonus_fade,
            )
            super().__init__(config, context, [task_stream(config, context), stream])

    Pair.__name__ = Pair.__qualname__ = learner.__name__ + bonus.__name__
    given = "a bonus, and without the task's reward" if alone else "a bonus"
    Pair.__doc__ = f"{learner.__name__} with {given}. {bonus.__doc__ or ''}"
    return Pair


def _gate(config: BonusConfig, context: Context) -> FirstVisitGate | None:
    if config.first_visit_memory is None:
        return None
    cells = CellCounter(context, config.cell_size) if kind_of(context.spaces) == "ram" else None
    return FirstVisitGate(context, config.first_visit_memory, cells)


def _refuse_shared_names(
    configs: Sequence[type[AgentConfig]], learner: type[Learner], bonus: type[Bonus]
) -> None:
    """One value would otherwise set both, as a bonus's `learning_rate` would set the policy's."""
    own, *others = configs
    for other in others:
        inherited = {
            name
            for base in own.__mro__
            if base in other.__mro__
            for name in getattr(base, "model_fields", ())
        }
        if shared := sorted(own.model_fields.keys() & other.model_fields.keys() - inherited):
            raise TypeError(
                f"{bonus.__name__} and {learner.__name__} both have the setting {shared[0]!r}. "
                f"Rename the bonus's, as to 'bonus_{shared[0]}'."
            )
