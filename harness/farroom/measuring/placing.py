"""Episodes that begin, or go on, from states of the agent's choosing."""

from typing import Any

import torch
from torch import Tensor

from farroom.api import Blueprint, Environment, Step
from farroom.measuring.tally import NOWHERE


class Placing(Environment):
    """Marks such episodes, and hides a copy's room and cell until it has left where it was put."""

    saved = ("inner", "placements", "_starts", "_allowed", "_left", "_placed", "_put")

    def __init__(self, inner: Environment) -> None:
        super().__init__(inner.config, inner.setup)
        self.inner = inner
        copies, device = inner.setup.copies, inner.setup.device
        self.placements = torch.zeros((), dtype=torch.int64, device=device)
        self._starts = torch.empty(0, device=device)
        # Steps that each copy's next episodes may take, and that its present one has left.
        self._allowed, self._left = torch.zeros(2, copies, dtype=torch.int64, device=device)
        self._placed = torch.zeros(copies, dtype=torch.bool, device=device)
        self._put = torch.full((2, copies), NOWHERE, device=device)  # The room, and the cell.

    @classmethod
    def blueprint(cls, config: Any) -> Blueprint:
        raise TypeError("ask the class of the inner environment")

    def reset(self) -> Tensor:
        return self.inner.reset()

    def expert(self) -> Tensor:
        return self.inner.expert()

    @property
    def has_starts(self) -> bool:
        return len(self._starts) > 0

    def start_at(self, snapshots: Tensor, steps: Tensor | None) -> None:
        if not self.has_starts:
            self._starts = torch.empty_like(snapshots)
        self._starts.copy_(snapshots)
        self._allowed.copy_(torch.zeros_like(self._allowed) if steps is None else steps)

    def place(self, where: Tensor, snapshots: Tensor, seen: Tensor, *, anew: bool) -> Tensor:
        """Returns the observations `seen`, with those of the placed copies replaced."""
        observation, facts = self.inner.restore(where, snapshots, anew=anew)
        self.placements += where.sum()
        self._placed |= where
        self._left.copy_(torch.where(where, self._allowed * anew, self._left))
        for put, place in zip(self._put, (facts.room, facts.cell), strict=True):
            if place is not None:
                put.copy_(torch.where(where, place, put))
        return torch.where(where.view(-1, *[1] * (seen.dim() - 1)), observation, seen)

    def step(self, action: Tensor) -> Step:
        step = self.inner.step(action)
        self._left -= 1
        truncated = step.truncated | ((self._left == 0) & ~step.terminated)
        done = step.terminated | truncated
        room, cell = map(_entered, self._put, (step.facts.room, step.facts.cell))
        facts = step.facts._replace(room=room, cell=cell, placed=self._placed.clone())
        self._placed &= ~done
        self._put.masked_fill_(done, NOWHERE)
        observation = step.observation
        if self.has_starts:
            observation = self.place(done, self._starts, observation, anew=True)
        return step._replace(observation=observation, truncated=truncated, facts=facts)


def _entered(put: Tensor, place: Tensor | None) -> Tensor | None:
    if place is None:
        return None
    stays = place == put
    put.masked_fill_(~stays, NOWHERE)
    return place.masked_fill(stays, NOWHERE)
