"""A training script with its own loop as an agent, on a Gymnasium `VectorEnv` that is metered."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import torch
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray
from torch import Tensor, nn

from farroom.api import Agent, AgentConfig, Blueprint, Diagnostics, Policy, TrainingEnvironment

Act = Callable[[Tensor], Any]
STEPS_BETWEEN_LOGS = 256


class MeteredEnvs(VectorEnv[NDArray[Any], Any, NDArray[Any]]):
    """The task's copies. One whose episode ends is reset within the same step."""

    metadata = {"autoreset_mode": AutoresetMode.SAME_STEP}  # noqa: RUF012

    def __init__(self, agent: "Script", env: TrainingEnvironment | None) -> None:
        context, self._agent, self._env = agent.context, agent, env
        self.config, self.budget, self.device = agent.config, context.budget, context.device
        self.seed = context.seed % 2**31
        self.num_envs = context.copies
        self.single_observation_space = context.spaces.observation_space()
        self.single_action_space = context.spaces.action_space()
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        for space in (self.single_action_space, self.action_space):
            space.seed(self.seed)
        self._unlogged = 0

    def evaluate_with(self, act: Act, *modules: nn.Module) -> None:
        """`act` maps a tensor of observations to actions. The modules' weights are kept."""
        self._agent.act, self._agent.modules = act, nn.ModuleList(modules)
        if self._env is None:
            raise _PolicyIsBuilt

    def log(self, diagnostics: Mapping[str, Any]) -> None:
        """Record numbers such as losses, for the report, TensorBoard and Weights & Biases."""
        self._unlogged = 0
        self._metered().log(diagnostics)

    def reset(
        self, *, seed: Any = None, options: Any = None
    ) -> tuple[NDArray[Any], dict[str, Any]]:
        """The trial's seed decides the episodes, so `seed` is not used."""
        if self._env is None:
            space = self.observation_space
            return np.zeros(space.shape or (), space.dtype), {}
        if self._env.steps:
            raise RuntimeError("reset can only come before the first step: copies reset themselves")
        return self._env.observation.numpy(force=True), {}

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        """Once the budget is spent, this ends the script by an exception."""
        step = self._metered().step(torch.as_tensor(actions, device=self.device))
        seen, final, reward, terminated, truncated = (x.numpy(force=True).copy() for x in step[:5])
        infos: dict[str, Any] = {}
        if (done := terminated | truncated).any():
            finals = np.full(self.num_envs, None, object)
            for copy in np.flatnonzero(done):
                finals[copy] = final[copy]
            # Scripts for Gymnasium before 1.0 know it as final_observation.
            infos = {"final_obs": finals, "final_observation": finals, "final_info": {}}
            infos |= {f"_{name}": done for name in infos}
        self._unlogged += 1
        if self._unlogged >= STEPS_BETWEEN_LOGS:
            self.log({})
        return seen, reward.astype(np.float64), terminated, truncated, infos

    def _metered(self) -> TrainingEnvironment:
        if self._env is None or self._agent.act is None:
            raise RuntimeError("the script must call envs.evaluate_with before its first step")
        return self._env


class _PolicyIsBuilt(BaseException):
    """Stops a script that is being run only to load its policy."""


class Script(Agent):
    train: Callable[[MeteredEnvs], object]
    act: Act | None = None
    modules = nn.ModuleList()
    _returned = False

    @property
    def finished(self) -> bool:
        return self._returned

    def iterate(self, env: TrainingEnvironment) -> Diagnostics:
        self.train(MeteredEnvs(self, env))
        self._returned = True
        return {}

    def policy(self) -> Policy:
        if (act := self.act) is None:
            raise RuntimeError("the script never called envs.evaluate_with")

        def policy(observation: Tensor, first: Tensor) -> Tensor:
            return torch.as_tensor(act(observation), device=observation.device)

        return policy

    def policy_state(self) -> dict[str, Any]:
        return self.modules.state_dict()

    def load_policy_state(self, state: dict[str, Any]) -> None:
        with suppress(_PolicyIsBuilt):
            self.train(MeteredEnvs(self, None))
        self.modules.load_state_dict(state)


def from_script(
    train: Callable[[MeteredEnvs], object],
    *,
    copies: int = 4,
    config: type[AgentConfig] = AgentConfig,
) -> type[Agent]:
    """The agent that calls `train(envs)`. `envs.config` has its settings, a `config`."""

    class ScriptConfig(config):  # type: ignore[misc, valid-type]
        @classmethod
        def defaults(cls, blueprint: Blueprint) -> dict[str, Any]:
            return {**super().defaults(blueprint), "copies": copies}

    members = {"Config": ScriptConfig, "train": staticmethod(train), "__doc__": train.__doc__}
    return type(train.__name__, (Script,), members)
