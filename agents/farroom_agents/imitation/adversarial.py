"""What the agents that learn from a discriminator share.

The reward's return runs on through the end of an episode. Otherwise a reward that is always
positive would pay for surviving, and one that is always negative for ending (Kostrikov et al.,
2019). But a fresh start looks like the expert, so ending would still pay a learner that has
strayed. Where no demonstration ends before its time limit, an ending is therefore charged for, much
as their absorbing state would be.
"""

from abc import abstractmethod
from typing import Any, ClassVar

import torch
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor, nn

from farroom.api import Context, Diagnostics, Transitions
from farroom_agents.composition import Composed
from farroom_agents.imitation.shown import Shown, ShownConfig
from farroom_agents.learners.ppo import PPO, PPOConfig
from farroom_agents.parts.batches import minibatches
from farroom_agents.parts.optimiser import Optimiser
from farroom_agents.parts.rewards import RewardSource, Stream

Rows = tuple[Tensor, Tensor, Tensor]
"""Observations, actions and what they led to, [N, ...]."""


class AdversarialConfig(PPOConfig, ShownConfig):
    preset = "adversarial"
    discriminator_width: int = Field(
        64, ge=1, le=16_384, description="Units in the discriminator's hidden layers."
    )
    discriminator_learning_rate: PositiveFloat = Field(
        1e-3, description="The discriminator's learning rate."
    )
    discriminator_batch_size: PositiveInt = Field(
        128, description="Expert samples, and as many of the learner's, in a minibatch."
    )
    discriminator_share: float = Field(
        0.25, gt=0, le=1, description="Share of new steps that the discriminator trains on."
    )


def discriminator_loss(expert: Tensor, learner: Tensor) -> Tensor:
    """-mean(log D(expert)) - mean(log(1 - D(learner))), from logits [N] of being the expert's."""
    return nn.functional.softplus(-expert).mean() + nn.functional.softplus(learner).mean()


def draw(episodes: Transitions | None, count: int) -> Rows:
    assert episodes is not None
    index = torch.randint(len(episodes.action), (count,), device=episodes.action.device)
    fields = episodes.observation, episodes.action, episodes.final_observation
    observation, action, after = (field[:, 0].index_select(0, index) for field in fields)
    return observation, action, after


class Adversary(RewardSource):
    """Learns to tell the expert's steps from the learner's."""

    saved: ClassVar[tuple[str, ...]] = ("model", "optimiser")

    def __init__(self, config: Any, context: Context, model: nn.Module) -> None:
        self.config, self.context = config, context
        self.model = model.to(context.device)
        self.optimiser = Optimiser(model, config.discriminator_learning_rate)

    @abstractmethod
    def logit(self, observation: Tensor, action: Tensor, after: Tensor) -> Tensor:
        """[N], of being the expert's."""

    def loss(self, own: Rows) -> Tensor:
        shown = draw(self.context.demonstrations, len(own[0]))
        logits = self.logit(*(torch.cat(both) for both in zip(shown, own, strict=True)))
        return discriminator_loss(*logits.chunk(2))

    def update(self, batch: Transitions) -> Diagnostics:
        size, share = self.config.discriminator_batch_size, self.config.discriminator_share
        for rows in minibatches(batch, size, share):
            loss = self.optimiser.minimise(self.loss(rows))
        return {"discriminator_loss": loss}


def absorbed(reward: Tensor, ends: Tensor, discount: float) -> Tensor:
    """Charges each step marked in `ends` as if the worst reward here followed for ever. [T, B]."""
    return reward + ends * (reward.min() - reward.mean()) * discount / max(1 - discount, 1e-3)


class ImitationStream(Stream):
    def __init__(
        self,
        config: AdversarialConfig,
        context: Context,
        source: RewardSource,
        *,
        episodic: bool = False,
    ) -> None:
        super().__init__(
            "imitation",
            source,
            context,
            weight=config.reward_weight,
            discount=config.discount,
            episodic=episodic,
            scaling=config.reward_scaling,
        )
        assert context.demonstrations is not None
        self._expert_ends = context.demonstrations.terminated.any() | episodic

    def learn(self, batch: Transitions) -> tuple[Tensor, Diagnostics]:
        reward, diagnostics = super().learn(batch)
        return absorbed(reward, batch.terminated & ~self._expert_ends, self.discount), diagnostics


class Adversarial(Shown, Composed):
    """PPO on an adversary's reward."""

    Learner = PPO
    learner: PPO
    needs = frozenset({"demonstrations"})
