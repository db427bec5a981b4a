"""Stable-Baselines3's DQN, with the settings and the hidden layers of farroom's.

It has no double Q-learning, dueling head, advantage learning or Monte Carlo return.
"""

import math
from typing import Any, Literal

import stable_baselines3
from pydantic import Field

from farroom.api import Policy, Spaces
from farroom_agents.learners.dqn import DQN
from farroom_agents.learners.dqn_config import DQNConfig, updates_per_rollout
from farroom_agents.parts.exploration import epsilon_greedy
from farroom_agents.sb3.bridge import OutsideConfig, OutsideLearner, as_seen


class SB3DQNConfig(OutsideConfig, DQNConfig):
    lacks = (
        *("layer_norm", "calibrate_ram", "sequence_length", "novelty_share", "best_share"),
        *("recompute_bonus", "trace_decay", "advantage_scale", "anneal_share"),
        *("epsilon_spread", "longest_hold", "stale_steps", "final_discount", "bfloat16"),
        *("centre_bonus", "discount_share"),
    )
    preset = "sb3-dqn"
    bfloat16: Literal[False] = False
    double: Literal[False] = False
    dueling: Literal[False] = False
    orthogonal: Literal[False] = False
    huber: Literal[True] = True
    action_gap: float = Field(0.0, ge=0, le=0, description="Not in Stable-Baselines3.")
    monte_carlo: float = Field(0.0, ge=0, le=0, description="Not in Stable-Baselines3.")


class SB3DQN(OutsideLearner):
    """Stable-Baselines3's DQN."""

    Config = SB3DQNConfig
    config: SB3DQNConfig
    model: stable_baselines3.DQN

    @classmethod
    def unsuitable(cls, config: DQNConfig, spaces: Spaces) -> str | None:
        return DQN.unsuitable(config, spaces)

    @classmethod
    def memory_bytes(cls, config: DQNConfig, spaces: Spaces, budget: int) -> int:
        """Its memory holds both observations of each step, whole, and vectors as floats."""
        return (
            2 * min(config.capacity, budget) * math.prod(spaces.shape) * (1 if spaces.pixels else 4)
        )

    def build(self, **options: Any) -> stable_baselines3.DQN:
        config = self.config
        return stable_baselines3.DQN(
            buffer_size=min(config.capacity, self.context.budget),
            learning_starts=config.warm_up,
            train_freq=config.rollout,
            gradient_steps=updates_per_rollout(config, self.context.copies),
            n_steps=config.n_step,
            target_update_interval=config.target_period,
            tau=config.target_rate,
            exploration_fraction=config.epsilon_share,
            exploration_final_eps=config.final_epsilon,
            **options,
        )

    def policy(self) -> Policy:
        values, epsilon = self.model.q_net, self.config.evaluation_epsilon
        return lambda observation, first: epsilon_greedy(values(as_seen(observation)), epsilon)
