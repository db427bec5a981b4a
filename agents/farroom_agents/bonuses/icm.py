"""The intrinsic curiosity module (Pathak et al., 2017).

Features are learned by predicting the action between two observations, so they need keep only what
the agent can affect. The bonus is the error in predicting the next features.

Unlike the paper, and much as in Burda et al. (2019): features are normalised, the forward model
predicts their change, and the bonus is divided by the deviation of its return. Features learn
slowly, or their own drift would be most of the error. The encoder is the policy's kind of network.
The action multiplies the forward model's hidden units (Oh et al., 2015). Given as one more input,
it left familiar steps nearly as surprising as new ones. On vectors and RAM, the built-in agents are
paid only at an episode's first visit to a state.

The inverse model has no use for a TV, but nothing in its loss removes one. The forward loss does,
as in the paper, if `forward_weight` lets it shape the features. Here it is divided by their
variance, or they would drop the scenery too, and new places would look like old ones. A small
`input_scale` helps: an input then counts only once learning has found a use for it. `input_cost`
puts a gate on each input and charges for it. None of these three is in the paper.
"""

import math

import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat
from torch import Tensor, nn

from farroom.api import Context, Diagnostics, Spaces
from farroom_agents.bonuses.prediction import PredictionBonus, PredictionConfig, squared_error
from farroom_agents.parts.actions import as_input
from farroom_agents.parts.inverse import InverseModel
from farroom_agents.parts.networks import linear, set_precision
from farroom_agents.parts.optimiser import Optimiser

LEAST_VARIANCE = 1e-3


class ICMConfig(PredictionConfig):
    preset = "icm"
    features: int = Field(64, ge=1, le=16_384, description="Width of the learned features.")
    feature_learning_rate: NonNegativeFloat = Field(
        3e-5, description="Learning rate of the features. At 0 they stay random."
    )
    forward_weight: NonNegativeFloat = Field(
        0.0, description="Weight of the forward loss on the features, beside the inverse loss's 1."
    )
    input_scale: PositiveFloat = Field(
        1.0, description="Factor on the initial weights of the encoder's first layer."
    )
    input_cost: NonNegativeFloat = Field(
        0.0, description="L1 penalty on a gate for each input. At 0 there are no gates."
    )


class ForwardModel(nn.Module):
    """Features [N, F] and actions [N, A] -> the change in the features [N, F]."""

    def __init__(self, features: int, actions: int, width: int) -> None:
        super().__init__()
        self.hidden, self.head = linear(features, width), linear(width, features, 1.0)
        self.factors = linear(actions, width, math.sqrt(width))

    def forward(self, features: Tensor, action: Tensor) -> Tensor:
        change: Tensor = self.head(self.hidden(features).relu_() * self.factors(action))
        return change


class ICM(PredictionBonus):
    """Rewards the error of a forward model, in features learned by an inverse model."""

    Config = ICMConfig
    config: ICMConfig
    saved = (*PredictionBonus.saved, "feature_model", "feature_optimiser")

    def __init__(self, config: ICMConfig, context: Context) -> None:
        spaces, width, features = context.spaces, config.bonus_width, config.features
        super().__init__(config, context, ForwardModel(features, spaces.actions, 2 * width))
        self.feature_model = InverseModel(spaces, width, features, config.input_cost)
        next(self.feature_model.parameters()).detach().mul_(config.input_scale)
        set_precision(self.feature_model, config, context)
        self.feature_optimiser = Optimiser(
            self.feature_model.to(context.device), config.feature_learning_rate
        )

    @classmethod
    def unsuitable(cls, config: ICMConfig, spaces: Spaces) -> str | None:
        in_bits = spaces.dtype == torch.uint8 and not spaces.pixels
        return "input_cost cannot gate bytes of memory" if config.input_cost and in_bits else None

    def _surprise(self, now: Tensor, action: Tensor, then: Tensor) -> Tensor:
        return squared_error(self.model(now, as_input(action, self.context.spaces)), then - now)

    def error(self, observation: Tensor, action: Tensor, after: Tensor) -> Tensor:
        encode = self.feature_model.encode
        return self._surprise(encode(observation), action, encode(after))

    def fit(self, observation: Tensor, action: Tensor, after: Tensor) -> Diagnostics:
        now, then = self.feature_model.encode(torch.cat([observation, after])).chunk(2)
        inverse_loss = self.feature_model.loss(now, action, then)
        loss = inverse_loss
        if self.config.forward_weight:
            variance = then.var(0, correction=0).mean() + LEAST_VARIANCE
            unexplained = self._surprise(now, action, then).mean() / variance
            loss = loss + self.config.forward_weight * unexplained
        self.feature_optimiser.step(loss)
        surprise = self._surprise(now.detach(), action, then.detach())
        return {
            "inverse_loss": inverse_loss.detach(),
            "bonus_loss": self.optimiser.minimise(surprise.mean()),
        }
