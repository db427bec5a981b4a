"""Counts in random subspaces: farroom's own bonus, made to outlast any noisy TV.

Each of several tables counts a state by a few of its inputs, drawn at random and rounded. Noise in
some inputs can split a state's count in a table only as many ways as that table's noisy inputs have
values, so its bonus still falls as 1 / sqrt(visits). The bonus comes from the upper quartile of the
counts, which favours the tables that drew least noise. No input is singled out, and nothing is
learned. The price is that states which differ in very few inputs share most of their counts.
"""

import math
from typing import Any

import torch
from pydantic import Field, PositiveFloat
from torch import Tensor

from farroom.api import Blueprint, Context, Fraction, Spaces, Transitions
from farroom_agents.bonuses.counts import count_bonus
from farroom_agents.parts.batches import in_pieces
from farroom_agents.parts.networks import frame_shape, newest_frame, unit_scale
from farroom_agents.parts.rewards import Bonus, BonusConfig

TABLE = 1 << 16


class SubspaceConfig(BonusConfig):
    tables: int = Field(16, ge=1, le=256, description="How many subspaces are counted.")
    inputs: int = Field(16, ge=1, le=1024, description="Inputs that each of them reads.")
    resolution: PositiveFloat = Field(1.0, description="Inputs are rounded to 1 / this.")
    quantile: Fraction = Field(0.75, description="Which of a state's counts sets its bonus.")

    @classmethod
    def defaults(cls, blueprint: Blueprint) -> dict[str, Any]:
        in_bytes = blueprint.spaces.dtype == torch.uint8
        return super().defaults(blueprint) | ({"resolution": 8.0} if in_bytes else {})


class SubspaceCounts(Bonus):
    """Rewards states whose parts have been seen seldom."""

    Config = SubspaceConfig
    config: SubspaceConfig
    saved = ("factors", "counts")

    def __init__(self, config: SubspaceConfig, context: Context) -> None:
        super().__init__(config, context)
        size, device = math.prod(frame_shape(context.spaces)), context.device
        read = torch.rand(size, config.tables, device=device).argsort(0) < config.inputs
        self.factors = torch.randint(TABLE, read.shape, device=device).double() * read
        self.counts = torch.zeros(config.tables * TABLE, dtype=torch.int64, device=device)
        self._offsets = TABLE * torch.arange(config.tables, device=device)

    @classmethod
    def memory_bytes(cls, config: SubspaceConfig, spaces: Spaces) -> int:
        return 8 * config.tables * TABLE

    def _buckets(self, rows: Tensor) -> Tensor:
        """[N, ...] -> [N, tables]."""
        frame = unit_scale(newest_frame(rows, self.context.spaces)).flatten(1)
        codes = (frame * self.config.resolution).round_().double() @ self.factors
        return (codes.long() & (TABLE - 1)) + self._offsets

    def observe(self, batch: Transitions) -> None:
        buckets = in_pieces(self._buckets, batch.final_observation).flatten()
        self.counts.index_add_(0, buckets, torch.ones_like(buckets))

    def reward(self, batch: Transitions) -> Tensor:
        counts = self.counts.take(in_pieces(self._buckets, batch.final_observation))
        rank = round(self.config.quantile * (self.config.tables - 1))
        return count_bonus(counts.sort(-1).values[..., rank].float())
