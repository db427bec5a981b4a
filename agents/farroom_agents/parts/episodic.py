"""What the bonuses that remember each episode share."""

from abc import ABC, abstractmethod
from typing import ClassVar

import torch
from torch import Tensor

from farroom.api import Context, Spaces, Stateful, Transitions
from farroom_agents.parts.batches import in_pieces
from farroom_agents.parts.cell_counts import CellCounter
from farroom_agents.parts.fingerprints import Fingerprints
from farroom_agents.parts.networks import frame_shape, newest_frame

FORGOTTEN = -1


class EpisodeMemory(Stateful, ABC):
    """Judges each step by what its episode has seen so far, across rollouts."""

    saved: ClassVar[tuple[str, ...]] = ("memory",)

    def __init__(self, copies: int, device: torch.device) -> None:
        self.memory = self.blank(copies, device)
        self._latest: tuple[Transitions, Tensor] | None = None

    @abstractmethod
    def blank(self, copies: int, device: torch.device) -> Tensor:
        """The memory of episodes that have seen nothing."""

    @abstractmethod
    def walk(self, batch: Transitions, memory: Tensor) -> tuple[Tensor, Tensor]:
        """Each step's novelty [T, B], and the memory after the last. It changes nothing."""

    def observe(self, batch: Transitions) -> None:
        novelty, memory = self.walk(batch, self.memory)
        self.memory.copy_(memory)
        self._latest = batch, novelty

    def novelty(self, batch: Transitions) -> Tensor:
        """[T, B]. Any batch but the one just observed is taken to begin its episodes."""
        if self._latest is not None and self._latest[0] is batch:
            return self._latest[1]
        return self.walk(batch, self.blank(batch.reward.shape[1], batch.reward.device))[0]


class FirstVisits(EpisodeMemory):
    """Remembers the fingerprints [steps, B] of the states that were left."""

    def __init__(self, spaces: Spaces, steps: int, copies: int, device: torch.device) -> None:
        self._spaces, self._steps = spaces, steps
        self._fingerprints = Fingerprints(frame_shape(spaces), device)
        super().__init__(copies, device)

    def blank(self, copies: int, device: torch.device) -> Tensor:
        return torch.full((self._steps, copies), FORGOTTEN, device=device)

    def walk(self, batch: Transitions, memory: Tensor) -> tuple[Tensor, Tensor]:
        left, reached = (
            in_pieces(self._fingerprints, newest_frame(seen, self._spaces))
            for seen in (batch.observation, batch.final_observation)
        )
        history, new = torch.cat([memory, left]), []
        for t, (state, done) in enumerate(zip(reached, batch.done, strict=True), 1):
            remembered = history[t : t + self._steps]
            new.append((remembered != state).all(0))
            remembered.masked_fill_(done, FORGOTTEN)
        return torch.stack(new), history[-self._steps :]


class FirstVisitGate(Stateful):
    """Lets a bonus through only where an episode first reaches a state, or on RAM a cell.

    Paid at every step, a bonus makes an agent linger on a rare state, and pays it for staying
    alive. Paid once, it makes each episode go as far as it can (Zhang et al., 2021).
    """

    saved = ("visits", "cells")

    def __init__(self, context: Context, steps: int, cells: CellCounter | None) -> None:
        self.visits = FirstVisits(context.spaces, steps, context.copies, context.device)
        self.cells = cells

    def __call__(self, batch: Transitions) -> Tensor:
        """[T, B], for each new batch in turn."""
        if self.cells:
            self.cells.add(batch)
            batch = self.cells.filter.cells(batch)
        self.visits.observe(batch)
        return self.visits.novelty(batch)
