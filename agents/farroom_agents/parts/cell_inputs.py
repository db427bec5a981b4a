"""Showing a bonus the cells of an emulator's memory, in place of the whole of it."""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor, nn

from farroom.api import Context, Diagnostics, Spaces, Transitions
from farroom_agents.parts.cell_counts import CellCounter
from farroom_agents.parts.rewards import Bonus, RewardSource

CODE_SIZE, CODE_SCALE = 64, 0.3


def code_spaces(spaces: Spaces) -> Spaces:
    return replace(spaces, shape=(CODE_SIZE,), dtype=torch.float32)


class OnCells(RewardSource):
    """The bonus sees each cell as a vector: the sum of a random code for each of its bytes' values.

    As numbers, two coordinates span only a plane, all of which a predictor learns from a few
    points. The bonus is 0 until cells are known.
    """

    saved = ("bonus", "_counter", "_codes")
    capturable = False

    def __init__(self, make: Callable[[Context], Bonus], context: Context, cell_size: int) -> None:
        self.bonus = make(replace(context, spaces=code_spaces(context.spaces)))
        self.memoryless = self.bonus.memoryless
        self._counter = CellCounter(context, cell_size)
        self.filter = self._counter.filter
        (size,) = context.spaces.shape
        self._codes = CODE_SCALE * torch.randn(size, 256, CODE_SIZE, device=context.device)
        # On this grid sums are exact, so a cell's code is the same in every batch.
        self._codes = (self._codes * 256).round() / 256
        self._rows = 256 * torch.arange(size, device=context.device)
        self._latest: tuple[Transitions, Transitions] | None = None

    def encode(self, observation: Tensor) -> Tensor:
        """[T, B, bytes] -> [T, B, CODE_SIZE]."""
        first = self._counter.examples[:1]
        cells = torch.cat([first, observation.flatten(0, 1)]) & self.filter.masks[0]
        # Codes are measured from the first cell's, so the many bytes that equal its add nothing.
        used = (cells != cells[0]).any(0).logical_or_(self._rows == 0).nonzero()[:, 0]
        rows = cells.index_select(1, used) + self._rows[used]
        codes = nn.functional.embedding_bag(rows, self._codes.flatten(0, 1), mode="sum")
        return (codes[1:] - codes[0]).view(*observation.shape[:2], CODE_SIZE)

    def _cells(self, batch: Transitions) -> Transitions:
        if self._latest and self._latest[0] is batch:  # An episodic bonus knows it by its identity.
            return self._latest[1]
        before, after = map(self.encode, (batch.observation, batch.final_observation))
        return batch._replace(observation=before, final_observation=after)

    def observe(self, batch: Transitions) -> None:
        self._counter.add(batch)
        self._latest = None
        if self.filter.calibrated:
            self._latest = batch, self._cells(batch)
            self.bonus.observe(self._latest[1])

    def reward(self, batch: Transitions) -> Tensor:
        if not self.filter.calibrated:
            return torch.zeros_like(batch.reward)
        return self.bonus.reward(self._cells(batch))

    def update(self, batch: Transitions) -> Diagnostics:
        return self.bonus.update(self._cells(batch)) if self.filter.calibrated else {}
