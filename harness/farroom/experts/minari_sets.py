"""Episodes to and from Minari data sets on this machine. Nothing is downloaded."""

import importlib
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Box, Discrete
from torch import Tensor

from farroom.api import Spaces
from farroom.errors import InputError, nearest
from farroom.experts.episodes import Episode

PREFIX = "minari:"


def write_episodes(name: str, episodes: Sequence[Episode], spaces: Spaces, about: str) -> None:
    """Without JPEG, so that reading them back gives the same numbers."""
    minari = _minari()
    buffers = []
    for each in episodes:
        last = np.arange(len(each.actions)) == len(each.actions) - 1
        success = np.append(False, last & bool(each.success))
        buffers.append(
            minari.data_collector.EpisodeBuffer(
                observations=each.observations.numpy(),
                actions=each.actions.numpy(),
                rewards=each.rewards.numpy(),
                terminations=last & each.terminated,
                truncations=last & (not each.terminated),
                infos={} if each.success is None else {"is_success": success},
            )
        )
    in_bytes = spaces.dtype == torch.uint8
    seen = Box(0, 255, spaces.shape, np.uint8) if in_bytes else Box(-np.inf, np.inf, spaces.shape)
    chosen = Box(-1, 1, (spaces.actions,)) if spaces.continuous else Discrete(spaces.actions)
    try:
        minari.dataset.minari_dataset.parse_dataset_id(name)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # It asks for an author and a permalink.
            minari.create_dataset_from_buffers(
                name,
                buffers,
                observation_space=seen,
                action_space=chosen,
                description=about,
                jpeg_encoding=False,
            )
    except (ValueError, TypeError, OSError) as error:
        raise InputError(f"{PREFIX}{name} cannot be written: {error}") from None


def read_episodes(name: str, spaces: Spaces, most: int | None = None) -> list[Episode]:
    minari = _minari()
    try:
        data = minari.load_dataset(name)
        stored = list(data.iterate_episodes(data.episode_indices[:most]))
    except FileNotFoundError:
        raise InputError(
            f"no Minari data set {name!r} on this machine; `minari download` fetches one. "
            f"{nearest(name, minari.list_local_datasets())}"
        ) from None
    except (ValueError, KeyError, OSError) as error:
        raise InputError(f"{PREFIX}{name} cannot be read: {error}") from None
    if not stored:
        raise InputError(f"{PREFIX}{name} has no episodes.")
    episodes = []
    for each in stored:
        success = (each.infos or {}).get("is_success")
        episodes.append(
            Episode(
                _observations(each.observations, data.observation_space, spaces),
                _actions(each.actions, data.action_space, spaces),
                torch.tensor(each.rewards, dtype=torch.float32),
                bool(each.terminations[-1]),
                None if success is None else bool(np.any(success)),
            )
        )
    return episodes


def _observations(values: Any, space: Any, spaces: Spaces) -> Tensor:
    if isinstance(space, Box) and (space.dtype == np.uint8) == (spaces.dtype == torch.uint8):
        found = torch.tensor(np.asarray(values), dtype=spaces.dtype)
        if found.shape[1:] == spaces.shape:
            return found
        if found.dim() == 4 and found.movedim(-1, 1).shape[1:] == spaces.shape:
            return found.movedim(-1, 1).contiguous()  # Gymnasium's images have channels last.
    raise InputError(
        f"the data set's observations are {space}, and the task's are {spaces.dtype} "
        f"of shape {spaces.shape}."
    )


def _actions(values: Any, space: Any, spaces: Spaces) -> Tensor:
    if not spaces.continuous and isinstance(space, Discrete) and space.n == spaces.actions:
        return torch.tensor(values - space.start, dtype=torch.int64)
    boxed = isinstance(space, Box) and space.is_bounded() and space.shape == (spaces.actions,)
    if spaces.continuous and boxed:
        middle, half = (space.high + space.low) / 2, (space.high - space.low) / 2
        return torch.tensor((values - middle) / half, dtype=torch.float32)
    kind = "continuous" if spaces.continuous else "discrete"
    raise InputError(f"the data set's actions are {space}; the task has {spaces.actions} {kind}.")


def _minari() -> Any:
    try:
        return importlib.import_module("minari")
    except ImportError:
        raise InputError("Minari is not installed. Run: pip install 'minari[hdf5]'") from None
