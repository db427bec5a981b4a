"""Random network distillation (Burda et al., 2018).

A state is novel while a trained network still fails to match a fixed random one on it.
Unlike the paper, the predictor has its own optimiser, and makes one pass over `bonus_share` of a
rollout instead of taking a quarter of it in each epoch. By default its networks are also the
policy's kind, with a predictor one layer deeper than the target, and the whitening starts from the
first rollout. `bonus_architecture = "rnd"` and the learner's `warm_up` restore the paper's.
"""

from dataclasses import replace
from typing import Literal

import torch
from pydantic import Field
from torch import Tensor, nn

from farroom.api import Context, Spaces, Transitions
from farroom_agents.bonuses.prediction import PredictionBonus, PredictionConfig, squared_error
from farroom_agents.parts.networks import (
    Network,
    frame_shape,
    linear,
    newest_frame,
    set_precision,
    unit_scale,
)
from farroom_agents.parts.normalisation import RunningMeanStd
from farroom_agents.parts.rnd_networks import Convolutional
from farroom_agents.presets import kind_of

WHITENING_LIMIT = 5.0


class RNDConfig(PredictionConfig):
    preset = "rnd"
    features: int = Field(32, ge=1, le=16_384, description="Width of the target network's output.")
    bonus_architecture: Literal["plain", "rnd"] = Field(
        "plain", description='"rnd": on a screen, the predictor and target of Burda et al. (2018).'
    )


def _networks(config: RNDConfig, spaces: Spaces) -> tuple[nn.Module, nn.Module]:
    """The predictor and the target."""
    width, features = config.bonus_width, config.features
    if config.bonus_architecture == "rnd":
        deep = Convolutional(spaces.shape, [width, width, features])
        return deep, Convolutional(spaces.shape, [features])
    layers = Network(spaces, width, width), nn.ReLU(inplace=True), linear(width, features, 1.0)
    return nn.Sequential(*layers), Network(spaces, width, features)


class RND(PredictionBonus):
    """Rewards the error of a predictor of a fixed random network."""

    Config = RNDConfig
    saved = (*PredictionBonus.saved, "target", "moments")

    def __init__(self, config: RNDConfig, context: Context) -> None:
        shape = frame_shape(context.spaces)
        whitened = replace(context.spaces, shape=shape, dtype=torch.float32, frames=1)
        whitened = replace(whitened, pictures=tuple(p._replace(high=1) for p in whitened.pictures))
        predictor, target = _networks(config, whitened)
        super().__init__(config, context, predictor)
        self.target = target.to(context.device)
        self.target.requires_grad_(False)
        set_precision(self.target, config, context)
        self.moments = RunningMeanStd(shape, context.device)

    @classmethod
    def unsuitable(cls, config: RNDConfig, spaces: Spaces) -> str | None:
        fits = config.bonus_architecture == "plain" or kind_of(spaces) == "screen"
        return None if fits else 'bonus_architecture = "rnd" needs a picture of at least 64 by 64'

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
