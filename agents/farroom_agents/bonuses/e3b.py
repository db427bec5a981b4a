"""Exploration by elliptical episodic bonuses (Henaff et al., 2022).

    f(s')^T (ridge * I + sum of f f^T over the episode's earlier states)^-1 f(s')

The features f are an inverse model's. With one-hot features this is 1 / (ridge + visits). Unlike
the paper, the learner is not IMPALA, features have unit length, an episode's first state is left
out of the sum, and the bonus is divided by the deviation of its return.
"""

import math
from collections.abc import Callable

import torch
from pydantic import Field, PositiveFloat
from torch import Tensor

from farroom.api import Context, Diagnostics, Spaces, Transitions
from farroom_agents.bonuses.prediction import PredictionConfig
from farroom_agents.parts.batches import in_pieces, minibatches
from farroom_agents.parts.episodic import EpisodeMemory
from farroom_agents.parts.inverse import InverseModel
from farroom_agents.parts.optimiser import Optimiser
from farroom_agents.parts.rewards import Bonus


class E3BConfig(PredictionConfig):
    features: int = Field(64, ge=1, le=1024, description="Width of the learned features.")
    ridge: PositiveFloat = Field(
        0.1, description="Ridge term (lambda) of the episode's covariance."
    )


def elliptical_bonus(inverse: Tensor, feature: Tensor) -> tuple[Tensor, Tensor]:
    """The bonus [B], and the inverse covariance [B, F, F] with the feature [B, F] added to it.

    The update is Sherman and Morrison's.
    """
    direction = torch.bmm(inverse, feature[:, :, None])
    bonus = torch.bmm(feature[:, None], direction)
    return bonus.view(-1), torch.addcmul(inverse, direction, direction.mT / (1 + bonus), value=-1)


class Ellipses(EpisodeMemory):
    """Remembers an inverse covariance [B, F, F]."""

    def __init__(
        self, encode: Callable[[Tensor], Tensor], config: E3BConfig, context: Context
    ) -> None:
        self._encode = encode
        self._empty = torch.eye(config.features, device=context.device) / config.ridge
        super().__init__(context.copies, context.device)

    def blank(self, copies: int, device: torch.device) -> Tensor:
        return self._empty.repeat(copies, 1, 1)

    def walk(self, batch: Transitions, memory: Tensor) -> tuple[Tensor, Tensor]:
        features, bonuses = in_pieces(self._encode, batch.final_observation), []
        for feature, done in zip(features, batch.done[..., None, None].float(), strict=True):
            bonus, memory = elliptical_bonus(memory, feature)
            bonuses.append(bonus)
            memory.lerp_(self._empty, done)
        return torch.stack(bonuses), memory


class E3B(Bonus):
    """Rewards states unlike those that the episode has seen."""

    Config = E3BConfig
    config: E3BConfig
    memoryless = False
    saved = ("model", "optimiser", "ellipses")

    def __init__(self, config: E3BConfig, context: Context) -> None:
        super().__init__(config, context)
        self.model = InverseModel(context.spaces, config.bonus_width, config.features)
        self.optimiser = Optimiser(self.model.to(context.device), config.bonus_learning_rate)
        self.ellipses = Ellipses(self._unit_features, config, context)

    @classmethod
    def memory_bytes(cls, config: E3BConfig, spaces: Spaces) -> int:
        return 12 * config.copies * config.features**2

    def _unit_features(self, observation: Tensor) -> Tensor:
        return self.model.encode(observation) / math.sqrt(self.config.features)

    def observe(self, batch: Transitions) -> None:
        self.ellipses.observe(batch)

    def reward(self, batch: Transitions) -> Tensor:
        return self.ellipses.novelty(batch)

    def update(self, batch: Transitions) -> Diagnostics:
        config = self.config
        for observation, action, after in minibatches(
            batch, config.bonus_batch_size, config.bonus_share
        ):
            now, then = self.model.encode(torch.cat([observation, after])).chunk(2)
            loss = self.optimiser.minimise(self.model.loss(now, action, then))
        return {"inverse_loss": loss}
