"""Reverse curriculum generation (Florensa et al., 2017): starts grow outward from the goal.

Each round, random walks from the good starts give new ones, which are trained on together with
some earlier good ones. A start is good if the share of its episodes that earn anything is neither
too high nor too low. Unlike the paper: the learner is PPO, not TRPO; each copy keeps one start for
a round; a walk's steps count against the budget; and when no start is good, walks leave from the
slowest of those that were too easy.
"""

from typing import Any

import torch
from pydantic import Field, PositiveInt
from torch import Tensor

from farroom.api import Blueprint, Context, Diagnostics, Fraction, TrainingEnvironment
from farroom_agents.learners.ppo import PPOConfig
from farroom_agents.parts.actions import random_actions
from farroom_agents.starts.restarted import Restarted

KEPT_ROUNDS = 128
LAST_RESORT = 1e-20


class ReverseConfig(PPOConfig):
    too_hard: Fraction = Field(0.1, description="A start that succeeds less often is dropped.")
    too_easy: Fraction = Field(0.9, description="So is one that succeeds more often.")
    walk: PositiveInt = Field(24, description="Steps in each random walk.")
    round_rollouts: PositiveInt = Field(4, description="Rollouts in a round.")
    old_share: Fraction = Field(
        1 / 3, description="The share of starts that are earlier good ones."
    )

    @classmethod
    def defaults(cls, blueprint: Blueprint) -> dict[str, Any]:
        many = {"copies": 32, "rollout": 64} if blueprint.tensor_program else {}
        return super().defaults(blueprint) | many


def seed_weights(successes: Tensor, episodes: Tensor, too_hard: float, too_easy: float) -> Tensor:
    """1 for a good start, and 0 for one that is too hard or untried.

    One that is too easy gets little, and the less the more episodes it fitted into its round.
    """
    tried = episodes.clamp(min=1)
    rate = successes / tried
    return torch.where(rate >= too_easy, tried**-4, (rate > too_hard).float())


class ReverseCurriculum(Restarted):
    """PPO from starts at the edge of what it can do."""

    Config = ReverseConfig
    config: ReverseConfig
    needs = frozenset({"goal_state", "state_resets"})
    saved = (*Restarted.saved, "_starts", "_record", "_rollouts")

    def __init__(self, config: ReverseConfig, context: Context) -> None:
        super().__init__(config, context)
        self._copy = torch.arange(context.copies, device=context.device)
        # A ring of rounds, with a row for each copy. The last row holds the goal itself.
        self._rows = KEPT_ROUNDS * context.copies
        self._starts = torch.empty(0, device=context.device)
        self._record = torch.zeros(2, self._rows + 1, device=context.device)
        self._rollouts = 0

    def deal(self, env: TrainingEnvironment) -> Tensor:
        rounds, later = divmod(self._rollouts, self.config.round_rollouts)
        rows = self._copy + rounds * len(self._copy) % self._rows
        if not later:
            if not rounds:
                self._starts = env.goal_state().repeat(self._rows + 1, 1)
            self._starts.index_copy_(0, rows, self._new_round(env, rounds))
            self._record.index_fill_(1, rows, 0)
            env.start_at(self._starts.index_select(0, rows))
        self._rollouts += 1
        return rows

    def _new_round(self, env: TrainingEnvironment, rounds: int) -> Tensor:
        config, copies = self.config, len(self._copy)
        weights = seed_weights(self._record[0], self._record[1], config.too_hard, config.too_easy)
        row = torch.arange(len(weights), device=weights.device)
        age = (rounds - 1 - row // copies) % KEPT_ROUNDS
        goal = LAST_RESORT * (row == self._rows)
        seeds, old = (
            self._starts.index_select(0, (chance + goal).multinomial(copies, replacement=True))
            for chance in (weights * 0.1**age, weights)
        )
        is_old = self._copy < config.old_share * copies * (rounds > 0)
        return torch.where(is_old[:, None], old, self._walk(env, seeds))

    def _walk(self, env: TrainingEnvironment, seeds: Tensor) -> Tensor:
        """Where a walk from each seed ends. The copies then go on with their own episodes."""
        everyone = torch.ones_like(self._copy, dtype=torch.bool)
        paused = env.snapshot(self._copy)
        env.start_at(seeds)
        env.restore(everyone, seeds)
        for _ in range(self.config.walk):
            env.step(random_actions(self.context.spaces, len(seeds), seeds.device))
        reached = env.snapshot(self._copy)
        env.restore(everyone, paused)
        return reached

    def judge(self, start: Tensor, earned: Tensor) -> Diagnostics:
        counts = (start >= 0) * torch.stack([earned > 0, torch.ones_like(earned)])
        self._record.index_add_(1, start.clamp(min=0).flatten(), counts.flatten(1))
        return {"start_success": counts[0].sum() / counts[1].sum().clamp(min=1)}
