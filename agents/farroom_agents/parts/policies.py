"""Policies as modules, which load and act without the agents that trained them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor, nn

from farroom.api import Policy, Stateful


class PolicyModule(nn.Module, ABC):
    @abstractmethod
    def policy(self) -> Policy:
        """What is evaluated. Each call gives a policy with a blank memory."""

    def loaded(self, weights: Mapping[str, Any], device: torch.device) -> Policy:
        self.load_state_dict(weights)
        return self.to(device).policy()


class RecurrentPolicy(Stateful):
    """Carries a memory from step to step. It is checkpointed when it is another trial's expert.

    `step` is (observation, first, memory [B, width]) -> (action, the next memory).
    """

    saved = ("memory",)

    def __init__(
        self,
        step: Callable[[Tensor, Tensor, Tensor], tuple[Tensor, Tensor]],
        width: int,
        device: torch.device,
    ) -> None:
        self._step = step
        self.memory = torch.zeros(0, width, device=device)

    def __call__(self, observation: Tensor, first: Tensor) -> Tensor:
        if not len(self.memory):
            self.memory = self.memory.new_zeros(len(first), self.memory.shape[1])
        action, self.memory = self._step(observation, first, self.memory)
        return action
