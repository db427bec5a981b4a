"""The intrinsic curiosity module (Pathak et al., 2017).

Features are learned by predicting the action between two observations, so they need keep only what
the agent can affect. The bonus is the error in predicting the next features.

Unlike the paper, and much as in Burda et al. (2019): features are normalised, the forward loss does
not shape them, the forward model predicts their change, and the bonus is divided by the deviation
of its return. Features learn slowly, or their own drift would be most of the error. The encoder is
the policy's kind of network.

The inverse model has no use for a TV, but nothing in its loss removes one either, and however
little of it is left in the features outweighs in the end all that can be learned. `input_cost`,
which is not in the paper, puts a gate on each input and charges for it, so that useless inputs are
shut out.
"""

import torch
from pydantic import Field, NonNegativeFloat
from torch import Tensor

from farroom.api import Context, Diagnostics, Spaces
from farroom_agents.bonuses.prediction import PredictionBonus, PredictionConfig, squared_error
from farroom_agents.parts.actions import as_input
from farroom_agents.parts.inverse import InverseModel
from farroom_agents.parts.networks import mlp, set_precision
from farroom_agents.parts.optimiser import Optimiser


class ICMConfig(PredictionConfig):
    preset = "icm"
    features: int = Field(64, ge=1, le=16_384, description="Width of the learned features.")
    feature_learning_rate: NonNegativeFloat = Field(
        3e-5, description="Learning rate of the features. At 0 they stay random."
    )
    input_cost: NonNegativeFloat = Field(
        0.0, description="L1 penalty on a gate for each input. At 0 there are no gates."
    )


class ICM(PredictionBonus):
    """Rewards the error of a forward model, in features learned by an inverse model."""

    Config = ICMConfig
    config: ICMConfig
    saved = (*PredictionBonus.saved, "feature_model", "feature_optimiser")

    def __init__(self, config: ICMConfig, context: Context) -> None:
        spaces, width, features = context.spaces, config.bonus_width, config.features
        super().__init__(config, context, mlp(features + spaces.actions, width, features))
        self.feature_model = InverseModel(spaces, width, features, config.input_cost)
        set_precision(self.feature_model, config, context)
        self.feature_optimiser = Optimiser(
            self.feature_model.to(context.device), config.feature_learning_rate
        )

    @classmethod
    def unsuitable(cls, config: ICMConfig, spaces: Spaces) -> str | None:
        in_bits = spaces.dtype == torch.uint8 and not spaces.pixels
        return "input_cost cannot gate bytes of memory" if config.input_cost and in_bits else None

    def _surprise(self, now: Tensor, action: Tensor, then: Tensor) -> Tensor:
        given = torch.cat([now, as_input(action, self.context.spaces)], 1)
        return squared_error(self.model(given), then - now)

    def error(self, observation: Tensor, action: Tensor, after: Tensor) -> Tensor:
        encode = self.feature_model.encode
        return self._surprise(encode(observation), action, encode(after))

    def fit(self, observation: Tensor, action: Tensor, after: Tensor) -> Diagnostics:
        now, then = self.feature_model.encode(torch.cat([observation, after])).chunk(2)
        inverse_loss = self.feature_model.loss(now, action, then)
        surprise = self._surprise(now.detach(), action, then.detach())
        return {
            "inverse_loss": self.feature_optimiser.minimise(inverse_loss),
            "bonus_loss": self.optimiser.minimise(surprise.mean()),
        }
