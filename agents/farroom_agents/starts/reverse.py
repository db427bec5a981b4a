"""Reverse curriculum generation (Florensa et al., 2017): starts grow outward from the goal.

Each round, random walks from the good starts give new ones, which are trained on together with
some earlier good ones. A start is good if the share of its episodes that earn anything is neither
too high nor too low. Unlike the paper: the learner is PPO, not TRPO; each copy keeps one start for
a round; a walk's steps count against the budget; and a walk offers the state on it that walks have
seen least, by SimHash. When no start is good, walks leave from the least seen of those that were
too easy. Without those counts, the starts stayed in the first dead end that they entered.
"""

import torch
from pydantic import Field, PositiveInt
from torch import Tensor

from farroom.api import Context, Diagnostics, Fraction, TrainingEnvironment
from farroom_agents.bonuses.simhash import SimHash
from farroom_agents.learners.ppo import PPOConfig
from farroom_agents.starts.restarted import Restarted

KEPT_ROUNDS = 128
HASH_BITS = 64
LAST_RESORT = 1e-30


class ReverseConfig(PPOConfig):
    preset = "ppo-reverse"
    too_hard: Fraction = Field(
        0.1, description="Drop a start whose success rate is below this (R_min)."
    )
    too_easy: Fraction = Field(
        0.9, description="Drop a start whose success rate is above this (R_max)."
    )
    walk: PositiveInt = Field(32, description="Steps in each random walk.")
    round_rollouts: PositiveInt = Field(3, description="Rollouts before new starts are chosen.")
    old_share: Fraction = Field(
        1 / 3, description="The share of starts that are earlier good ones."
    )


def grade(successes: Tensor, episodes: Tensor, low: float, high: float) -> tuple[Tensor, Tensor]:
    """Which starts are good, and which too easy. The rest are too hard or untried."""
    rate = successes / episodes.clamp(min=1)
    return (rate > low) & (rate < high), rate >= high


class ReverseCurriculum(Restarted):
    """PPO from starts at the edge of what it can do."""

    Config = ReverseConfig
    config: ReverseConfig
    needs = frozenset({"goal_state", "state_resets"})
    saved = (*Restarted.saved, "_starts", "_looks", "_record", "_rollouts", "_walked")

    def __init__(self, config: ReverseConfig, context: Context) -> None:
        super().__init__(config, context)
        self._copy = torch.arange(context.copies, device=context.device)
        # A ring of rounds, with a row for each copy. The last row holds the goal itself.
        self._rows = KEPT_ROUNDS * context.copies
        self._starts = torch.empty(0, device=context.device)
        self._record = torch.zeros(2, self._rows + 1, device=context.device)
        self._rollouts = 0
        self._walked = SimHash(context.spaces.shape, HASH_BITS, context.device, standardise=False)
        self._looks = torch.zeros(self._rows + 1, dtype=torch.int64, device=context.device)

    def choose_starts(self, env: TrainingEnvironment) -> Tensor:
        rounds, later = divmod(self._rollouts, self.config.round_rollouts)
        rows = self._copy + rounds * len(self._copy) % self._rows
        if not later:
            if not rounds:
                self._starts = env.goal_state().repeat(self._rows + 1, 1)
            starts, looks = self._new_round(env, rounds)
            self._starts.index_copy_(0, rows, starts)
            self._looks.index_copy_(0, rows, looks)
            self._record.index_fill_(1, rows, 0)
            env.start_at(self._starts.index_select(0, rows))
        self._rollouts += 1
        return rows

    def _new_round(self, env: TrainingEnvironment, rounds: int) -> tuple[Tensor, Tensor]:
        """A start for each copy, and the bucket in which what it looks like is counted."""
        config, copies = self.config, len(self._copy)
        good, easy = grade(self._record[0], self._record[1], config.too_hard, config.too_easy)
        row = torch.arange(len(good), device=good.device)
        age = (rounds - 1 - row // copies) % KEPT_ROUNDS
        rare = easy * self._walked.counts.take(self._looks).clamp(min=1).float() ** -4
        goal = LAST_RESORT * (row == self._rows)
        seeds, old = (
            (chance + goal).multinomial(copies, replacement=True)
            for chance in (good * 0.3**age + rare, good + rare)
        )
        starts, looks = self._walk(env, self._starts.index_select(0, seeds))
        is_old = self._copy < round(config.old_share * copies) * (rounds > 0)
        starts = torch.where(is_old[:, None], self._starts.index_select(0, old), starts)
        return starts, torch.where(is_old, self._looks.take(old), looks)

    def _walk(self, env: TrainingEnvironment, seeds: Tensor) -> tuple[Tensor, Tensor]:
        """The least seen state of a walk from each seed. The copies' own episodes then go on."""
        everyone = torch.ones_like(self._copy, dtype=torch.bool)
        paused, states, seen = env.snapshot(self._copy), [], []
        env.start_at(seeds)
        env.restore(everyone, seeds)
        for _ in range(self.config.walk):
            step = env.step(self.context.spaces.random_actions(len(seeds), seeds.device))
            seen.append(step.observation)
            states.append(env.snapshot(self._copy))
        env.restore(everyone, paused)
        looks = torch.stack(seen)
        self._walked.add(looks)
        rarest = self._walked.visits(looks).argmin(0), self._copy
        return torch.stack(states)[rarest], self._walked.bucket(looks[rarest])

    def record_returns(self, start: Tensor, earned: Tensor) -> Diagnostics:
        counts = (start >= 0) * torch.stack([earned > 0, torch.ones_like(earned)])
        self._record.index_add_(1, start.clamp(min=0).flatten(), counts.flatten(1))
        return {"start_success": counts[0].sum() / counts[1].sum().clamp(min=1)}
