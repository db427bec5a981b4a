"""Auto-reset, time limits, sticky actions and snapshots around an environment's pure dynamics."""

from abc import abstractmethod
from functools import cached_property
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

import torch
from torch import Tensor

from farroom.api import Environment, Facts, Setup, Step, can_sync
from farroom_suites.envs.counter_rng import RANGE, CounterRNG, hash32

State = TypeVar("State", bound=tuple[Tensor, ...])
"""A named tuple of tensors, each [B] or [B, K]."""

Transition = tuple[State, Tensor, Tensor, Facts]
"""The next state, the reward, whether the episode terminated, and the facts for the meter."""


class Time(NamedTuple):
    """Each copy's episode number, and the steps taken in that episode, [B] each."""

    episode: Tensor
    step: Tensor


class Sticky(NamedTuple):
    """Sticky actions: with this probability, the previous action is played instead."""

    probability: float = 0.0
    idle_action: int = 0
    """What counts as the previous action at an episode's start."""
    rng_offset: int = 0
    """Added to the step number from which each repeat is drawn."""


NOT_STICKY = Sticky()


class TensorEnvironment(Environment, Generic[State]):
    """A tensor program. A subclass writes `initial_state`, `transition` and `observe`.

    Those three change neither their arguments nor the environment. To offer `state_resets`, a
    subclass also writes `locate`, and each field of its state holds one integer for each copy.
    """

    saved: ClassVar[tuple[str, ...]] = ("fields", "episode", "elapsed", "last_action")
    period: ClassVar[int] = 1
    """The dynamics depend on the step number modulo this, which a restarted clock keeps."""

    def __init__(
        self, config: Any, setup: Setup, horizon: int, sticky: Sticky = NOT_STICKY
    ) -> None:
        super().__init__(config, setup)
        self.horizon = horizon
        self.episode, self.elapsed, self.last_action = (
            torch.zeros(setup.copies, dtype=torch.int64, device=setup.device) for _ in range(3)
        )
        self._sticky = sticky
        self._sticky_rng = CounterRNG(setup, "sticky", sticky.rng_offset)
        self._streams = RANGE * torch.arange(1, 17, device=setup.device)
        self._rng = CounterRNG(setup, "program")
        # Torch wraps a Python number in a new tensor at each use, which costs as much as the op.
        self._one, self._limit, self._sticky_below = (
            self.constant(value) for value in (1, horizon, int(sticky.probability * RANGE))
        )

    @abstractmethod
    def initial_state(self, time: Time) -> State:
        """Where each copy's episode starts. Rows whose `time.step` is not 0 are ignored."""

    @abstractmethod
    def transition(self, state: State, action: Tensor, time: Time) -> Transition[State]:
        """One step of the dynamics. `time.step` already counts it."""

    @abstractmethod
    def observe(self, state: State, time: Time) -> Tensor:
        """The observations of a state, in a new tensor."""

    def observe_reset(self, state: State, time: Time, final: Tensor, done: Tensor) -> Tensor:
        """`observe`, where only the `done` rows differ from `final`. Override it for speed."""
        return self.observe(state, time)

    def locate(self, state: State) -> Facts:
        """The rooms and cells of a state, in new tensors."""
        raise NotImplementedError(f"{type(self).__name__} has no state resets")

    def constant(self, values: Any, dtype: torch.dtype | None = None) -> Tensor:
        return torch.tensor(values, dtype=dtype, device=self.setup.device)

    def integers(self, count: int, episode: Tensor, step: Tensor | int = 0) -> Tensor:
        """[B, count <= 16] random integers in [0, RANGE), fixed for a copy, episode and step."""
        return hash32(self._rng.roll(episode, step)[:, None] + self._streams[:count])

    def uniform(self, count: int, episode: Tensor, step: Tensor | int = 0) -> Tensor:
        """`integers`, scaled to floats in [-1, 1]."""
        return self.integers(count, episode, step) * (2 / RANGE) - 1

    @cached_property
    def fields(self) -> list[Tensor]:
        """The state's storage, made at first use since it needs the subclass's tables."""
        return [field.clone() for field in self.initial_state(self.time)]

    @cached_property
    def _state_type(self) -> type[State]:
        return type(self.initial_state(self.time))

    @property
    def state(self) -> State:
        return self._state_type(*self.fields)

    @property
    def time(self) -> Time:
        return Time(self.episode, self.elapsed)

    def reset(self) -> Tensor:
        self.episode.zero_()
        self.elapsed.zero_()
        self.last_action.fill_(self._sticky.idle_action)
        for field, start in zip(self.fields, self.initial_state(self.time), strict=True):
            field.copy_(start)
        return self.observe(self.state, self.time)

    def step(self, action: Tensor) -> Step:
        time, current, sticky = self.time, self.state, self._sticky
        if sticky.probability:
            repeats = self._sticky_rng.roll(*time) < self._sticky_below
            action = torch.where(repeats, self.last_action, action)
            self.last_action.copy_(action)
        self.elapsed.add_(self._one)
        state, reward, terminated, facts = self.transition(current, action, time)
        if "true_state" in self.setup.grants:
            facts = facts._replace(hints={**facts.hints, "true_state": _true_state(facts)})
        done = (self.elapsed >= self._limit).logical_or_(terminated)
        final = self.observe(state, time)

        if can_sync(done) and not done.any():
            for field, value in zip(current, state, strict=True):
                if value is not field:
                    field.copy_(value)
            return Step(final, final, reward, terminated, done, facts)

        self.episode.add_(done)
        self.elapsed.masked_fill_(done, 0)
        if sticky.probability:
            self.last_action.masked_fill_(done, sticky.idle_action)
        for field, value, start in zip(current, state, self.initial_state(time), strict=True):
            torch.where(done if field.ndim == 1 else done[:, None], start, value, out=field)
        observation = self.observe_reset(current, time, final, done)
        return Step(observation, final, reward, terminated, done ^ terminated, facts)

    def snapshot(self, copies: Tensor) -> Tensor:
        return torch.stack(self._snapshot_columns, 1).index_select(0, copies)

    def start_snapshots(self, state: State) -> Tensor:
        """The snapshots of these states at an episode's start: fields [...] -> [..., S]."""
        zero = torch.zeros_like(state[0], dtype=torch.int64)
        return torch.stack([*state, zero, zero + self._sticky.idle_action], -1)

    def restore(self, where: Tensor, snapshots: Tensor, *, anew: bool) -> tuple[Tensor, Facts]:
        for field, column in zip(self._snapshot_columns, snapshots.unbind(1), strict=True):
            field.copy_(torch.where(where, column, field))
        if anew:
            torch.where(where, self.elapsed % self.period, self.elapsed, out=self.elapsed)
        self.episode.add_(where)
        return self.observe(self.state, self.time), self.locate(self.state)

    @property
    def _snapshot_columns(self) -> list[Tensor]:
        return [*self.fields, self.elapsed, self.last_action]


def replace_rows(rows: Tensor, replace: Tensor, others: Tensor) -> Tensor:
    """`torch.where` over rows, on 8 bytes at a time: on a CPU it handles each element singly."""
    new, old = others.flatten(1).view(torch.int64), rows.flatten(1).view(torch.int64)
    return torch.where(replace.unsqueeze(1), new, old).view(rows.dtype).view(rows.shape)


def _true_state(facts: Facts) -> Tensor:
    """[B, TrueState], for a world of one level with nothing to carry and no lives."""
    assert facts.room is not None
    assert facts.cell is not None
    zero = torch.zeros_like(facts.room)
    return torch.stack([zero, facts.room, zero, facts.cell, zero], 1).long()
