"""PPO with a recurrent network.

A minibatch is some copies' whole rollouts, replayed from the memory with which each began.
Gradients stop at a rollout's start.
"""

import math
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from farroom.api import Blueprint, Context, Policy, TrainingEnvironment, Transitions
from farroom_agents.learners.ppo import PPO, PPOConfig
from farroom_agents.parts.batches import shuffled
from farroom_agents.parts.kinds import kind_of
from farroom_agents.parts.memory import RecurrentNetwork, Remembering, RememberingPolicy
from farroom_agents.parts.rewards import Stream


class RecurrentPPOConfig(PPOConfig):
    @classmethod
    def defaults(cls, blueprint: Blueprint) -> dict[str, Any]:
        short = {"copies": 64, "rollout": 32, "width": 64} if kind_of(blueprint) == "vector" else {}
        return super().defaults(blueprint) | short


class RecurrentPPO(PPO):
    """PPO with a memory. A step's note is the outputs, the memory after it, and `first`."""

    Config = RecurrentPPOConfig
    saved = (*PPO.saved, "_actor")
    network: RecurrentNetwork
    _pure = False

    def __init__(self, config: Any, context: Context, streams: list[Stream] | None = None) -> None:
        super().__init__(config, context, streams)
        self._actor = Remembering(self.network)
        self._opening_memory = torch.zeros(context.copies, config.width, device=context.device)

    def _network(self, outputs: int) -> RecurrentNetwork:
        config = self.config
        return RecurrentNetwork(
            self.context.spaces, config.width, outputs, bfloat16=config.bfloat16
        )

    def policy(self) -> Policy:
        return RememberingPolicy(Remembering(self.network), self._choose)

    def _choose(self, outputs: Tensor) -> Tensor:
        return self.head.sample(outputs[:, : self._actions])

    def _act(self, observation: Tensor, first: Tensor) -> tuple[Tensor, Tensor]:
        outputs = self._actor(observation, first)
        note = torch.cat([outputs, self._actor.memory, first[:, None]], 1)
        return self._choose(outputs), note

    def act(self, env: TrainingEnvironment) -> Transitions:
        if len(self._actor.memory):
            self._opening_memory.copy_(self._actor.memory)
        return super().act(env)

    def _value_after(self, note: Tensor, observation: Tensor, first: Tensor) -> Tensor:
        memory = note[:, self._values.stop : -1]
        outputs: Tensor = self.network(observation[None], first[None], memory)[0]
        return outputs[0, :, self._values]

    def _minibatches(self, batch: Transitions) -> Iterator[tuple[Tensor, Tensor]]:
        assert batch.note is not None
        (steps, copies), first = batch.reward.shape, batch.note[..., -1].bool()
        offsets = copies * torch.arange(steps, device=first.device)[:, None]
        for chosen in shuffled(copies, math.ceil(self.config.batch_size / steps), first.device):
            memory = self._opening_memory.index_select(0, chosen)
            fields = (field.index_select(1, chosen) for field in (batch.observation, first))
            yield (offsets + chosen).flatten(), self.network(*fields, memory)[0].flatten(0, 1)
