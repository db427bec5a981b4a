"""An environment whose expert is a trained policy."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from farroom.api import (
    Agent,
    Atlas,
    Blueprint,
    Environment,
    Facts,
    Setup,
    Spaces,
    Stateful,
    Step,
    stream_seed,
)
from farroom.api.environment import Statistics
from farroom.experts.episodes import reordered
from farroom.measuring.generators import own_streams


def taught(
    kind: type[Environment],
    teacher: Callable[[Spaces, torch.device], Agent],
    statistics: Statistics | None = None,
    order: tuple[int, ...] | None = None,
) -> type[Environment]:
    """`kind`, with the teacher's policy as its expert.

    The policy sees every step, asked or not, so that its memory follows the episode. It draws from
    a random stream of its own, so that asking changes nothing. `statistics` and `order` are how
    its observations were normalised and shuffled in training.
    """

    class Taught(Environment):
        Config = kind.Config
        saved = (
            "_inner",
            "_seen",
            "_first",
            "_considered",
            "_answer",
            "_steps",
            "_memory",
            "_unasked",
        )

        def __init__(self, config: Any, setup: Setup) -> None:
            super().__init__(config, setup)
            blueprint = kind.blueprint(config)
            self._order = blueprint.observation_order
            self._inner = kind(config, replace(setup, statistics=statistics or setup.statistics))
            self._seen, self._first = torch.empty(2, 0, device=setup.device)
            self._answer = torch.empty(0, device=setup.device)
            self._considered = False
            self._unasked: dict[str, Any] = {}  # The memory as it was before the latest answer.
            self._steps = 0
            self._policy = None
            if not setup.evaluation:
                with own_streams(stream_seed(setup.seed, "teacher"), setup.device):
                    self._policy = teacher(blueprint.spaces, setup.device).policy()
            self._memory = self._policy if isinstance(self._policy, Stateful) else None

        @classmethod
        def blueprint(cls, config: Any) -> Blueprint:
            return replace(kind.blueprint(config), has_expert=True)

        def reset(self) -> Tensor:
            observation = self._inner.reset()
            self._arrive(observation, observation.new_ones(len(observation), dtype=torch.bool))
            return observation

        def step(self, action: Tensor) -> Step:
            self._consider()
            step = self._inner.step(action)
            self._steps += 1
            self._arrive(step.observation, step.terminated | step.truncated)
            return step

        def _arrive(self, observation: Tensor, first: Tensor) -> None:
            self._seen, self._first, self._considered = observation.clone(), first, False

        def _consider(self) -> None:
            """As late as may be, since copies can be placed elsewhere between two steps."""
            if self._policy is None or self._considered:
                return
            seed = stream_seed(self.setup.seed, f"teacher/{self.setup.first_copy}/{self._steps}")
            with torch.no_grad(), own_streams(seed, self.setup.device):
                self._answer = self._policy(reordered(self._seen, self._order, order), self._first)
            self._considered = True

        def expert(self) -> Tensor:
            if self._memory and not self._considered:
                self._unasked = deepcopy(self._memory.state_dict())
            self._consider()
            return self._answer.clone()

        def snapshot(self, copies: Tensor) -> Tensor:
            return self._inner.snapshot(copies)

        def restore(self, where: Tensor, snapshots: Tensor, *, anew: bool) -> tuple[Tensor, Facts]:
            observation, facts = self._inner.restore(where, snapshots, anew=anew)
            if self._memory and self._considered:
                self._memory.load_state_dict(self._unasked)
            rows = where.view(-1, *[1] * (observation.dim() - 1))
            self._arrive(torch.where(rows, observation, self._seen), self._first | where)
            return observation, facts

        def goal_state(self) -> Tensor:
            return self._inner.goal_state()

        def curriculum(self) -> Tensor:
            return self._inner.curriculum()

        def assess(self, outcomes: Tensor) -> Mapping[str, float]:
            return self._inner.assess(outcomes)

        def statistics(self) -> Statistics:
            return self._inner.statistics()

        def render(self, copy: int = 0) -> NDArray[np.uint8]:
            return self._inner.render(copy)

        def atlas(self) -> Atlas | None:
            return self._inner.atlas()

        def close(self) -> None:
            self._inner.close()

    return Taught
