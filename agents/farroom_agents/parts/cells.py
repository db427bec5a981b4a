"""A learned filter that reduces an emulator's memory to a cell: where the agent is, and what holds.

Timers and enemies in memory are a noisy TV. A cell keeps the agent's position, coarsened, and the
bytes that almost never change, which turn out to be such things as the room, the keys and the
score. Tang et al. (2017) chose such bytes by hand.
"""

import math

import torch
from torch import Tensor

from farroom.api import Spaces, Stateful, Transitions
from farroom_agents.parts.contingency import Contingency

STEADY_RATE = 5e-4
"""A byte that changes at more than this share of the first steps is left out."""
RESTLESS_GAP, RESTLESS_CHANGES, RESTLESS_MEMORY = 30, 60, 40_000
"""Later, so is a byte with this many recent changes, each soon after the last and with the agent
standing still. Changing often is no test: the room does, when the agent paces in a doorway."""
PROGRESS_SHARE = 0.1
"""A byte that changes at this share of the rewarded steps records progress, not a place."""


class CellFilter(Stateful):
    """`observation & masks[0]` is the cell, and `& masks[1]` the place: the cell without progress.

    Both are empty until the calibration ends. After that, they only ever lose bytes.
    """

    saved = ("masks", "_contingency", "_is_position", "_idle", "_restless", "_paid", "_rewards")

    def __init__(self, spaces: Spaces, cell_size: int, copies: int, device: torch.device) -> None:
        (size,) = spaces.shape
        self.masks = torch.zeros(2, size, dtype=torch.uint8, device=device)
        self._position_mask = 256 - cell_size
        self._contingency = Contingency(spaces, device)
        self._is_position = torch.zeros(size, dtype=torch.bool, device=device)
        self._idle = torch.full((copies, size), RESTLESS_GAP, dtype=torch.int32, device=device)
        """Steps since each byte last changed."""
        self._restless, self._paid = torch.zeros(2, size, device=device)
        self._rewards = torch.zeros((), device=device)

    @property
    def calibrated(self) -> bool:
        return self._contingency.calibrated

    def observe(self, batch: Transitions) -> None:
        if self._contingency.observe(batch):
            self._is_position[self._contingency.position()] = True
            steady = 255 * (self._contingency.change_rate() < STEADY_RATE)
            self.masks[:] = torch.where(self._is_position, self._position_mask, steady)
        elif self.calibrated:
            changed = batch.observation != batch.final_observation
            restless, progress = self._count_restless(changed), self._count_paid(changed, batch)
            dropped = torch.stack([restless, restless | progress]) & ~self._is_position
            self.masks.masked_fill_(dropped, 0)

    def cells(self, batch: Transitions) -> Transitions:
        mask = self.masks[0]
        return batch._replace(
            observation=batch.observation & mask, final_observation=batch.final_observation & mask
        )

    def _count_restless(self, changed: Tensor) -> Tensor:
        """changed: [T, B, bytes]. Returns which bytes keep changing by themselves."""
        still = ~(changed & self._is_position).any(-1, keepdim=True)
        soon = torch.empty_like(changed)
        for t, now in enumerate(changed):
            torch.lt(self._idle, RESTLESS_GAP, out=soon[t])
            self._idle.add_(1).masked_fill_(now, 0)
        self._restless *= math.exp(-still.numel() / RESTLESS_MEMORY)
        self._restless += (changed & still & soon).sum((0, 1))
        return torch.gt(self._restless, RESTLESS_CHANGES)

    def _count_paid(self, changed: Tensor, batch: Transitions) -> Tensor:
        rewarded = batch.reward != 0
        self._paid += (changed & rewarded[..., None]).sum((0, 1))
        self._rewards += rewarded.sum()
        return torch.gt(self._paid, PROGRESS_SHARE * self._rewards)
