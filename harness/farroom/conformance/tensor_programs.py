"""Whether an environment keeps the promise of `Blueprint.tensor_program`."""

import copy
from collections.abc import Iterator
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
import torch
from torch import Tensor

from farroom.api import Environment
from farroom.conformance.comparing import ConformanceError, require_same

_WAY_OUT = "or say tensor_program=False in the blueprint"


def check_tensor_program(env: Environment, actions: Tensor) -> None:
    """Step a reset environment through `actions` [T, B, ...]."""
    env.step(actions[0])  # A first step may fill caches.
    _step_on_meta(env, actions[0])
    before = _unsaved_state(env)
    for count, action in enumerate(actions, 1):
        env.step(action)
        if count.bit_count() == 1 or count == len(actions):  # Large tables are slow to compare.
            require_same(
                _unsaved_state(env),
                before,
                "a tensor program's step may change only the values of the tensors in `saved`: "
                f"keep all that changes in those, at fixed shapes, {_WAY_OUT}",
            )


def _step_on_meta(env: Environment, action: Tensor) -> None:
    """The meta device has no values, so a host sync raises there, as a stray CPU tensor does."""
    meta = torch.device("meta")
    moved = {
        id(value): value.to(meta) if isinstance(value, Tensor) else meta
        for _, value in _leaves(env, "", set())
        if isinstance(value, Tensor | torch.device)
    }
    try:
        copy.deepcopy(env, moved).step(action.to(meta))
    except (RuntimeError, TypeError, NotImplementedError) as error:
        raise ConformanceError(
            "a tensor program must step on torch's meta device: create tensors on `setup.device` "
            f"and never read their values in Python, {_WAY_OUT} ({error})"
        ) from error


def _unsaved_state(env: Environment) -> dict[str, Any]:
    """A copy of each attribute by its path. Of a saved tensor, or a view of one, only the shape."""
    leaves = _leaves(env.state_dict(), "", set())
    saved = {value.untyped_storage().data_ptr() for _, value in leaves if isinstance(value, Tensor)}
    state: dict[str, Any] = {}
    for path, value in _leaves(env, "", set()):
        if isinstance(value, Tensor) and value.untyped_storage().data_ptr() in saved:
            state[path] = f"{value.dtype} {value.shape}"
        elif isinstance(value, Tensor):
            state[path] = value.nan_to_num()
        elif isinstance(value, np.ndarray):
            state[path] = value.tobytes()
        elif value is None or isinstance(value, int | float | str | np.generic):
            state[path] = repr(value)
    return state


def _leaves(value: Any, path: str, visited: set[int]) -> Iterator[tuple[str, Any]]:
    """Everything that can be reached through attributes and containers, with its path."""
    if isinstance(value, dict):
        children = list(value.items())
    elif isinstance(value, list | tuple):
        children = list(enumerate(value))
    elif hasattr(value, "__dict__") and not isinstance(
        value, Tensor | type | ModuleType | FunctionType
    ):
        children = list(vars(value).items())
    else:
        yield path.lstrip("."), value
        return
    if id(value) not in visited:
        visited.add(id(value))
        for name, child in children:
            yield from _leaves(child, f"{path}.{name}", visited)
