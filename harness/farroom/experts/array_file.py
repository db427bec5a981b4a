"""Demonstrations from a NumPy `.npz` file, under the names that people give its arrays."""

import zipfile
import zlib
from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from farroom.api import Spaces
from farroom.errors import InputError, listed
from farroom.experts.episodes import Episode, reordered
from farroom.experts.replayer import Replayer
from farroom.measuring.actions import ActionCheck

MOST_BYTES = 8_000_000_000
NAMES = {
    "observations": ("obs", "observations"),
    "actions": ("actions", "acts"),
    "rewards": ("rewards", "rews"),
    "next_observations": ("next_obs", "next_observations"),
    "episode_starts": ("episode_starts",),
    "dones": ("dones",),
    "terminals": ("terminals", "terminations"),
    "timeouts": ("timeouts", "truncations"),
    "indices": ("indices",),
    "terminal": ("terminal",),  # The imitation library's: one flag for each episode.
}
BOUNDARIES = ("episode_starts", "dones", "terminals", "indices")

Arrays = Mapping[str, NDArray[Any]]


def read_episodes(path: Path, replayer: Replayer, most: int | None = None) -> list[Episode]:
    try:
        episodes = _episodes(_arrays(path), replayer)[:most]
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None
    return replayer.with_statistics(episodes, [None] * len(episodes))


def _arrays(path: Path) -> Arrays:
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
        if size > MOST_BYTES:
            raise ValueError(f"it unpacks to {size:,} bytes; the most is {MOST_BYTES:,}.")
        with np.load(path, allow_pickle=False) as file:
            present = {ours: [n for n in names if n in file] for ours, names in NAMES.items()}
            for wanted in (["observations"], ["actions"], BOUNDARIES):
                if not any(present[ours] for ours in wanted):
                    names = " or ".join(name for ours in wanted for name in NAMES[ours])
                    raise ValueError(
                        f"it has no {names}, only {listed(file.files, 12) or 'nothing'}."
                    )
            return {ours: _numbers(file, names[0]) for ours, names in present.items() if names}
    except OSError as error:
        raise ValueError(f"cannot be read ({error.strerror}).") from None
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise ValueError(f"not a whole .npz file ({error}). Save it with numpy.savez.") from None


def _numbers(file: Arrays, name: str) -> NDArray[Any]:
    try:
        array = file[name]
    except ValueError:
        raise ValueError(
            f"{name} holds pickled objects, which are never loaded. Join the episodes with "
            "numpy.concatenate, and save that."
        ) from None
    if array.dtype.kind not in "biuf" or not array.ndim:
        raise ValueError(
            f"{name} is {array.dtype} of shape {array.shape}; expected rows of numbers."
        )
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        raise ValueError(f"{name} is not finite in row {np.argwhere(~np.isfinite(array))[0, 0]}.")
    return array


def _column(arrays: Arrays, name: str, count: int) -> NDArray[Any] | None:
    if name in arrays and (arrays[name].size != count or len(arrays[name]) != count):
        raise ValueError(f"{name} has the shape {arrays[name].shape}; expected ({count},).")
    return arrays[name].reshape(count) if name in arrays else None


def _flags(arrays: Arrays, name: str, count: int) -> NDArray[np.bool_]:
    column = _column(arrays, name, count)
    if column is not None and not np.isin(column, (0, 1)).all():
        raise ValueError(f"{name} should hold a flag, 0 or 1, for each step.")
    return np.zeros(count, bool) if column is None else column.astype(bool)


def _edges(arrays: Arrays, count: int) -> list[int]:
    """Where each episode starts, and then the number of steps."""
    ends = sum(_flags(arrays, name, count) for name in ("dones", "terminals", "timeouts"))
    starts = np.flatnonzero(_flags(arrays, "episode_starts", count))
    indices = arrays.get("indices", starts[:0]).ravel()
    if (indices % 1).any() or (np.diff([0, *indices, count]) < 0).any():
        raise ValueError(f"indices should be the rising rows, up to {count}, where episodes start.")
    return sorted({0, count, *map(int, (*starts, *indices, *np.flatnonzero(ends) + 1))})


def _episodes(arrays: Arrays, replayer: Replayer) -> list[Episode]:
    if not (count := len(arrays["actions"])):
        raise ValueError("it has no steps.")
    edges, seen = _edges(arrays, count), _observations(arrays["observations"], replayer)
    actions, rewards = _actions(arrays["actions"], replayer), _column(arrays, "rewards", count)
    episodes = len(edges) - 1
    if len(seen) not in (count, count + episodes):
        raise ValueError(
            f"it has {len(seen):,} observations for {count:,} actions in {episodes:,} episodes; "
            f"expected {count:,}, or {count + episodes:,} with each episode's last."
        )
    after = None
    if "next_observations" in arrays and len(arrays["next_observations"]) == count:
        after = _observations(arrays["next_observations"], replayer)
    done, terminal, cut = (_flags(arrays, n, count) for n in ("dones", "terminals", "timeouts"))
    by_episode = _column(arrays, "terminal", episodes)
    says_ends = "dones" in arrays or "terminals" in arrays
    found = []
    for number, (start, end) in enumerate(pairwise(edges)):
        if len(seen) > count:
            observations = seen[start + number : end + number + 1]
        else:  # Where the last observation was not saved, the one before stands in for it.
            last = (seen if after is None else after)[end - 1 : end]
            observations = torch.cat([seen[start:end], last])
        ended = done[end - 1] or terminal[end - 1] if says_ends else True
        in_time = not cut[end - 1] and end - start < replayer.blueprint.horizon
        paid = np.full(end - start, np.nan) if rewards is None else rewards[start:end]
        terminated = bool(in_time and (ended if by_episode is None else by_episode[number]))
        found.append(
            Episode(observations, actions[start:end], torch.tensor(paid).float(), terminated)
        )
    return found


def _observations(values: NDArray[Any], replayer: Replayer) -> Tensor:
    blueprint, own = replayer.blueprint, replayer.kind.gymnasium_format(replayer.config)
    spaces, shape = blueprint.spaces, values.shape[1:]
    if spaces.dtype == torch.uint8 and (values != values.astype(np.uint8)).any():
        raise ValueError(
            "the task's observations are whole numbers from 0 to 255, and these are not."
        )
    declared = getattr(own and own.observation_space, "shape", None)
    if own and declared is not None and (shape == declared or shape != spaces.shape):
        return torch.from_numpy(np.stack([own.observation(row) for row in values]))
    found = torch.tensor(values.astype(np.uint8 if spaces.dtype == torch.uint8 else np.float32))
    if spaces.pixels and shape != spaces.shape and found.dim() == 4:
        found = found.movedim(-1, 1)
    if found[0].squeeze().shape != torch.empty(spaces.shape, device="meta").squeeze().shape:
        raise ValueError(
            f"an observation has the shape {shape}, and the task's have {spaces.shape}."
        )
    return reordered(found.reshape(-1, *spaces.shape), None, blueprint.observation_order)


def _actions(values: NDArray[Any], replayer: Replayer) -> Tensor:
    """A Gymnasium task's are in its own units."""
    spaces, own = replayer.blueprint.spaces, replayer.kind.gymnasium_format(replayer.config)
    if not spaces.continuous and (values % 1).any():
        raise ValueError("the task's actions are whole numbers, and these are not.")
    expected = spaces.actions if spaces.continuous else 1
    if own:
        expected = int(np.prod(own.action_space.shape))  # type: ignore[attr-defined]
    if values[0].size != expected:
        raise ValueError(f"an action has {values[0].size} numbers, and the task's have {expected}.")
    if own:
        values = np.stack([own.action(row) for row in values])
    if spaces.continuous:
        return _within_bounds(torch.tensor(values).float().view(len(values), -1), spaces)
    actions = torch.tensor(values.astype(np.int64)).view(len(values))
    return ActionCheck(spaces, len(actions), actions.device, "the file")(actions)


def _within_bounds(actions: Tensor, spaces: Spaces) -> Tensor:
    low, high = torch.tensor(spaces.action_bounds)
    if (outside := (actions.clamp(low, high) - actions).abs() > 1e-4).any():
        row = int(outside.nonzero()[0, 0])
        raise ValueError(f"the action in row {row} is outside the task's bounds. Clip it first.")
    return actions
