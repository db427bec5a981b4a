"""Gymnasium's wrappers that normalise observations, and that normalise or clip rewards."""

from collections.abc import Mapping, Sequence
from typing import Any, SupportsFloat

import gymnasium
import numpy as np
import torch
from gymnasium.wrappers import ClipReward, NormalizeObservation, NormalizeReward
from gymnasium.wrappers.utils import RunningMeanStd
from numpy.typing import NDArray
from torch import Tensor

from farroom_suites.envs.gym_spaces import scalar

GymEnv = gymnasium.Env[Any, Any]
_MOMENTS = ("mean", "var", "count")


class _RewardTap(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Adds up the rewards that pass through, since an outer wrapper may skip frames."""

    total = 0.0

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        reward = float(scalar(reward, "reward"))
        self.total += reward
        return observation, reward, scalar(terminated, "terminated"), truncated, info


class Normalisers:
    """One copy's normalising wrappers, at any depth, but for those that are already frozen."""

    def __init__(self, env: GymEnv) -> None:
        chain, every = _chain(env), _nested(env, {})
        self.observations = [
            layer
            for layer in every
            if isinstance(layer, NormalizeObservation) and layer.update_running_mean
        ]
        self._rewards = [layer for layer in chain if isinstance(layer, NormalizeReward)]
        for layer in every:
            if isinstance(layer, NormalizeReward) and layer not in chain:
                # Inside another environment, whose own reward cannot be told apart from this
                # one's. A variance that stays at 1 leaves the reward raw.
                layer.update_running_mean = False
        self.tap: _RewardTap | None = None
        """Reads the raw reward, under the innermost wrapper that normalises or clips it."""
        scalers = [layer for layer in chain if isinstance(layer, NormalizeReward | ClipReward)]
        if scalers:
            self.tap = scalers[-1].env = _RewardTap(scalers[-1].env)

    def freeze(self, statistics: Mapping[str, Tensor]) -> None:
        """Normalise observations by the pooled moments of all the copies in `statistics`."""
        expected = {name: list(rows.shape[1:]) for name, rows in statistics_of([self]).items()}
        found = {name: list(rows.shape[1:]) for name, rows in statistics.items()}
        if found != expected:
            raise ValueError(f"the environment normalises by {expected}, but was given {found}")
        for index, layer in enumerate(self.observations):
            rows = [statistics[f"observation{index}.{name}"].cpu().numpy() for name in _MOMENTS]
            pooled = RunningMeanStd(epsilon=0, shape=layer.obs_rms.mean.shape)  # type: ignore[no-untyped-call]
            for mean, var, count in zip(*rows, strict=True):
                pooled.update_from_moments(mean, var, count)  # type: ignore[no-untyped-call]
            layer.obs_rms, layer.update_running_mean = pooled, False

    def save(self) -> list[list[NDArray[Any]]]:
        return [[np.array(getattr(each, name)) for name in _MOMENTS] for each in self._running()]

    def load(self, state: list[list[NDArray[Any]]]) -> None:
        for each, (mean, var, count) in zip(self._running(), state, strict=True):
            each.mean, each.var, each.count = mean.copy(), var.copy(), float(count)

    def _running(self) -> list[RunningMeanStd]:
        of_rewards = [layer.return_rms for layer in self._rewards]
        return [*(layer.obs_rms for layer in self.observations), *of_rewards]


def statistics_of(copies: Sequence[Normalisers]) -> dict[str, Tensor]:
    """The moments of the observations, each [copies, ...]."""
    return {
        f"observation{index}.{name}": torch.from_numpy(
            np.array([getattr(layer.obs_rms, name) for layer in layers], np.float64)
        )
        for index, layers in enumerate(zip(*(copy.observations for copy in copies), strict=True))
        for name in _MOMENTS
    }


def _chain(env: GymEnv) -> list[GymEnv]:
    """The wrappers from the outside in, then the environment."""
    return [env, *_chain(env.env)] if isinstance(env, gymnasium.Wrapper) else [env]


def _nested(value: object, found: dict[int, GymEnv]) -> list[GymEnv]:
    """The chain, and the environments that any of its layers holds in an attribute."""
    if isinstance(value, gymnasium.Env) and id(value) not in found:
        found[id(value)] = value
        for held in vars(value).values():
            _nested(held, found)
    return list(found.values())
