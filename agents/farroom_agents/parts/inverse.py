"""Features learned by predicting the action between two observations (Pathak et al., 2017)."""

import torch
from torch import Tensor, nn

from farroom.api import Spaces
from farroom_agents.parts.actions import as_input
from farroom_agents.parts.networks import Network, perceptron


class InverseModel(nn.ModuleList):
    """An encoder with normalised features, and the head that trains it."""

    def __init__(self, spaces: Spaces, width: int, features: int) -> None:
        normalise = nn.LayerNorm(features, elementwise_affine=False)
        encoder = nn.Sequential(Network(spaces, width, features), normalise)
        super().__init__([encoder, perceptron(2 * features, width, spaces.actions)])
        self._spaces = spaces

    def encode(self, observation: Tensor) -> Tensor:
        features: Tensor = self[0](observation)
        return features

    def loss(self, now: Tensor, action: Tensor, then: Tensor) -> Tensor:
        """From the features before and after each action."""
        guess = self[1](torch.cat([now, then], 1))
        if self._spaces.continuous:
            return nn.functional.mse_loss(guess, as_input(action, self._spaces))
        return nn.functional.cross_entropy(guess, action)
