"""PPO with a recurrent network.

A minibatch is some copies' whole rollouts, replayed from the memory with which each began.
Gradients stop at a rollout's start.
"""

import math
from collections.abc import Iterator
from typing import Any, Literal

import torch
from torch import Tensor

from farroom.api import Context, Extras, Policy, Spaces, TrainingEnvironment, Transitions
from farroom_agents.learners.ppo import PPO, ActorCritic, PPOConfig
from farroom_agents.parts.batches import shuffled
from farroom_agents.parts.policies import RecurrentPolicy
from farroom_agents.parts.recurrent import RecurrentNetwork
from farroom_agents.parts.rewards import Stream


class RecurrentPPOConfig(PPOConfig):
    preset = "ppo-recurrent"
    architecture: Literal["plain"] = "plain"


class RecurrentActorCritic(ActorCritic):
    def forward(self, observation: Tensor, first: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:  # type: ignore[override]
        """[T, B, ...], [T, B], [B, width] -> logits and values, [T * B, ...]."""
        return self.split(self[0](observation, first, memory)[0].flatten(0, 1))

    def step(
        self, observation: Tensor, first: Tensor, memory: Tensor
    ) -> tuple[Tensor, Extras, Tensor]:
        outputs, after = self[0](observation[None], first[None], memory)
        logits, values = self.split(outputs[0])
        extras = {"logits": logits, "values": values, "memory": memory, "next_memory": after}
        return self.head.sample(logits), extras, after

    def policy(self) -> Policy:
        weight = next(self[0].cell.parameters())  # type: ignore[union-attr]
        return RecurrentPolicy(
            lambda *inputs: self.step(*inputs)[::2], weight.shape[1], weight.device
        )


class RecurrentPPO(PPO):
    """PPO with a GRU."""

    Config = RecurrentPPOConfig
    model: RecurrentActorCritic
    saved = (*PPO.saved, "_memory")

    def __init__(self, config: Any, context: Context, streams: list[Stream] | None = None) -> None:
        super().__init__(config, context, streams)
        self._memory = torch.zeros(context.copies, config.width, device=context.device)

    @classmethod
    def new_model(cls, config: Any, spaces: Spaces, streams: int) -> RecurrentActorCritic:
        return RecurrentActorCritic(
            RecurrentNetwork(config, spaces, spaces.actions + streams), spaces
        )

    def _rollout(self, env: TrainingEnvironment) -> Transitions:
        return env.collect(self.model.step, self.config.rollout, pure=True, state=self._memory)

    def _memory_after(self, batch: Transitions) -> tuple[Tensor, ...]:
        return (batch.extras["next_memory"],)

    def _value(self, observation: Tensor, first: Tensor, *memory: Tensor) -> Tensor:
        return self.model.forward(observation[None], first[None], *memory)[1]

    def minibatches(self, batch: Transitions) -> Iterator[tuple[tuple[Tensor, ...], Tensor]]:
        (steps, copies), first = batch.reward.shape, batch.first
        offsets = copies * torch.arange(steps, device=first.device)[:, None]
        for chosen in shuffled(copies, math.ceil(self.config.batch_size / steps), first.device):
            memory = batch.extras["memory"][0].index_select(0, chosen)
            fields = (field.index_select(1, chosen) for field in (batch.observation, first))
            yield (*fields, memory), (offsets + chosen).flatten()
