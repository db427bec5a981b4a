"""One copy of a farroom environment as a Gymnasium environment."""

import pkgutil
from typing import Any

import gymnasium
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from farroom.api import Environment, Facts, Setup


class GymWrapper(gymnasium.Env[NDArray[Any], Any]):
    """`environment` is a class or its `module:attribute`; other keywords are its settings."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 15}  # noqa: RUF012

    def __init__(
        self,
        environment: str | type[Environment],
        render_mode: str | None = None,
        evaluation: bool = False,
        **settings: Any,
    ) -> None:
        if render_mode not in (None, "rgb_array"):
            raise ValueError(f"render_mode is {render_mode!r}; use 'rgb_array' or None")
        self.render_mode = render_mode
        self._class: type[Environment] = (
            pkgutil.resolve_name(environment) if isinstance(environment, str) else environment
        )
        self._config = self._class.Config.model_validate(settings)
        self._evaluation = evaluation
        self._spaces = self._class.blueprint(self._config).spaces
        self.observation_space = self._spaces.observation_space()
        self.action_space = self._spaces.action_space()
        self._env: Environment | None = None
        self._next_start: Tensor | None = None
        self._succeeded = False

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[NDArray[Any], dict[str, Any]]:
        super().reset(seed=seed)
        self._succeeded = False
        # After an episode's end the next has begun. Otherwise only a new build draws anew.
        start, self._next_start = self._next_start, None
        if seed is not None or start is None:
            self.close()
            stream = int(self.np_random.integers(2**63))
            setup = Setup(
                1,
                stream,
                torch.device("cpu"),
                self._evaluation,
                rendering=self.render_mode is not None,
            )
            self._env = self._class(self._config, setup)
            start = self._env.reset()
        return start[0].numpy().copy(), {}

    def step(self, action: Any) -> tuple[NDArray[Any], float, bool, bool, dict[str, Any]]:
        if not self._spaces.continuous and not self.action_space.contains(action):
            raise ValueError(f"the action {action!r} is not in {self.action_space}")
        chosen = torch.tensor(np.asarray(action, self.action_space.dtype))
        if self._spaces.continuous and (
            chosen.shape != self.action_space.shape or not chosen.isfinite().all()
        ):
            raise ValueError(f"the action {action!r} is not {self._spaces.actions} finite numbers")
        step = self._started().step(chosen[None])
        terminated, truncated = bool(step.terminated), bool(step.truncated)
        self._next_start = step.observation if terminated or truncated else None
        observation = step.final_observation[0].numpy().copy()
        info = _info(step.facts)
        if "is_success" in info:  # Gymnasium's users read it at an episode's last step.
            self._succeeded = info["is_success"] = self._succeeded or info["is_success"]
        return observation, float(step.reward), terminated, truncated, info

    def render(self) -> Any:
        return self._started().render() if self.render_mode else None

    def close(self) -> None:
        if self._env is not None:
            self._env.close()
        self._env = self._next_start = None

    def _started(self) -> Environment:
        if self._env is None:
            raise gymnasium.error.ResetNeeded("call reset first")
        return self._env


def _info(facts: Facts) -> dict[str, Any]:
    named = {"is_success": facts.success, "room": facts.room, "cell": facts.cell, **facts.metrics}
    return {name: value.item() for name, value in named.items() if value is not None}
