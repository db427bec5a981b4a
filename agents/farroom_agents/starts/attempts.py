"""Crediting each episode to the start that it began from."""

import torch
from torch import Tensor

from farroom.api import Stateful, Transitions

UNKNOWN = -1


class Attempts(Stateful):
    """A start is any number that the agent gives it. An episode may span several rollouts."""

    saved = ("_start", "_earned")

    def __init__(self, copies: int, device: torch.device) -> None:
        self._start = torch.full((copies,), UNKNOWN, device=device)
        self._earned = torch.zeros(copies, device=device)

    def finished(self, batch: Transitions, starts: Tensor) -> tuple[Tensor, Tensor]:
        """The start and the return of each episode at its last step, [T, B]; elsewhere UNKNOWN.

        `starts` [B] are those in force during this batch.
        """
        done = batch.done
        began_earlier = done.cumsum(0) - done.long() == 0
        start = torch.where(began_earlier, self._start, starts).masked_fill_(~done, UNKNOWN)
        self._start.copy_(torch.where(done.any(0), starts, self._start))
        returns = []
        for reward, ended in zip(batch.reward, done, strict=True):
            returns.append(self._earned + reward)
            torch.mul(returns[-1], ~ended, out=self._earned)
        return start, torch.stack(returns)
