"""Double buffering: a batch built as two environments, so that one steps while the other acts."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from farroom.api import Environment, Facts, Setup, Step
from farroom.api.environment import Statistics
from farroom.api.wrapper import Wrapper


class DoubleBuffered(Wrapper):
    """Behaves as the whole batch would, since a copy's randomness depends on its number alone.

    The first part is `inner`, and answers what does not depend on the copies. State resets are not
    supported.
    """

    saved = ("parts",)
    snapshot, restore = Environment.snapshot, Environment.restore

    def __init__(self, kind: type[Environment], config: Any, setup: Setup) -> None:
        half = setup.copies // 2
        self._sizes = [half, setup.copies - half]
        self.parts = [
            kind(config, replace(setup, copies=copies, first_copy=setup.first_copy + first))
            for copies, first in zip(self._sizes, (0, half), strict=True)
        ]
        super().__init__(self.parts[0])
        self.setup = setup

    def reset(self) -> Tensor:
        return torch.cat([part.reset() for part in self.parts])

    def step(self, action: Tensor) -> Step:
        actions = torch.split(action, self._sizes)
        waits = [part.step_later(own) for part, own in zip(self.parts, actions, strict=True)]
        left, right = (wait() for wait in waits)
        facts = Facts._make(map(_concatenate, left.facts, right.facts))
        return Step._make([*map(_concatenate, left[:-1], right[:-1]), facts])

    def expert(self) -> Tensor:
        return torch.cat([part.expert() for part in self.parts])

    def statistics(self) -> Statistics:
        left, right = (part.statistics() for part in self.parts)
        return {name: torch.cat([left[name], right[name]]) for name in left}

    def render(self, copy: int = 0) -> NDArray[np.uint8]:
        half = self._sizes[0]
        return self.parts[0].render(copy) if copy < half else self.parts[1].render(copy - half)

    def close(self) -> None:
        for part in self.parts:
            part.close()


def _concatenate(left: Any, right: Any) -> Any:
    if isinstance(left, Mapping):
        return {name: _concatenate(left[name], right[name]) for name in left}
    return None if left is None else torch.cat([left, right])
