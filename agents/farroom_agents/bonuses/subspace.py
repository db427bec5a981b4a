"""Counts in random subspaces: farroom's own bonus, made to outlast any noisy TV.

Each of several tables counts a state by a few of its inputs, drawn at random and rounded. Noise in
some inputs can split a state's count in a table only as many ways as that table's noisy inputs have
values, so its bonus still falls as 1 / sqrt(visits). The bonus comes from the upper quartile of the
counts, which favours the tables that drew least noise. The price is that states which differ in
very few inputs share most of their counts.

That bounds a TV's pull but does not end it. So an input that proves to be all but unrelated to its
own value a step before is dropped from every table, for good. Nothing says beforehand which those
are.
"""

import math

import torch
from pydantic import Field, PositiveFloat
from torch import Tensor

from farroom.api import Context, Fraction, Spaces, Transitions
from farroom_agents.bonuses.counts import count_bonus
from farroom_agents.parts.batches import in_pieces, minibatches
from farroom_agents.parts.networks import frame_shape, newest_frame, unit_scale
from farroom_agents.parts.normalisation import RunningMeanStd
from farroom_agents.parts.rewards import Bonus, BonusConfig

TABLE = 1 << 16
EVIDENCE = 1000
"""Changes that an input must have made before it is judged."""


class SubspaceConfig(BonusConfig):
    preset = "subspace"
    tables: int = Field(16, ge=1, le=256, description="How many subspaces are counted.")
    inputs: int = Field(16, ge=1, le=1024, description="Inputs in each subspace.")
    resolution: PositiveFloat = Field(1.0, description="Inputs are rounded to 1 / this.")
    least_persistence: float = Field(
        0.25, le=1, description="Drop an input whose one-step autocorrelation is below this."
    )
    quantile: Fraction = Field(
        0.75, description="The quantile of a state's counts that sets its bonus."
    )


def persistence(variance: Tensor, squared_change: Tensor) -> Tensor:
    """The correlation of each input with itself a step later, from its mean squared change."""
    return 1 - squared_change / (2 * variance + 1e-12)


class SubspaceCounts(Bonus):
    """Rewards states whose parts have been seen seldom."""

    Config = SubspaceConfig
    config: SubspaceConfig
    saved = ("factors", "counts", "_values", "_changes", "_changed")

    def __init__(self, config: SubspaceConfig, context: Context) -> None:
        super().__init__(config, context)
        size, device = math.prod(frame_shape(context.spaces)), context.device
        read = torch.rand(size, config.tables, device=device).argsort(0) < config.inputs
        self.factors = torch.randint(TABLE, read.shape, device=device).double() * read
        self.counts = torch.zeros(config.tables * TABLE, dtype=torch.int64, device=device)
        self._values, self._changes = (
            RunningMeanStd((size,), device),
            RunningMeanStd((size,), device),
        )
        self._changed = torch.zeros(size, dtype=torch.int64, device=device)
        self._offsets = TABLE * torch.arange(config.tables, device=device)

    @classmethod
    def memory_bytes(cls, config: SubspaceConfig, spaces: Spaces) -> int:
        return 8 * config.tables * TABLE

    def _rounded(self, rows: Tensor) -> Tensor:
        frame = unit_scale(newest_frame(rows, self.context.spaces)).flatten(1)
        return (frame * self.config.resolution).round_()

    def _drop_noise(self, batch: Transitions) -> None:
        for rows in minibatches(batch, 4096, 1.0):
            before, after = self._rounded(rows[0]), self._rounded(rows[2])
            self._values.add(after)
            self._changes.add((after - before).square_())
            self._changed += (after != before).sum(0)
        fickle = (
            persistence(self._values.variance, self._changes.mean) < self.config.least_persistence
        )
        self.factors.masked_fill_((fickle & (self._changed >= EVIDENCE))[:, None], 0)

    def _buckets(self, rows: Tensor) -> Tensor:
        """[N, ...] -> [N, tables]."""
        codes = self._rounded(rows).double() @ self.factors
        return (codes.long() & (TABLE - 1)) + self._offsets

    def observe(self, batch: Transitions) -> None:
        self._drop_noise(batch)
        buckets = in_pieces(self._buckets, batch.final_observation).flatten()
        self.counts.index_add_(0, buckets, torch.ones_like(buckets))

    def reward(self, batch: Transitions) -> Tensor:
        counts = self.counts.take(in_pieces(self._buckets, batch.final_observation))
        rank = round(self.config.quantile * (self.config.tables - 1))
        return count_bonus(counts.sort(-1).values[..., rank].float())
