"""A network that remembers the episode so far."""

from collections.abc import Callable
from typing import cast

import torch
from torch import Tensor, nn

from farroom.api import Spaces, Stateful
from farroom_agents.parts.networks import Network, linear

KEEPING_BIAS = 2.0
"""The update gate starts mostly shut, so that an early cue's gradient outlasts an episode."""


class RecurrentNetwork(nn.Module):
    """An encoder, a GRU (Cho et al., 2014) and a linear head. `first` wipes a copy's memory."""

    def __init__(self, spaces: Spaces, width: int, outputs: int, *, bfloat16: bool = False) -> None:
        super().__init__()
        self.width = width
        self.encoder = Network(spaces, width, width, bfloat16=bfloat16)
        self.cell = nn.GRUCell(width, width)
        nn.init.constant_(self.cell.bias_hh[width : 2 * width], KEEPING_BIAS)
        self.last = linear(2 * width, outputs, 0.01)

    def forward(self, observation: Tensor, first: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        """[T, B, ...], [T, B], [B, width] -> the outputs [T, B, outputs] and the last memory."""
        seen = self.encoder(observation.flatten(0, 1)).view(*first.shape, self.width)
        memories = []
        for features, goes_on in zip(seen.unbind(), (~first)[..., None], strict=True):
            memory = self.cell(features, memory * goes_on)
            memories.append(memory)
        return self.last(torch.cat([seen, torch.stack(memories)], 2)), memory


class Remembering(Stateful):
    """Steps a recurrent network one observation at a time, starting from a blank memory."""

    saved = ("memory",)

    def __init__(self, network: RecurrentNetwork) -> None:
        self._network = network
        self.memory = network.last.weight.new_empty(0)

    def __call__(self, observation: Tensor, first: Tensor) -> Tensor:
        if not len(self.memory):
            self.memory = torch.zeros(len(first), self._network.width, device=first.device)
        outputs, self.memory = self._network(observation[None], first[None], self.memory)
        return cast(Tensor, outputs[0])


class RememberingPolicy(Stateful):
    """A policy whose memory is checkpointed when it serves as another trial's expert."""

    saved = ("_outputs",)

    def __init__(self, outputs: Remembering, choose: Callable[[Tensor], Tensor]) -> None:
        self._outputs = outputs
        self._choose = choose

    def __call__(self, observation: Tensor, first: Tensor) -> Tensor:
        return self._choose(self._outputs(observation, first))
