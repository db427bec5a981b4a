"""Episodes to and from Minari data sets on this machine. Nothing is downloaded."""

import importlib
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Box, Discrete
from numpy.typing import NDArray
from torch import Tensor

from farroom.api import Blueprint, Spaces
from farroom.api.environment import GymnasiumFormat
from farroom.errors import InputError, nearest
from farroom.experts.episodes import Episode, reordered
from farroom.experts.replayer import Replayer
from farroom.measuring.actions import ActionCheck

PREFIX = "minari:"
NOTES_KEY = "farroom"
"""The entry of a data set's metadata that says how its observations were shuffled or normalised."""


def write_episodes(
    name: str, episodes: Sequence[Episode], blueprint: Blueprint, about: str
) -> None:
    """Write a data set, without JPEG compression so that it reads back exactly."""
    minari, spaces = _minari(), blueprint.spaces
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
    notes: dict[str, Any] = {"observation_order": blueprint.observation_order}
    if statistics := episodes[0].statistics:
        notes["statistics"] = {key: rows.tolist() for key, rows in statistics.items()}
    try:
        minari.dataset.minari_dataset.parse_dataset_id(name)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # It asks for an author and a permalink.
            data = minari.create_dataset_from_buffers(
                name,
                buffers,
                observation_space=seen,
                action_space=spaces.action_space(),
                description=about,
                jpeg_encoding=False,
            )
        data.storage.update_metadata({NOTES_KEY: notes})
    except (ValueError, TypeError, OSError) as error:
        raise InputError(f"{PREFIX}{name} cannot be written: {error}") from None


def read_for_task(name: str, replayer: Replayer, most: int | None = None) -> list[Episode]:
    """The episodes as the task would show them, with the statistics that it has to use."""
    blueprint, own = replayer.blueprint, replayer.kind.gymnasium_format(replayer.config)
    episodes = read_episodes(name, blueprint.spaces, most, own)
    data = _minari().load_dataset(name)
    notes = data.storage.metadata.get(NOTES_KEY, {})
    order, wanted = notes.get("observation_order"), blueprint.observation_order
    episodes = [replace(e, observations=reordered(e.observations, order, wanted)) for e in episodes]
    if blueprint.has_statistics and "statistics" in notes:
        given = notes["statistics"].items()
        statistics = {key: torch.tensor(rows, dtype=torch.float64) for key, rows in given}
        return [replace(each, statistics=statistics) for each in episodes]
    described = data.storage.get_episode_metadata(data.episode_indices[:most])
    return replayer.with_statistics(episodes, [each.get("seed") for each in described])


def read_episodes(
    name: str, spaces: Spaces, most: int | None = None, own: GymnasiumFormat | None = None
) -> list[Episode]:
    """Read a data set. If it has the spaces of `own`, convert it as the Gymnasium task would."""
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
        try:
            episodes.append(_episode(each, data.observation_space, data.action_space, spaces, own))
        except ValueError as error:
            raise InputError(f"{PREFIX}{name}, episode {each.id}: {error}") from None
    return episodes


def _episode(
    stored: Any, seen: Any, chosen: Any, spaces: Spaces, own: GymnasiumFormat | None
) -> Episode:
    length = len(stored.rewards)
    if own and seen == own.observation_space:
        observations = _converted(own.observation, stored.observations, length + 1)
    else:
        observations = _observations(stored.observations, seen, spaces)
    if own and chosen == own.action_space:
        actions = _converted(own.action, stored.actions, length)
    else:
        actions = _actions(stored.actions, chosen, spaces)
    actions = ActionCheck(spaces, length, actions.device, "the data set")(actions)
    success = (stored.infos or {}).get("is_success")
    if success is not None:
        last_decides = own is not None and not own.success_at_any_step
        success = bool(np.any(success[-1:] if last_decides else success[-length:]))
    rewards = torch.tensor(stored.rewards, dtype=torch.float32).reshape(length)
    return Episode(observations, actions, rewards, bool(stored.terminations[-1]), success)


def _converted(convert: Callable[[Any], NDArray[Any]], values: Any, length: int) -> Tensor:
    return torch.from_numpy(np.stack([convert(_at(values, step)) for step in range(length)]))


def _at(values: Any, step: int) -> Any:
    """Minari keeps a Dict or a Tuple space's values as one sequence for each part."""
    if isinstance(values, dict):
        return {key: _at(part, step) for key, part in values.items()}
    if isinstance(values, tuple):
        return tuple(_at(part, step) for part in values)
    return values[step]


def _observations(values: Any, space: Any, spaces: Spaces) -> Tensor:
    if isinstance(space, Box) and (space.dtype == np.uint8) == (spaces.dtype == torch.uint8):
        found = torch.tensor(np.asarray(values), dtype=spaces.dtype)
        if found.shape[1:] == spaces.shape:
            return found
        if found.dim() == 4 and found.movedim(-1, 1).shape[1:] == spaces.shape:
            return found.movedim(-1, 1).contiguous()  # Gymnasium's images have channels last.
    raise ValueError(
        f"the data set's observations are {space}, and the task's are {spaces.dtype} "
        f"of shape {spaces.shape}."
    )


def _actions(values: Any, space: Any, spaces: Spaces) -> Tensor:
    if not spaces.continuous and isinstance(space, Discrete) and space.n == spaces.actions:
        return torch.tensor(values - space.start, dtype=torch.int64)
    if spaces.continuous and space == spaces.action_space():
        return torch.tensor(values, dtype=torch.float32)
    boxed = isinstance(space, Box) and space.is_bounded() and space.shape == (spaces.actions,)
    if spaces.continuous and boxed and not spaces.unscaled:
        middle, half = (space.high + space.low) / 2, (space.high - space.low) / 2
        return torch.tensor((values - middle) / half, dtype=torch.float32)
    raise ValueError(
        f"the data set's actions are {space}, and the task's are {spaces.action_space()}."
    )


def _minari() -> Any:
    try:
        return importlib.import_module("minari")
    except ImportError:
        raise InputError("Minari is not installed. Run: pip install 'minari[hdf5]'") from None
