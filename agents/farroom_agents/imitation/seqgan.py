"""Sequence GAN (Yu et al., 2017): maximum likelihood, then a discriminator of whole sequences.

A finished episode earns the discriminator's belief that its last observation is the expert's, so
that observation should hold the whole sequence. Unlike the paper: the learner is PPO, whose values
stand in for Monte Carlo rollouts; both networks are perceptrons; and the discriminator learns from
each new rollout instead of in rounds of its own.
"""

import math

from pydantic import Field, NonNegativeInt, PositiveFloat
from torch import Tensor

from farroom.api import Context, Diagnostics, Fraction, TrainingEnvironment, Transitions
from farroom_agents.imitation.adversarial import (
    Adversarial,
    AdversarialConfig,
    Adversary,
    ImitationStream,
    discriminator_loss,
    draw,
)
from farroom_agents.parts.batches import in_pieces
from farroom_agents.parts.networks import Network

UPDATES_PER_ITERATION = 100


class SeqGANConfig(AdversarialConfig):
    preset = "seqgan"
    updates: NonNegativeInt = Field(
        2000, description="Gradient steps of maximum-likelihood pretraining."
    )
    cloning_learning_rate: PositiveFloat = Field(
        1e-3, description="Learning rate of the pretraining."
    )
    warm_up_share: Fraction = Field(
        0.1, description="Share of the budget in which only the discriminator learns."
    )


class Critic(Adversary):
    def __init__(self, config: SeqGANConfig, context: Context) -> None:
        super().__init__(
            config, context, Network(context.spaces, config.discriminator_width, 1, 0.01)
        )

    def logit(self, observation: Tensor, action: Tensor, after: Tensor) -> Tensor:
        outputs: Tensor = self.model(after)
        return outputs[:, 0]

    def reward(self, batch: Transitions) -> Tensor:
        fields = batch.observation, batch.action, batch.final_observation
        return in_pieces(self.logit, *fields).sigmoid_() * batch.done

    def update(self, batch: Transitions) -> Diagnostics:
        shown, size = self.context.demonstrations, self.config.discriminator_batch_size
        assert shown is not None
        for _ in range(math.ceil(self.config.discriminator_share * batch.done.numel() / size)):
            real, made = (self.model(endings(each, size))[:, 0] for each in (shown, batch))
            loss = self.optimiser.minimise(discriminator_loss(real, made) * batch.done.any())
        return {"discriminator_loss": loss}


def endings(batch: Transitions, count: int) -> Tensor:
    """The last observations of episodes drawn at random, [count, ...]."""
    index = (batch.done.flatten() + 1e-30).multinomial(count, replacement=True)
    return batch.final_observation.flatten(0, 1).index_select(0, index)


class SeqGAN(Adversarial):
    """BC, and then PPO on a discriminator of finished episodes."""

    Config = SeqGANConfig
    config: SeqGANConfig
    saved = ("learner", "_updates")

    def __init__(self, config: SeqGANConfig, context: Context) -> None:
        self.critic = Critic(config, context)
        super().__init__(
            config, context, [ImitationStream(config, context, self.critic, episodic=True)]
        )
        self._updates = 0

    def iterate(self, env: TrainingEnvironment) -> Diagnostics:
        if self._updates < self.config.updates:
            return self._clone()
        if env.steps < self.config.warm_up_share * self.context.budget:
            return self.critic.update(self.learner.collect(env))
        return self.learner.iterate(env)

    def _clone(self) -> Diagnostics:
        config, learner = self.config, self.learner
        left = config.updates - self._updates
        learner.optimiser.scale_rate(
            config.cloning_learning_rate / config.learning_rate * left / config.updates
        )
        for _ in range(min(UPDATES_PER_ITERATION, left)):
            observation, action, _ = draw(self.context.demonstrations, config.batch_size)
            loss = learner.optimiser.minimise(-learner.log_prob(observation, action).mean())
            self._updates += 1
        learner.optimiser.scale_rate(1)
        return {"cloning_loss": loss}
