"""Encoding bytes of an emulator's memory as a network's input."""

import torch
from torch import Tensor, nn

from farroom.api import Spaces, Transitions
from farroom_agents.parts.contingency import POSITION_BYTES, Contingency

TILE_SPACING, TILE_REACH, TILE_HEIGHT = 4, 6, 1.5


def byte_codes() -> Tensor:
    """[256, 9]: each byte's value in [0, 1], then its bits. One bit can mean holding a key."""
    values = torch.arange(256)[:, None]
    return torch.cat([values / 255, values >> torch.arange(8) & 1], 1)


class BitEncoder(nn.Module):
    """[N, bytes] -> [N, 9 * bytes]."""

    codes: Tensor

    def __init__(self, spaces: Spaces) -> None:
        super().__init__()
        self.size = 9 * spaces.shape[0]
        self.register_buffer("codes", byte_codes(), persistent=False)

    def forward(self, observation: Tensor, dtype: torch.dtype) -> Tensor:
        return nn.functional.embedding(observation.long(), self.codes.to(dtype)).flatten(1)


class CalibratedEncoder(nn.Module):
    """The same codes, centred and with flickering bits turned down, then tiles of the position.

    A network otherwise fits its rarest samples by their timers and random numbers, and has to
    learn from binary digits which positions are near each other. All bytes' values come first, then
    all their lowest bits and so on, which vector instructions compute without a table.
    """

    masks: Tensor
    mean: Tensor
    gain: Tensor
    position: Tensor
    tiles: Tensor

    def __init__(self, spaces: Spaces) -> None:
        super().__init__()
        masks = torch.tensor([255, 1, 2, 4, 8, 16, 32, 64, 128], dtype=torch.uint8)
        self.register_buffer("masks", masks[:, None], persistent=False)
        distance = (torch.arange(256)[:, None] - torch.arange(0, 256, TILE_SPACING)).abs()
        tiles = TILE_HEIGHT * (1 - distance / TILE_REACH).clamp(min=0)
        self.register_buffer("tiles", tiles, persistent=False)
        self.register_buffer("mean", torch.zeros(len(masks), *spaces.shape))
        self.register_buffer("gain", torch.zeros_like(self.mean))  # Blind until it is calibrated.
        self.register_buffer("position", torch.zeros(POSITION_BYTES, dtype=torch.int64))
        self.size = self.mean.numel() + POSITION_BYTES * tiles.shape[1]

    def calibrate(self, seen: Contingency) -> None:
        codes = byte_codes().to(self.mean.device)
        mean, flip_rate = ((table @ codes).T / seen.steps for table in (seen.values, seen.flips))
        # A bit's correlation with itself a step later. A byte's value is judged by its top bit.
        persistence = 1 - flip_rate / (2 * mean * (1 - mean) + 1e-6)
        persistence[0] = persistence[-1]
        self.mean.copy_(mean * self.masks)
        self.gain.copy_(persistence.clamp(min=0) / 2 / self.masks)
        self.position.copy_(seen.position())

    def forward(self, observation: Tensor, dtype: torch.dtype) -> Tensor:
        codes = (observation[:, None] & self.masks).to(dtype)
        codes.sub_(self.mean.to(dtype)).mul_(self.gain.to(dtype))
        position = observation.index_select(1, self.position).long()
        tiles = nn.functional.embedding(position, self.tiles.to(dtype))
        return torch.cat([codes.flatten(1), tiles.flatten(1)], 1)


def calibrated_encoders(model: nn.Module) -> list[CalibratedEncoder]:
    return [module for module in model.modules() if isinstance(module, CalibratedEncoder)]


def calibrate_encoders(model: nn.Module, seen: Contingency) -> None:
    for encoder in calibrated_encoders(model):
        encoder.calibrate(seen)


def calibrate_on(model: nn.Module, steps: Transitions, spaces: Spaces) -> None:
    """Calibrate the model's encoders, if it has any, on these steps alone."""
    if calibrated_encoders(model):
        seen = Contingency(spaces, steps.action.device)
        seen.observe(steps)
        calibrate_encoders(model, seen)
