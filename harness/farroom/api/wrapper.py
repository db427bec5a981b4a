"""The base class of environments that wrap another."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from farroom.api.environment import Atlas, Blueprint, Environment, Facts, Statistics, Step


class Wrapper(Environment):
    """Forwards every method to `inner`, but for `step_later`, which calls the wrapper's `step`."""

    saved: ClassVar[tuple[str, ...]] = ("inner",)

    def __init__(self, inner: Environment) -> None:
        super().__init__(inner.config, inner.setup)
        self.inner = inner

    @classmethod
    def blueprint(cls, config: Any) -> Blueprint:
        raise TypeError(f"{cls.__name__} has no blueprint: ask the wrapped environment's class")

    def reset(self) -> Tensor:
        return self.inner.reset()

    def step(self, action: Tensor) -> Step:
        return self.inner.step(action)

    def expert(self) -> Tensor:
        return self.inner.expert()

    def snapshot(self, copies: Tensor) -> Tensor:
        return self.inner.snapshot(copies)

    def restore(self, where: Tensor, snapshots: Tensor, *, anew: bool) -> tuple[Tensor, Facts]:
        return self.inner.restore(where, snapshots, anew=anew)

    def goal_state(self) -> Tensor:
        return self.inner.goal_state()

    def curriculum(self) -> Tensor:
        return self.inner.curriculum()

    def assess(self, outcomes: Tensor) -> Mapping[str, float]:
        return self.inner.assess(outcomes)

    def statistics(self) -> Statistics:
        return self.inner.statistics()

    def render(self, copy: int = 0) -> NDArray[np.uint8]:
        return self.inner.render(copy)

    def atlas(self) -> Atlas | None:
        return self.inner.atlas()

    def close(self) -> None:
        self.inner.close()
