"""Counting by SimHash (Tang et al., 2017): the signs of random projections are a state's code.

Unlike the paper's dictionary, codes are hashed again into a fixed table, which keeps counting on
the device; two codes share a count with a chance of one in a million. Bytes are centred first.
"""

import math

import torch
from torch import Tensor

from farroom.api import Stateful
from farroom_agents.parts.batches import in_pieces

TABLE = 1 << 20


class SimHash(Stateful):
    saved = ("projection", "multipliers", "counts")

    def __init__(self, shape: tuple[int, ...], bits: int, device: torch.device) -> None:
        self.projection = torch.randn(math.prod(shape), bits, device=device)
        self.multipliers = torch.randint(TABLE, (bits,), device=device).double()
        self.counts = torch.zeros(TABLE, dtype=torch.int64, device=device)

    def _bucket(self, rows: Tensor) -> Tensor:
        centred = rows.float() - 127.5 if rows.dtype == torch.uint8 else rows
        code = (centred.flatten(1) @ self.projection).gt_(0)
        return (code.double() @ self.multipliers).long() & (TABLE - 1)

    def add(self, frames: Tensor) -> None:
        """frames: [T, B, ...]."""
        buckets = in_pieces(self._bucket, frames).flatten()
        self.counts.index_add_(0, buckets, torch.ones_like(buckets))

    def visits(self, frames: Tensor) -> Tensor:
        """[T, B, ...] -> [T, B]."""
        return self.counts.take(in_pieces(self._bucket, frames)).float()
