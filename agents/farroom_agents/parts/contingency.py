"""What an agent's first steps show about each byte of an emulator's memory.

The bytes that answer to its actions are its position (contingency awareness: Bellemare et al.,
2012; Choi et al., 2019). Nothing here knows a game or an address.
"""

import torch
from torch import Tensor

from farroom.api import Spaces, Stateful, Transitions

CALIBRATION_STEPS = 9600
POSITION_BYTES = 2
LEAST_POSITION_VALUES = 32
"""A byte with fewer values, such as the way that the player faces, is not a coordinate."""


def mutual_information(counts: Tensor) -> Tensor:
    """Between the last two dimensions of tables of counts: [..., X, Y] -> [...]."""
    joint = counts / counts.sum((-2, -1), keepdim=True).clamp(min=1)
    independent = joint.sum(-1, keepdim=True) * joint.sum(-2, keepdim=True)
    return torch.xlogy(joint, joint / independent.clamp(min=1e-12)).sum((-2, -1))


class Contingency(Stateful):
    """Statistics of the first `CALIBRATION_STEPS` steps, rounded up to a whole batch."""

    saved = ("steps", "moves", "values", "flips")

    def __init__(self, spaces: Spaces, device: torch.device) -> None:
        (size,), self.steps = spaces.shape, 0
        self.moves = torch.zeros(size, spaces.actions, 3, device=device)
        """How often each byte fell, stayed and rose after each action."""
        self.values, self.flips = torch.zeros(2, size, 256, device=device)
        """How often each byte had each value, and how often each set of its bits flipped."""

    @property
    def calibrated(self) -> bool:
        return self.steps >= CALIBRATION_STEPS

    def observe(self, batch: Transitions) -> bool:
        """Returns whether this batch completed the calibration."""
        if self.calibrated:
            return False
        before, after = batch.observation.flatten(0, 1), batch.final_observation.flatten(0, 1)
        direction = (after - before).view(torch.int8).sign().long() + 1
        for table, entry in (
            (self.moves.flatten(1), 3 * batch.action.view(-1, 1) + direction),
            (self.values, after.long()),
            (self.flips, (before ^ after).long()),
        ):
            table.scatter_add_(1, entry.T, table.new_ones(entry.T.shape))
        self.steps += len(after)
        return self.calibrated

    def position(self) -> Tensor:
        """The indices [2] of the bytes whose direction of change tells most about the action."""
        is_coordinate = (self.values > 0).sum(1) >= LEAST_POSITION_VALUES
        information = mutual_information(self.moves) * torch.where(is_coordinate, 1, 1e-3)
        return information.topk(min(POSITION_BYTES, len(information))).indices

    def change_rate(self) -> Tensor:
        """[bytes]: the share of steps at which each changed."""
        return torch.div(self.flips[:, 1:].sum(1), self.steps)
