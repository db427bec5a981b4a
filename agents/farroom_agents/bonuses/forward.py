"""Curiosity about the raw next observation (Schmidhuber, 1991; "pixels" in Burda et al., 2019).

What cannot be predicted stays rewarding for ever, so this is the curiosity that a noisy TV traps.
The model predicts the change in the newest frame, through a dense layer even for pixels.
"""

import math

import torch
from torch import Tensor, nn

from farroom.api import Context
from farroom_agents.bonuses.prediction import PredictionBonus, PredictionConfig, squared_error
from farroom_agents.parts.actions import as_input
from farroom_agents.parts.networks import (
    Network,
    frame_shape,
    mlp,
    newest_frame,
    unit_scale,
)


class ForwardPrediction(PredictionBonus):
    """Rewards the error in predicting the raw next observation."""

    Config = PredictionConfig

    def __init__(self, config: PredictionConfig, context: Context) -> None:
        spaces, width = context.spaces, config.bonus_width
        self.encoder = Network(spaces, width, width)
        self.decoder = mlp(width + spaces.actions, width, math.prod(frame_shape(spaces)))
        super().__init__(config, context, nn.ModuleList([self.encoder, self.decoder]))

    def error(self, observation: Tensor, action: Tensor, after: Tensor) -> Tensor:
        spaces = self.context.spaces
        now, then = (unit_scale(newest_frame(x, spaces)).flatten(1) for x in (observation, after))
        given = torch.cat([self.encoder(observation), as_input(action, spaces)], 1)
        return squared_error(self.decoder(given), then - now)
