"""Conversions between Gymnasium's spaces and farroom's `Spaces`."""

import math
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from gymnasium import Space, spaces
from numpy.typing import NDArray

from farroom.api import Picture

MAX_ACTIONS = 4096


@dataclass(frozen=True)
class Observations:
    shape: tuple[int, ...]
    dtype: torch.dtype
    convert: Callable[[Any], NDArray[Any]]
    """Gymnasium's observation -> a new array, since some environments reuse theirs."""
    pictures: tuple[Picture, ...] = ()


@dataclass(frozen=True)
class Actions:
    count: int
    continuous: bool
    convert: Callable[[NDArray[Any]], Any]
    """One copy's action -> Gymnasium's."""
    revert: Callable[[Any], NDArray[Any]]
    """Gymnasium's action -> the agent's."""
    unscaled: tuple[tuple[int, float, float], ...] = ()
    """As `Spaces.unscaled`."""


def scalar(value: Any, name: str) -> Any:
    """A reward or a flag as a Python number, also from an array, list or tensor of one element."""
    if isinstance(value, int | float):
        return value
    array = np.asarray(value)
    if array.size != 1 or array.dtype.kind not in "biuf":
        raise ValueError(f"the environment's {name} is {value!r}; expected a single number")
    return array.item()


def cast(space: Space[Any], value: Any) -> Any:
    """An observation in the type and shape that its space declares."""
    if isinstance(space, spaces.Box | spaces.MultiBinary | spaces.MultiDiscrete):
        array = np.asarray(value).astype(space.dtype, copy=False)
        if array.shape == space.shape:
            return array
        flat = array.ndim == 1 and array.size == math.prod(space.shape)
        if not flat and array.squeeze().shape != tuple(n for n in space.shape if n != 1):
            raise ValueError(
                f"an observation has the shape {array.shape}, but its space is {space}"
            )
        return array.reshape(space.shape)
    if isinstance(space, spaces.Discrete):
        number = scalar(value, "observation")
        if number != int(number) or not 0 <= number - int(space.start) < space.n:
            raise ValueError(f"the observation {number} is not in its space, {space}")
        return int(number)
    if isinstance(space, spaces.Dict):
        return {key: cast(part, value[key]) for key, part in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(cast(part, item) for part, item in zip(space, value, strict=True))
    return value


def observations(space: Space[Any]) -> Observations:
    """Images become uint8 [C, H, W], and everything else a float32 vector."""
    if _is_image(space):
        return _image(space)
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
        lambda value: np.array(spaces.flatten(space, cast(space, value)), np.float32),
        tuple(_pictures(space, 0)),
    )


def _pictures(space: Space[Any], start: int) -> Iterator[Picture]:
    """The images among a space's parts, when it is flattened from entry `start` on."""
    if _is_image(space):
        shape = _image(space).shape
        given = space.shape or ()
        yield Picture(start, shape, channels_last=len(given) == 3 and given[0] >= min(given[1:]))
    elif isinstance(space, spaces.Dict | spaces.Tuple):
        for part in space.values() if isinstance(space, spaces.Dict) else space:
            yield from _pictures(part, start)
            start += spaces.flatdim(part)


def actions(space: Space[Any]) -> Actions:
    """A box is scaled from [-1, 1]. Several choices become one, the last varying fastest."""
    if isinstance(space, spaces.Discrete):
        start = int(space.start)
        return Actions(
            int(space.n),
            False,
            lambda action: start + int(action),
            lambda action: np.array(int(scalar(action, "action")) - start),
        )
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


def _image(space: Space[Any]) -> Observations:
    shape = space.shape or ()
    if len(shape) == 2:
        return Observations((1, *shape), torch.uint8, lambda value: cast(space, value)[None].copy())
    if shape[0] < min(shape[1:]):
        return Observations(shape, torch.uint8, lambda value: cast(space, value).copy())
    height, width, channels = shape
    return Observations(
        (channels, height, width),
        torch.uint8,
        lambda value: np.moveaxis(cast(space, value), 2, 0).copy(),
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

    def revert(action: Any) -> NDArray[Any]:
        digits = np.ravel(action).astype(np.int64) - start.ravel()
        if ((digits < 0) | (digits >= radices)).any():
            raise ValueError(f"the action {action} is not in {space}")
        return np.asarray(np.ravel_multi_index(tuple(digits), radices), np.int64)

    return Actions(count, False, convert, revert)


def _box(space: spaces.Box) -> Actions:
    """An entry with an infinite bound cannot be scaled, so it is passed on as it is."""
    largest = np.finfo(np.float32).max  # Often written in place of infinity.
    low, high = (bound.astype(np.float64).ravel() for bound in (space.low, space.high))
    below = space.bounded_below.ravel() & (low > -largest)
    above = space.bounded_above.ravel() & (high < largest)
    low, high, scaled = np.where(below, low, -np.inf), np.where(above, high, np.inf), below & above
    least, most = np.where(scaled, low, -1), np.where(scaled, high, 1)
    whole = not np.issubdtype(space.dtype, np.floating)

    def convert(action: NDArray[Any]) -> NDArray[Any]:
        action = action.astype(np.float64)
        value = np.where(scaled, least + (action + 1) / 2 * (most - least), action).clip(low, high)
        return np.asarray(np.rint(value) if whole else value, space.dtype).reshape(space.shape)

    def revert(action: Any) -> NDArray[Any]:
        bottom, top = np.array([least, most], np.float64 if whole else space.dtype)
        half = np.where(top > bottom, (top - bottom) / 2, 1)
        return np.asarray((np.ravel(action) - (top + bottom) / 2) / half, np.float32)

    unscaled = tuple((int(i), float(low[i]), float(high[i])) for i in np.flatnonzero(~scaled))
    return Actions(len(low), True, convert, revert, unscaled)
