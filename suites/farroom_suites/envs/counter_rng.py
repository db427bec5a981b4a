"""Counter-based randomness, which is the same on every device and has no state to save."""

import torch
from torch import Tensor

from farroom.api import Setup, stream_seed

RANGE = 1 << 32

# Odd 64-bit constants, written as the signed numbers that int64 tensors hold.
_STRIDE = 0x9E3779B97F4A7C15 - (1 << 64)
_FIRST = 0xBF58476D1CE4E5B9 - (1 << 64)
_SECOND = 0x94D049BB133111EB - (1 << 64)


def hash32(counter: Tensor) -> Tensor:
    """Hash int64 values to uniform integers in [0, RANGE), after SplitMix64's finaliser."""
    mixed = counter * _STRIDE
    mixed.bitwise_xor_(mixed >> 30).mul_(_FIRST)
    mixed.bitwise_xor_(mixed >> 27).mul_(_SECOND)
    return mixed.bitwise_right_shift_(31).bitwise_and_(RANGE - 1)


class CounterRNG:
    """A random stream for each copy: a hash of seed, stream name, copy, episode and step."""

    def __init__(self, setup: Setup, name: str, step_offset: int = 0) -> None:
        keys = [stream_seed(setup.seed, f"{name}/{copy}") for copy in setup.numbers]
        self._keys = torch.tensor(keys, device=setup.device) + step_offset

    def roll(self, episode: Tensor, step: Tensor | int = 0) -> Tensor:
        """[B], [B] -> [B] integers in [0, RANGE). P(roll < int(p * RANGE)) is p."""
        return hash32(torch.add(self._keys, episode, alpha=1 << 32).add_(step))
