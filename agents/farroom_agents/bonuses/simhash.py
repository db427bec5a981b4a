"""Counting by SimHash (Tang et al., 2017): the signs of random projections are a state's code.

Unlike the paper's dictionary, codes are hashed again into a fixed table, which keeps counting on
the device; two codes share a count with a chance of one in a million.
Planes through the origin miss observations that lie far from it, as RAM does, so with `standardise`
they are placed among the first rollout's observations.
"""

import math

import torch
from torch import Tensor

from farroom.api import Stateful
from farroom_agents.parts.batches import in_pieces

TABLE = 1 << 20


class SimHash(Stateful):
    saved = ("projection", "offset", "multipliers", "counts", "_placed")

    def __init__(
        self, shape: tuple[int, ...], bits: int, device: torch.device, *, standardise: bool
    ) -> None:
        self.projection = torch.randn(math.prod(shape), bits, device=device)
        self.offset = torch.zeros(bits, device=device)
        self.multipliers = torch.randint(TABLE, (bits,), device=device).double()
        self.counts = torch.zeros(TABLE, dtype=torch.int64, device=device)
        self._placed = not standardise

    def _place(self, rows: Tensor) -> None:
        """Scale the planes to these rows' spread, and pass each close by one of the rows."""
        rows = rows.flatten(1).float()
        spread = rows.std(0, correction=0)
        self.projection /= torch.where(spread > 0, spread, 1)[:, None]
        anchors = torch.randint(len(rows), self.offset.shape, device=rows.device)
        through = (rows.index_select(0, anchors) * self.projection.T).sum(1)
        self.offset.copy_(torch.randn_like(through) - through)
        self._placed = True

    def bucket(self, rows: Tensor) -> Tensor:
        code = torch.addmm(self.offset, rows.flatten(1).float(), self.projection).gt_(0)
        return (code.double() @ self.multipliers).long() & (TABLE - 1)

    def add(self, frames: Tensor) -> None:
        """frames: [T, B, ...]."""
        if not self._placed:
            self._place(frames.flatten(0, 1))
        buckets = in_pieces(self.bucket, frames).flatten()
        self.counts.index_add_(0, buckets, torch.ones_like(buckets))

    def visits(self, frames: Tensor) -> Tensor:
        """[T, B, ...] -> [T, B]."""
        return self.counts.take(in_pieces(self.bucket, frames)).float()
