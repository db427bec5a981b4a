"""Generative adversarial imitation learning (Ho and Ermon, 2016).

A discriminator learns to tell the expert's steps from the learner's, and the learner is rewarded
for steps that pass as the expert's. Unlike the paper, the learner is PPO, not TRPO, and the
reward's return runs on through the end of an episode. Otherwise a reward that is always positive
would pay for surviving, and one that is always negative for ending (Kostrikov et al., 2019).
"""

from typing import Any

import torch
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor, nn

from farroom.api import Blueprint, Context, Diagnostics, Transitions
from farroom_agents.composition import Composed
from farroom_agents.learners.ppo import PPO, PPOConfig
from farroom_agents.parts.actions import as_input
from farroom_agents.parts.batches import in_pieces, minibatches
from farroom_agents.parts.kinds import kind_of
from farroom_agents.parts.networks import Network
from farroom_agents.parts.optimiser import Optimiser
from farroom_agents.parts.rewards import RewardSource, Stream


class GAILConfig(PPOConfig):
    discriminator_width: int = Field(64, ge=1, le=16_384, description="Units in its hidden layers.")
    discriminator_learning_rate: PositiveFloat = Field(1e-3, description="Its step size.")
    discriminator_batch_size: PositiveInt = Field(128, description="Samples of each side per step.")
    discriminator_share: float = Field(0.25, gt=0, le=1, description="Share of steps it trains on.")

    @classmethod
    def defaults(cls, blueprint: Blueprint) -> dict[str, Any]:
        # A policy that stops trying the expert's action is never told of it, hence the entropy.
        own = {"reward_scaling": "normalised", "discount": 0.9, "entropy_weight": 0.06}
        if kind_of(blueprint) == "vector":
            own |= {"learning_rate": 1.5e-3, "discriminator_learning_rate": 3e-3}
        if blueprint.spaces.continuous:
            del own["entropy_weight"]
        return super().defaults(blueprint) | own


def discriminator_loss(expert: Tensor, learner: Tensor) -> Tensor:
    """-mean(log D(expert)) - mean(log(1 - D(learner))), from logits [N] of being the expert's."""
    return nn.functional.softplus(-expert).mean() + nn.functional.softplus(learner).mean()


def imitation_reward(logit: Tensor) -> Tensor:
    """-log(1 - D)."""
    return nn.functional.softplus(logit)


class Discriminator(RewardSource):
    saved = ("model", "optimiser")

    def __init__(self, config: GAILConfig, context: Context) -> None:
        assert context.demonstrations is not None
        self._config = config
        self._spaces = spaces = context.spaces
        self._observations = context.demonstrations.observation[:, 0]
        self._actions = context.demonstrations.action[:, 0]
        outputs = 2 * spaces.actions + 1 if spaces.continuous else spaces.actions
        self.model = Network(spaces, config.discriminator_width, outputs, 0.01)
        self.model.to(context.device)
        self.optimiser = Optimiser(self.model, config.discriminator_learning_rate)

    def logit(self, observation: Tensor, action: Tensor) -> Tensor:
        """[N]: one output for each discrete action, or a quadratic in a continuous one."""
        outputs: Tensor = self.model(observation)
        if not self._spaces.continuous:
            return outputs.gather(1, action[:, None])[:, 0]
        action = as_input(action, self._spaces)
        terms = torch.cat([action, action.square(), torch.ones_like(action[:, :1])], 1)
        return (outputs * terms).sum(1)

    def reward(self, batch: Transitions) -> Tensor:
        return imitation_reward(in_pieces(self.logit, batch.observation, batch.action))

    def update(self, batch: Transitions) -> Diagnostics:
        size, share = self._config.discriminator_batch_size, self._config.discriminator_share
        for observation, action, _ in minibatches(batch, size, share):
            shown = torch.randint(len(self._actions), (len(action),), device=action.device)
            logits = self.logit(
                torch.cat([self._observations.index_select(0, shown), observation]),
                torch.cat([self._actions.index_select(0, shown), action]),
            )
            loss = self.optimiser.minimise(discriminator_loss(*logits.chunk(2)))
        return {"discriminator_loss": loss}


class GAIL(Composed):
    """PPO on a discriminator's reward."""

    Config = GAILConfig
    Learner = PPO
    needs = frozenset({"demonstrations"})
    sees_reward = False

    def __init__(self, config: GAILConfig, context: Context) -> None:
        stream = Stream(
            "imitation",
            Discriminator(config, context),
            context,
            weight=config.reward_weight,
            discount=config.discount,
            episodic=False,
            scaling=config.reward_scaling,
        )
        super().__init__(config, context, [stream])
