"""Gymnasium's spaces in the contract's terms."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from gymnasium import Space, spaces
from numpy.typing import NDArray

MAX_ACTIONS = 4096


@dataclass(frozen=True)
class Observations:
    shape: tuple[int, ...]
    dtype: torch.dtype
    convert: Callable[[Any], NDArray[Any]]
    """Gymnasium's observation -> a new array, since some environments reuse theirs."""


@dataclass(frozen=True)
class Actions:
    count: int
    continuous: bool
    convert: Callable[[NDArray[Any]], Any]
    """One copy's action -> Gymnasium's."""


def observations(space: Space[Any]) -> Observations:
    """Images become uint8 [C, H, W], and everything else a float32 vector."""
    if _is_image(space):
        return _image(space.shape or ())
    if isinstance(space, spaces.Dict):
        kept = spaces.Dict([item for item in space.items() if _has_fixed_size(item[1])])
        if 0 < len(kept) < len(space):
            dropped = ", ".join(key for key in space if key not in kept.spaces)
            warnings.warn(
                f"left out of the observation, for no fixed size: {dropped}", stacklevel=1
            )
            space = kept
    if not _has_fixed_size(space):
        raise ValueError(f"the observation space {space} has no fixed size")
    return Observations(
        (spaces.flatdim(space),),
        torch.float32,
        lambda value: np.array(spaces.flatten(space, value), np.float32),
    )


def actions(space: Space[Any]) -> Actions:
    """A box is scaled from [-1, 1]. Several choices become one, the last varying fastest."""
    if isinstance(space, spaces.Discrete):
        start = int(space.start)
        return Actions(int(space.n), False, lambda action: start + int(action))
    if isinstance(space, spaces.MultiDiscrete):
        return _combinations(space, space.nvec, space.start)
    if isinstance(space, spaces.MultiBinary):
        return _combinations(space, np.full(space.shape, 2), np.zeros(space.shape, int))
    if isinstance(space, spaces.Box):
        return _box(space)
    raise ValueError(f"the action space {space} is not Discrete, MultiDiscrete, MultiBinary or Box")


def _is_image(space: Space[Any]) -> bool:
    return (
        isinstance(space, spaces.Box)
        and space.dtype == np.uint8
        and len(space.shape) in (2, 3)
        and bool((space.high == 255).all())
    )


def _image(shape: tuple[int, ...]) -> Observations:
    if len(shape) == 2:
        return Observations((1, *shape), torch.uint8, lambda value: np.array(value)[None])
    if shape[0] < min(shape[1:]):
        return Observations(shape, torch.uint8, np.array)
    height, width, channels = shape
    return Observations(
        (channels, height, width), torch.uint8, lambda value: np.moveaxis(value, 2, 0).copy()
    )


def _has_fixed_size(space: Space[Any]) -> bool:
    try:
        return space.is_np_flattenable
    except NotImplementedError:
        return False


def _combinations(space: Space[Any], sizes: NDArray[Any], start: NDArray[Any]) -> Actions:
    radices = sizes.ravel().tolist()
    count = math.prod(radices)
    if count > MAX_ACTIONS:
        raise ValueError(f"{space} has {count:,} combinations; at most {MAX_ACTIONS:,} are allowed")

    def convert(action: NDArray[Any]) -> NDArray[Any]:
        digits = np.reshape(np.unravel_index(action, radices), sizes.shape)
        return np.asarray(start + digits, space.dtype)

    return Actions(count, False, convert)


def _box(space: spaces.Box) -> Actions:
    below, above = space.bounded_below, space.bounded_above
    # A missing bound is put 2 from the other one, or at -1 and 1 when both are missing.
    low = np.where(below, space.low, np.where(above, space.high - 2.0, -1)).astype(np.float64)
    high = np.where(above, space.high, low + 2).astype(np.float64)
    whole = not np.issubdtype(space.dtype, np.floating)

    def convert(action: NDArray[Any]) -> NDArray[Any]:
        share = (action.astype(np.float64).reshape(space.shape) + 1) / 2
        scaled = np.clip(low + share * (high - low), low, high)
        return np.asarray(np.rint(scaled) if whole else scaled, space.dtype)

    return Actions(math.prod(space.shape), True, convert)
