"""Random network distillation (Burda et al., 2018).

A state is novel while a trained network still fails to match a fixed random one on it.
Unlike the paper: vectors use perceptrons; units are ReLU; the predictor is one layer deeper than
the target, not two; it has its own optimiser, and makes one pass over `bonus_share` of a rollout
instead of taking a quarter of it in each epoch; and the whitening starts from the first rollout
rather than from a separate random walk.
"""

from dataclasses import replace

import torch
from pydantic import Field
from torch import Tensor, nn

from farroom.api import Context, Transitions
from farroom_agents.bonuses.prediction import PredictionBonus, PredictionConfig, squared_error
from farroom_agents.parts.networks import Network, frame_shape, linear, newest_frame, unit_scale
from farroom_agents.parts.normalisation import RunningMeanStd

WHITENING_LIMIT = 5.0


class RNDConfig(PredictionConfig):
    preset = "rnd"
    features: int = Field(32, ge=1, le=16_384, description="Width of the target network's output.")


class RND(PredictionBonus):
    """Rewards the error of a predictor of a fixed random network."""

    Config = RNDConfig
    saved = (*PredictionBonus.saved, "target", "moments")

    def __init__(self, config: RNDConfig, context: Context) -> None:
        shape, width = frame_shape(context.spaces), config.bonus_width
        whitened = replace(context.spaces, shape=shape, dtype=torch.float32, frames=1)
        predictor = nn.Sequential(
            Network(whitened, width, width),
            nn.ReLU(inplace=True),
            linear(width, config.features, 1.0),
        )
        super().__init__(config, context, predictor)
        self.target = Network(whitened, width, config.features).to(context.device)
        self.target.requires_grad_(False)
        self.moments = RunningMeanStd(shape, context.device)

    def _frame(self, observation: Tensor) -> Tensor:
        return unit_scale(newest_frame(observation, self.context.spaces))

    def observe(self, batch: Transitions) -> None:
        for rows in torch.split(batch.final_observation.flatten(0, 1), 4096):
            self.moments.add(self._frame(rows))

    def novelty(self, observation: Tensor) -> Tensor:
        frame = self.moments.whiten(self._frame(observation), WHITENING_LIMIT)
        return squared_error(self.model(frame), self.target(frame))

    def error(self, observation: Tensor, action: Tensor, after: Tensor) -> Tensor:
        return self.novelty(after)
