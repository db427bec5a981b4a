"""Proximal policy optimisation (Schulman et al., 2017), with a value head for each reward stream.

Unlike the paper, policy and values share their hidden layers for vectors too, units are ReLU,
advantages are normalised over each rollout, gradients are clipped, a time limit is bootstrapped
through, and a non-episodic stream's rewards are centred on each rollout's mean.
"""

import math
from collections.abc import Iterator
from typing import Any, ClassVar

import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn

from farroom.api import (
    Blueprint,
    Context,
    Diagnostics,
    Fraction,
    Policy,
    Replayed,
    Spaces,
    TrainingEnvironment,
    Transitions,
)
from farroom_agents.learners.learner import Learner, NetworkConfig
from farroom_agents.parts.actions import head_for
from farroom_agents.parts.batches import in_pieces, shuffled
from farroom_agents.parts.kinds import Kind, kind_of
from farroom_agents.parts.networks import Network
from farroom_agents.parts.optimiser import Optimiser
from farroom_agents.parts.returns import advantages
from farroom_agents.parts.rewards import Stream, TaskRewardConfig

_EMULATED = {"copies": 16, "rollout": 64, "epochs": 4, "batch_size": 256, "learning_rate": 2.5e-4}
_DEFAULTS: dict[Kind, dict[str, Any]] = {
    "vector": {"copies": 16, "learning_rate": 3e-3, "entropy_weight": 0.005},
    "pixels": {"copies": 32, "rollout": 64, "batch_size": 256, "entropy_weight": 0.005},
    "ram": _EMULATED | {"clip": 0.1},
    "screen": _EMULATED | {"clip": 0.1},
    "other": {"epochs": 10, "batch_size": 256, "reward_scaling": "normalised"},
}


class PPOConfig(NetworkConfig, TaskRewardConfig):
    rollout: int = Field(128, ge=1, le=65_536, description="Steps of each copy between updates.")
    epochs: PositiveInt = Field(2, description="Passes over each rollout.")
    batch_size: PositiveInt = Field(512, description="Samples in one gradient step.")
    clip: PositiveFloat = Field(0.2, description="How far the probability ratio may usefully move.")
    normalise_advantages: bool = Field(True, description="To mean 0 and deviation 1, by rollout.")
    gae_lambda: Fraction = Field(0.95, description="Decay of the advantage's trace.")
    entropy_weight: NonNegativeFloat = Field(0.01, description="Weight of the policy's entropy.")
    value_weight: NonNegativeFloat = Field(0.5, description="Weight of the values' squared error.")
    max_gradient_norm: PositiveFloat = Field(0.5, description="Longer gradients are shortened.")
    anneal: bool = Field(True, description="Lower the step size linearly to 0 over the budget.")

    @classmethod
    def defaults(cls, blueprint: Blueprint) -> dict[str, Any]:
        return super().defaults(blueprint) | _DEFAULTS[kind_of(blueprint)]


def clipped_objective(log_ratio: Tensor, advantage: Tensor, clip: float) -> Tensor:
    """mean(min(ratio * A, clamp(ratio, 1 - clip, 1 + clip) * A)): [N], [N] -> []."""
    ratio = log_ratio.exp()
    return torch.minimum(ratio * advantage, ratio.clamp(1 - clip, 1 + clip) * advantage).mean()


class PPO(Learner):
    Config: ClassVar[type[PPOConfig]] = PPOConfig
    config: PPOConfig
    keeps_streams_apart = True
    bonus_weight = 0.5
    saved: ClassVar[tuple[str, ...]] = ("model", "optimiser", "streams")
    _pure = True

    def __init__(self, config: Any, context: Context, streams: list[Stream] | None = None) -> None:
        super().__init__(config, context, streams)
        spaces, device = context.spaces, context.device
        self.span = range(context.budget)
        """The steps over which the step size falls to 0."""
        self.entropy_weight = torch.tensor(config.entropy_weight, device=device)
        self._actions = spaces.actions
        outputs = spaces.actions + len(self.streams)  # The policy's, then one value per stream.
        self._values = slice(spaces.actions, outputs)
        self.network = self._network(outputs)
        self.head = head_for(spaces)
        self.model = nn.ModuleList([self.network, self.head]).to(device)
        self.optimiser = Optimiser(
            self.model, config.learning_rate, config.max_gradient_norm, epsilon=1e-5
        )
        self._weights = torch.tensor([stream.weight for stream in self.streams], device=device)
        self._discounts = torch.tensor([stream.discount for stream in self.streams], device=device)
        self._episodic = torch.tensor([stream.episodic for stream in self.streams], device=device)
        self._rollout: tuple[Transitions, Tensor]
        self._learn_again = Replayed(
            lambda: self.learn(*self._rollout), enabled=context.cuda_graphs
        )
        self._next_observation = torch.empty(
            context.copies, *spaces.shape, dtype=spaces.dtype, device=device
        )

    @classmethod
    def memory_bytes(cls, config: PPOConfig, spaces: Spaces, budget: int) -> int:
        steps, values = min(budget, config.copies * config.rollout), math.prod(spaces.shape)
        return values * (2 * steps * spaces.dtype.itemsize + 24 * min(steps, config.batch_size))

    def _network(self, outputs: int) -> nn.Module:
        config = self.config
        return Network(self.context.spaces, config.width, outputs, 0.01, bfloat16=config.bfloat16)

    def policy(self) -> Policy:
        return lambda observation, first: self._act(observation, first)[0]

    def log_probability(self, observation: Tensor, action: Tensor) -> Tensor:
        return self.head.judge(self.network(observation)[:, : self._actions], action)[0]

    def _act(self, observation: Tensor, first: Tensor) -> tuple[Tensor, Tensor]:
        outputs = self.network(observation)
        return self.head.sample(outputs[:, : self._actions]), outputs

    def iterate(self, env: TrainingEnvironment) -> Diagnostics:
        return self.improve(self.act(env), env)

    def act(self, env: TrainingEnvironment) -> Transitions:
        """An iteration's first half, for an agent that looks at the rollout too."""
        if self.config.anneal:
            self.optimiser.scale_rate(1 - max(0, env.steps - self.span.start) / len(self.span))
        return env.collect(self._act, self.config.rollout, pure=self._pure)

    def improve(self, batch: Transitions, env: TrainingEnvironment) -> Diagnostics:
        self._rollout = (batch, self._next_observation.copy_(env.observation))
        # A shorter, last rollout lies in other tensors than the ones that a graph has captured.
        whole = len(batch.action) == self.config.rollout
        return self._learn_again() if whole else self.learn(*self._rollout)

    @torch.no_grad()
    def estimate(self, batch: Transitions, reward: Tensor, next_observation: Tensor) -> Tensor:
        """Each stream's advantages: reward [T, B, S] -> [T, B, S]."""
        assert batch.note is not None
        value = batch.note[..., self._values]
        last_value = self._value_after(batch.note[-1], next_observation, batch.done[-1])[None]
        following = torch.cat([value[1:], last_value])
        ends = batch.done[..., None] & self._episodic
        next_value = torch.where(ends, self._value_at_time_limits(batch), following)
        return advantages(reward, value, next_value, ~ends, self._discounts, self.config.gae_lambda)

    def _value_at_time_limits(self, batch: Transitions) -> Tensor:
        """[T, B, S]: the final observation's value where time ran out, and zero elsewhere."""
        assert batch.note is not None
        cut = batch.truncated
        fields = (batch.note, batch.final_observation, torch.zeros_like(cut))
        if not cut.is_cpu:
            # Picking out the few rows would make the host wait for the card.
            return in_pieces(self._value_after, *fields) * cut[..., None]
        values = torch.zeros(*cut.shape, len(self.streams))
        where = cut.nonzero(as_tuple=True)
        values[where] = self._value_after(*(field[where] for field in fields))
        return values

    def _value_after(self, note: Tensor, observation: Tensor, first: Tensor) -> Tensor:
        """[N, S]: the values of what was seen next, after the steps that have these notes."""
        outputs: Tensor = self.network(observation)
        return outputs[:, self._values]

    def _minibatches(self, batch: Transitions) -> Iterator[tuple[Tensor, Tensor]]:
        """One epoch: rows of the flattened batch, and the network's outputs for them."""
        observation = batch.observation.flatten(0, 1)
        for index in shuffled(len(observation), self.config.batch_size, observation.device):
            yield index, self.network(observation.index_select(0, index))

    def learn(self, batch: Transitions, next_observation: Tensor) -> Diagnostics:
        assert batch.note is not None
        config, actions = self.config, self._actions
        rewards, diagnostics = self.take_in(batch)
        # A constant added to an endless stream changes no choice, only the size of its values.
        rewards = [
            reward if stream.episodic else reward - reward.mean()
            for reward, stream in zip(rewards, self.streams, strict=True)
        ]
        by_stream = self.estimate(batch, torch.stack(rewards, -1), next_observation).flatten(0, 1)
        action, old = batch.action.flatten(0, 1), batch.note.flatten(0, 1)
        with torch.no_grad():
            old_log_p, _ = self.head.judge(old[:, :actions], action)
        target = by_stream + old[:, self._values]
        advantage = by_stream @ self._weights
        if config.normalise_advantages:
            advantage = (advantage - advantage.mean()) / (advantage.std(correction=0) + 1e-8)

        for _ in range(config.epochs):
            for index, outputs in self._minibatches(batch):
                choice, value = torch.split(outputs, [actions, len(self.streams)], 1)
                log_p, entropy = self.head.judge(choice, action.index_select(0, index))
                log_ratio = log_p - old_log_p.index_select(0, index)
                gain = clipped_objective(log_ratio, advantage.index_select(0, index), config.clip)
                value_loss = nn.functional.mse_loss(value, target.index_select(0, index))
                gain = torch.addcmul(gain, entropy, self.entropy_weight)
                self.optimiser.minimise(config.value_weight * len(self.streams) * value_loss - gain)
        return {**diagnostics, "value_loss": value_loss.detach(), "entropy": entropy.detach()}
