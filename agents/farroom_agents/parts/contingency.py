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


def information_about(action: Tensor, signals: Tensor, actions: int, values: int) -> Tensor:
    """The mutual information of the action [N] with each signal [N, D] below `values`: [D]."""
    entries = (values * action[:, None] + signals).T
    counts = torch.zeros(len(entries), actions * values, device=action.device)
    counts.scatter_add_(1, entries, counts.new_ones(entries.shape))
    return mutual_information(counts.view(-1, actions, values))


class Contingency(Stateful):
    """Statistics of the first `CALIBRATION_STEPS` steps, rounded up to a whole batch."""

    saved = ("steps", "values", "flips", "_directions", "_taken")

    def __init__(self, spaces: Spaces, device: torch.device) -> None:
        (size,), self._actions, self.steps = spaces.shape, spaces.actions, 0
        self.values, self.flips = torch.zeros(2, size, 256, device=device)
        """How often each byte had each value, and how often each set of its bits flipped."""
        self._directions = torch.zeros(0, size, dtype=torch.int8, device=device)
        """At each step, whether each byte fell (0), stayed (1) or rose (2)."""
        self._taken = torch.zeros(0, dtype=torch.int64, device=device)

    @property
    def calibrated(self) -> bool:
        return self.steps >= CALIBRATION_STEPS

    def observe(self, batch: Transitions) -> bool:
        """Returns whether this batch completed the calibration."""
        if self.calibrated:
            return False
        before, after = batch.observation.flatten(0, 1), batch.final_observation.flatten(0, 1)
        directions = (after - before).view(torch.int8).sign() + 1
        self._directions = torch.cat([self._directions, directions])
        self._taken = torch.cat([self._taken, batch.action.flatten()])
        for table, entries in ((self.values, after), (self.flips, before ^ after)):
            table.scatter_add_(1, entries.T.long(), table.new_ones(entries.T.shape))
        self.steps += len(after)
        return self.calibrated

    def position(self) -> Tensor:
        """The indices [2] of the bytes whose directions of change together tell most of the action.

        The second is chosen for what it adds to the first, or it could be a copy of the first.
        """
        is_coordinate = (self.values > 0).sum(1) >= LEAST_POSITION_VALUES
        weight, directions = torch.where(is_coordinate, 1, 1e-3), self._directions.long()
        alone = information_about(self._taken, directions, self._actions, 3)
        first = (alone * weight).argmax()
        together = information_about(
            self._taken, 3 * directions[:, first, None] + directions, self._actions, 9
        )
        return torch.stack([first, ((together - alone[first]) * weight).argmax()])

    def change_rate(self) -> Tensor:
        """[bytes]: the share of steps at which each changed."""
        return torch.div(self.flips[:, 1:].sum(1), self.steps)
