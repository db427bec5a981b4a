"""What the bonuses that reward a network's error share."""

from abc import abstractmethod
from typing import Any, ClassVar

from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor, nn

from farroom.api import Context, Diagnostics, Transitions
from farroom_agents.parts.batches import in_pieces, minibatches
from farroom_agents.parts.networks import set_precision
from farroom_agents.parts.optimiser import Optimiser
from farroom_agents.parts.rewards import Bonus, BonusConfig


class PredictionConfig(BonusConfig):
    preset = "prediction"
    bonus_width: int = Field(
        128, ge=1, le=16_384, description="Units in the bonus's hidden layers."
    )
    bonus_learning_rate: PositiveFloat = Field(
        3e-3, description="Learning rate of the bonus's network."
    )
    bonus_batch_size: PositiveInt = Field(128, description="Samples in one minibatch of the bonus.")
    bonus_share: float = Field(
        0.25, gt=0, le=1, description="Share of new steps that the bonus trains on."
    )


def squared_error(predicted: Tensor, target: Tensor) -> Tensor:
    """Mean squared error per row: [N, F], [N, F] -> [N]."""
    return (predicted - target).square().mean(1)


class PredictionBonus(Bonus):
    """Rewards `error`, which takes rows [N, ...], and trains `model` to lower it."""

    config: PredictionConfig
    saved: ClassVar[tuple[str, ...]] = ("model", "optimiser")

    def __init__(self, config: Any, context: Context, model: nn.Module) -> None:
        super().__init__(config, context)
        self.model = model.to(context.device)
        set_precision(model, config, context)
        self.optimiser = Optimiser(model, config.bonus_learning_rate)

    @abstractmethod
    def error(self, observation: Tensor, action: Tensor, after: Tensor) -> Tensor: ...

    def fit(self, observation: Tensor, action: Tensor, after: Tensor) -> Diagnostics:
        return {
            "bonus_loss": self.optimiser.minimise(self.error(observation, action, after).mean())
        }

    def reward(self, batch: Transitions) -> Tensor:
        return in_pieces(self.error, batch.observation, batch.action, batch.final_observation)

    def update(self, batch: Transitions) -> Diagnostics:
        for rows in minibatches(batch, self.config.bonus_batch_size, self.config.bonus_share):
            diagnostics = self.fit(*rows)
        return diagnostics
