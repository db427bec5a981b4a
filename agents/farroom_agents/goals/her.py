"""Hindsight experience replay (Andrychowicz et al., 2017) on DQN, with the strategy "future".

A step is replayed as if the goal had been something reached later in its episode. Unlike the
paper, steps are relabelled when they are drawn, not when they are stored; the reward is 1 at the
goal, which ends the episode; and the future reaches at most `future_steps` ahead.
"""

from typing import Any, Literal

import torch
from pydantic import Field
from torch import Tensor

from farroom.api import Blueprint, Fraction, Spaces
from farroom_agents.learners.dqn import DQN, DQNConfig
from farroom_agents.parts.replay import Draw, Outlook, Replay


class HERConfig(DQNConfig):
    hindsight: Fraction = Field(0.5, description="The share of replayed steps given a new goal.")
    future_steps: int = Field(64, ge=1, le=10_000, description="How far ahead that is taken from.")
    # Later steps were taken towards another goal, so only the first says anything of this one.
    n_step: Literal[1] = 1
    monte_carlo: float = Field(0.0, ge=0, le=0, description="Not with relabelled goals.")

    @classmethod
    def defaults(cls, blueprint: Blueprint) -> dict[str, Any]:
        return super().defaults(blueprint) | {
            "n_step": 1,
            "discount": 0.92,
            "action_gap": 0.8,
            "learning_rate": 3e-3,
            "replay_ratio": 8.0,
            "target_period": 1024,
        }


class HindsightReplay(Replay):
    def __init__(
        self, config: HERConfig, spaces: Spaces, copies: int, slots: int, device: torch.device
    ) -> None:
        super().__init__(spaces, copies, slots, device)
        self._config = config
        self._reached = slice(-2 * spaces.goal, -spaces.goal)
        self._wanted = slice(-spaces.goal, None)

    def draw(self, count: int) -> Draw:
        draw, config = super().draw(count), self._config
        keeps, share = torch.rand(2, count, device=draw.slot.device)
        ahead = self._within(draw, config.future_steps)[1].sum(0)
        later = self._stack(draw.copy, draw.slot + (share * ahead).long())[:, self._reached]
        own = self._stack(draw.copy, draw.slot)[:, self._wanted]
        return draw._replace(goal=torch.where(keeps[:, None] < config.hindsight, later, own))

    def _aimed(self, observation: Tensor, draw: Draw) -> Tensor:
        assert draw.goal is not None
        return torch.cat([observation[:, : self._wanted.start], draw.goal], 1)

    def decision(self, draw: Draw) -> tuple[Tensor, Tensor]:
        observation, action = super().decision(draw)
        return self._aimed(observation, draw), action

    def outlook(self, draw: Draw, steps: int, discount: float) -> Outlook:
        _, goes_on, after = super().outlook(draw, 1, 1.0)
        ended_by_goal = (after[:, self._reached] == after[:, self._wanted]).all(1)
        after = self._aimed(after, draw)
        there = (after[:, self._reached] == after[:, self._wanted]).all(1)
        return Outlook(there.float(), discount * (((goes_on > 0) | ended_by_goal) & ~there), after)


class HER(DQN):
    """DQN that also learns from the goals that it reached by accident."""

    Config = HERConfig
    config: HERConfig
    needs = frozenset({"goals"})

    def _new_replay(self, slots: int, device: torch.device) -> Replay:
        return HindsightReplay(self.config, self.context.spaces, self.context.copies, slots, device)
