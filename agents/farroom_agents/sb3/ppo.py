"""Stable-Baselines3's PPO, with the settings and the network of farroom's."""

from typing import Any, Literal

import stable_baselines3
from pydantic import Field

from farroom.api import Policy
from farroom_agents.learners.ppo import PPOConfig
from farroom_agents.sb3.bridge import OutsideConfig, OutsideLearner, as_seen


class SB3PPOConfig(OutsideConfig, PPOConfig):
    lacks = (
        "layer_norm",
        "calibrate_ram",
        "bfloat16",
        "normalise_advantages",
        "clip_gradients",
        "adam_epsilon",
        "warm_up",
        "architecture",
    )
    bfloat16: Literal[False] = False
    normalise_advantages: Literal[True] = True
    rollout: int = Field(128, ge=2, le=65_536, description="Steps of each copy between updates.")
    batch_size: int = Field(512, ge=2, description="Samples in one gradient step.")


class SB3PPO(OutsideLearner):
    """Stable-Baselines3's PPO."""

    Config = SB3PPOConfig
    config: SB3PPOConfig
    model: stable_baselines3.PPO

    def build(self, **options: Any) -> stable_baselines3.PPO:
        config = self.config
        return stable_baselines3.PPO(
            n_steps=config.rollout,
            n_epochs=config.epochs,
            gae_lambda=config.gae_lambda,
            clip_range=config.clip,
            ent_coef=config.entropy_weight,
            vf_coef=config.value_weight,
            **options,
        )

    def policy(self) -> Policy:
        network = self.model.policy
        return lambda observation, first: network.get_distribution(as_seen(observation)).sample()
