"""Features learned by predicting the action between two observations (Pathak et al., 2017)."""

import torch
from torch import Tensor, nn

from farroom.api import Spaces
from farroom_agents.parts.actions import as_input
from farroom_agents.parts.networks import Network, mlp, unit_scale

GATE_SPEED = 30.0
"""Gates must shut well within a run, at a step size that suits the features."""


class Gates(nn.Module):
    """Multiplies each input by a number from 0 to 1. One that reaches 0 stays shut."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        super().__init__()
        self.closure = nn.Parameter(torch.full(shape, 1e-4))

    def openings(self) -> Tensor:
        return (1 - GATE_SPEED * self.closure.abs()).clamp(min=0)

    def forward(self, observation: Tensor) -> Tensor:
        return unit_scale(observation) * self.openings()


class InverseModel(nn.ModuleList):
    """An encoder with normalised features, and the head that trains it."""

    def __init__(self, spaces: Spaces, width: int, features: int, input_cost: float = 0) -> None:
        normalise = nn.LayerNorm(features, elementwise_affine=False)
        encoder = nn.Sequential(Network(spaces, width, features), normalise)
        super().__init__([encoder, mlp(2 * features, width, spaces.actions)])
        self._spaces, self._input_cost = spaces, input_cost
        self.gates = Gates(spaces.shape) if input_cost else None

    def encode(self, observation: Tensor) -> Tensor:
        features: Tensor = self[0](self.gates(observation) if self.gates else observation)
        return features

    def loss(self, now: Tensor, action: Tensor, then: Tensor) -> Tensor:
        """From the features before and after each action."""
        guess = self[1](torch.cat([now, then], 1))
        if self._spaces.continuous:
            loss = nn.functional.mse_loss(guess, as_input(action, self._spaces))
        else:
            loss = nn.functional.cross_entropy(guess, action)
        return loss + self._input_cost * self.gates.openings().sum() if self.gates else loss
