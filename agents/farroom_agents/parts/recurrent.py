"""A network that remembers the episode so far."""

import torch
from torch import Tensor, nn

from farroom.api import Spaces
from farroom_agents.parts.networks import NetworkConfig, configured_network, linear

KEEPING_BIAS = 2.0
"""The update gate starts mostly shut, so that an early cue's gradient outlasts an episode."""


class RecurrentNetwork(nn.Module):
    """An encoder, a GRU (Cho et al., 2014) and a linear head. `first` wipes a copy's memory."""

    def __init__(self, config: NetworkConfig, spaces: Spaces, outputs: int) -> None:
        super().__init__()
        self.width = width = config.width
        self.encoder = configured_network(config, spaces, width, gain=1.0)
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
