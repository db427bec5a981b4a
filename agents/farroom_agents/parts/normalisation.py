"""Running means and deviations."""

import torch
from torch import Tensor

from farroom.api import Stateful
from farroom_agents.parts.returns import running_sum


class RunningMeanStd(Stateful):
    """The mean and variance of all rows seen, merged a batch at a time (Chan et al., 1979)."""

    saved = ("count", "mean", "variance")

    def __init__(self, shape: tuple[int, ...], device: torch.device) -> None:
        self.count = torch.zeros((), dtype=torch.float64, device=device)
        self.mean = torch.zeros(shape, dtype=torch.float64, device=device)
        self.variance = torch.zeros_like(self.mean)

    def add(self, rows: Tensor) -> None:
        """rows: [N, *shape]."""
        mean = rows.mean(0)
        variance = (rows - mean).square_().mean(0)
        self.count += len(rows)
        share, shift = len(rows) / self.count, mean - self.mean
        self.variance += share * (variance - self.variance + (1 - share) * shift.square())
        self.mean += share * shift

    def deviation(self) -> Tensor:
        return (self.variance + 1e-12).sqrt().float()

    def whiten(self, rows: Tensor, limit: float) -> Tensor:
        return (rows - self.mean.float()).div_(self.deviation()).clamp_(-limit, limit)


class ReturnScale(Stateful):
    """The deviation of a discounted running sum of rewards, kept per copy along time.

    With a `memory`, all earlier sums together weigh no more than that many steps.
    """

    saved = ("sums", "moments")

    def __init__(
        self, discount: float, copies: int, device: torch.device, memory: int | None = None
    ) -> None:
        self.discount = discount
        self.memory = memory
        self.sums = torch.zeros(copies, device=device)
        self.moments = RunningMeanStd((), device)

    def add(self, reward: Tensor, restarts: Tensor | None = None) -> None:
        """reward: [T, B]. The sum begins again after a step marked in `restarts`."""
        goes_on = torch.ones_like(reward) if restarts is None else (~restarts).float()
        decay = self.discount * torch.cat([torch.ones_like(goes_on[:1]), goes_on[:-1]])
        sums = running_sum(reward, decay, self.sums)
        if self.memory is not None:
            self.moments.count.clamp_(max=self.memory)
        self.moments.add(sums.flatten())
        self.sums.copy_(sums[-1] * goes_on[-1])

    def scaled(self, reward: Tensor) -> Tensor:
        # The limit matters only until the sums have had time to differ.
        return (reward / self.moments.deviation()).clamp_(-10, 10)
