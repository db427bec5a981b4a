"""The episodes' bookkeeping of a small tensor program."""

from abc import abstractmethod
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor

from farroom.api import Environment, Facts, Setup, Step
from farroom_suites.envs.dice import SIDES, Dice, scramble


class Move(NamedTuple):
    state: Tensor
    reward: Tensor
    terminated: Tensor
    facts: Facts


class Program(Environment):
    """A copy's whole state is a row of `state` [B, K]. A subclass gives the rules."""

    saved: ClassVar[tuple[str, ...]] = ("state", "elapsed", "episode")
    state: Tensor

    def __init__(self, config: Any, setup: Setup, horizon: int) -> None:
        super().__init__(config, setup)
        self.horizon = horizon
        self.elapsed, self.episode = (
            torch.zeros(setup.copies, dtype=torch.int64, device=setup.device) for _ in range(2)
        )
        self._dice = Dice(setup, "program")
        self._draws = SIDES * torch.arange(1, 17, device=setup.device)

    @abstractmethod
    def begin(self) -> Tensor:
        """The state in which each copy's present episode starts."""

    @abstractmethod
    def move(self, action: Tensor) -> Move:
        """Where the actions lead. `elapsed` already counts this step, and `state` is left alone."""

    @abstractmethod
    def see(self, state: Tensor) -> Tensor: ...

    def roll(self, count: int, step: Tensor | int = 0) -> Tensor:
        """[B, count] integers in [0, SIDES), fixed for a copy, episode and step. At most 16."""
        return scramble(self._dice.roll(self.episode, step)[:, None] + self._draws[:count])

    def uniform(self, count: int, step: Tensor | int = 0) -> Tensor:
        """The same, as floats in [-1, 1]."""
        return self.roll(count, step) * (2 / SIDES) - 1

    def table(self, values: Any, dtype: torch.dtype | None = None) -> Tensor:
        return torch.tensor(values, dtype=dtype, device=self.setup.device)

    def reset(self) -> Tensor:
        self.elapsed.zero_()
        self.episode.zero_()
        self.state = self.begin().clone()
        return self.see(self.state)

    def step(self, action: Tensor) -> Step:
        self.elapsed += 1
        state, reward, terminated, facts = self.move(action)
        truncated = (self.elapsed >= self.horizon) > terminated
        done = terminated | truncated
        observation = final = self.see(state)
        # Only a CPU can ask whether any episode ended without waiting for the answer.
        if not done.is_cpu or done.any():
            self.episode += done
            self.elapsed.masked_fill_(done, 0)
            state = torch.where(done[:, None], self.begin(), state)
            observation = self.see(state)
        self.state.copy_(state)
        return Step(observation, final, reward, terminated, truncated, facts)
