"""The upper level of a hierarchy: what naming each subgoal is worth."""

import torch
from torch import Tensor, nn

from farroom.api import Spaces, Stateful
from farroom_agents.parts.networks import Network

MISSES_KEPT = 512
UNLIKELY = -4.0
"""The logit of a chance before anything has been learned."""
ARRIVAL_RATE = 0.5


def subgoal_value(miss: Tensor, worth: Tensor, penalty: float) -> Tensor:
    """(1 - miss) * worth - miss * penalty: [N, G], [G] -> [N, G]."""
    return worth * (1 - miss) - miss * penalty


class Manager(nn.Module):
    """Q(s, g) in two parts, since one regression on both penalties and values overestimates.

    A network gives the chance of missing g from s. A table gives the worth of reaching g: the mean
    reward on the way there, plus the discounted value of going on. So it cannot tell one way to a
    subgoal from another, which matters only where rewards are dense.
    """

    worth: Tensor
    arrival: Tensor

    def __init__(self, spaces: Spaces, width: int, subgoals: int, penalty: float) -> None:
        super().__init__()
        self.network = Network(spaces, width, subgoals, 0.01)
        self.register_buffer("worth", torch.zeros(subgoals))
        self.register_buffer("arrival", torch.zeros(2, subgoals))
        self._penalty = penalty

    def forward(self, observation: Tensor) -> Tensor:
        miss = (self.network(observation) + UNLIKELY).sigmoid()
        return subgoal_value(miss, self.worth, self._penalty)

    def arrive(self, reached: Tensor, reward: Tensor, goes_on: Tensor) -> None:
        """Note stretches that ended at the subgoals `reached` [N, G], and what they earned [N]."""
        counts = reached.sum(0)
        means = torch.stack([reward, goes_on]) @ reached.float() / counts.clamp(min=1)
        self.arrival.lerp_(means, ARRIVAL_RATE * (counts > 0))

    def revalue(self, onward: Tensor) -> None:
        """From the discounted value [G] of standing at each subgoal."""
        reward, goes_on = self.arrival
        self.worth.copy_(reward + goes_on * onward)

    def losses(self, origin: Tensor, named: Tensor, missed: Tensor) -> Tensor:
        """[N], for subgoals that were named at these origins and were reached (0) or missed (1)."""
        logit = self.network(origin).gather(1, named[:, None])[:, 0] + UNLIKELY
        return nn.functional.binary_cross_entropy_with_logits(logit, missed, reduction="none")


class Misses(Stateful):
    """A ring of the latest missed subgoals, and where each was named. Its last row is a bin."""

    saved = ("origins", "subgoals", "count")

    def __init__(self, spaces: Spaces, device: torch.device) -> None:
        self.origins = torch.zeros(
            MISSES_KEPT + 1, *spaces.shape, dtype=spaces.dtype, device=device
        )
        self.subgoals = torch.zeros(MISSES_KEPT + 1, dtype=torch.int64, device=device)
        self.count = torch.zeros((), dtype=torch.int64, device=device)

    def add(self, missed: Tensor, origin: Tensor, subgoal: Tensor) -> None:
        rows = torch.where(missed, (self.count + missed.cumsum(0) - 1) % MISSES_KEPT, MISSES_KEPT)
        self.origins.index_copy_(0, rows, origin)
        self.subgoals.index_copy_(0, rows, subgoal)
        self.count += missed.sum()

    def draw(self, count: int) -> tuple[Tensor, Tensor, Tensor]:
        """Origins, subgoals, and whether each row holds a miss yet."""
        rows = torch.randint(MISSES_KEPT, (count,), device=self.count.device)
        return self.origins.index_select(0, rows), self.subgoals.take(rows), rows < self.count
