"""Proximal policy optimisation (Schulman et al., 2017), with a value head for each reward stream.

Unlike the paper, a time limit is bootstrapped through, and policy and values share their ReLU
layers for vectors too. By default, advantages are normalised over each rollout, gradients are
clipped, and a non-episodic stream's rewards are centred on each rollout's mean.
"""

import math
from collections.abc import Iterator
from typing import Any, ClassVar, Literal, NamedTuple

import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn

from farroom.api import (
    Context,
    Diagnostics,
    Extras,
    Fraction,
    Policy,
    Spaces,
    StepRunner,
    TrainingEnvironment,
    Transitions,
    can_sync,
)
from farroom_agents.learners.learner import Learner, LearnerConfig, mean_of
from farroom_agents.parts.actions import Categorical, Gaussian, head_for
from farroom_agents.parts.batches import in_pieces, shuffled
from farroom_agents.parts.networks import configured_network
from farroom_agents.parts.optimiser import Optimiser
from farroom_agents.parts.policies import PolicyModule
from farroom_agents.parts.returns import gae
from farroom_agents.parts.rewards import Stream, reward_backend
from farroom_agents.parts.rnd_networks import ResidualActorCritic
from farroom_agents.presets import PRESETS, kind_of


class PPOConfig(LearnerConfig):
    preset = "ppo"
    rollout: int = Field(
        128, ge=1, le=65_536, description="Steps of each copy between updates (num_steps)."
    )
    epochs: PositiveInt = Field(2, description="Passes over each rollout (update_epochs).")
    batch_size: PositiveInt = Field(512, description="Samples in one minibatch.")
    clip: PositiveFloat = Field(0.2, description="Clip the probability ratio to 1 ± this.")
    normalise_advantages: bool = Field(
        True, description="Scale each rollout's advantages to mean 0 and deviation 1."
    )
    gae_lambda: Fraction = Field(0.95, description="Lambda of generalised advantage estimation.")
    entropy_weight: NonNegativeFloat = Field(
        0.01, description="Weight of the entropy bonus (ent_coef)."
    )
    value_weight: NonNegativeFloat = Field(0.5, description="Weight of the value loss (vf_coef).")
    max_gradient_norm: PositiveFloat = Field(
        0.5, description="Clip the gradient's global norm to this (max_grad_norm)."
    )
    clip_gradients: bool = Field(True, description="Apply max_gradient_norm.")
    adam_epsilon: PositiveFloat = Field(1e-5, description="Added to the divisor of Adam's step.")
    centre_rewards: bool = Field(
        True, description="Subtract each rollout's mean from a non-episodic stream's rewards."
    )
    warm_up: NonNegativeInt = Field(
        0, description="Steps before learning, which a bonus only observes (learning_starts)."
    )
    architecture: Literal["plain", "rnd"] = Field(
        "plain", description='"rnd": on a screen, the policy network of Burda et al. (2018).'
    )
    anneal: bool = Field(True, description="Lower the learning rate linearly to 0 over the budget.")


class PolicyOutputs(NamedTuple):
    """The present policy on a minibatch."""

    log_prob: Tensor  # [N]
    entropy: Tensor  # [], the mean
    value: Tensor  # [N, S]


class Minibatch(NamedTuple):
    action: Tensor  # [N, ...]
    log_prob: Tensor  # [N], under the policy that acted
    advantage: Tensor  # [N], weighted over the streams
    value_target: Tensor  # [N, S]

    def rows(self, index: Tensor) -> "Minibatch":
        return Minibatch._make(field.index_select(0, index) for field in self)


def ppo_loss(
    outputs: PolicyOutputs, batch: Minibatch, config: PPOConfig, entropy_weight: Tensor | float
) -> tuple[Tensor, dict[str, Tensor]]:
    """The clipped surrogate, each stream's squared value error, and the entropy bonus."""
    log_ratio = outputs.log_prob - batch.log_prob
    ratio = log_ratio.exp()
    clipped = ratio.clamp(1 - config.clip, 1 + config.clip)
    policy_loss = -torch.minimum(ratio * batch.advantage, clipped * batch.advantage).mean()
    value_loss = nn.functional.mse_loss(outputs.value, batch.value_target)
    streams = outputs.value.shape[1]
    loss = (
        policy_loss + config.value_weight * streams * value_loss - entropy_weight * outputs.entropy
    )
    with torch.no_grad():
        return loss, {
            "policy_loss": policy_loss.detach(),
            "value_loss": value_loss.detach(),
            "entropy": outputs.entropy.detach(),
            "approx_kl": (ratio - 1 - log_ratio).mean(),
            "clip_fraction": (ratio != clipped).float().mean(),
        }


def explained_variance(value: Tensor, target: Tensor) -> Tensor:
    """1 - Var(target - value) / Var(target), summed over streams: [N, S], [N, S] -> []."""
    residual, total = (x.var(0, correction=0).sum() for x in (target - value, target))
    return 1 - residual / (total + 1e-12)


class ActorCritic(PolicyModule, nn.ModuleList):
    """A network whose outputs are the action head's inputs, then a value for each stream."""

    def __init__(self, network: nn.Module, spaces: Spaces) -> None:
        super().__init__([network, head_for(spaces)])
        self._actions = spaces.actions

    @property
    def head(self) -> Categorical | Gaussian:
        return self._modules["1"]  # type: ignore[return-value]

    def split(self, outputs: Tensor) -> tuple[Tensor, Tensor]:
        """[N, actions + S] -> the logits or means [N, actions], and the values [N, S]."""
        logits, values = outputs.split_with_sizes(
            [self._actions, outputs.shape[1] - self._actions], 1
        )
        return logits, values

    def forward(self, observation: Tensor) -> tuple[Tensor, Tensor]:
        return self.split(self._modules["0"].forward(observation))

    def act(self, observation: Tensor, first: Tensor) -> tuple[Tensor, Extras]:
        logits, values = self.forward(observation)
        return self.head.sample(logits), {"logits": logits, "values": values}

    def policy(self) -> Policy:
        return lambda observation, first: self.act(observation, first)[0]


class PPO(Learner):
    """Proximal policy optimisation."""

    Config: ClassVar[type[PPOConfig]] = PPOConfig
    config: PPOConfig
    keeps_streams_apart = True
    bonus_defaults = PRESETS["ppo with a bonus"]
    model: ActorCritic

    def __init__(self, config: Any, context: Context, streams: list[Stream] | None = None) -> None:
        super().__init__(config, context, streams)
        device, streams = context.device, self.streams
        self.span = range(context.budget)
        """The steps over which the learning rate falls to 0."""
        self.entropy_weight = torch.tensor(config.entropy_weight, device=device)
        max_norm = config.max_gradient_norm if config.clip_gradients else math.inf
        self.optimiser = Optimiser(self.model, config.learning_rate, max_norm, config.adam_epsilon)
        self._discounts = torch.tensor([stream.discount for stream in streams], device=device)
        self._episodic = torch.tensor([stream.episodic for stream in streams], device=device)
        self._targets = StepRunner(self.targets, reward_backend(streams, context), streams)
        self._update = StepRunner(self.update, context.backend)

    @classmethod
    def new_model(cls, config: Any, spaces: Spaces, streams: int) -> ActorCritic:
        if config.architecture == "rnd":
            return ActorCritic(ResidualActorCritic(spaces, streams), spaces)
        return ActorCritic(configured_network(config, spaces, spaces.actions + streams), spaces)

    @classmethod
    def unsuitable(cls, config: PPOConfig, spaces: Spaces) -> str | None:
        fits = config.architecture == "plain" or kind_of(spaces) == "screen"
        return None if fits else 'architecture = "rnd" needs a picture of at least 64 by 64'

    @classmethod
    def memory_bytes(cls, config: PPOConfig, spaces: Spaces, budget: int) -> int:
        steps, values = min(budget, config.copies * config.rollout), math.prod(spaces.shape)
        return values * (2 * steps * spaces.dtype.itemsize + 24 * min(steps, config.batch_size))

    def log_prob(self, observation: Tensor, action: Tensor) -> Tensor:
        return self.model.head.log_prob(self.model(observation)[0], action)

    def iterate(self, env: TrainingEnvironment) -> Diagnostics:
        return self.learn(self.collect(env), env)

    def collect(self, env: TrainingEnvironment) -> Transitions:
        """An iteration's first half, for an agent that looks at the rollout too."""
        progress = max(0, env.steps - self.span.start) / len(self.span)
        if self.config.anneal:
            self.optimiser.scale_rate(1 - progress)
        self.schedule_weights(progress)
        return self._rollout(env)

    def _rollout(self, env: TrainingEnvironment) -> Transitions:
        return env.collect(self.model.act, self.config.rollout, pure=True)

    def learn(self, batch: Transitions, env: TrainingEnvironment) -> Diagnostics:
        """An iteration's second half."""
        if env.steps <= self.config.warm_up:
            for stream in self.streams:
                stream.source.observe(batch)
            self.calibrate(batch)
            return {}
        whole = len(batch.action) == self.config.rollout  # The budget may cut the last one short.
        targets, diagnostics = (self._targets if whole else self._targets.eagerly)(
            batch, env.observation
        )
        update = self._update if whole else self._update.eagerly
        updates = [
            update(inputs, targets.rows(index))
            for _ in range(self.config.epochs)
            for inputs, index in self.minibatches(batch)
        ]
        self.calibrate(batch)  # Last, as the batch's probabilities are of the model that acted.
        return {**diagnostics, **mean_of(updates)}

    def minibatches(self, batch: Transitions) -> Iterator[tuple[tuple[Tensor, ...], Tensor]]:
        """One epoch: the model's inputs, and the rows of the flattened batch that they are for."""
        observation = batch.observation.flatten(0, 1)
        for index in shuffled(len(observation), self.config.batch_size, observation.device):
            yield (observation.index_select(0, index),), index

    def update(self, inputs: tuple[Tensor, ...], batch: Minibatch) -> dict[str, Tensor]:
        """One gradient step."""
        logits, value = self.model(*inputs)
        outputs = PolicyOutputs(*self.model.head.log_prob_and_entropy(logits, batch.action), value)
        loss, diagnostics = ppo_loss(outputs, batch, self.config, self.entropy_weight)
        return diagnostics | self.optimiser.step(loss)

    def targets(
        self, batch: Transitions, next_observation: Tensor
    ) -> tuple[Minibatch, Diagnostics]:
        """What the whole rollout is to be fitted to, flattened to [T * B, ...]."""
        reward, diagnostics = self.compute_rewards(batch)
        with torch.no_grad():
            if self.config.centre_rewards:
                # A constant added to an endless stream changes no choice, only its values' size.
                reward = reward - reward.mean((0, 1)) * ~self._episodic
            by_stream = self.advantages(batch, reward, next_observation).flatten(0, 1)
            action, value = batch.action.flatten(0, 1), batch.extras["values"].flatten(0, 1)
            log_prob = self.model.head.log_prob(batch.extras["logits"].flatten(0, 1), action)
        advantage, target = by_stream @ self._weights, by_stream + value
        if self.config.normalise_advantages:
            advantage = (advantage - advantage.mean()) / (advantage.std(correction=0) + 1e-8)
        explained = {"explained_variance": explained_variance(value, target)}
        return Minibatch(action, log_prob, advantage, target), {**diagnostics, **explained}

    def advantages(self, batch: Transitions, reward: Tensor, next_observation: Tensor) -> Tensor:
        """Each stream's advantages: reward [T, B, S] -> [T, B, S]."""
        value, done, memory = batch.extras["values"], batch.done, self._memory_after(batch)
        last_value = self._value(next_observation, done[-1], *(field[-1] for field in memory))
        following = torch.cat([value[1:], last_value[None]])
        ends = done[..., None] & self._episodic
        next_value = torch.where(ends, self._value_at_time_limits(batch), following)
        return gae(reward, value, next_value, ~ends, self._discounts, self.config.gae_lambda)

    def _value_at_time_limits(self, batch: Transitions) -> Tensor:
        """[T, B, S]: the final observation's value where time ran out, and zero elsewhere."""
        cut = batch.truncated
        fields = (batch.final_observation, torch.zeros_like(cut), *self._memory_after(batch))
        if not can_sync(cut):  # Picking out the few rows would make the host wait for the GPU.
            return in_pieces(self._value, *fields) * cut[..., None]
        values, where = torch.zeros_like(batch.extras["values"]), cut.nonzero(as_tuple=True)
        values[where] = self._value(*(field[where] for field in fields))
        return values

    def _memory_after(self, batch: Transitions) -> tuple[Tensor, ...]:
        """What a recurrent policy remembers after each step, [T, B, ...]."""
        return ()

    def _value(self, observation: Tensor, first: Tensor, *memory: Tensor) -> Tensor:
        return self.model.forward(observation)[1]
