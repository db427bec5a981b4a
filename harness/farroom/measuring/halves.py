"""One batch of copies built as two environments, so that they can take turns."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from farroom.api import Atlas, Blueprint, Environment, Facts, Setup, Step
from farroom.api.environment import Statistics


class Halves(Environment):
    """Behaves as the whole batch would, since a copy's randomness depends on its number alone."""

    saved = ("parts",)

    def __init__(self, kind: type[Environment], config: Any, setup: Setup) -> None:
        super().__init__(config, setup)
        half = setup.copies // 2
        self._sizes = [half, setup.copies - half]
        self.parts = [
            kind(config, replace(setup, copies=copies, first_copy=first))
            for copies, first in zip(self._sizes, (0, half), strict=True)
        ]

    @classmethod
    def blueprint(cls, config: Any) -> Blueprint:
        raise TypeError("ask the class of the halves")

    def reset(self) -> Tensor:
        return torch.cat([part.reset() for part in self.parts])

    def step(self, action: Tensor) -> Step:
        actions = torch.split(action, self._sizes)
        waits = [part.step_later(own) for part, own in zip(self.parts, actions, strict=True)]
        left, right = (wait() for wait in waits)
        facts = Facts._make(map(_both, left.facts, right.facts))
        return Step._make([*map(_both, left[:-1], right[:-1]), facts])

    def expert(self) -> Tensor:
        return torch.cat([part.expert() for part in self.parts])

    def assess(self, outcomes: Tensor) -> Mapping[str, float]:
        return self.parts[0].assess(outcomes)

    def statistics(self) -> Statistics:
        left, right = (part.statistics() for part in self.parts)
        return {name: torch.cat([left[name], right[name]]) for name in left}

    def atlas(self) -> Atlas | None:
        return self.parts[0].atlas()

    def close(self) -> None:
        for part in self.parts:
            part.close()


def _both(left: Any, right: Any) -> Any:
    if isinstance(left, Mapping):
        return {name: _both(left[name], right[name]) for name in left}
    return None if left is None else torch.cat([left, right])
