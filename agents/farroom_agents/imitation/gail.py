"""Generative adversarial imitation learning (Ho and Ermon, 2016).

A discriminator learns to tell the expert's steps from the learner's, and the learner is rewarded
for steps that pass as the expert's. Unlike the paper, the learner is PPO, not TRPO, and the
reward's return runs on through the end of an episode.
"""

import torch
from torch import Tensor, nn

from farroom.api import Context, Transitions
from farroom_agents.imitation.adversarial import (
    Adversarial,
    AdversarialConfig,
    Adversary,
    ImitationStream,
)
from farroom_agents.parts.actions import as_input
from farroom_agents.parts.batches import in_pieces
from farroom_agents.parts.networks import Network


def imitation_reward(logit: Tensor) -> Tensor:
    """-log(1 - D)."""
    return nn.functional.softplus(logit)


class Discriminator(Adversary):
    def __init__(self, config: AdversarialConfig, context: Context) -> None:
        spaces = context.spaces
        outputs = 2 * spaces.actions + 1 if spaces.continuous else spaces.actions
        super().__init__(
            config, context, Network(spaces, config.discriminator_width, outputs, 0.01)
        )

    def logit(self, observation: Tensor, action: Tensor, after: Tensor) -> Tensor:
        """One output for each discrete action, or a quadratic in a continuous one."""
        outputs: Tensor = self.model(observation)
        if not self.context.spaces.continuous:
            return outputs.gather(1, action[:, None])[:, 0]
        action = as_input(action, self.context.spaces)
        terms = torch.cat([action, action.square(), torch.ones_like(action[:, :1])], 1)
        return (outputs * terms).sum(1)

    def reward(self, batch: Transitions) -> Tensor:
        fields = batch.observation, batch.action, batch.final_observation
        return imitation_reward(in_pieces(self.logit, *fields))


class GAIL(Adversarial):
    """PPO on a discriminator's reward."""

    Config = AdversarialConfig

    def __init__(self, config: AdversarialConfig, context: Context) -> None:
        stream = ImitationStream(config, context, Discriminator(config, context))
        super().__init__(config, context, [stream])
