"""An environment whose expert is a trained policy."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from farroom.api import (
    Blueprint,
    Environment,
    Facts,
    Policy,
    Setup,
    Spaces,
    Stateful,
    Step,
    stream_seed,
)
from farroom.api.environment import Statistics
from farroom.api.wrapper import Wrapper
from farroom.experts.episodes import reordered
from farroom.measuring.generators import own_streams

Order = tuple[int, ...] | None
"""A `Blueprint.observation_order`."""


class PolicyExpert(Wrapper):
    """Answers `expert` with a policy's actions.

    The policy runs once at every step, queried or not, so that its recurrent state follows the
    episode. It has its own random stream, so that a query changes nothing. `orders` are the
    environment's and the policy's orders of observation entries.
    """

    saved = (
        *("inner", "_observation", "_first", "_steps"),
        *("_action", "_action_is_current", "_recurrent", "_state_before_query"),
    )

    def __init__(
        self, inner: Environment, policy: Policy | None, orders: tuple[Order, Order]
    ) -> None:
        super().__init__(inner)
        self._policy, self._orders = policy, orders
        self._recurrent = policy if isinstance(policy, Stateful) else None
        self._state_before_query: dict[str, Any] = {}
        self._observation, self._first = torch.empty(2, 0, device=self.setup.device)
        self._action = torch.empty(0, device=self.setup.device)
        self._action_is_current = False
        self._steps = 0

    def reset(self) -> Tensor:
        observation = self.inner.reset()
        self._observe(observation, observation.new_ones(len(observation), dtype=torch.bool))
        return observation

    def step(self, action: Tensor) -> Step:
        self._run_policy()
        step = self.inner.step(action)
        self._steps += 1
        self._observe(step.observation, step.terminated | step.truncated)
        return step

    def expert(self) -> Tensor:
        if self._recurrent and not self._action_is_current:
            self._state_before_query = deepcopy(self._recurrent.state_dict())
        self._run_policy()
        return self._action.clone()

    def restore(self, where: Tensor, snapshots: Tensor, *, anew: bool) -> tuple[Tensor, Facts]:
        observation, facts = self.inner.restore(where, snapshots, anew=anew)
        if self._recurrent and self._action_is_current:
            self._recurrent.load_state_dict(self._state_before_query)
        rows = where.view(-1, *[1] * (observation.dim() - 1))
        self._observe(torch.where(rows, observation, self._observation), self._first | where)
        return observation, facts

    def _observe(self, observation: Tensor, first: Tensor) -> None:
        self._observation, self._first, self._action_is_current = observation.clone(), first, False

    def _run_policy(self) -> None:
        """Run the policy lazily, since a copy can be reset to a snapshot between two steps."""
        if self._policy is None or self._action_is_current:
            return
        seed = stream_seed(self.setup.seed, f"teacher/{self.setup.first_copy}/{self._steps}")
        with torch.no_grad(), own_streams(seed, self.setup.device):
            self._action = self._policy(reordered(self._observation, *self._orders), self._first)
        self._action_is_current = True


def taught(
    kind: type[Environment],
    teacher: Callable[[Spaces, torch.device], Policy],
    statistics: Statistics | None = None,
    order: Order = None,
) -> type[Environment]:
    """The environment class `kind`, with the teacher's policy as its expert.

    `statistics` and `order` are how the teacher's observations were normalised and shuffled.
    """

    class WithPolicyExpert(PolicyExpert):
        Config = kind.Config

        def __init__(self, config: Any, setup: Setup) -> None:
            blueprint, policy = kind.blueprint(config), None
            inner = kind(config, replace(setup, statistics=statistics or setup.statistics))
            if not setup.evaluation:
                with own_streams(stream_seed(setup.seed, "teacher"), setup.device):
                    policy = teacher(blueprint.spaces, setup.device)
            super().__init__(inner, policy, (blueprint.observation_order, order))

        @classmethod
        def blueprint(cls, config: Any) -> Blueprint:
            return replace(kind.blueprint(config), has_expert=True)

    return WithPolicyExpert
