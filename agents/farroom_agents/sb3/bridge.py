"""The metered environment as a Stable-Baselines3 `VecEnv`, and an agent that learns on it."""

import math
from abc import abstractmethod
from typing import Any, ClassVar, Self

import gymnasium
import numpy as np
import torch
from pydantic import model_validator
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor, NatureCNN
from stable_baselines3.common.vec_env import VecEnv, VecNormalize
from torch import Tensor, nn

from farroom.api import (
    Agent,
    AgentConfig,
    Blueprint,
    Context,
    Diagnostics,
    Spaces,
    TrainingEnvironment,
)
from farroom_agents.parts.networks import unit_scale
from farroom_agents.parts.rewards import squashed
from farroom_agents.presets import SMALLEST_SCREEN

LARGEST_ACTION = 1e30
"""Stable-Baselines3 refuses an infinite bound."""


def as_seen(observation: Tensor) -> Tensor:
    """Stable-Baselines3 scales pictures itself, but not vectors of bytes."""
    return observation if observation.dim() == 4 else unit_scale(observation)


class Bridge(VecEnv):
    """`env` is attached when training starts."""

    env: TrainingEnvironment

    def __init__(self, context: Context, config: Any) -> None:
        spaces, box = context.spaces, gymnasium.spaces.Box
        self._device = context.device
        self._scaling = config.reward_scaling
        self._weight = config.reward_weight
        super().__init__(
            context.copies,
            box(0, 255, spaces.shape, np.uint8)
            if spaces.pixels
            else box(-np.inf, np.inf, spaces.shape),
            box(*np.array(spaces.action_bounds, np.float32).clip(-LARGEST_ACTION, LARGEST_ACTION))
            if spaces.continuous
            else gymnasium.spaces.Discrete(spaces.actions),
        )

    def reset(self) -> Any:
        return as_seen(self.env.observation).cpu().numpy()

    def step_async(self, actions: Any) -> None:
        self._action = torch.as_tensor(actions, device=self._device)

    def step_wait(self) -> Any:
        step = self.env.step(self._action)
        done = (step.terminated | step.truncated).cpu().numpy()
        infos: list[dict[str, Any]] = [{} for _ in done]
        for copy in np.flatnonzero(done).tolist():
            last = as_seen(step.final_observation[copy, None])[0]
            infos[copy] = {
                "terminal_observation": last.cpu().numpy(),
                "TimeLimit.truncated": bool(step.truncated[copy]),
            }
        reward = self._weight * squashed(step.reward, self._scaling).cpu().numpy()
        return as_seen(step.observation).cpu().numpy(), reward, done, infos

    def close(self) -> None:
        """The harness closes the environment."""

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        if attr_name != "render_mode":
            raise AttributeError(attr_name)
        return [None] * self.num_envs

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        raise AttributeError(attr_name)

    def env_method(self, method_name: str, *arguments: Any, **options: Any) -> list[Any]:
        raise AttributeError(method_name)

    def env_is_wrapped(self, wrapper_class: Any, indices: Any = None) -> list[bool]:
        return [False] * self.num_envs


class Perceptron(BaseFeaturesExtractor):
    """The two hidden layers that farroom's learners use."""

    def __init__(self, observation_space: gymnasium.spaces.Box, features_dim: int) -> None:
        super().__init__(observation_space, features_dim)
        first = nn.Linear(math.prod(observation_space.shape), features_dim)
        second = nn.Linear(features_dim, features_dim)
        self.layers = nn.Sequential(nn.Flatten(), first, nn.ReLU(), second, nn.ReLU())

    def forward(self, observation: Tensor) -> Any:
        return self.layers(observation)


def shared_options(config: Any, spaces: Spaces) -> dict[str, Any]:
    """The arguments that both learners take, from farroom's settings."""
    large = spaces.pixels and min(spaces.shape[1:]) >= SMALLEST_SCREEN
    rate = config.learning_rate
    return {
        "policy": "MlpPolicy",
        "policy_kwargs": {
            "features_extractor_class": NatureCNN if large else Perceptron,
            "features_extractor_kwargs": {"features_dim": config.width},
            "net_arch": [],
        },
        "learning_rate": (lambda left: rate * max(left, 0)) if config.anneal else rate,
        "batch_size": config.batch_size,
        "gamma": config.discount,
        "max_grad_norm": config.max_gradient_norm,
    }


class OutsideConfig(AgentConfig):
    """One of farroom's learners' settings, of which Stable-Baselines3 has only some."""

    lacks: ClassVar[tuple[str, ...]]
    """The settings that must keep their fields' defaults."""

    @classmethod
    def defaults(cls, blueprint: Blueprint) -> dict[str, Any]:
        return {k: v for k, v in super().defaults(blueprint).items() if k not in cls.lacks}

    @model_validator(mode="after")
    def _refuse_what_it_lacks(self) -> Self:
        for name in self.lacks:
            if getattr(self, name) != type(self).model_fields[name].default:
                raise ValueError(f"Stable-Baselines3 has nothing like {name}; leave it out")
        return self


class OutsideLearner(Agent):
    """Its whole training is one iteration, as each call of `learn` restarts its schedules."""

    def __init__(self, config: Any, context: Context) -> None:
        super().__init__(config, context)
        env: VecEnv
        env = self._bridge = Bridge(context, config)
        if config.reward_scaling == "normalised":
            env = VecNormalize(env, norm_obs=False, gamma=config.discount)
        options = shared_options(config, context.spaces)
        self.model = self.build(
            env=env, seed=context.seed % 2**32, device=context.device, **options
        )

    @abstractmethod
    def build(self, **options: Any) -> BaseAlgorithm: ...

    def iterate(self, env: TrainingEnvironment) -> Diagnostics:
        self._bridge.env = env
        self.model.learn(self.context.budget)
        return {}

    def policy_state(self) -> dict[str, Any]:
        return self.model.policy.state_dict()

    def load_policy_state(self, state: dict[str, Any]) -> None:
        self.model.policy.load_state_dict(state)
