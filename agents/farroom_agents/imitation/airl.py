"""Adversarial inverse reinforcement learning (Fu et al., 2018), with a reward of the state alone.

    f(s, s') = g(s) + discount * h(s') - h(s)        D = exp f / (exp f + policy(a | s))

h takes up what depends on the dynamics, which leaves g as the reward. Unlike the paper: the learner
is PPO, the reward is divided by the deviation of its return, and the return runs on through the end
of an episode, across which h does not cancel.
"""

from collections.abc import Callable
from typing import ClassVar

import torch
from torch import Tensor, nn

from farroom.api import Context, Transitions
from farroom_agents.imitation.adversarial import (
    Adversarial,
    AdversarialConfig,
    Adversary,
    ImitationStream,
)
from farroom_agents.parts.batches import in_pieces
from farroom_agents.parts.networks import Network


def shaped(reward: Tensor, before: Tensor, after: Tensor, discount: float) -> Tensor:
    return reward + discount * after - before


class RewardModel(Adversary):
    def __init__(
        self, config: AdversarialConfig, context: Context, log_p: Callable[[Tensor, Tensor], Tensor]
    ) -> None:
        self._g, self._h = (
            Network(context.spaces, config.discriminator_width, 1, 0.01) for _ in "gh"
        )
        super().__init__(config, context, nn.ModuleList([self._g, self._h]))
        self._log_p = log_p

    def state_reward(self, observation: Tensor) -> Tensor:
        reward: Tensor = self._g(observation)
        return reward[:, 0]

    def f(self, observation: Tensor, after: Tensor) -> Tensor:
        before, later = self._h(torch.cat([observation, after]))[:, 0].chunk(2)
        return shaped(self.state_reward(observation), before, later, self.config.discount)

    def logit(self, observation: Tensor, action: Tensor, after: Tensor) -> Tensor:
        with torch.no_grad():
            log_p = self._log_p(observation, action)
        return self.f(observation, after) - log_p

    def reward(self, batch: Transitions) -> Tensor:
        return in_pieces(self.logit, batch.observation, batch.action, batch.final_observation)


class AIRL(Adversarial):
    """PPO on a reward that it recovers from the demonstrations."""

    Config: ClassVar[type[AdversarialConfig]] = AdversarialConfig

    def __init__(self, config: AdversarialConfig, context: Context) -> None:
        self.rewards = RewardModel(config, context, lambda *step: self.learner.log_prob(*step))
        super().__init__(config, context, [ImitationStream(config, context, self.rewards)])

    def recovered_reward(self, observation: Tensor) -> Tensor | None:
        return self.rewards.state_reward(observation)
