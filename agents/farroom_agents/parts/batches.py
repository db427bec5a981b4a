"""Cutting a rollout into pieces that a network can take."""

import math
from collections.abc import Callable, Iterator

import torch
from torch import Tensor

from farroom.api import Transitions

# Floats of input per pass: a CPU is fastest while activations stay in its cache.
_CPU_PIECE, _GPU_PIECE = 1 << 17, 1 << 26


def in_pieces(function: Callable[..., Tensor], *fields: Tensor) -> Tensor:
    """Apply a function of rows [N, ...] to fields [T, B, ...], without gradients."""
    rows = [field.flatten(0, 1) for field in fields]
    size = max(64, (_CPU_PIECE if rows[0].is_cpu else _GPU_PIECE) // rows[0][0].numel())
    with torch.no_grad():
        pieces = zip(*(torch.split(field, size) for field in rows), strict=True)
        result = torch.cat([function(*piece) for piece in pieces])
    return result.view(*fields[0].shape[:2], *result.shape[1:])


def shuffled(count: int, size: int, device: torch.device, share: float = 1.0) -> list[Tensor]:
    """Indices of near-equal minibatches of at most `size`, over a random share of `count` rows."""
    chosen = max(1, round(count * share))
    order = torch.randperm(count, device=device)[:chosen]
    return list(order.tensor_split(math.ceil(chosen / size)))


def minibatches(
    batch: Transitions, size: int, share: float
) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
    """Observations, actions and what they led to, [N, ...], from a random share of the batch."""
    fields = (batch.observation, batch.action, batch.final_observation)
    observation, action, after = (field.flatten(0, 1) for field in fields)
    for index in shuffled(len(action), size, action.device, share):
        yield (
            observation.index_select(0, index),
            action.index_select(0, index),
            after.index_select(0, index),
        )
