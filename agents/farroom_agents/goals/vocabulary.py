"""Numbering the distinct observations that an agent has met."""

import torch
from torch import Tensor

from farroom.api import Spaces, Stateful
from farroom_agents.parts.fingerprints import Fingerprints


class Vocabulary(Stateful):
    """Numbers are given in order of first sight. `room` stands for whatever has none."""

    saved = ("observations", "prints", "visits", "size")

    def __init__(self, spaces: Spaces, room: int, device: torch.device) -> None:
        self.room = room
        self.prints, self.visits = torch.zeros(2, room + 1, dtype=torch.int64, device=device)
        self.observations = torch.zeros(room + 1, *spaces.shape, dtype=spaces.dtype, device=device)
        self.size = torch.zeros((), dtype=torch.int64, device=device)
        self._numbers = torch.arange(room, device=device)
        self._fingerprints = Fingerprints(spaces.shape, device)

    @property
    def known(self) -> Tensor:
        """[room]: the numbers in use."""
        return self._numbers < self.size

    def matches(self, observation: Tensor) -> Tensor:
        """[N, ...] -> [N, room], with at most one True in a row."""
        return self._fingerprints(observation)[:, None].eq(self.prints[:-1]) & self.known

    def add(self, observation: Tensor) -> None:
        """Count a visit to each row, numbering those that are new while there is room."""
        prints = self._fingerprints(observation)
        repeats = (prints[:, None] == prints).tril_(-1).any(1)
        new = ~(self.matches(observation).any(1) | repeats)
        number = torch.where(new, self.size + new.cumsum(0) - 1, self.room).clamp_(max=self.room)
        self.prints.index_copy_(0, number, prints * (number < self.room))
        self.observations.index_copy_(0, number, observation)
        self.size.add_(new.sum()).clamp_(max=self.room)
        self.visits[:-1] += self.matches(observation).sum(0)
