"""Telling whether two observations are exactly the same."""

import math

import torch
from torch import Tensor


class Fingerprints:
    """Rows [N, *shape] -> [N] int64, equal for equal rows and almost never otherwise."""

    def __init__(self, shape: tuple[int, ...], device: torch.device) -> None:
        generator = torch.Generator().manual_seed(0)
        self._factors = torch.randint(1 << 62, (math.prod(shape),), generator=generator).to(device)

    def __call__(self, rows: Tensor) -> Tensor:
        if rows.is_floating_point():
            rows = (rows + 0.0).view(torch.int32)  # The sum turns -0.0 into 0.0.
        return (rows.flatten(1) * self._factors).sum(1)
