"""The intrinsic curiosity module (Pathak et al., 2017).

Features are learned by predicting the action between two observations, so they need keep only what
the agent can affect. The bonus is the error in predicting the next features.
Unlike the paper, and as in Burda et al. (2019), the forward loss does not shape the features, and
the bonus is divided by the deviation of its return. The encoder is the policy's kind of network.
"""

from typing import Any

import torch
from pydantic import Field
from torch import Tensor, nn

from farroom.api import Blueprint, Context
from farroom_agents.bonuses.prediction import PredictionBonus, PredictionConfig, squared_error
from farroom_agents.parts.actions import as_input
from farroom_agents.parts.kinds import kind_of
from farroom_agents.parts.networks import Network, perceptron


class ICMConfig(PredictionConfig):
    features: int = Field(32, ge=1, le=16_384, description="Width of the learned features.")

    @classmethod
    def defaults(cls, blueprint: Blueprint) -> dict[str, Any]:
        features = {"screen": 288, "ram": 128}.get(kind_of(blueprint), 32)
        return super().defaults(blueprint) | {"features": features}


class ICM(PredictionBonus):
    """Rewards the error of a forward model, in features learned by an inverse model."""

    Config = ICMConfig

    def __init__(self, config: ICMConfig, context: Context) -> None:
        spaces, width, features = context.spaces, config.bonus_width, config.features
        self.encoder = Network(spaces.shape, width, features)
        self.inverse = perceptron(2 * features, width, spaces.actions)
        self.forward = perceptron(features + spaces.actions, width, features)
        super().__init__(config, context, nn.ModuleList([self.encoder, self.inverse, self.forward]))

    def _surprise(self, now: Tensor, action: Tensor, then: Tensor) -> Tensor:
        given = torch.cat([now, as_input(action, self.context.spaces)], 1)
        return squared_error(self.forward(given), then)

    def error(self, observation: Tensor, action: Tensor, after: Tensor) -> Tensor:
        return self._surprise(self.encoder(observation), action, self.encoder(after))

    def loss(self, observation: Tensor, action: Tensor, after: Tensor) -> Tensor:
        """The two models share no weights, so under Adam their losses need no weighting."""
        spaces = self.context.spaces
        now, then = self.encoder(torch.cat([observation, after])).chunk(2)
        guess = self.inverse(torch.cat([now, then], 1))
        if spaces.continuous:
            inverse_loss = nn.functional.mse_loss(guess, as_input(action, spaces))
        else:
            inverse_loss = nn.functional.cross_entropy(guess, action)
        return inverse_loss + self._surprise(now.detach(), action, then.detach()).mean()
