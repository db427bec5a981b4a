"""State resets: episodes that start, or continue, from snapshots that the agent chooses."""

import torch
from torch import Tensor

from farroom.api import Environment, Step
from farroom.api.wrapper import Wrapper
from farroom.measuring.episodes import NOWHERE


class Placing(Wrapper):
    """Flags episodes that were reset to a snapshot, so that the meter gives them no credit.

    A copy's room and cell read NOWHERE until it has left the one that it was reset to.
    """

    saved = ("inner", "placements", "_starts", "_step_limit", "_steps_left", "_placed", "_origin")

    def __init__(self, inner: Environment) -> None:
        super().__init__(inner)
        copies, device = inner.setup.copies, inner.setup.device
        self.placements = torch.zeros((), dtype=torch.int64, device=device)
        self._starts = torch.empty(0, device=device)
        self._step_limit = torch.zeros(copies, dtype=torch.int64, device=device)  # 0 for none.
        self._steps_left = torch.zeros_like(self._step_limit)
        self._placed = torch.zeros(copies, dtype=torch.bool, device=device)
        self._origin = torch.full((2, copies), NOWHERE, device=device)  # The room, and the cell.

    @property
    def has_starts(self) -> bool:
        return len(self._starts) > 0

    def start_at(self, snapshots: Tensor, steps: Tensor | None) -> None:
        """Start each copy's later episodes at its snapshot, and truncate them after `steps`."""
        if not self.has_starts:
            self._starts = torch.empty_like(snapshots)
        self._starts.copy_(snapshots)
        self._step_limit.copy_(torch.zeros_like(self._step_limit) if steps is None else steps)

    def place(self, where: Tensor, snapshots: Tensor, seen: Tensor, *, anew: bool) -> Tensor:
        """Restore the marked copies. Returns the observations `seen`, with theirs replaced."""
        observation, facts = self.inner.restore(where, snapshots, anew=anew)
        self.placements += where.sum()
        self._placed |= where
        self._steps_left.copy_(torch.where(where, self._step_limit * anew, self._steps_left))
        for origin, place in zip(self._origin, (facts.room, facts.cell), strict=True):
            if place is not None:
                origin.copy_(torch.where(where, place, origin))
        return torch.where(where.view(-1, *[1] * (seen.dim() - 1)), observation, seen)

    def step(self, action: Tensor) -> Step:
        step = self.inner.step(action)
        self._steps_left -= 1
        truncated = step.truncated | ((self._steps_left == 0) & ~step.terminated)
        done = step.terminated | truncated
        room, cell = map(_entered, self._origin, (step.facts.room, step.facts.cell))
        facts = step.facts._replace(room=room, cell=cell, placed=self._placed.clone())
        self._placed &= ~done
        self._origin.masked_fill_(done, NOWHERE)
        observation = step.observation
        if self.has_starts:
            observation = self.place(done, self._starts, observation, anew=True)
        return step._replace(observation=observation, truncated=truncated, facts=facts)


def _entered(origin: Tensor, place: Tensor | None) -> Tensor | None:
    if place is None:
        return None
    stays = place == origin
    origin.masked_fill_(~stays, NOWHERE)
    return place.masked_fill(stays, NOWHERE)
