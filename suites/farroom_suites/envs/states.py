"""What the tensor programs share for the grants `state_resets` and `true_state`."""

from collections.abc import Sequence

import torch
from torch import Tensor


def put(where: Tensor, snapshots: Tensor, fields: Sequence[Tensor]) -> None:
    """Overwrite the marked rows of each field [B] with its column of `snapshots` [B, fields]."""
    for field, column in zip(fields, snapshots.unbind(1), strict=True):
        field.copy_(torch.where(where, column, field))


def true_state(room: Tensor, cell: Tensor) -> Tensor:
    """[B, TrueState], for a world of one level with nothing to carry and no lives."""
    zero = torch.zeros_like(room)
    return torch.stack([zero, room, zero, cell, zero], 1).long()
