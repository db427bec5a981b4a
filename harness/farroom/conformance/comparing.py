"""Comparing states, and saying where they differ."""

import io
import pickle
from typing import Any

import torch
from torch import Tensor

from farroom.api import Spaces


class ConformanceError(AssertionError):
    """An agent or an environment breaks the contract."""


def require(condition: object, problem: str) -> None:
    if not condition:
        raise ConformanceError(problem)


def require_same(one: Any, other: Any, problem: str) -> None:
    if (place := _difference(one, other, "")) is not None:
        raise ConformanceError(f"{problem} (first difference: {place.lstrip('.') or 'the value'})")


def require_actions(action: Any, copies: int, spaces: Spaces, whose: str) -> None:
    shape = (copies, spaces.actions) if spaces.continuous else (copies,)
    require_tensor(action, shape, torch.float32 if spaces.continuous else torch.int64, whose)
    if not spaces.continuous:
        in_range = ((action >= 0) & (action < spaces.actions)).all()
        require(in_range, f"{whose} should be from 0 to {spaces.actions - 1}: {action.tolist()}")


def require_tensor(value: Any, shape: tuple[int, ...], dtype: torch.dtype, what: str) -> None:
    found = f"{value.dtype} {list(value.shape)}" if isinstance(value, Tensor) else repr(type(value))
    require(
        found == f"{dtype} {list(shape)}", f"{what} should be {dtype} {list(shape)}, not {found}"
    )
    require(value.isfinite().all(), f"{what} should be finite")


def through_a_file(state: dict[str, Any]) -> dict[str, Any]:
    """A copy, made as a checkpoint is."""
    file = io.BytesIO()
    torch.save(state, file)
    file.seek(0)
    try:
        loaded: dict[str, Any] = torch.load(file, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError:
        raise ConformanceError(
            "a state may hold only tensors, numbers, strings, and lists and dictionaries of them; "
            "turn NumPy arrays into tensors"
        ) from None
    return loaded


def _difference(one: Any, other: Any, place: str) -> str | None:
    if isinstance(one, Tensor) and isinstance(other, Tensor):
        return None if torch.equal(one.cpu(), other.cpu()) else place
    if isinstance(one, tuple | list) and isinstance(other, tuple | list):
        names = getattr(one, "_fields", range(max(len(one), len(other))))
        one, other = (dict(zip(names, each, strict=False)) for each in (one, other))
    if isinstance(one, dict) and isinstance(other, dict) and one.keys() == other.keys():
        found = (_difference(one[key], other[key], f"{place}.{key}") for key in one)
        return next((each for each in found if each is not None), None)
    return (
        None if type(one) is type(other) and not isinstance(one, dict) and one == other else place
    )
