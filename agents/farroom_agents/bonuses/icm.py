"""The intrinsic curiosity module (Pathak et al., 2017).

Features are learned by predicting the action between two observations, so they need keep only what
the agent can affect. The bonus is the error in predicting the next features.

Unlike the paper, and much as in Burda et al. (2019): features are normalised, the forward loss does
not shape them, the forward model predicts their change, and the bonus is divided by the deviation
of its return. Features learn slowly, or their own drift would be most of the error. The encoder is
the policy's kind of network.
"""

from typing import Any

import torch
from pydantic import Field, PositiveFloat
from torch import Tensor, nn

from farroom.api import Blueprint, Context, Diagnostics
from farroom_agents.bonuses.prediction import PredictionBonus, PredictionConfig, squared_error
from farroom_agents.parts.actions import as_input
from farroom_agents.parts.kinds import kind_of
from farroom_agents.parts.networks import Network, perceptron
from farroom_agents.parts.optimiser import Optimiser


class ICMConfig(PredictionConfig):
    features: int = Field(64, ge=1, le=16_384, description="Width of the learned features.")
    feature_learning_rate: PositiveFloat = Field(3e-5, description="The inverse model's step size.")

    @classmethod
    def defaults(cls, blueprint: Blueprint) -> dict[str, Any]:
        features = {"screen": 288, "ram": 128}.get(kind_of(blueprint), 64)
        return super().defaults(blueprint) | {"features": features}


class ICM(PredictionBonus):
    """Rewards the error of a forward model, in features learned by an inverse model."""

    Config = ICMConfig
    saved = (*PredictionBonus.saved, "feature_model", "feature_optimiser")

    def __init__(self, config: ICMConfig, context: Context) -> None:
        spaces, width, features = context.spaces, config.bonus_width, config.features
        super().__init__(config, context, perceptron(features + spaces.actions, width, features))
        self.encoder = nn.Sequential(
            Network(spaces, width, features), nn.LayerNorm(features, elementwise_affine=False)
        )
        self.inverse = perceptron(2 * features, width, spaces.actions)
        self.feature_model = nn.ModuleList([self.encoder, self.inverse]).to(context.device)
        self.feature_optimiser = Optimiser(self.feature_model, config.feature_learning_rate)

    def _surprise(self, now: Tensor, action: Tensor, then: Tensor) -> Tensor:
        given = torch.cat([now, as_input(action, self.context.spaces)], 1)
        return squared_error(self.model(given), then - now)

    def error(self, observation: Tensor, action: Tensor, after: Tensor) -> Tensor:
        return self._surprise(self.encoder(observation), action, self.encoder(after))

    def fit(self, observation: Tensor, action: Tensor, after: Tensor) -> Diagnostics:
        spaces = self.context.spaces
        now, then = self.encoder(torch.cat([observation, after])).chunk(2)
        guess = self.inverse(torch.cat([now, then], 1))
        if spaces.continuous:
            inverse_loss = nn.functional.mse_loss(guess, as_input(action, spaces))
        else:
            inverse_loss = nn.functional.cross_entropy(guess, action)
        surprise = self._surprise(now.detach(), action, then.detach())
        return {
            "inverse_loss": self.feature_optimiser.minimise(inverse_loss),
            "bonus_loss": self.optimiser.minimise(surprise.mean()),
        }
