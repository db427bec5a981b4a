"""Hindsight experience replay (Andrychowicz et al., 2017) on DQN, with the strategy "future".

A step is replayed as if the goal had been something reached later in its episode. Unlike the
paper, steps are relabelled when they are sampled, not when they are stored; the reward is 1 at the
goal, which ends the episode; and the future reaches at most `future_steps` ahead.
"""

from typing import Literal

import torch
from pydantic import Field
from torch import Tensor

from farroom.api import Fraction
from farroom_agents.learners.dqn import DQN, DQNConfig
from farroom_agents.parts.replay import Replay, SampleIndices, Steps


class HERConfig(DQNConfig):
    preset = "dqn-her"
    hindsight: Fraction = Field(0.5, description="Share of sampled steps that get a new goal.")
    future_steps: int = Field(
        64, ge=1, le=10_000, description="A new goal is from at most this many steps later."
    )
    # Later steps were taken towards another goal, so only the first says anything of this one.
    n_step: Literal[1] = 1
    sequence_length: Literal[1] = 1
    monte_carlo: float = Field(0.0, ge=0, le=0, description="Must be 0 with relabelled goals.")
    best_share: float = Field(0.0, ge=0, le=0, description="Must be 0 with relabelled goals.")


def future_goals(replay: Replay, at: SampleIndices, steps: int) -> Tensor:
    """[N, goal]: what was reached at a random one of the next `steps` steps of each episode."""
    ahead = replay.steps(at, steps).valid.cumprod(0).sum(0)
    later = at.slot + (torch.rand(len(ahead), device=ahead.device) * ahead).long()
    size = replay.spaces.goal
    return replay.observation(at.copy, later)[:, -2 * size : -size]


def relabelled(observation: Tensor, steps: Steps, goal: Tensor) -> tuple[Tensor, Steps]:
    """Single steps, with observations [2, N, D], as if they had aimed at `goal` [N, G]."""
    size = goal.shape[1]
    reached, wanted = observation[1, :, -2 * size : -size], observation[1, :, -size:]
    there, ended_by_goal = (reached == goal).all(1)[None], (reached == wanted).all(1)
    observation = torch.cat([observation[..., :-size], goal.expand(2, -1, -1)], -1)
    terminated = there | (steps.terminated & ~ended_by_goal)
    return observation, steps._replace(reward=there.float()[..., None], terminated=terminated)


class HER(DQN):
    """DQN that also learns from the goals that it reached by accident."""

    Config = HERConfig
    config: HERConfig
    needs = frozenset({"goals"})

    def _read(self, at: SampleIndices, length: int) -> tuple[Tensor, Steps]:
        observation, steps = super()._read(at, length)
        future = future_goals(self.replay, at, self.config.future_steps).to(observation.device)
        changed = torch.rand(len(future), 1, device=future.device) < self.config.hindsight
        own = observation[1, :, -future.shape[1] :]
        return relabelled(observation, steps, future.where(changed, own))
