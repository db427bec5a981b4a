"""Finding an id in Gymnasium's registry, and pinning what is registered under it."""

import difflib
import hashlib
import importlib
import inspect
import json
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec, load_env_creator, parse_env_id


def find(name: str) -> EnvSpec:
    module, _, env_id = name.rpartition(":")
    try:
        if module:
            importlib.import_module(module)
        elif env_id not in gymnasium.registry:
            importlib.import_module("ale_py")  # It registers its games when imported.
    except (ImportError, TypeError) as error:  # TypeError: the name is relative.
        raise ValueError(f"id: cannot import the module of {name!r}: {error}") from error
    if env_id not in gymnasium.registry:
        versions = [known for known in gymnasium.registry if known.rpartition("-v")[0] == env_id]
        nearest = (
            max(versions, key=lambda known: parse_env_id(known)[2] or 0)
            if versions
            else difflib.get_close_matches(env_id, gymnasium.registry, n=1, cutoff=0)[0]
        )
        raise ValueError(f"id: Gymnasium has no {env_id!r}; the nearest is {nearest!r}")
    return gymnasium.registry[env_id]


def is_bundled(spec: EnvSpec) -> bool:
    """Whether it is one of Gymnasium's or ale-py's own, with no wrapper registered around it."""
    entry = spec.entry_point
    theirs = isinstance(entry, str) and entry.startswith(("gymnasium.envs.", "ale_py."))
    return theirs and not spec.additional_wrappers


def takes_render_mode(spec: EnvSpec) -> bool:
    entry = spec.entry_point
    creator = load_env_creator(entry) if isinstance(entry, str) else entry
    assert creator is not None
    parameters = inspect.signature(creator).parameters.values()
    return any(each.name == "render_mode" or each.kind is each.VAR_KEYWORD for each in parameters)


def digest(spec: EnvSpec) -> str:
    wrappers = [(wrapper.entry_point, wrapper.kwargs) for wrapper in spec.additional_wrappers]
    parts = spec.id, spec.entry_point, spec.kwargs, spec.max_episode_steps, wrappers
    return hashlib.sha256(json.dumps(_plain(parts)).encode()).hexdigest()


def _plain(value: Any) -> Any:
    """JSON that is the same in every process: a `repr` may hold an address."""
    if isinstance(value, dict):
        return sorted((str(key), _plain(item)) for key, item in value.items())
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, np.ndarray | np.generic):
        return _plain(value.tolist())
    if value is None or isinstance(value, str | int | float):
        return value
    named = value if hasattr(value, "__qualname__") else type(value)
    return f"{named.__module__}:{named.__qualname__}"
