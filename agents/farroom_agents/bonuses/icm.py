"""The intrinsic curiosity module (Pathak et al., 2017).

Features are learned by predicting the action between two observations, so they need keep only what
the agent can affect. The bonus is the error in predicting the next features.

Unlike the paper, and much as in Burda et al. (2019): features are normalised, the forward model
predicts their change, and the bonus is divided by the deviation of its return. The encoder is the
policy's kind of network.
"""

from typing import Any

import torch
from pydantic import Field, NonNegativeFloat
from torch import Tensor

from farroom.api import Blueprint, Context, Diagnostics
from farroom_agents.bonuses.prediction import PredictionBonus, PredictionConfig, squared_error
from farroom_agents.parts.actions import as_input
from farroom_agents.parts.inverse import InverseModel
from farroom_agents.parts.kinds import kind_of
from farroom_agents.parts.networks import perceptron
from farroom_agents.parts.optimiser import Optimiser


class ICMConfig(PredictionConfig):
    features: int = Field(64, ge=1, le=16_384, description="Width of the learned features.")
    feature_learning_rate: NonNegativeFloat = Field(
        3e-5, description="The features' step size. At 0 they stay random."
    )
    forward_weight: NonNegativeFloat = Field(
        0.0, description="Weight of the forward loss, beside the inverse's, in shaping features."
    )

    @classmethod
    def defaults(cls, blueprint: Blueprint) -> dict[str, Any]:
        features = {"screen": 288, "ram": 128}.get(kind_of(blueprint), 64)
        return super().defaults(blueprint) | {"features": features}


class ICM(PredictionBonus):
    """Rewards the error of a forward model, in features learned by an inverse model."""

    Config = ICMConfig
    config: ICMConfig
    saved = (*PredictionBonus.saved, "feature_model", "feature_optimiser")

    def __init__(self, config: ICMConfig, context: Context) -> None:
        spaces, width, features = context.spaces, config.bonus_width, config.features
        super().__init__(config, context, perceptron(features + spaces.actions, width, features))
        self.feature_model = InverseModel(spaces, width, features).to(context.device)
        self.feature_optimiser = Optimiser(self.feature_model, config.feature_learning_rate)

    def _surprise(self, now: Tensor, action: Tensor, then: Tensor) -> Tensor:
        given = torch.cat([now, as_input(action, self.context.spaces)], 1)
        return squared_error(self.model(given), then - now)

    def error(self, observation: Tensor, action: Tensor, after: Tensor) -> Tensor:
        encode = self.feature_model.encode
        return self._surprise(encode(observation), action, encode(after))

    def fit(self, observation: Tensor, action: Tensor, after: Tensor) -> Diagnostics:
        now, then = self.feature_model.encode(torch.cat([observation, after])).chunk(2)
        loss = inverse_loss = self.feature_model.loss(now, action, then)
        if weight := self.config.forward_weight:
            loss = loss + weight * self._surprise(now, action, then).mean()
        self.feature_optimiser.minimise(loss)
        surprise = self._surprise(now.detach(), action, then.detach())
        return {
            "inverse_loss": inverse_loss.detach(),
            "bonus_loss": self.optimiser.minimise(surprise.mean()),
        }
