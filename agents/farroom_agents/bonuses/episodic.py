"""What the bonuses that remember each episode share."""

from abc import ABC, abstractmethod
from typing import ClassVar

import torch
from torch import Tensor

from farroom.api import Stateful, Transitions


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
